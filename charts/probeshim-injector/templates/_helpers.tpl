{{- define "injector.name" -}}
{{- contains "injector" .Release.Name | ternary .Release.Name (printf "%s-injector" .Release.Name) -}}
{{- end }}

{{/* The name of the objects that have no namespace. Webhooks are called in order of name, and the meshes' must come later. */}}
{{- define "injector.clusterName" -}}
00-{{ include "injector.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "injector.dnsName" -}}
{{ include "injector.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "injector.selector" -}}
app.kubernetes.io/name: probeshim-injector
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "injector.labels" -}}
{{ include "injector.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "injector.metadata" -}}
name: {{ include "injector.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "injector.labels" . | nindent 2 }}
{{- end }}

{{- define "injector.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "injector.port" -}}
{{- if and .Values.hostNetwork (eq (int .Values.port) 10250) -}}
{{- fail "port: with hostNetwork, 10250 is the kubelet's port; set another port, such as 18443" -}}
{{- end -}}
{{ .Values.port | default (ternary 18443 10250 (not (empty .Values.hostNetwork))) }}
{{- end }}

{{/* A pod's annotations. Its settings are among them, so an old replica that restarts still has its own. */}}
{{- define "injector.podAnnotations" -}}
{{ merge (dict "injector.probeshim/settings" (include "injector.settings" .)) .Values.podAnnotations | toYaml }}
{{- end }}

{{/* The volume that shows a pod its settings as a file. */}}
{{- define "injector.settingsVolume" -}}
name: settings
downwardAPI:
  items:
    - {path: settings.json, fieldRef: {fieldPath: "metadata.annotations['injector.probeshim/settings']"}}
{{- end }}

{{- define "injector.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (include "injector.tag" .) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "injector.securityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
