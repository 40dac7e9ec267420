apiVersion: v1
kind: ServiceAccount
metadata:
  name: vigla-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
---
# No delete, and no Secrets. agent-policy.yaml narrows the writes to the agent's own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vigla-agent
  labels: {app.kubernetes.io/part-of: vigla}
rules:
- apiGroups: [akri.sh]
  resources: [configurations]
  verbs: [list, watch]
- apiGroups: [akri.sh]
  resources: [instances]
  verbs: [get, list, watch, create, patch]
- apiGroups: [akri.sh]
  resources: [instances/status]
  verbs: [patch]
- apiGroups: [devices.vigla]
  resources: [inquiries]
  verbs: [list, watch]
- apiGroups: [devices.vigla]
  resources: [inquiries/status]
  verbs: [patch]
# Those that its kubelet names.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get]
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vigla-agent
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vigla-agent}
subjects:
- kind: ServiceAccount
  name: vigla-agent
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vigla-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vigla-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vigla-agent}
subjects:
- kind: ServiceAccount
  name: vigla-agent
  namespace: {{ .Release.Namespace | quote }}
