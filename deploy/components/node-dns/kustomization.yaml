# Agents ask their node's resolver, which knows its LAN and answers while the cluster is out of
# reach. The names of Services then do not resolve.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: DaemonSet, name: vigla-agent}
  patch: |
    - op: replace
      path: /spec/template/spec/dnsPolicy
      value: Default
