# Lets agents read the Secret or ConfigMap of this name, for discoveryProperties.
# Every node's agent can then read them. Apply it with -n NAMESPACE.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vigla-agent-properties
rules:
- apiGroups: [""]
  resources: [secrets, configmaps]
  # Without this line, it opens all of the namespace's.
  resourceNames: [camera-login]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vigla-agent-properties
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vigla-agent-properties}
subjects:
- {kind: ServiceAccount, name: vigla-agent, namespace: vigla-system}
