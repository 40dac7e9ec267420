# Made from deploy/chart/templates/priority.yaml by `make generate`.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: vigla
  labels: {app.kubernetes.io/part-of: vigla}
value: 1000000
description: Above ordinary Pods, since those that use a device cannot start without Vigla.
