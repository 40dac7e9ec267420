# MicroK8s keeps the kubelet's folder in its snap, and links /var/lib/kubelet to it only if that
# does not exist yet. Its path for device plugins is fixed, and stays.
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
          - name: plugins-registry
            hostPath: {path: /var/snap/microk8s/common/var/lib/kubelet/plugins_registry}
