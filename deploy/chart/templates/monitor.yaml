{{- if .Values.prometheus.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: vigla
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/part-of: vigla
    {{- with .Values.prometheus.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/part-of: vigla
  podMetricsEndpoints:
  - port: metrics
    # `namespace` is that of a Configuration, and must not be replaced by the Pod's.
    honorLabels: true
{{- end }}
