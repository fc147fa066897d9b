{{/*
What the other templates need to know, as JSON: the values, and what follows from the config.
Each of them takes the chart's root, or (dict "root" $ "values" OVERRIDES) for a second workload.
*/}}
{{- define "probeshim.plan" -}}
{{- $root := .root | default . -}}
{{- $library := $root.Subcharts.probeshim -}}
{{- $values := mergeOverwrite (deepCopy $root.Values.probeshim) (deepCopy (.values | default dict)) -}}
{{- if and .values (or .values.config .values.recipe) -}}
  {{- $values = merge (pick .values "config" "recipe") (omit $values "config" "recipe") -}}
{{- end -}}
{{- if eq (empty $values.config) (empty $values.recipe) -}}
  {{- fail "set either probeshim.config or probeshim.recipe" -}}
{{- end -}}
{{- $text := $values.config | default (printf "checks:\n  %s:\n    recipe: %s\n" $values.recipe $values.recipe) -}}
{{- $text = $text | trimPrefix "\ufeff" | replace "\r\n" "\n" -}}
{{- $config := fromYaml $text -}}
{{- if not (and (kindIs "map" $config.checks) $config.checks) -}}
  {{- fail (printf "probeshim.config: %s" ($config.Error | default "it needs checks")) -}}
{{- end -}}

