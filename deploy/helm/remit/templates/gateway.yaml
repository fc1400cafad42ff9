{{- $it := list $ "gateway" }}
apiVersion: v1
kind: Service
metadata:
  {{- include "remit.metadata" $it | nindent 2 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  selector: {{- include "remit.selector" $it | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
{{- if and .Values.autoscaling.enabled (not .Values.maintenance) }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "remit.metadata" $it | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "remit.name" . }}-gateway }
  minReplicas: {{ .Values.autoscaling.minReplicas }}
  maxReplicas: {{ .Values.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ .Values.autoscaling.cpuPercent }} }
  behavior:
    # Each gateway that goes makes its WebSocket clients reconnect.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
{{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "remit.metadata" $it | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tls }}
  tls:
    - hosts: [{{ quote .host }}]
      secretName: {{ .tlsSecret | default (printf "%s-ingress-tls" (include "remit.name" $)) | quote }}
  {{- end }}
  rules:
    - host: {{ required "ingress.host is needed when ingress.enabled is true" .host | quote }}
      http:
        # Named one by one, because /metrics shares the gateway's port and asks for no token.
        paths:
          {{- range $type, $paths := $.Files.Get "files/public-paths.yaml" | fromYaml }}
          {{- range $paths }}
          - path: {{ . }}
            {{- /* ingress-nginx refuses a dot in a path of any other type. */}}
            pathType: {{ ternary "ImplementationSpecific" $type (contains "." .) }}
            backend:
              service: { name: {{ include "remit.name" $ }}-gateway, port: { name: http } }
          {{- end }}
          {{- end }}
{{- end }}
{{- end }}
{{- with .Values.httpRoute }}
{{- if .enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "remit.metadata" $it | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  parentRefs: {{ .parentRefs | default "" | required "httpRoute.parentRefs is needed when httpRoute.enabled is true" | toJson }}
  hostnames: [{{ required "httpRoute.host is needed when httpRoute.enabled is true" .host | quote }}]
  rules:
    {{- range $type, $paths := $.Files.Get "files/public-paths.yaml" | fromYaml }}
    {{- /* Older releases of the Gateway API allow a rule eight matches. */}}
    {{- range chunk 8 $paths }}
    - matches:
        {{- range . }}
        - path: { type: {{ ternary "PathPrefix" $type (eq $type "Prefix") }}, value: {{ quote . }} }
        {{- end }}
      backendRefs: [{ name: {{ include "remit.name" $ }}-gateway, port: 8080 }]
      # No limit, for WebSockets and long polls.
      timeouts: { request: 0s }
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
