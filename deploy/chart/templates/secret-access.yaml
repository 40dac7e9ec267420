{{- /* A namespace may be listed more than once. */}}
{{- $names := dict }}
{{- range .Values.secretAccess }}
{{- $namespace := .namespace | default $.Release.Namespace }}
{{- $_ := set $names $namespace (concat (get $names $namespace | default list) .names) }}
{{- end }}

{{- range $namespace, $allowed := $names }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vigla-agent-secret-access
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: vigla}
rules:
- apiGroups: [""]
  resources: [secrets, configmaps]
  resourceNames: {{ uniq $allowed | toJson }}
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vigla-agent-secret-access
  namespace: {{ quote $namespace }}
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vigla-agent-secret-access}
subjects:
- kind: ServiceAccount
  name: vigla-agent
  namespace: {{ $.Release.Namespace | quote }}
{{- end }}
