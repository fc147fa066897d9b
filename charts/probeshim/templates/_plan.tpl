{{/*
What the other templates need to know, as JSON: the values, and what follows from the config.
Each of them takes the chart's root, or (dict "root" $ "values" OVERRIDES) for a second workload.
*/}}
{{- define "probeshim.plan" -}}
{{- $root := .root | default . -}}
{{- $values := include "probeshim.values" . | fromJson -}}
{{- $text := $values.config | default (printf "checks:\n  %s:\n    recipe: %s\n" $values.recipe $values.recipe) -}}
{{- $text = $text | trimPrefix "\ufeff" | replace "\r\n" "\n" -}}
{{- $config := fromYaml $text -}}
{{- with $config.Error -}}{{- fail (printf "probeshim.config: %s" .) -}}{{- end -}}
{{- if or (not $config) (and (hasKey $config "checks") (not (and (kindIs "map" $config.checks) $config.checks))) -}}
  {{- fail "probeshim.config: give it a map of checks, or leave checks out and give it a setting such as drain" -}}
{{- end -}}
{{- /* Linux allows a variable 128 KiB, with its name. */ -}}
{{- if gt (len $text) 131049 -}}
  {{- fail "probeshim.config: it is too large for a variable, which holds 128 KiB; leave out its tests and comments" -}}
{{- end -}}

{{- $plan := dict "values" $values "text" $text "events" $config.events "token" $config.events "checks" dict -}}
{{- $_ := set $plan "throttling" (include "probeshim.throttling" $values | fromJson) -}}
{{- $known := $root.Subcharts.probeshim.Files.Get "files/recipes.yaml" | fromYaml -}}
{{- $drain := $config.drain | default dict -}}
{{- if eq (toString $drain.notify) "hook" -}}
  {{- fail "probeshim.config: drain.notify cannot be hook here, since the chart does not run the app's own hook during the drain; give notify a source, or wire the pod with probeshim inject or the injector" -}}
{{- end -}}
{{- include "probeshim.refuseCredentials" (list $drain.notify) -}}
{{- include "probeshim.refuseCredentials" (list $config.onRestart) -}}
{{- $variables := include "probeshim.variables" (pick $config "drain" "onRestart") | fromJsonArray -}}
{{- $hasReady := false -}}
{{- $waitsForWork := not (empty $drain.notify) -}}
{{- $bodies := list -}}
{{- range $name, $written := $config.checks -}}
  {{- $check := include "probeshim.check" (list $known $values $plan.throttling $written) | fromJson -}}
  {{- $_ := set $plan.checks $name $check -}}
  {{- $variables = concat $variables $check.variables -}}
  {{- $bodies = append $bodies $check.maxBody -}}
  {{- $hasReady = or $hasReady $check.lists.ready (eq (toString $written.ready) "false") -}}
  {{- $waitsForWork = or $waitsForWork $check.hasIdleWhen (and $check.recipeNotifies (not (hasKey $drain "notify"))) -}}
  {{- if $check.readsApi -}}{{- $_ := set $plan "readsApi" true -}}{{- end -}}
  {{- if $check.token -}}{{- $_ := set $plan "token" true -}}{{- end -}}
{{- end -}}
{{- if and (not $hasReady) (or $plan.checks $values.balancer) -}}
  {{- fail "probeshim.config: no check has a ready list, so readiness and a load balancer's health check would always pass; add one" -}}
{{- end -}}
{{- with $config.onRestart -}}
  {{- $_ := set $plan "onRestart" (dict "container" (include "probeshim.restartedContainer" (list $plan .))) -}}
{{- end -}}
{{- $_ := set $plan "variables" $variables -}}
{{- /* The copy of the program for the app's own hook counts against the sidecar's memory. */ -}}
{{- $hookCopy := ternary 0 10 (empty (include "probeshim.wrapsHook" .)) -}}
{{- $_ := set $plan "memory" (include "probeshim.memory" $bodies | add $hookCopy) -}}
{{- $_ := set $plan "drain" (include "probeshim.drain" (list $values $waitsForWork $drain) | fromJson) -}}
{{- with $plan.throttling.hook -}}{{- $_ := set $plan.drain.facts "hookDelaySeconds" . -}}{{- end -}}

{{- $listen := toString (dig "listen" 18503 $config) -}}
{{- if not (regexMatch "^((0\\.0\\.0\\.0|\\[::\\])?:)?[1-9][0-9]*$" $listen) -}}
  {{- fail "probeshim.config: the kubelet calls the pod's address, so listen must be a bare port" -}}
{{- end -}}
{{- $_ := set $plan "port" (regexFind "[0-9]+$" $listen) -}}
{{- $stem := tpl $values.name $root | default (printf "%s-%s" $root.Release.Name $root.Chart.Name) -}}
{{- $_ := set $plan "name" (printf "%s-probeshim" $stem) -}}
{{- toJson $plan -}}
{{- end -}}

