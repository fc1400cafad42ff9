{{- /* A pod with the NATS login that reaches every stream. Takes (list $ COMPONENT COMMAND). */}}
{{- define "remit.backupPod" -}}
{{- $ := first . -}}
{{- $component := index . 1 -}}
metadata:
  labels: {{- include "remit.podLabels" . | nindent 4 }}
spec:
  {{- include "remit.pod" (list $ $component (merge (pick $.Values.backup "serviceAccountName") $.Values.defaults)) | nindent 2 }}
  restartPolicy: {{ ternary "Never" "Always" (eq $component "backup") }}
  terminationGracePeriodSeconds: 1
  containers:
    - name: {{ $component }}
      image: {{ include "remit.image" $ }}
      imagePullPolicy: {{ $.Values.image.pullPolicy }}
      command: {{ last . | toJson }}
      env:
        {{- include "remit.connectionEnv" (list $ "all") | nindent 8 }}
        {{- include "remit.heapEnv" $.Values.defaults.resources | nindent 8 }}
      resources: {{ toJson $.Values.defaults.resources }}
      {{- include "remit.confined" $ | nindent 6 }}
      volumeMounts:
        - { name: secrets, mountPath: /run/remit, readOnly: true }
        - { name: backups, mountPath: /backups }
  volumes:
    {{- include "remit.secretsVolume" (list $ "all") | nindent 4 }}
    - name: backups
      {{- if or $.Values.backup.enabled $.Values.backup.existingClaim }}
      persistentVolumeClaim:
        claimName: {{ $.Values.backup.existingClaim | default (printf "%s-backups" (include "remit.name" $)) | quote }}
      {{- else }}
      emptyDir: {}
      {{- end }}
{{- end }}
{{- with .Values.backup }}
{{- if and .enabled (not .existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "remit.metadata" (list $ "backup" "backups") | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec: {{- include "remit.claim" .storage | nindent 2 }}
{{- end }}
{{- if .enabled }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "remit.metadata" (list $ "backup") | nindent 2 }}
spec:
  schedule: {{ quote .schedule }}
  suspend: {{ $.Values.maintenance }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: {{ int64 .activeDeadlineSeconds }}
      template:
        {{- include "remit.backupPod" (list $ "backup" (list "remit" "backup" "--out" "/backups" "--keep" (toString .keep))) | nindent 8 }}
{{- end }}
{{- end }}
{{- if .Values.maintenance }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "remit.metadata" (list $ "maintenance") | nindent 2 }}
spec:
  serviceName: {{ include "remit.name" . }}-maintenance
  replicas: 1
  selector:
    matchLabels: {{- include "remit.selector" (list $ "maintenance") | nindent 6 }}
  template: {{- include "remit.backupPod" (list $ "maintenance" (list "sleep" "infinity")) | nindent 4 }}
{{- end }}
