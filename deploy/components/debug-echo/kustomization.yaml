# Made-up devices. They vanish from a node while its /var/lib/akri/debug-echo-availability.txt
# holds OFFLINE.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: DaemonSet, name: vigla-agent}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --enable-debug-echo
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --debug-echo-file=/var/lib/akri/debug-echo-availability.txt
