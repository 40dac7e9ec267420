# k0s moves the kubelet's folder. Only pod-resources moves with it: the kubelet's path for device
# plugins is fixed.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: vigla-agent, namespace: vigla-system}
    spec:
      template:
        spec:
          volumes:
          - name: pod-resources
            hostPath: {path: /var/lib/k0s/kubelet/pod-resources}
