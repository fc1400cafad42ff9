{{/* Each NATS node's host name, with spaces between. */}}
{{- define "remit.natsHosts" -}}
{{- $name := include "remit.name" . -}}
{{- range $node := until (int .Values.nats.replicas) -}}
{{ if $node }} {{ end }}{{ $name }}-nats-{{ $node }}.{{ $name }}-nats-nodes.{{ $.Release.Namespace }}.svc
{{- end -}}
{{- end }}

{{- define "remit.natsScheme" }}{{ if .Values.tls.secretName }}tls{{ else }}nats{{ end }}{{ end }}

{{/* Every node by name, so that a service leaves a dead one without waiting for Kubernetes to notice. */}}
{{- define "remit.natsUrl" -}}
{{- $urls := list -}}
{{- range splitList " " (include "remit.natsHosts" .) -}}
{{- $urls = append $urls (printf "%s://%s:4222" (include "remit.natsScheme" $) .) -}}
{{- end -}}
{{- .Values.nats.externalUrl | default (join "," $urls) -}}
{{- end }}

{{- define "remit.redisUrl" -}}
{{- $scheme := ternary "redis" "rediss" (empty .Values.tls.secretName) -}}
{{- .Values.redis.externalUrl | default (printf "%s://%s-redis.%s.svc:6379" $scheme (include "remit.name" .) .Release.Namespace) -}}
{{- end }}

{{- define "remit.publicUrl" -}}
{{- if .Values.publicUrl -}}
{{ .Values.publicUrl }}
{{- else if .Values.ingress.enabled -}}
{{ ternary "https" "http" .Values.ingress.tls }}://{{ .Values.ingress.host }}
{{- else if .Values.httpRoute.enabled -}}
{{ ternary "https" "http" .Values.httpRoute.tls }}://{{ .Values.httpRoute.host }}
{{- else -}}
http://{{ include "remit.name" . }}-gateway.{{ .Release.Namespace }}.svc:8080
{{- end -}}
{{- end }}

{{- define "remit.publicNatsUrl" -}}
{{- $inside := printf "%s://%s-nats.%s.svc:4222" (include "remit.natsScheme" .) (include "remit.name" .) .Release.Namespace -}}
{{- coalesce .Values.publicNatsUrl .Values.nats.externalUrl $inside -}}
{{- end }}

{{/* The gateway's variables for logins by JWT, and for clients' addresses. */}}
{{- define "remit.signOnEnv" -}}
{{- $issuers := .Values.signOn.issuers -}}
{{- if .Values.signOn.kubernetes.enabled -}}
{{- $keys := dict "jwks_url" "https://kubernetes.default.svc/openid/v1/jwks" "ca_file" "/run/kubernetes/ca.crt" "token_file" "/run/kubernetes/token" -}}
{{- $issuers = append $issuers (merge $keys (pick .Values.signOn.kubernetes "issuer" "audience")) -}}
{{- end -}}
- { name: REMIT_JWT_ISSUERS, value: {{ toJson $issuers | replace "$" "$$" | quote }} }
- { name: REMIT_TRUSTED_PROXIES, value: {{ join "," .Values.trustedProxies | quote }} }
{{- end }}

{{/*
The secrets that one NATS login needs, as JSON: {VARIABLE: [SECRET, KEY]}. Takes (list $ LOGIN), where the login
`all` is for backups and restores.
*/}}
{{- define "remit.secretsOf" -}}
{{- $ := first . -}}
{{- $login := last . -}}
{{- $secret := include "remit.secretName" $ -}}
{{- $webhook := $.Values.webhook.urlSecret -}}
{{- $needs := dict "NATS_PASSWORD" (list $secret (printf "nats-password-%s" $login)) -}}
{{- if and (ne $login "all") (not $.Values.redis.externalUrl) -}}
{{- $_ := set $needs "REDIS_PASSWORD" (list $secret "redis-password") -}}
{{- else if and (ne $login "all") $.Values.redis.passwordSecret.name -}}
{{- $_ := set $needs "REDIS_PASSWORD" (list $.Values.redis.passwordSecret.name $.Values.redis.passwordSecret.key) -}}
{{- end -}}
{{- if eq $login "gateway" }}{{ $_ := set $needs "REMIT_NATS_ISSUER_KEY" (list $secret "nats-issuer-key") }}{{ end -}}
{{- if and (eq $login "gateway") $.Values.signOn.clientSecret.name -}}
{{- $_ := set $needs "REMIT_OIDC_CLIENT_SECRET" (list $.Values.signOn.clientSecret.name $.Values.signOn.clientSecret.key) -}}
{{- end -}}
{{- if eq $login "audit" }}{{ $_ := set $needs "REMIT_AUDIT_KEY" (list $secret "audit-key") }}{{ end -}}
{{- if eq $login "policy" -}}
{{- $_ := set $needs "REMIT_ADMIN_TOKEN_SHA256" (list $secret "admin-token-sha256") -}}
{{- if $webhook.name }}{{ $_ := set $needs "REMIT_WEBHOOK_SECRET" (list $secret "webhook-secret") }}{{ end -}}
{{- end -}}
{{- if and $webhook.name (has $login (list "policy" "contracts")) -}}
{{- $_ := set $needs "REMIT_WEBHOOK_URL" (list $webhook.name $webhook.key) -}}
{{- end -}}
{{- /* Node takes one file of extra CAs. It gets Redis's, and NATS's goes by itself where it is another. */ -}}
{{- $tls := $.Values.tls -}}
{{- $redisCa := ternary ($tls.secretName | default $tls.caSecretName) ($tls.caSecretName | default $tls.secretName) (empty $.Values.redis.externalUrl) -}}
{{- $natsCa := ternary $tls.secretName (ternary $tls.caSecretName "" (hasPrefix "tls://" $.Values.nats.externalUrl)) (empty $.Values.nats.externalUrl) -}}
{{- with $redisCa }}{{ $_ := set $needs "NODE_EXTRA_CA_CERTS" (list . "ca.crt") }}{{ end -}}
{{- if and $natsCa (ne $natsCa $redisCa) }}{{ $_ := set $needs "NATS_CA" (list $natsCa "ca.crt") }}{{ end -}}
{{- toJson $needs -}}
{{- end }}

{{/* These two take (list $ LOGIN). */}}

{{- define "remit.connectionEnv" -}}
{{- $ := first . -}}
- { name: NATS_URL, value: {{ include "remit.natsUrl" $ | quote }} }
- { name: REMIT_REPLICAS, value: {{ $.Values.nats.replicas | quote }} }
{{- range $variable, $_ := include "remit.secretsOf" . | fromJson }}
- { name: {{ $variable }}{{ if not (hasPrefix "NODE_" $variable) }}_FILE{{ end }}, value: /run/remit/{{ $variable }} }
{{- end }}
{{- end }}

{{- define "remit.secretsVolume" -}}
- name: secrets
  projected:
    defaultMode: 288 # 0440
    sources:
      {{- range $variable, $source := include "remit.secretsOf" . | fromJson }}
      - secret:
          name: {{ first $source | quote }}
          items: [{ key: {{ last $source | quote }}, path: {{ $variable }} }]
      {{- end }}
{{- end }}
