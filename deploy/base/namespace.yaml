apiVersion: v1
kind: Namespace
metadata:
  name: vigla-system
  labels:
    # For the agent's host paths and host network. The controller meets `restricted`.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: vigla
value: 1000000
description: Above ordinary Pods, since those that use a device cannot start without Vigla.