{{/*
The container whose restart fetches onRestart. A template cannot see the pod's ports, so this is the
container of a check that calls the same port, or else the app's. Takes (list PLAN ON-RESTART).
*/}}
{{- define "probeshim.restartedContainer" -}}
{{- $plan := first . -}}
{{- $port := include "probeshim.localPort" (last .) -}}
{{- $all := list -}}
{{- $onPort := list -}}
{{- range $plan.checks -}}
  {{- $all = append $all .container -}}
  {{- if and $port (eq .port $port) -}}{{- $onPort = append $onPort .container -}}{{- end -}}
{{- end -}}
{{- if $onPort -}}
  {{- first $onPort -}}
{{- else if or $plan.values.container (not $all) (has "" $all) -}}
  {{- $plan.values.container -}}
{{- else -}}
  {{- first $all -}}
{{- end -}}
{{- end -}}

{{/* The values with their overrides, as JSON. */}}
{{- define "probeshim.values" -}}
{{- $root := .root | default . -}}
{{- $overrides := deepCopy (.values | default dict) -}}
{{- $values := mergeOverwrite (deepCopy $root.Values.probeshim) $overrides -}}
{{- if or $overrides.config $overrides.recipe -}}
  {{- $values = merge (pick $overrides "config" "recipe") (omit $values "config" "recipe") -}}
{{- end -}}
{{- if eq (empty $values.config) (empty $values.recipe) -}}
  {{- fail "set either probeshim.config or probeshim.recipe" -}}
{{- end -}}
{{- /* A chart from `helm create` keeps these of its one workload at the top of its values. */ -}}
{{- if not (or .values $root.Values.resourcesPreset) -}}
  {{- range $own, $usual := dict "appResources" "resources" "podSecurityContext" "podSecurityContext" -}}
    {{- if and (not (hasKey $values $own)) (kindIs "map" (get $root.Values $usual)) -}}
      {{- $_ := set $values $own (get $root.Values $usual) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toJson $values -}}
{{- end -}}

{{/* What the sidecar is told for the drain, and the seconds that it may take, as JSON. Takes (list VALUES WAITS-FOR-WORK DRAIN). */}}
{{- define "probeshim.drain" -}}
{{- $values := first . -}}
{{- $pace := get (include "probeshim.paces" . | fromYaml) $values.balancer | default dict -}}
{{- $slept := dig "sleep" "seconds" 0 $values.appPreStop | int64 -}}
{{- $facts := dict -}}
{{- with $values.appPorts -}}{{- $_ := set $facts "appPorts" . -}}{{- end -}}
{{- with $slept -}}{{- $_ := set $facts "leastDelaySeconds" . -}}{{- end -}}
{{- with $pace -}}
  {{- $_ := set $facts "defaultDelaySeconds" .delay -}}
  {{- $_ := set $facts "defaultTimeoutSeconds" .timeout -}}
{{- end -}}
{{- /* The traffic gets only half of the timeout if there is work to wait for, so the default doubles. */ -}}
{{- if and (index . 1) (not (hasKey (last .) "timeout")) -}}
  {{- $_ := set $facts "defaultTimeoutSeconds" (max 50 ($pace.timeout | default 0)) -}}
{{- end -}}
{{- if or $values.localTraffic (eq $values.balancer "azure-lb") -}}
  {{- $_ := set $facts "readyWhileTerminating" true -}}
{{- end -}}
{{- $delay := include "probeshim.milliseconds" (dig "delay" ($pace.delay | default 5) (last .)) -}}
{{- $timeout := include "probeshim.milliseconds" (dig "timeout" ($facts.defaultTimeoutSeconds | default 25) (last .)) -}}
{{- /* A sleep that is longer than the delay puts off the later steps by as much. */ -}}
{{- $timeout = max (mul $slept 1000) (add $timeout (max 0 (sub (mul $slept 1000) $delay))) -}}
{{- dict "facts" $facts "seconds" (div (add $timeout 999) 1000) "slept" $slept | toJson -}}
{{- end -}}

{{/* A duration of the config, in whole milliseconds. */}}
{{- define "probeshim.milliseconds" -}}
{{- $text := toString . | nospace -}}
{{- if regexMatch "^[0-9.]+$" $text -}}{{- $text = print $text "s" -}}{{- end -}}
{{- if not (regexMatch "^([0-9.]+(ms|s|m|h))+$" $text) -}}
  {{- fail (printf "probeshim.config: write the duration %q with ms, s, m or h" $text) -}}
{{- end -}}
{{- $units := dict "ms" 1 "s" 1000 "m" 60000 "h" 3600000 -}}
{{- $sum := 0 -}}
{{- range regexFindAll "[0-9.]+[a-z]+" $text -1 -}}
  {{- $sum = addf $sum (mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .))) -}}
{{- end -}}
{{- ceil $sum | int64 -}}
{{- end -}}
