# The default constraints of OpenShift and MicroShift refuse the agent's access to its host, and the
# controller's fixed user.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- constraints.yaml
patches:
# A cluster's default node selector would keep agents off the other nodes.
- patch: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: vigla-system
      annotations: {openshift.io/node-selector: ""}
