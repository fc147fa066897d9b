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
    {{- $throttled := add1 $plan.throttling.timeout -}}
    {{- $timeout = max $timeout $throttled -}}
    {{- $probe := include "probeshim.timing" (list $list (get $plan.values $field | default dict) $throttled $timeout) | fromJson -}}
    {{- /* The pod's grace period grows for the drain, which a restart does not have. */ -}}
    {{- if and (ne $list "ready") (gt (include "probeshim.gracePeriod" $ | int64) (int64 $plan.values.appGraceSeconds)) -}}
      {{- $probe = merge $probe (dict "terminationGracePeriodSeconds" (add $plan.values.appGraceSeconds 10)) -}}
    {{- end -}}
    {{- $path := printf "/%sz%s" $list (ternary (print "/" (join "," $own)) "" $isShared) -}}
    {{- $_ := set $probe "httpGet" (dict "path" $path "port" (int $plan.port)) -}}
    {{- if gt $timeout (max 1 $probe.timeoutSeconds) -}}{{- $_ := set $probe "timeoutSeconds" $timeout -}}{{- end -}}
    {{- $_ := set $probes $field $probe -}}
  {{- end -}}
{{- end -}}
{{- if $probes -}}
  {{- toYaml $probes -}}
{{- else if and $plan.checks (not .container) -}}
  {{- fail "every check names a container; set probeshim.container to the app's" -}}
{{- end -}}
{{- end -}}

{{/* A probe's timing, as JSON. Takes (list LIST VALUES TIMEOUT-FOR-THROTTLING TIMEOUT). */}}
{{- define "probeshim.timing" -}}
{{- $timing := index . 1 -}}
{{- $isTuned := or $timing.periodSeconds $timing.failureThreshold -}}
{{- if eq (first .) "ready" -}}
  {{- $isQuick := and (not $isTuned) (le (max (last .) $timing.timeoutSeconds) (max 2 (index . 2))) -}}
  {{- $timing = merge $timing (dict "periodSeconds" (ternary 2 5 $isQuick) "failureThreshold" (ternary 6 3 $isQuick)) -}}
{{- else if eq (first .) "startup" -}}
  {{- $timing = merge $timing (dict "periodSeconds" (ternary 1 2 (not $isTuned)) "failureThreshold" (ternary 1800 900 (not $isTuned))) -}}
{{- end -}}
{{- /* A probe that can restart the app has to outlast 35 s without the sidecar, in a window of 40 to 50 s or its own. */ -}}
{{- if ne (first .) "ready" -}}
  {{- $own := $timing.periodSeconds | default 10 | int64 -}}
  {{- $window := mul $own ($timing.failureThreshold | default 3) -}}
  {{- range $period := list $own 10 5 2 1 -}}
    {{- $failures := divf (max $window 40) $period | ceil | max (divf 35 $period | ceil | add1) -}}
    {{- if and (le $period $own) (le (mul $period $failures) (max $window 50)) -}}
      {{- if ne $period $own -}}{{- $_ := set $timing "periodSeconds" $period -}}{{- end -}}
      {{- $_ := set $timing "failureThreshold" $failures -}}
      {{- break -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $timing -}}
{{- end -}}

{{/* Only the hook, for a container's lifecycle. */}}
{{- define "probeshim.preStop" -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- $container := .container | default $plan.values.container -}}
{{- $own := ternary $plan.values.appPreStop dict (eq $container $plan.values.container) -}}
{{- /* The hook of one container fetches onRestart, which may take 5 s. The other hooks decline to. */ -}}
{{- $takesEvidence := and (hasKey $plan "onRestart") (eq $plan.onRestart.container $container) -}}
{{- $declinesEvidence := and (hasKey $plan "onRestart") (not $takesEvidence) -}}
{{- if $plan.values.job -}}
  {{- with $own -}}{{- dict "preStop" . | toYaml -}}{{- end -}}
{{- else if or $own.exec $own.httpGet -}}
  {{- $command := list "/probeshim-hook/probeshim" "hook" (print "--port=" $plan.port) (printf "--wait=%ds" (add $plan.drain.seconds $plan.throttling.hook (ternary 10 5 $takesEvidence))) -}}
  {{- if $declinesEvidence -}}{{- $command = append $command "--no-evidence" -}}{{- end -}}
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
  {{- dict "preStop" (dict "httpGet" (dict "path" (ternary "/drained?no-evidence" "/drained" $declinesEvidence) "port" (int $plan.port))) | toYaml -}}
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
