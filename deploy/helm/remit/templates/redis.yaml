{{- if not .Values.redis.externalUrl }}
{{- $it := list $ "redis" }}
apiVersion: v1
kind: Service
metadata: {{- include "remit.metadata" $it | nindent 2 }}
spec:
  selector: {{- include "remit.selector" $it | nindent 4 }}
  ports:
    - { name: redis, port: 6379, appProtocol: tcp }
---
# One copy, since it holds only what the log can rebuild. Its volume keeps that rebuild short.
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "remit.metadata" $it | nindent 2 }}
spec:
  serviceName: {{ include "remit.name" . }}-redis
  replicas: 1
  selector:
    matchLabels: {{- include "remit.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "remit.podLabels" $it | nindent 8 }}
      annotations: {{ toJson .Values.redis.podAnnotations }}
    spec:
      {{- include "remit.pod" (append $it .Values.redis) | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: redis
          image: {{ .Values.redis.image | quote }}
          command:
            - sh
            - -c
            # On standard input, which keeps the password off the command line.
            - |
              exec redis-server - <<END
              bind 0.0.0.0
              {{- if .Values.tls.secretName }}
              port 0
              tls-port 6379
              tls-cert-file /run/tls/tls.crt
              tls-key-file /run/tls/tls.key
              tls-auth-clients no
              {{- else }}
              port 6379
              {{- end }}
              requirepass "${PASSWORD:?}"
              dir /data
              save 900 1
              stop-writes-on-bgsave-error no
              maxmemory-policy noeviction
              END
          env: {{- include "remit.secretEnv" (list $ "PASSWORD" "redis-password") | nindent 12 }}
          ports:
            - { name: redis, containerPort: 6379 }
          livenessProbe:
            tcpSocket: { port: redis }
            periodSeconds: 20
          readinessProbe:
            tcpSocket: { port: redis }
            periodSeconds: 2
          resources: {{ toJson .Values.redis.resources }}
          {{- include "remit.confined" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            {{- if .Values.tls.secretName }}
            - { name: tls, mountPath: /run/tls, readOnly: true }
            {{- end }}
      {{- with .Values.tls.secretName }}
      volumes:
        - { name: tls, secret: { secretName: {{ quote . }}, defaultMode: 288 } }
      {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: { name: data }
      spec: {{- include "remit.claim" .Values.redis.storage | nindent 8 }}
{{- end }}
