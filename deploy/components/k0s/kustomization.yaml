# k0s moves the kubelet's folder. Its path for device plugins is fixed, and stays.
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
          - name: plugins-registry
            hostPath: {path: /var/lib/k0s/kubelet/plugins_registry}
