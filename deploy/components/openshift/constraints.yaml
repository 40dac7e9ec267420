# Made from deploy/chart/templates/openshift.yaml by `make generate`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vigla-agent-constraints
  namespace: "vigla-system"
  labels: {app.kubernetes.io/part-of: vigla}
rules:
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [vigla-agent]
  verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vigla-controller-constraints
  namespace: "vigla-system"
  labels: {app.kubernetes.io/part-of: vigla}
rules:
- apiGroups: [security.openshift.io]
  resources: [securitycontextconstraints]
  resourceNames: [nonroot-v2]
  verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vigla-agent-constraints
  namespace: "vigla-system"
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vigla-agent-constraints}
subjects:
- kind: ServiceAccount
  name: vigla-agent
  namespace: "vigla-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vigla-controller-constraints
  namespace: "vigla-system"
  labels: {app.kubernetes.io/part-of: vigla}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vigla-controller-constraints}
subjects:
- kind: ServiceAccount
  name: vigla-controller
  namespace: "vigla-system"
---
# Granted by Roles, so only in this namespace: the controller's brokers gain nothing elsewhere.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: vigla-agent
  labels: {app.kubernetes.io/part-of: vigla}
priority: 0
allowHostDirVolumePlugin: true
allowHostNetwork: true
allowHostPorts: true
allowHostIPC: false
allowHostPID: false
allowPrivilegedContainer: false
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
allowedCapabilities: []
defaultAddCapabilities: []
requiredDropCapabilities: [ALL]
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
volumes: [configMap, downwardAPI, emptyDir, hostPath, projected, secret]
