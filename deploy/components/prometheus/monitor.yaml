# Made from deploy/chart/templates/monitor.yaml by `make generate`.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: vigla
  namespace: "vigla-system"
  labels:
    app.kubernetes.io/part-of: vigla
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: vigla
  podMetricsEndpoints:
  - port: metrics
    # `namespace` is that of a Configuration, and must not be replaced by the Pod's.
    honorLabels: true
