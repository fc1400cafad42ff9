# Remit on one host: docker compose -f deploy/compose/compose.yaml up --build --wait
name: remit

x-remit: &remit
  build: ../..
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-after-secrets: &after-secrets
  secrets: { condition: service_completed_successfully }

services:
  # Makes them at the first start, and keeps them ever after.
  secrets:
    <<: *remit
    command: [secrets, generate, --dir, /secrets/remit]
    network_mode: none
    volumes: [secrets:/secrets]

  nats:
    image: nats:2.15.1-alpine
    entrypoint:
      - sh
      - -ec
      - |
        PASSWORD=$$(cat /secrets/remit/nats-password-all)
        ISSUER=$$(cat /secrets/remit/nats-issuer)
        export PASSWORD ISSUER
        exec nats-server --config /etc/nats/server.conf
    read_only: true
    restart: unless-stopped
    depends_on: *after-secrets
    ports: ['127.0.0.1:4222:4222']
    volumes: [secrets:/secrets:ro, ./nats.conf:/etc/nats/server.conf:ro, nats:/data]
    healthcheck:
      test: [CMD, wget, -qO-, 'http://127.0.0.1:8222/healthz']
      interval: 5s
      start_period: 5m

  redis:
    image: redis:7.4-alpine
    entrypoint:
      - sh
      - -ec
      - |
        password=$$(cat /secrets/remit/redis-password)
        exec docker-entrypoint.sh redis-server - <<END
        requirepass $$password
        save 900 1
        stop-writes-on-bgsave-error no
        END
    read_only: true
    restart: unless-stopped
    depends_on: *after-secrets
    volumes: [secrets:/secrets:ro, redis:/data]

  remit:
    <<: *remit
    command: [serve, all]
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      <<: *after-secrets
      nats: { condition: service_healthy }
      redis: { condition: service_started }
    ports: ['127.0.0.1:8080:8080']
    volumes: [secrets:/secrets:ro, remit:/data]
    environment:
      REMIT_HISTORY_DIR: /data/history
      REMIT_EVIDENCE_DIR: /data/evidence
      SQLITE_TMPDIR: /data
      NATS_URL: nats://nats:4222
      NATS_PASSWORD_FILE: /secrets/remit/nats-password-all
      REDIS_URL: redis://redis:6379
      REDIS_PASSWORD_FILE: /secrets/remit/redis-password
      REMIT_NATS_ISSUER_KEY_FILE: /secrets/remit/nats-issuer-key
      REMIT_AUDIT_KEY_FILE: /secrets/remit/audit-key
      REMIT_ADMIN_TOKEN_SHA256_FILE: /secrets/remit/admin-token-sha256
      REMIT_WEBHOOK_SECRET_FILE: /secrets/remit/webhook-secret
      REMIT_PUBLIC_URL: http://127.0.0.1:8080
      REMIT_PUBLIC_NATS_URL: nats://127.0.0.1:4222
      # For single sign-on, set it in your shell or a .env file. See docs/sign-on.md.
      REMIT_JWT_ISSUERS: ${REMIT_JWT_ISSUERS:-}
    healthcheck:
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 5s
      start_period: 5m

volumes:
  secrets:
  nats:
  redis:
  remit:
