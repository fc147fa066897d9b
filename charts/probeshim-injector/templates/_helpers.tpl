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

{{/* The sidecar's image, by default named after the injector's. An image that cannot be pulled would stop every new pod. */}}
{{- define "injector.sidecarImage" -}}
{{- $own := .Values.sidecar.image -}}
{{- if not (or $own.repository (hasSuffix "-injector" .Values.image.repository)) -}}
{{- fail "set sidecar.image.repository, since image.repository does not end in -injector" -}}
{{- end -}}
{{- $tag := $own.tag | default (include "injector.tag" .) -}}
{{- include "injector.refuseOlderTag" (list (ternary "image.tag" "sidecar.image.tag" (empty $own.tag)) $tag .Chart.AppVersion) -}}
{{ $own.repository | default (trimSuffix "-injector" .Values.image.repository) }}:{{ $tag }}
{{- end }}

{{/*
Fails if the sidecar's tag is an older version than this chart's, since that sidecar would ignore some
of its wiring. A tag such as 1.2 stands for its newest patch. Takes (list VALUE_NAME TAG APP_VERSION).
*/}}
{{- define "injector.refuseOlderTag" -}}
{{- $tag := index . 1 | toString -}}
{{- if regexMatch "^v?[0-9]{1,9}(\\.[0-9]{1,9}){1,2}($|[-+_])" $tag -}}
  {{- $numbers := append (regexFind "[0-9.]+" $tag | splitList ".") "999999999" -}}
  {{- $version := printf "%d.%d.%d" (index $numbers 0 | atoi) (index $numbers 1 | atoi) (index $numbers 2 | atoi) -}}
  {{- if semverCompare (print "<" (last . | regexFind "[0-9.]+")) $version -}}
    {{- fail (printf "%s: the sidecar %s is older than this chart; use %s or later" (first .) $tag (last .)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A rule's config, as text. */}}
{{- define "injector.config" -}}
{{- if .recipe }}{{ toYaml (dict "checks" (dict .recipe (dict "recipe" .recipe))) }}
{{- else if kindIs "string" .config }}{{ .config }}
{{- else }}{{ toYaml .config }}
{{- end }}
{{- end }}

{{/* One entry of the webhook. Takes root, name, path, pods (a selector) and namespaces (expressions). */}}
{{- define "injector.webhook" -}}
{{- $root := .root -}}
{{- $byName := "kubernetes.io/metadata.name" -}}
{{- $never := concat (list "kube-system" $root.Release.Namespace) $root.Values.excludeNamespaces -}}
{{- $namespaces := append .namespaces (dict "key" $byName "operator" "NotIn" "values" $never) -}}
{{- with $root.Values.namespaces }}
{{- $namespaces = append $namespaces (dict "key" $byName "operator" "In" "values" .) }}
{{- end }}
{{- $pods := concat (.pods.matchExpressions | default list) (list
  (dict "key" "probeshim/inject" "operator" "NotIn" "values" (list "false"))
  (dict "key" "probeshim/wired" "operator" "DoesNotExist")) -}}
- name: {{ .name }}.injector.probeshim.local
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ $root.Values.failurePolicy }}
  timeoutSeconds: {{ $root.Values.timeoutSeconds }}
  reinvocationPolicy: Never
  matchPolicy: Equivalent
  clientConfig:
    service:
      name: {{ include "injector.name" $root }}
      namespace: {{ $root.Release.Namespace | quote }}
      port: 443
      path: {{ .path }}
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions: {{- toYaml $namespaces | nindent 6 }}
  objectSelector:
    {{- with .pods.matchLabels }}
    matchLabels: {{- toYaml . | nindent 6 }}
    {{- end }}
    matchExpressions: {{- toYaml $pods | nindent 6 }}
{{- end }}
