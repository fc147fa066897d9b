{{/* What wiring needs to know of one check, as JSON. Takes (list RECIPES-FILE VALUES THROTTLING CHECK). */}}
{{- define "probeshim.check" -}}
{{- $sources := (first .).sources -}}
{{- $values := index . 1 -}}
{{- $written := last . | default dict -}}
{{- $check := include "probeshim.overRecipe" (list (first .) $written) | fromJson -}}
{{- $source := dict -}}
{{- range $kind, $_ := $sources -}}{{- $source = get $check $kind | default $source -}}{{- end -}}
{{- include "probeshim.refuseCredentials" $source -}}
{{- $isApi := hasKey $check "kubernetes" -}}

{{- $has := dict "live" (hasKey $check "live") -}}
{{- range list "ready" "startup" -}}
  {{- $_ := set $has . (ternary (ne (get $check . | toString) "false") $has.live (hasKey $check .)) -}}
{{- end -}}
{{- if not (pick $check "live" "ready" "startup" "drainWhen" "idleWhen") -}}{{- $_ := set $has "ready" true -}}{{- end -}}
{{- $lists := ternary dict $has ($check.optional | default false) -}}

{{- /* A check with no timeout of its own gets the time that its probes have. */ -}}
{{- $timeout := include "probeshim.milliseconds" ($check.timeout | default (ternary "10s" "800ms" $isApi)) | int64 -}}
{{- $raised := 0 -}}
{{- range $list, $field := dict "ready" "readinessProbe" "live" "livenessProbe" "startup" "startupProbe" -}}
  {{- $given := (get $values $field | default dict).timeoutSeconds | int64 -}}
  {{- if and (get $lists $list) (not $written.timeout) (gt (mul $given 1000) $timeout) -}}
    {{- $timeout = mul $given 1000 -}}
    {{- $raised = $given -}}
  {{- end -}}
{{- end -}}
{{- with (index . 2).timeout -}}
  {{- if not $written.timeout -}}
    {{- $raised = div $timeout 1000 | max . -}}
    {{- $timeout = mul $raised 1000 | max $timeout -}}
  {{- end -}}
{{- end -}}

{{- $interval := include "probeshim.milliseconds" (dig "interval" (ternary 60 0 $isApi) $check) | int64 -}}
{{- $failAfter := include "probeshim.milliseconds" ($check.failAfter | default 0) | int64 -}}
{{- $target := $source.url | default $source.address | default "" | toString -}}
{{- $isOfThePod := or (hasKey $check "file") $source.socket (regexMatch "^(\\w+://)?([^/@]*@)?(localhost|\\$\\{POD_IP\\}|127\\.[0-9.]+|0\\.0\\.0\\.0|\\[::1?\\])([:/?]|$)" $target) -}}
{{- dict
  "container" ($check.container | default $values.container)
  "port" (include "probeshim.localPort" $target)
  "lists" $lists
  "drains" (and (hasKey $check "drainWhen") (not $check.optional))
  "hasIdleWhen" (and (hasKey $check "idleWhen") (not $check.optional))
  "recipeNotifies" (and (has $written.recipe (first .).notifying) (hasKey $check "http") $isOfThePod (not $check.optional) | empty | not)
  "keepsPass" (and $isOfThePod (or (and $lists.ready (or $interval $failAfter)) (and $lists.live (contains `"changed":true` (toJson $check.live)))) | empty | not)
  "hasInterval" (ne $interval 0)
  "raised" $raised
  "seconds" (div (add $timeout 1200) 1000)
  "maxBody" (include "probeshim.bytes" ($check.maxBody | default "8Mi") | int64)
  "variables" (include "probeshim.variables" (omit $check "hint") | fromJsonArray)
  "readsApi" $isApi
  "token" (or $isApi (contains "/var/run/secrets/kubernetes.io/serviceaccount" (toJson $source)))
  | toJson -}}
{{- end -}}

