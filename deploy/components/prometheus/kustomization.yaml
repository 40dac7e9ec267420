# For the Prometheus Operator, whose CRDs must be installed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
- pairs:
    app.kubernetes.io/part-of: vigla
resources:
- monitor.yaml
- alerts.yaml