{{- $plan := dict "values" $values "text" $text "events" $config.events "token" $config.events "variables" list -}}
{{- $timeouts := dict -}}
{{- $lists := dict -}}
{{- $bytes := 0 -}}
{{- $regexes := 0 -}}
{{- range $written := $config.checks -}}
  {{- $check := include "probeshim.check" (list $library $written) | fromJson -}}
  {{- $json := toJson $check -}}
  {{- $isApi := hasKey $check "kubernetes" -}}
  {{- $isLive := hasKey $check "live" -}}
  {{- $has := dict "live" $isLive "startup" (or $isLive (hasKey $check "startup")) -}}
  {{- $_ := set $has "ready" (or $isLive (hasKey $check "ready") (not (or $has.startup (hasKey $check "drainWhen")))) -}}
  {{- /* A fetch may take 200 ms beyond its timeout. */ -}}
  {{- $timeout := div (add 1200 (include "probeshim.milliseconds" ($check.timeout | default (ternary "10s" "800ms" $isApi)))) 1000 -}}
  {{- range $list, $isThere := $has -}}
    {{- if $isThere -}}{{- $_ := set $lists $list true -}}{{- end -}}
    {{- if or $isThere (and (eq $list "ready") $check.drainWhen) -}}
      {{- $_ := set $timeouts $list (max $timeout (get $timeouts $list)) -}}
      {{- /* A check with an interval answers a balancer from its last result. */ -}}
      {{- if and (eq $list "ready") (eq "0" (include "probeshim.milliseconds" (dig "interval" (ternary 60 0 $isApi) $check))) -}}
        {{- $_ := set $timeouts "balancer" (max $timeout $timeouts.balancer) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}

  {{- $body := include "probeshim.bytes" ($check.maxBody | default "8Mi") | int64 -}}
  {{- if contains "\"json\":" $json -}}
    {{- $bytes = add $bytes (mul $body 7) (min (mul $body 64) 33554432) -}}
  {{- else if not (hasKey $check "grpc") -}}
    {{- $bytes = add $bytes (mul $body 4) -}}
  {{- end -}}
  {{- $regexes = add $regexes (len (regexFindAll "\"(matches|until)\":|[=!]~" $json -1)) -}}

  {{- $source := pick $check "http" "tcp" "grpc" "file" "kubernetes" | toJson | replace "$${" "" -}}
  {{- range regexFindAll "\\$\\{\\w+\\}" $source -1 -}}
    {{- $_ := set $plan "variables" (append $plan.variables (trimAll "${}" .)) -}}
  {{- end -}}
  {{- if $isApi -}}{{- $_ := set $plan "readsApi" true -}}{{- end -}}
  {{- if or $isApi (contains "/var/run/secrets/kubernetes.io/serviceaccount" $source) -}}{{- $_ := set $plan "token" true -}}{{- end -}}
{{- end -}}
{{- if not $lists.ready -}}{{- fail "probeshim.config: no check has a ready list" -}}{{- end -}}

{{- /* A template cannot compile a regex, so each is taken to be as large as one may be. */ -}}
{{- $regexMiB := min (mul $regexes 32) (add 256 (mul $regexes 2)) -}}
{{- $_ := set $plan "memory" (printf "%dMi" (add 48 $regexMiB (div (add $bytes 1048575) 1048576))) -}}
{{- $_ := set $plan "lists" $lists -}}
{{- $_ := set $plan "timeouts" $timeouts -}}
{{- $drain := include "probeshim.milliseconds" (dig "timeout" "25s" ($config.drain | default dict)) -}}
{{- $_ := set $plan "drainSeconds" (div (add $drain 999) 1000) -}}
{{- $listen := toString (dig "listen" 18503 $config) -}}
{{- if not (regexMatch "^((0\\.0\\.0\\.0|\\[::\\])?:)?[1-9][0-9]*$" $listen) -}}
  {{- fail "probeshim.config: the kubelet calls the pod's address, so listen must be a bare port" -}}
{{- end -}}
{{- $_ := set $plan "port" (regexFind "[0-9]+$" $listen) -}}
{{- $stem := tpl $values.name $root | default (printf "%s-%s" $root.Release.Name $root.Chart.Name) -}}
{{- $_ := set $plan "name" (printf "%s-probeshim" $stem) -}}
{{- $_ := set $plan "configMap" (printf "%s-%s" $plan.name (sha256sum $text | trunc 10)) -}}
{{- toJson $plan -}}
{{- end -}}

{{/* A check with its recipe applied, as JSON. Takes (list LIBRARY CHECK). */}}
{{- define "probeshim.check" -}}
{{- $written := last . | default dict -}}
{{- $check := dict -}}
{{- with $written.recipe -}}
  {{- $recipe := (first $).Files.Get (printf "files/recipes/%s.yaml" .) | required (printf "probeshim has no recipe %q" .) | fromYaml -}}
  {{- $check = first (values $recipe.checks) -}}
{{- end -}}
{{- range $key, $value := $written -}}
  {{- $own := get $check $key -}}
  {{- if kindIs "invalid" $value -}}
    {{- $_ := unset $check $key -}}
  {{- else if has $key (list "http" "tcp" "grpc" "file" "kubernetes") -}}
    {{- $check = omit $check "http" "tcp" "grpc" "file" "kubernetes" -}}
    {{- $_ := set $check $key (include "probeshim.source" (list $key $own $value) | fromJson) -}}
  {{- else -}}
    {{- $_ := set $check $key $value -}}
  {{- end -}}
{{- end -}}
{{- omit $check "tests" | toJson -}}
{{- end -}}

{{/* A source merged over a recipe's, as JSON. Takes (list KEY RECIPE'S WRITTEN). */}}
{{- define "probeshim.source" -}}
{{- $target := get (dict "http" "url" "tcp" "address" "grpc" "address") (first .) | default "path" -}}
{{- $merged := dict -}}
{{- range rest . | compact -}}
  {{- $keys := ternary . (dict $target .) (kindIs "map" .) -}}
  {{- $url := get $keys "url" | toString -}}
  {{- /* A URL with no path takes the recipe's, and so its variables. */ -}}
  {{- if and $merged.url (regexMatch "^\\w+://[^/]*$" $url) -}}
    {{- $_ := set $keys "url" (print $url (regexReplaceAll "^\\w+://[^/]*" $merged.url "")) -}}
  {{- end -}}
  {{- range $key, $value := $keys -}}{{- $_ := set $merged $key $value -}}{{- end -}}
{{- end -}}
{{- toJson $merged -}}
{{- end -}}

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

{{/* An upper bound: 1MB counts as 1MiB. */}}
{{- define "probeshim.bytes" -}}
{{- $text := toString . | nospace | lower | replace "_" "" -}}
{{- $unit := get (dict "k" 1024 "m" 1048576 "g" 1073741824) (regexFind "[kmg]" $text) | default 1 -}}
{{- $number := regexFind "^[0-9.]+(e[+-]?[0-9]+)?" $text | required (printf "probeshim.config: %q is not a size" $text) -}}
{{- mulf $number $unit | ceil | int64 -}}
{{- end -}}
