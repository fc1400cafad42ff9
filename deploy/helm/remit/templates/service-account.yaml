{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "remit.serviceAccountName" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "remit.labels" (list $ "pods") | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- end }}
