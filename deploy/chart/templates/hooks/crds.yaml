{{- /*
Helm creates what is in crds/ and never upgrades it. As templates the CRDs would come too late for
the Configurations of a first install. A rollback runs no Job: an older CRD would drop stored fields.
*/}}
{{- if .Values.crds.upgrade }}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "vigla.crdHookMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "vigla.crdHookMetadata" . | nindent 2 }}
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  {{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
  - {{ ($.Files.Get $path | fromYaml).metadata.name }}
  {{- end }}
  verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "vigla.crdHookMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: vigla-crds}
subjects:
- kind: ServiceAccount
  name: vigla-crds
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "vigla.crdHookMetadata" . | nindent 2 }}
data:
  crds.yaml: |
    {{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
    ---
    {{- $.Files.Get $path | trim | nindent 4 }}
    {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  {{- include "vigla.crdHookMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 2
  template:
    spec:
      serviceAccountName: vigla-crds
      {{- include "vigla.hookPod" . | nindent 6 }}
      containers:
      - name: apply
        command: [kubectl-vigla, apply-crds, --filename=/crds/crds.yaml]
        {{- include "vigla.hookContainer" . | nindent 8 }}
        volumeMounts:
        - {name: crds, mountPath: /crds, readOnly: true}
      volumes:
      - name: crds
        configMap: {name: vigla-crds}
{{- end }}
