{{/* An entry of the pod's initContainers. Put it last. */}}
{{- define "probeshim.sidecar" -}}
{{- $root := .root | default . -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- $values := $plan.values -}}
{{- $image := $values.image -}}
{{- $tag := $image.tag | default $root.Subcharts.probeshim.Chart.AppVersion -}}
{{- include "probeshim.refuseOlderTag" (list "probeshim.image.tag" $tag $root.Subcharts.probeshim.Chart.AppVersion) -}}
{{- $flags := ternary (list "--no-drain") list $values.job -}}
{{- $mounts := list -}}
{{- if $plan.token -}}
  {{- $mounts = append $mounts (dict "name" "probeshim-token" "mountPath" "/var/run/secrets/kubernetes.io/serviceaccount" "readOnly" true) -}}
{{- end -}}
{{- if include "probeshim.wrapsHook" . -}}
  {{- $flags = prepend $flags "--copy-to=/probeshim-hook/probeshim" -}}
  {{- $mounts = append $mounts (dict "name" "probeshim-hook" "mountPath" "/probeshim-hook") -}}
{{- end -}}
{{- range $values.volumeMounts -}}{{- $mounts = append $mounts (set . "readOnly" true) -}}{{- end -}}
- name: probeshim
  image: {{ ternary (printf "%s:%s" $image.repository $tag) (printf "%s@%s" $image.repository $image.digest) (empty $image.digest) | quote }}
  imagePullPolicy: {{ $image.pullPolicy }}
  restartPolicy: Always
  args: {{ prepend $flags "serve" | toJson }}
  ports:
    - {name: probeshim, containerPort: {{ $plan.port }}}
  env: {{- include "probeshim.env" $plan | fromJsonArray | toYaml | nindent 4 }}
  {{- with $values.envFrom }}
  envFrom: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $mounts }}
  volumeMounts: {{- toYaml . | nindent 4 }}
  {{- end }}
  livenessProbe:
    httpGet: {path: /selfz, port: {{ $plan.port }}}
    initialDelaySeconds: 10
    periodSeconds: 5
    timeoutSeconds: 5
    failureThreshold: 3
    terminationGracePeriodSeconds: 2
  {{- if not $values.job }}
  lifecycle:
    preStop:
      exec: {command: [/probeshim, drain, --hook]}
  {{- end }}
  {{- with include "probeshim.resources" $plan | fromJson }}
  resources: {{- toYaml . | nindent 4 }}
  {{- end }}
  securityContext: {{- include "probeshim.securityContext" (list $root $values) | nindent 4 }}
{{- end -}}

{{/*
Fails if the sidecar's tag is an older version than this chart's, since that sidecar would ignore some
of its wiring. A tag such as 1.2 stands for its newest patch. Takes (list VALUE_NAME TAG APP_VERSION).
*/}}
{{- define "probeshim.refuseOlderTag" -}}
{{- $tag := index . 1 | toString -}}
{{- if regexMatch "^v?[0-9]{1,9}(\\.[0-9]{1,9}){1,2}($|[-+_])" $tag -}}
  {{- $numbers := append (regexFind "[0-9.]+" $tag | splitList ".") "999999999" -}}
  {{- $version := printf "%d.%d.%d" (index $numbers 0 | atoi) (index $numbers 1 | atoi) (index $numbers 2 | atoi) -}}
  {{- if semverCompare (print "<" (last . | regexFind "[0-9.]+")) $version -}}
    {{- fail (printf "%s: the sidecar %s is older than this chart; use %s or later" (first .) $tag (last .)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* The sidecar's security context. Takes (list ROOT VALUES). */}}
{{- define "probeshim.securityContext" -}}
{{- $context := (last .).securityContext | default dict -}}
{{- $pod := (last .).podSecurityContext -}}
{{- $isOpenShift := (first .).Capabilities.APIVersions.Has "security.openshift.io/v1" -}}
{{- /* The image's own user is named only where the sidecar could otherwise inherit root from its pod. */ -}}
{{- range list "runAsUser" "runAsGroup" -}}
  {{- $mayBeRoot := ternary (eq (get ($pod | default dict) . | toString) "0") (not $isOpenShift) (kindIs "map" $pod) -}}
  {{- if and (not $mayBeRoot) (eq (get $context . | toString) "65532") -}}{{- $_ := unset $context . -}}{{- end -}}
{{- end -}}
{{- /* OpenShift's anyuid refuses every profile, and its restricted-v2 sets this one itself. */ -}}
{{- if and $isOpenShift (not ($pod).seccompProfile) (eq (($context.seccompProfile).type | toString) "RuntimeDefault") -}}
  {{- $_ := unset $context "seccompProfile" -}}
{{- end -}}
{{- toYaml $context -}}
{{- end -}}

{{/* The sidecar's env, as JSON. Takes a plan. */}}
{{- define "probeshim.env" -}}
{{- $fields := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" "POD_IP" "status.podIP" "POD_UID" "metadata.uid" "NODE_NAME" "spec.nodeName" -}}
{{- $given := list "HOSTNAME" "KUBERNETES_SERVICE_HOST" "KUBERNETES_SERVICE_PORT" -}}
{{- range .values.env -}}{{- $given = append $given .name -}}{{- end -}}
{{- $needed := .variables | default list -}}
{{- if .events -}}{{- $needed = concat $needed (list "POD_NAME" "POD_UID") -}}{{- end -}}
{{- $env := list -}}
{{- range $needed | uniq | sortAlpha -}}
  {{- if has . $given -}}
  {{- else if hasKey $fields . -}}
    {{- $env = append $env (dict "name" . "valueFrom" (dict "fieldRef" (dict "fieldPath" (get $fields .)))) -}}
  {{- else if not $.values.envFrom -}}
    {{- fail (printf "the probeshim config uses ${%s}; add it to probeshim.env" .) -}}
  {{- end -}}
{{- end -}}
{{- $env = concat $env (.values.env | default list) -}}
{{- /* A Job has no drain, so its sidecar needs none of the drain's facts. */ -}}
{{- $facts := merge (dict "nativeSidecar" true) (ternary dict .drain.facts .values.job) -}}
{{- $env = append $env (dict "name" "PROBESHIM_POD" "value" (toJson $facts)) -}}
{{- $timeouts := list -}}
{{- range $name, $check := .checks -}}
  {{- with $check.raised -}}{{- $timeouts = append $timeouts (printf "%s=%ds" $name (int .)) -}}{{- end -}}
{{- end -}}
{{- with $timeouts -}}{{- $env = append $env (dict "name" "PROBESHIM_TIMEOUTS" "value" (join "," .)) -}}{{- end -}}
{{- /* The kubelet would expand $(NAME) and $$. */ -}}
{{- append $env (dict "name" "PROBESHIM_CONFIG_TEXT" "value" (replace "$" "$$" .text)) | toJson -}}
{{- end -}}
