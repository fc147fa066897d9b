{{- $optedIn := dict "key" "probeshim/inject" "operator" "In" "values" (list "true") }}
{{- $notOptedIn := dict "key" "probeshim/inject" "operator" "NotIn" "values" (list "true") }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- $settings := dict "injector.probeshim/settings" (include "injector.settings" .) }}
  {{- include "injector.webhookMetadata" (dict "root" . "annotations" $settings) | nindent 2 }}
{{- /* Rules come first. A pod that one has wired matches no later entry. */}}
webhooks:
{{- range .Values.rules }}
{{- $namespaces := list }}
{{- with .namespaces }}
{{- $namespaces = list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" .) }}
{{- end }}
{{ include "injector.wiringEntry" (dict "root" $ "name" (printf "%s.rule" .name) "path" (printf "/mutate/%s" .name) "pods" .selector "namespaces" $namespaces) }}
{{- end }}
{{ include "injector.wiringEntry" (dict "root" . "name" "pod" "path" "/mutate" "pods" (dict "matchExpressions" (list $optedIn))) }}
{{ include "injector.wiringEntry" (dict "root" . "name" "namespace" "path" "/mutate" "pods" (dict "matchExpressions" (list $notOptedIn)) "namespaces" (list $optedIn)) }}
