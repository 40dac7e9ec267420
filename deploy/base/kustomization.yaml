apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    app.kubernetes.io/part-of: vigla
  includeTemplates: true
resources:
- ../../crds
- namespace.yaml
- priority.yaml
- agent-rbac.yaml
- agent-policy.yaml
- agent.yaml
- controller-rbac.yaml
- controller.yaml
- view-rbac.yaml
