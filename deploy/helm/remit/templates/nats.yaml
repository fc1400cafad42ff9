{{- if not .Values.nats.externalUrl }}
{{- if and (ne .Values.nats.service.type "ClusterIP") (not .Values.tls.secretName) }}
{{- fail "nats.service.type would send agents' tokens in the clear from outside the cluster. Set tls.secretName." }}
{{- end }}
{{- $it := list $ "nats" }}
{{- $name := include "remit.name" . }}
{{- $config := include "remit.natsConfig" . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "remit.metadata" $it | nindent 2 }}
data:
  server.conf: | {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "remit.metadata" $it | nindent 2 }}
  annotations: {{ toJson .Values.nats.service.annotations }}
spec:
  type: {{ .Values.nats.service.type }}
  selector: {{- include "remit.selector" $it | nindent 4 }}
  ports:
    - { name: nats, port: 4222, appProtocol: tcp }
---
apiVersion: v1
kind: Service
metadata: {{- include "remit.metadata" (append $it "nats-nodes") | nindent 2 }}
spec:
  clusterIP: None
  # The nodes must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: {{- include "remit.selector" $it | nindent 4 }}
  ports:
    - { name: nats, port: 4222, appProtocol: tcp }
    - { name: routes, port: 6222, appProtocol: tcp }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "remit.metadata" $it | nindent 2 }}
spec:
  serviceName: {{ $name }}-nats-nodes
  replicas: {{ .Values.nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "remit.selector" $it | nindent 6 }}
  template:
    metadata:
      labels: {{- include "remit.podLabels" $it | nindent 8 }}
      # A restart, since a reload would drop every agent's connection at once.
      annotations: {{ merge (dict "checksum/config" (sha256sum $config)) .Values.nats.podAnnotations | toJson }}
    spec:
      {{- include "remit.pod" (append $it .Values.nats) | nindent 6 }}
      {{- include "remit.spread" $it | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: nats
          image: {{ .Values.nats.image | quote }}
          command: [nats-server, --config, /etc/nats/server.conf, --pid, /run/nats/pid]
          env:
            - name: SERVER_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            {{- if (.Values.nats.resources.limits).memory }}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: { resource: limits.memory, divisor: "1" }
            {{- end }}
            {{- range list "gateway" "policy" "router" "contracts" "audit" "all" }}
            {{- include "remit.secretEnv" (list $ (printf "PASSWORD_%s" (upper .)) (printf "nats-password-%s" .)) | nindent 12 }}
            {{- end }}
            {{- include "remit.secretEnv" (list $ "ISSUER" "nats-issuer") | nindent 12 }}
            {{- include "remit.secretEnv" (list $ "CLUSTER_PASSWORD" "nats-cluster-password") | nindent 12 }}
            {{- $routeUser := (.Files.Get "files/nats.json" | fromJson).cluster.authorization.user }}
            {{- range $node, $host := splitList " " (include "remit.natsHosts" .) }}
            - { name: ROUTE_{{ $node }}, value: "nats-route://{{ $routeUser }}:$(CLUSTER_PASSWORD)@{{ $host }}:6222" }
            {{- end }}
          ports:
            - { name: nats, containerPort: 4222 }
            - { name: routes, containerPort: 6222 }
            - { name: monitor, containerPort: 8222 }
          # It passes once this node's streams have caught up, so a rolling update never has two nodes behind.
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          livenessProbe:
            httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: "/healthz?js-server-only=true", port: monitor }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Hands over what it leads, and sends its clients to the other nodes. The pause lets that finish.
            preStop:
              exec: { command: [sh, -c, "nats-server --signal ldm=/run/nats/pid && sleep 10"] }
          resources: {{ toJson .Values.nats.resources }}
          {{- include "remit.confined" . | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /etc/nats, readOnly: true }
            - { name: run, mountPath: /run/nats }
            {{- if .Values.tls.secretName }}
            - { name: tls, mountPath: /run/tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: config, configMap: { name: {{ $name }}-nats } }
        - { name: run, emptyDir: {} }
        {{- with .Values.tls.secretName }}
        - { name: tls, secret: { secretName: {{ quote . }}, defaultMode: 288 } }
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: { name: data }
      spec: {{- include "remit.claim" .Values.nats.storage | nindent 8 }}
---
{{ include "remit.budget" $it }}
{{- end }}
