apiVersion: v1
kind: Namespace
metadata:
  name: vigla-system
  labels:
    # For the agent's host paths and host network. The controller meets `restricted`.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
