# What `helm test` reads.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vigla-check
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vigla-check
  labels: {app.kubernetes.io/part-of: vigla}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [vigla-agent-instances, vigla-agent-leases, vigla-agent-inquiries]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vigla-check
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vigla-check}
subjects:
- kind: ServiceAccount
  name: vigla-check
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vigla-check
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vigla-check
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vigla-check}
subjects:
- kind: ServiceAccount
  name: vigla-check
  namespace: {{ .Release.Namespace | quote }}
