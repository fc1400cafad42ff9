{{/* Short enough for the longest suffix, and for what Kubernetes adds to the names of Jobs. */}}
{{- define "remit.name" -}}
{{- $usual := ternary .Release.Name (printf "%s-remit" .Release.Name) (contains "remit" .Release.Name) -}}
{{- .Values.fullnameOverride | default $usual | trunc 40 | trimSuffix "-" -}}
{{- end }}

{{- define "remit.secretName" -}}
{{- .Values.secrets.existingSecret | default (printf "%s-secrets" (include "remit.name" .)) -}}
{{- end }}

{{- define "remit.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (ternary (include "remit.name" .) "" .Values.serviceAccount.create) -}}
{{- end }}

{{/* Takes a Kubernetes quantity such as 20Gi, 1.5G or 536870912. */}}
{{- define "remit.bytes" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) -}}
{{- mulf (trimSuffix $unit (toString .)) (required (printf "%v is not a size" .) (get $units $unit)) | int64 -}}
{{- end }}

{{/*
Takes a `resources` value. The old generation may take 60% of the memory limit, and the three spaces of the young
one up to 19%. The rest is for buffers and SQLite.
*/}}
{{- define "remit.heapEnv" -}}
{{- with (.limits).memory -}}
{{- $mib := div (include "remit.bytes" .) 1048576 -}}
- { name: NODE_OPTIONS, value: "--max-old-space-size={{ div (mul $mib 6) 10 }} --max-semi-space-size={{ min 64 (div $mib 16) }}" }
{{- end -}}
{{- end }}

{{- define "remit.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote -}}
{{- end }}

{{- define "remit.releaseSelector" -}}
app.kubernetes.io/name: remit
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The helpers below take (list $ COMPONENT …). */}}

{{- define "remit.selector" -}}
{{ include "remit.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "remit.podLabels" -}}
{{ include "remit.selector" . }}
{{- with omit (first .).Values.commonLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Its name is NAME-COMPONENT, or NAME-SUFFIX if a third item is given. */}}
{{- define "remit.metadata" -}}
{{- $ := first . -}}
name: {{ include "remit.name" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- include "remit.labels" . | nindent 2 }}
{{- end }}

{{- define "remit.labels" -}}
{{- $ := first . -}}
{{- $own := dict "app.kubernetes.io/version" $.Chart.AppVersion "app.kubernetes.io/managed-by" $.Release.Service -}}
{{ merge (include "remit.podLabels" . | fromYaml) $own | toYaml }}
{{- end }}

{{/* What every pod has. The third item holds its scheduling values. */}}
{{- define "remit.pod" -}}
{{- $ := first . -}}
# A Service would otherwise set variables such as REMIT_PORT.
enableServiceLinks: false
automountServiceAccountToken: {{ eq (index . 1) "secrets" }}
{{- with (last .).serviceAccountName | default (include "remit.serviceAccountName" $) }}
serviceAccountName: {{ quote . }}
{{- end }}
securityContext: {{ toJson $.Values.podSecurityContext }}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* A preference, so that a cluster of one node can run it too. */}}
{{- define "remit.spread" -}}
topologySpreadConstraints:
{{- range $key := list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ $key }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "remit.selector" $ | nindent 8 }}
{{- end }}
{{- end }}

{{- define "remit.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "remit.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "remit.selector" . | nindent 6 }}
{{- end }}

{{- define "remit.confined" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/* Takes a `storage` value. */}}
{{- define "remit.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests: { storage: {{ .size }} }
{{- end }}

{{/* Takes (list $ VARIABLE KEY). */}}
{{- define "remit.secretEnv" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: { name: {{ include "remit.secretName" (first .) | quote }}, key: {{ last . }} }
{{- end }}
