{{- /* Deleting a Configuration deletes its brokers, so Helm never does. */}}
{{- range .Values.configurations }}
---
apiVersion: akri.sh/v0
kind: Configuration
metadata:
  name: {{ quote .name }}
  namespace: {{ .namespace | default $.Release.Namespace | quote }}
  {{- with .labels }}
  labels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  annotations:
    {{- merge (dict "helm.sh/resource-policy" "keep") (.annotations | default dict) | toYaml | nindent 4 }}
spec: {{ toJson .spec }}
{{- end }}
