{{/* The metadata of both webhook configurations. Takes root, and annotations to add. */}}
{{- define "injector.webhookMetadata" -}}
{{- $root := .root -}}
name: {{ include "injector.clusterName" $root }}
labels: {{- include "injector.labels" $root | nindent 2 }}
annotations:
  {{- /* AKS would add to the namespace selectors, and the next upgrade would conflict with that. */}}
  admissions.enforcer/disabled: "true"
  {{- if $root.Values.certificates.certManager }}
  cert-manager.io/inject-ca-from: {{ $root.Release.Namespace }}/{{ include "injector.name" $root }}
  {{- end }}
  {{- with .annotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* What every entry of a webhook has. Takes root, path, and namespaces (expressions to add). */}}
{{- define "injector.entry" -}}
{{- $root := .root -}}
{{- $byName := "kubernetes.io/metadata.name" -}}
{{- $never := concat (list "kube-system" $root.Release.Namespace) $root.Values.excludeNamespaces -}}
{{- $namespaces := concat (.namespaces | default list) (list
  (dict "key" $byName "operator" "NotIn" "values" $never)
  (dict "key" "kubernetes.azure.com/managedby" "operator" "NotIn" "values" (list "aks"))) -}}
{{- with $root.Values.namespaces -}}
{{- $namespaces = append $namespaces (dict "key" $byName "operator" "In" "values" .) -}}
{{- end -}}
admissionReviewVersions: [v1]
sideEffects: None
timeoutSeconds: {{ $root.Values.timeoutSeconds }}
matchPolicy: Equivalent
clientConfig:
  service:
    name: {{ include "injector.name" $root }}
    namespace: {{ $root.Release.Namespace | quote }}
    port: 443
    path: {{ .path }}
namespaceSelector:
  matchExpressions: {{- toYaml $namespaces | nindent 4 }}
{{- end }}

{{/* An entry that wires pods. Takes the same, and name and pods (a selector). */}}
{{- define "injector.wiringEntry" -}}
{{- $pods := concat (.pods.matchExpressions | default list) (list
  (dict "key" "probeshim/inject" "operator" "NotIn" "values" (list "false"))
  (dict "key" "probeshim/wired" "operator" "DoesNotExist")) -}}
- name: {{ .name }}.injector.probeshim.local
  {{- include "injector.entry" . | nindent 2 }}
  failurePolicy: {{ .root.Values.failurePolicy }}
  reinvocationPolicy: Never
  rules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    {{- with .pods.matchLabels }}
    matchLabels: {{- toYaml . | nindent 6 }}
    {{- end }}
    matchExpressions: {{- toYaml $pods | nindent 6 }}
{{- end }}

{{/*
An entry of the guard. Takes root, name, resources (by API group) and metadata, which is the path to
the metadata with the annotations. The API server calls it only when an edit changes one of probeshim's.
*/}}
{{- define "injector.guardEntry" -}}
{{- $annotations := printf "?%s.?annotations.orValue({})" (replace "." ".?" .metadata) -}}
- name: {{ .name }}.guard.probeshim.local
  {{- include "injector.entry" (dict "root" .root "path" "/validate") | nindent 2 }}
  failurePolicy: Ignore
  rules:
    {{- range $group, $resources := .resources }}
    - {apiGroups: [{{ quote $group }}], apiVersions: ["*"], resources: {{ toJson $resources }}, operations: [CREATE, UPDATE]}
    {{- end }}
  matchConditions:
    - name: changes-an-annotation
      expression: >-
        object.{{ $annotations }}.exists(key, key.startsWith("probeshim/") && (oldObject == null ||
        oldObject.{{ $annotations }}[?key] != object.{{ $annotations }}[?key]))
{{- end }}
