{{/*
No name depends on the release's. A cluster has room for one Vigla, and this way Helm refuses a second.
*/}}

{{- define "vigla.image" -}}
{{- with .Values.image -}}
{{- if .digest -}}
image: {{ printf "%s@%s" .repository .digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" .repository (.tag | default $.Chart.AppVersion) | quote }}
{{- end }}
{{- with .pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The path for device plugins is the same with every kubelet. */}}
{{- define "vigla.kubeletDir" -}}
{{- $moved := dict "k0s" "/var/lib/k0s/kubelet" "microk8s" "/var/snap/microk8s/common/var/lib/kubelet" -}}
{{- coalesce .Values.agent.kubeletDir (get $moved .Values.distribution) "/var/lib/kubelet" | clean -}}
{{- end }}

{{/* What the hooks' Pods and containers have in common. */}}
{{- define "vigla.hookPod" -}}
restartPolicy: Never
enableServiceLinks: false
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
{{ toYaml . }}
{{- end }}
nodeSelector:
  {{- toYaml .Values.controller.nodeSelector | nindent 2 }}
tolerations:
- {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
{{- with .Values.controller.tolerations }}
{{ toYaml . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{- define "vigla.hookContainer" -}}
{{ include "vigla.image" . }}
resources:
  {{- toYaml .Values.controller.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "vigla.crdHookMetadata" -}}
name: vigla-crds
labels: {app.kubernetes.io/part-of: vigla}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
