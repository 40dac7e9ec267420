# MicroK8s keeps the kubelet's folder in its snap, and links /var/lib/kubelet to it only if that
# does not exist yet. Only pod-resources moves: the kubelet's path for device plugins is fixed.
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
            hostPath: {path: /var/snap/microk8s/common/var/lib/kubelet/pod-resources}
