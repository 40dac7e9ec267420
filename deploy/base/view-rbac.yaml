# Made from deploy/chart/templates/view-rbac.yaml by `make generate`.
# The roles view, edit and admin gain this. None of them may write: whoever writes a Configuration
# can give a Pod any device of a host.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: vigla-view
  labels:
    app.kubernetes.io/part-of: vigla
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [akri.sh]
  resources: [configurations, configurations/status, instances, instances/status]
  verbs: [get, list, watch]
- apiGroups: [devices.vigla]
  resources: [histories]
  verbs: [get, list, watch]
# So that kubectl vigla can warn when no controller keeps the status current.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [vigla-controller]
  verbs: [get, list]
