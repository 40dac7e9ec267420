# Lets exec probes run what is in each node's /var/lib/vigla/probes. The image has no shell and few
# libraries, so link those programs statically.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- target: {kind: DaemonSet, name: vigla-agent}
  patch: |
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --probe-dir=/var/lib/vigla/probes
    - op: add
      path: /spec/template/spec/containers/0/volumeMounts/-
      value: {name: probes, mountPath: /var/lib/vigla/probes, readOnly: true}
    - op: add
      path: /spec/template/spec/volumes/-
      value:
        name: probes
        hostPath: {path: /var/lib/vigla/probes, type: DirectoryOrCreate}
