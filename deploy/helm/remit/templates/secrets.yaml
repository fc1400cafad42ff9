{{- /*
The Secret is made in the cluster and is no part of the release. So every render is the same, none holds a secret,
and no upgrade, rollback, uninstall or GitOps sync can replace it.
*/}}
{{- define "remit.secretsHook" -}}
{{ include "remit.metadata" (list (first .) "secrets") }}
annotations:
  helm.sh/hook: pre-install
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- if not .Values.secrets.existingSecret }}
{{- if .Values.nats.externalUrl }}
{{- fail "An external NATS must know the passwords beforehand. Run remit secrets generate, and set secrets.existingSecret." }}
{{- end }}
{{- $name := printf "%s-secrets" (include "remit.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "remit.secretsHook" (list $ 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "remit.secretsHook" (list $ 0) | nindent 2 }}
rules:
  - { apiGroups: [""], resources: [secrets], verbs: [create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "remit.secretsHook" (list $ 1) | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }} }
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "remit.secretsHook" (list $ 2) | nindent 2 }}
spec:
  backoffLimit: 4
  template:
    metadata:
      labels:
        {{- include "remit.podLabels" (list $ "secrets") | nindent 8 }}
        # A mesh's sidecar would keep the Job from ending.
        sidecar.istio.io/inject: "false"
    spec:
      {{- include "remit.pod" (list $ "secrets" (merge (dict "serviceAccountName" $name) .Values.defaults)) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: secrets
          image: {{ include "remit.image" . }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [remit, secrets, generate, --in-cluster, --name, {{ $name }}, --namespace, {{ quote .Release.Namespace }}]
          env:
            - { name: NODE_EXTRA_CA_CERTS, value: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt }
          resources: {{ toJson .Values.defaults.resources }}
          {{- include "remit.confined" . | nindent 10 }}
{{- end }}
