# docs/kubernetes.md explains these values. None of them holds a secret.

# Default: the release's name, with "-remit" unless it has that word.
fullnameOverride: ""
# On every object and every pod.
commonLabels: {}

# For every pod that names no serviceAccountName of its own. It has no rights, and its token is not mounted.
serviceAccount:
  create: true
  # Default: NAME if it is created, else the namespace's default account.
  name: ""
  annotations: {}

image:
  # Build it from the Dockerfile and push it where your cluster can pull it.
  repository: remit
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

secrets:
  # A Secret as `remit secrets generate` prints it. Without one, a hook creates NAME-secrets once.
  existingSecret: ""

# Where agents reach the gateway. Default: the Ingress or the route, else the gateway's Service.
publicUrl: ""
# Where agents reach NATS. Default: the NATS Service.
publicNatsUrl: ""

# For every service, by the names in docs/settings.md. For example, REMIT_RATE_LIMIT: 600
settings: {}

# Where the URL that hears of escalations and approvals is. It is in a Secret, since such a URL often is one.
webhook:
  urlSecret: { name: "", key: url }

# Logins by JWT, in place of Remit's own tokens. docs/sign-on.md explains them.
signOn:
  # Lets pods log in with their service-account tokens.
  kubernetes:
    enabled: false
    # The "issuer" in: kubectl get --raw /.well-known/openid-configuration
    issuer: https://kubernetes.default.svc.cluster.local
    audience: remit
  # Further entries of REMIT_JWT_ISSUERS. The one with a client_id signs people in.
  issuers: []
  # Where that client's secret is. Leave the name empty if it has none.
  clientSecret: { name: "", key: client-secret }

# Addresses or CIDR ranges, such as the Ingress controller's, whose X-Forwarded-For gives a client's address.
trustedProxies: []

# What each service has unless `services` says otherwise.
defaults:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    # Node's heap limits follow from it.
    limits: { memory: 1Gi }
  # Each replica's volume, for its history database and its evidence of the log. Gateways have none.
  # Kubernetes does not let it change after the install.
  storage:
    size: 10Gi
    className: ""
  serviceAccountName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

services:
  gateway:
    resources:
      requests: { cpu: 500m }
  policy:
    resources:
      requests: { cpu: 250m }
  router:
    resources:
      requests: { cpu: 250m }
  contracts: {}
  audit: {}

# Of the gateway. The other services have one leader each, so more replicas add no speed.
autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 70

# For every pod. On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }

# The gateway's Service.
service:
  annotations: {}

# A Gateway API route, in place of an Ingress.
httpRoute:
  enabled: false
  # The Gateways that it attaches to, such as { name: public, namespace: infra, sectionName: https }.
  parentRefs: []
  host: ""
  # Whether their listener is HTTPS. It sets only the scheme of publicUrl.
  tls: true
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  # Default: NAME-ingress-tls, which cert-manager can fill.
  tlsSecret: ""
  # Turn it off only where TLS ends before the Ingress.
  tls: true
  annotations:
    # For WebSockets, long polls and artifacts. Other controllers ignore these.
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-body-size: 100m
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"

tls:
  # A Secret with tls.crt, tls.key and ca.crt. It turns on TLS for the bundled NATS and Redis.
  secretName: ""
  # A Secret with the ca.crt of an external NATS or Redis whose CA is private.
  caSecretName: ""

nats:
  # Set it to use your own servers, with commas between their URLs.
  externalUrl: ""
  # Nodes, and copies of each stream. It cannot change after the install.
  replicas: 3
  image: nats:2.15.1-alpine
  storage:
    # For each node. Kubernetes does not let it change after the install.
    size: 20Gi
    # Set it once you have expanded the volumes, so that Remit uses the new room.
    expandedTo: ""
    className: ""
  service:
    # Any other type needs tls.secretName, since agents log in with their tokens.
    type: ClusterIP
    annotations: {}
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}

redis:
  # Set it to use your own: redis://HOST:PORT or rediss://HOST:PORT.
  externalUrl: ""
  # Where the password of an external Redis is. Leave the name empty if it has none.
  passwordSecret: { name: "", key: password }
  image: redis:7.4-alpine
  storage:
    size: 5Gi
    className: ""
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the gateway and NATS. Empty means anyone, who must still log in.
  agents: []
  # Peers that may reach the /metrics of the four other services. Default: Prometheus in any namespace.
  scrapers:
    - namespaceSelector: {}
      podSelector:
        matchLabels: { app.kubernetes.io/name: prometheus }

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: { enabled: false, interval: 30s, labels: {} }
  rules:
    enabled: false
    labels: {}
    # Where you publish docs/runbook.md.
    runbookUrl: docs/runbook.md
  # A ConfigMap that Grafana's sidecar finds by its label.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }

backup:
  enabled: false
  schedule: "17 3 * * *"
  keep: 7
  # A run that takes longer is ended, so that it cannot hold up the next.
  activeDeadlineSeconds: 14400
  serviceAccountName: ""
  # Default: a claim NAME-backups, which an uninstall leaves.
  existingClaim: ""
  storage:
    size: 50Gi
    className: ""

# Stops the five services and runs a pod NAME-maintenance-0, from which to restore.
maintenance: false