{{/* The port of the pod that a source or an address calls. It is empty for any other host. */}}
{{- define "probeshim.localPort" -}}
{{- regexFind `["/@](localhost|\$\{POD_IP\}|127\.[0-9.]+|0\.0\.0\.0|\[::1?\]):[0-9]+` (toJson .) | regexFind "[0-9]+$" -}}
{{- end -}}

{{/* A check with its recipe applied and its source as a map, as JSON. Takes (list RECIPES-FILE CHECK). */}}
{{- define "probeshim.overRecipe" -}}
{{- $sources := (first .).sources -}}
{{- $written := omit (last .) "tests" -}}
{{- $check := dict -}}
{{- with $written.recipe -}}
  {{- $variants := get (first $).recipes (toString .) | required (printf "probeshim has no recipe %q" .) -}}
  {{- $check = get $variants . -}}
  {{- range $kind, $_ := $sources -}}
    {{- if get $written $kind -}}{{- $check = get $variants (print $written.recipe "-" $kind) | default $check -}}{{- end -}}
  {{- end -}}
{{- end -}}
{{- range $key, $value := $written -}}
  {{- if kindIs "invalid" $value -}}
    {{- $_ := unset $check $key -}}
  {{- else if hasKey $sources $key -}}
    {{- $source := include "probeshim.source" (list (get $sources $key) (get $check $key) $value) | fromJson -}}
    {{- range keys $sources -}}{{- $_ := unset $check . -}}{{- end -}}
    {{- $_ := set $check $key $source -}}
  {{- else -}}
    {{- $_ := set $check $key $value -}}
  {{- end -}}
{{- end -}}
{{- toJson $check -}}
{{- end -}}

{{/* A source merged over a recipe's, as JSON. Takes (list SHORT-FORM'S-KEY RECIPE'S WRITTEN). */}}
{{- define "probeshim.source" -}}
{{- $merged := dict -}}
{{- range rest . | compact -}}
  {{- $keys := ternary . (dict (first $) .) (kindIs "map" .) -}}
  {{- $url := get $keys "url" | toString -}}
  {{- /* A URL with no path takes the recipe's, and so its variables. */ -}}
  {{- if and $merged.url (regexMatch "^\\w+://[^/]*$" $url) -}}
    {{- $_ := set $keys "url" (print $url (regexReplaceAll "^\\w+://[^/]*" $merged.url "")) -}}
  {{- end -}}
  {{- range $key, $value := $keys -}}{{- $_ := set $merged $key $value -}}{{- end -}}
{{- end -}}
{{- toJson $merged -}}
{{- end -}}

{{/* The name in each ${NAME}, as JSON. */}}
{{- define "probeshim.variables" -}}
{{- $names := list -}}
{{- range regexFindAll "\\$\\{[A-Za-z_]\\w*\\}" (toJson . | replace "$${" "") -1 -}}
  {{- $names = append $names (trimAll "${}" .) -}}
{{- end -}}
{{- toJson $names -}}
{{- end -}}

{{/* Finds the usual places only. `probeshim lint` finds the rest. */}}
{{- define "probeshim.refuseCredentials" -}}
{{- range regexFindAll `(?i)"(password|bearer|authorization|cookie|[\w-]*(token|api-?key|secret))":("([^"\\]|\\.)+"|\d)|://[^/"@:]*:[^/"@]+@` (toJson .) -1 -}}
  {{- if not (contains "${" .) -}}
    {{- fail "probeshim.config: it goes into the pod template, where whoever can view pods could read a credential that it spells out; keep that in a Secret, name it in probeshim.env, and write ${NAME}" -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "probeshim.bytes" -}}
{{- $text := toString . | nospace | lower | replace "_" "" -}}
{{- $unit := get (dict "k" 1e3 "m" 1e6 "g" 1e9 "ki" 1024 "mi" 1048576 "gi" 1073741824) (regexFind "[kmg]i?" $text) | default 1 -}}
{{- $number := regexFind "^[0-9.]+(e[+-]?[0-9]+)?" $text | required (printf "probeshim.config: %q is not a size" $text) -}}
{{- mulf $number $unit | ceil | int64 -}}
{{- end -}}
