{{/*
What the injector does to pods, as JSON. The replicas, the check before an upgrade and the kubectl
plugin all read this. `helm upgrade --reuse-values` leaves out newer values, so any of those may be missing.
*/}}
{{- define "injector.settings" -}}
{{- $sidecar := .Values.sidecar -}}
{{- $defaults := .Values.defaults | default dict -}}
{{- $resources := list -}}
{{- range $kind, $amounts := $sidecar.resources -}}
  {{- range $resource, $amount := $amounts -}}
    {{- $resources = append $resources (printf "%s.%s=%s" $kind $resource (toJson $amount | trimAll "\"")) -}}
  {{- end -}}
{{- end -}}
{{- $secrets := list -}}
{{- range $sidecar.imagePullSecrets -}}
  {{- $secrets = append $secrets .name -}}
{{- end -}}
{{- $rules := list -}}
{{- range .Values.rules -}}
  {{- $rules = append $rules (dict "name" .name "probes" .probes "config" (include "injector.config" . | default nil)) -}}
{{- end -}}
{{- dict
  "image" (include "injector.sidecarImage" .)
  "imagePullSecrets" $secrets
  "resources" (join "," $resources | default nil)
  "logFormat" ($sidecar.logFormat | default nil)
  "probes" ($defaults.probes | default nil)
  "config" (include "injector.config" $defaults | default nil)
  "rules" $rules
  | toJson -}}
{{- end }}

{{/* The config of a rule or of the defaults, as text. It is empty if there is none. */}}
{{- define "injector.config" -}}
{{- if .recipe }}{{ toYaml (dict "checks" (dict .recipe (dict "recipe" .recipe))) }}
{{- else if kindIs "string" .config }}{{ .config }}
{{- else if .config }}{{ toYaml .config }}
{{- end }}
{{- end }}

{{/* The sidecar's image, by default named after the injector's. An image that cannot be pulled would stop every new pod. */}}
{{- define "injector.sidecarImage" -}}
{{- $own := .Values.sidecar.image -}}
{{- if not (or $own.repository (hasSuffix "-injector" .Values.image.repository)) -}}
{{- fail "set sidecar.image.repository, since image.repository does not end in -injector" -}}
{{- end -}}
{{- $tag := $own.tag | default (include "injector.tag" .) -}}
{{- include "injector.refuseOlderTag" (list (ternary "image.tag" "sidecar.image.tag" (empty $own.tag)) $tag .Chart.AppVersion) -}}
{{ $own.repository | default (trimSuffix "-injector" .Values.image.repository) }}
{{- if $own.digest }}@{{ $own.digest }}{{ else }}:{{ $tag }}{{ end }}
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
