{{/*
Fields of the app's container: its probes, and its lifecycle. For another container of the pod, pass
(dict "root" $ "container" NAME).
*/}}
{{- define "probeshim.app" -}}
{{- include "probeshim.probes" . -}}
{{- with include "probeshim.preStop" . }}
lifecycle: {{- nindent 2 . }}
{{- end -}}
{{- end -}}

{{/* Only the probes, for a container that has a lifecycle of its own. */}}
{{- define "probeshim.probes" -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- $container := .container | default $plan.values.container -}}
{{- $probes := dict -}}
{{- range $list, $field := dict "ready" "readinessProbe" "live" "livenessProbe" "startup" "startupProbe" -}}
  {{- $own := list -}}
  {{- $isShared := false -}}
  {{- $timeout := 0 -}}
  {{- range $name, $check := $plan.checks -}}
    {{- $isOwn := eq $check.container $container -}}
    {{- $feeds := get $check.lists $list -}}
    {{- /* A call of /startupz is how the sidecar learns that a pass is from before a restart. */ -}}
    {{- if or $feeds (and (eq $list "startup") $check.keepsPass) -}}
      {{- if $isOwn -}}{{- $own = append $own $name -}}{{- else -}}{{- $isShared = true -}}{{- end -}}
    {{- end -}}
    {{- if or (and $isOwn $feeds) (and (eq $list "ready") $check.drains) -}}
      {{- $timeout = max $timeout $check.seconds -}}
    {{- end -}}
  {{- end -}}
  {{- if $own -}}
    {{- $probe := include "probeshim.timing" (list $list (get $plan.values $field | default dict) $timeout) | fromJson -}}
    {{- $path := printf "/%sz%s" $list (ternary (print "/" (join "," $own)) "" $isShared) -}}
    {{- $_ := set $probe "httpGet" (dict "path" $path "port" (int $plan.port)) -}}
    {{- if gt $timeout (max 1 $probe.timeoutSeconds) -}}{{- $_ := set $probe "timeoutSeconds" $timeout -}}{{- end -}}
    {{- $_ := set $probes $field $probe -}}
  {{- end -}}
{{- end -}}
{{- if $probes -}}
  {{- toYaml $probes -}}
{{- else if not .container -}}
  {{- fail "every check names a container; set probeshim.container to the app's" -}}
{{- end -}}
{{- end -}}

{{/* A probe's timing, as JSON. Takes (list LIST VALUES TIMEOUT). */}}
{{- define "probeshim.timing" -}}
{{- $timing := index . 1 -}}
{{- $isTuned := or $timing.periodSeconds $timing.failureThreshold -}}
{{- if eq (first .) "ready" -}}
  {{- $isQuick := and (not $isTuned) (le (max (last .) $timing.timeoutSeconds) 2) -}}
  {{- $timing = merge $timing (dict "periodSeconds" (ternary 2 5 $isQuick) "failureThreshold" (ternary 6 3 $isQuick)) -}}
{{- else if eq (first .) "startup" -}}
  {{- $timing = merge $timing (dict "periodSeconds" (ternary 1 2 (not $isTuned)) "failureThreshold" (ternary 1800 900 (not $isTuned))) -}}
{{- end -}}
{{- $period := $timing.periodSeconds | default 10 | int64 -}}
{{- /* A probe that can restart the app has to outlast an outage of the sidecar. */ -}}
{{- if and (ne (first .) "ready") (lt (mul (sub ($timing.failureThreshold | default 3) 1) $period) 90) -}}
  {{- $window := mul $period ($timing.failureThreshold | default 3) -}}
  {{- if lt (mul (sub (div 120 $period) 1) $period) 90 -}}
    {{- $period = 10 -}}
    {{- $_ := set $timing "periodSeconds" $period -}}
  {{- end -}}
  {{- $_ := set $timing "failureThreshold" (max (div 120 $period) (divf $window $period | ceil)) -}}
{{- end -}}
{{- toJson $timing -}}
{{- end -}}

{{/* Only the hook, for a container's lifecycle. */}}
{{- define "probeshim.preStop" -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- $own := ternary $plan.values.appPreStop dict (eq (.container | default $plan.values.container) $plan.values.container) -}}
{{- if $plan.values.job -}}
  {{- with $own -}}{{- dict "preStop" . | toYaml -}}{{- end -}}
{{- else if or $own.exec $own.httpGet -}}
  {{- $command := list "/probeshim-hook/probeshim" "hook" (print "--port=" $plan.port) (printf "--wait=%ds" (add $plan.drain.seconds 5)) -}}
  {{- with $own.exec -}}{{- $command = concat $command (list "--") .command -}}{{- end -}}
  {{- with $own.httpGet -}}
    {{- $command = append $command (printf "--get=%d/%s" (int .port) (.path | default "" | trimPrefix "/")) -}}
    {{- with .host -}}{{- $command = append $command (print "--host=" .) -}}{{- end -}}
    {{- if eq (toString .scheme) "HTTPS" -}}{{- $command = append $command "--https" -}}{{- end -}}
    {{- if eq (toString .protocol) "HTTP2" -}}{{- $command = append $command "--http2" -}}{{- end -}}
    {{- range .httpHeaders -}}{{- $command = append $command (print "--header=" .name ":" .value) -}}{{- end -}}
  {{- end -}}
  {{- dict "preStop" (dict "exec" (dict "command" $command)) | toYaml -}}
{{- else -}}
  {{- dict "preStop" (dict "httpGet" (dict "path" "/drained" "port" (int $plan.port))) | toYaml -}}
{{- end -}}
{{- end -}}

{{/* Entries of the app container's volumeMounts. */}}
{{- define "probeshim.appVolumeMounts" -}}
{{- if include "probeshim.wrapsHook" . -}}
- {name: probeshim-hook, mountPath: /probeshim-hook, readOnly: true}
{{- end -}}
{{- end -}}

{{/* Entries of the app container's env. An httpGet hook goes to this address, or else to localhost. */}}
{{- define "probeshim.appEnv" -}}
{{- if and (include "probeshim.wrapsHook" .) (include "probeshim.values" . | fromJson).appPreStop.httpGet -}}
- {name: PROBESHIM_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
{{- end -}}
{{- end -}}

{{/* Not empty if the app's own hook runs through a copy of the sidecar's program. */}}
{{- define "probeshim.wrapsHook" -}}
{{- $values := include "probeshim.values" . | fromJson -}}
{{- if and (or $values.appPreStop.exec $values.appPreStop.httpGet) (not $values.job) -}}true{{- end -}}
{{- end -}}
