apiVersion: v1
kind: Pod
metadata:
  name: vigla-check
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: test
spec:
  serviceAccountName: vigla-check
  {{- include "vigla.hookPod" . | nindent 2 }}
  containers:
  - name: check
    command: [kubectl-vigla, check, --timeout=60s, "--namespace={{ .Release.Namespace }}"]
    {{- include "vigla.hookContainer" . | nindent 4 }}
