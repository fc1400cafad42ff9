{{/* files/nats.json, which is generated from the launcher's configuration, with this release's sizes and nodes. */}}
{{- define "remit.natsConfig" -}}
{{- $config := .Files.Get "files/nats.json" | fromJson -}}
{{- $nodes := int .Values.nats.replicas -}}
{{- $percent := div (include "remit.bytes" (.Values.nats.storage.expandedTo | default .Values.nats.storage.size)) 100 -}}
{{- /* An account's limit counts every copy. The rest of the disk is for Raft and the file system. */ -}}
{{- $_ := set $config.accounts.BUS.jetstream "max_file" (mul $percent 65 $nodes) -}}
{{- $_ := set $config.accounts.AUDIT.jetstream "max_file" (mul $percent 20 $nodes) -}}
{{- $_ := set $config.jetstream "max_file_store" (mul $percent 85) -}}
{{- $routes := list -}}
{{- range until $nodes }}{{ $routes = append $routes (printf "${ROUTE_%d}" .) }}{{ end -}}
{{- $_ := set $config.cluster "routes" $routes -}}
{{- if .Values.tls.secretName -}}
{{- $tls := dict "cert_file" "/run/tls/tls.crt" "key_file" "/run/tls/tls.key" -}}
{{- $_ := set $config "tls" $tls -}}
{{- $_ := set $config.cluster "tls" (merge (dict "ca_file" "/run/tls/ca.crt") $tls) -}}
{{- end -}}
{{- if eq $nodes 1 }}{{ $_ := unset $config "cluster" }}{{ end -}}
{{- $_ := set $config "lame_duck_grace_period" "5s" -}}
{{- $_ := set $config "lame_duck_duration" "30s" -}}
{{- /* NATS reads no \u escape, and expands a variable only where it stands unquoted. */ -}}
{{- regexReplaceAll "\"\\$\\{(\\w+)\\}\"" (toPrettyJson $config | replace "\\u003e" ">") "$$$1" -}}
{{- end }}
