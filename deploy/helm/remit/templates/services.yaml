{{- range $service := list "gateway" "policy" "router" "contracts" "audit" }}
{{- $own := mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.services $service | default dict) }}
{{- $it := list $ $service }}
{{- $isGateway := eq $service "gateway" }}
{{- $readsClusterKeys := and $isGateway $.Values.signOn.kubernetes.enabled }}
---
apiVersion: apps/v1
kind: {{ ternary "Deployment" "StatefulSet" $isGateway }}
metadata: {{- include "remit.metadata" $it | nindent 2 }}
spec:
  {{- if $.Values.maintenance }}
  replicas: 0
  {{- else if not (and $isGateway $.Values.autoscaling.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  {{- if $isGateway }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  {{- else }}
  serviceName: {{ include "remit.name" $ }}-metrics
  podManagementPolicy: Parallel
  # A replica keeps its history over a restart, and so need not rebuild it from the whole log.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: { name: data }
      spec: {{- include "remit.claim" $own.storage | nindent 8 }}
  {{- end }}
  selector:
    matchLabels: {{- include "remit.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels := merge (include "remit.selector" $it | fromYaml) (dict "remit/role" "service") $own.podLabels $.Values.commonLabels }}
        {{- toYaml $labels | nindent 8 }}
      annotations: {{ toJson $own.podAnnotations }}
    spec:
      {{- include "remit.pod" (append $it $own) | nindent 6 }}
      {{- include "remit.spread" $it | nindent 6 }}
      terminationGracePeriodSeconds: 30
      containers:
        - name: {{ $service }}
          image: {{ include "remit.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [remit, serve, {{ $service }}]
          env:
            {{- include "remit.connectionEnv" $it | nindent 12 }}
            - { name: REDIS_URL, value: {{ include "remit.redisUrl" $ | quote }} }
            {{- include "remit.heapEnv" $own.resources | nindent 12 }}
            - { name: REMIT_HISTORY_DIR, value: /data/history }
            - { name: REMIT_EVIDENCE_DIR, value: /data/evidence }
            - { name: SQLITE_TMPDIR, value: /data }
            - { name: REMIT_HOST, value: 0.0.0.0 }
            - { name: REMIT_PORT, value: "8080" }
            - { name: REMIT_PUBLIC_URL, value: {{ include "remit.publicUrl" $ | quote }} }
            - { name: REMIT_PUBLIC_NATS_URL, value: {{ include "remit.publicNatsUrl" $ | quote }} }
            {{- if $isGateway }}{{ include "remit.signOnEnv" $ | nindent 12 }}{{ end }}
            {{- range $name, $value := $.Values.settings }}
            {{- /* Helm would print a large number as 6.048e+08, and Kubernetes expands $(NAME). */}}
            - { name: {{ $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | replace "$" "$$" | quote }} }
            {{- end }}
            {{- with $own.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          {{- if $isGateway }}
          lifecycle:
            # It keeps answering until the Service has stopped sending it requests.
            preStop:
              exec: { command: [sleep, "5"] }
          {{- end }}
          resources: {{ toJson $own.resources }}
          {{- include "remit.confined" $ | nindent 10 }}
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: secrets, mountPath: /run/remit, readOnly: true }
            {{- if $readsClusterKeys }}
            - { name: kubernetes, mountPath: /run/kubernetes, readOnly: true }
            {{- end }}
            {{- with $own.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- include "remit.secretsVolume" $it | nindent 8 }}
        {{- if $readsClusterKeys }}
        # By default any service account may read the cluster's public keys, so the gateway needs no role.
        - name: kubernetes
          projected:
            sources:
              - serviceAccountToken: { path: token }
              - configMap: { name: kube-root-ca.crt }
        {{- end }}
        {{- with $own.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
        {{- if $isGateway }}
        - { name: data, emptyDir: {} }
        {{- end }}
---
{{ include "remit.budget" $it }}
{{- end }}
