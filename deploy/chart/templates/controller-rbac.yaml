apiVersion: v1
kind: ServiceAccount
metadata:
  name: vigla-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vigla-controller
  labels: {app.kubernetes.io/part-of: vigla}
rules:
# It patches a Configuration only to remove Akri's finalizers, and to end a rebalance.
- apiGroups: [akri.sh]
  resources: [configurations]
  verbs: [get, list, watch, patch]
- apiGroups: [akri.sh]
  resources: [instances]
  verbs: [list, watch, patch, delete]
- apiGroups: [akri.sh]
  resources: [configurations/status, instances/status]
  verbs: [patch]
# Some clusters ask for this before a broker may have blockOwnerDeletion.
- apiGroups: [akri.sh]
  resources: [configurations/finalizers, instances/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods, services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# Only their names, and only from the first large roll on.
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceslices, resourceclaimtemplates]
  verbs: [list, watch, create, update, delete]
# Only those of a Pod whose device is lost or has changed.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get]
- apiGroups: [devices.vigla]
  resources: [histories]
  verbs: [get, create, update]
# Only those of a broker that is stuck.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: vigla-controller
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vigla-controller}
subjects:
- kind: ServiceAccount
  name: vigla-controller
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vigla-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [vigla-controller]
  verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vigla-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vigla-controller}
subjects:
- kind: ServiceAccount
  name: vigla-controller
  namespace: {{ .Release.Namespace | quote }}
