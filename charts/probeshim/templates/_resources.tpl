{{/* The sidecar's resources, as JSON. They keep the pod's QoS class. Takes a plan. */}}
{{- define "probeshim.resources" -}}
{{- $app := .values.appResources -}}
{{- $isKnown := kindIs "map" $app -}}
{{- $chosen := .values.resources | default dict -}}
{{- $ratios := dict -}}
{{- $cpuRequest := 0 -}}
{{- $asks := not $isKnown -}}
{{- range $name := list "cpu" "memory" -}}
  {{- $limit := include "probeshim.quantity" (get (($app).limits | default dict) $name) | float64 -}}
  {{- $request := include "probeshim.quantity" (get (($app).requests | default dict) $name) | float64 | default $limit -}}
  {{- if or $request (get ($chosen.requests | default dict) $name) (get ($chosen.limits | default dict) $name) -}}{{- $asks = true -}}{{- end -}}
  {{- if eq $name "cpu" -}}{{- $cpuRequest = $request -}}{{- end -}}
  {{- if $limit -}}{{- $_ := set $ratios $name (divf $limit $request) -}}{{- end -}}
{{- end -}}

{{- $all := dict "requests" dict "limits" dict -}}
{{- range $name, $own := dict "cpu" (list "m" 10 100) "memory" (list "Mi" 16 .memory) -}}
  {{- $limit := last $own | int64 -}}
  {{- $request := index $own 1 -}}
  {{- /* A LimitRange that admits the app's ratio of limit to request admits any lower one. */ -}}
  {{- with get $ratios $name -}}
    {{- if eq $name "memory" -}}
      {{- $request = divf $limit . | ceil | max $request | min $limit -}}
    {{- else if lt . 10.0 -}}
      {{- /* An autoscaler counts this request, so it is 5% of the app's. */ -}}
      {{- $request = mulf $cpuRequest 50 | minf 100 | floor | max $request -}}
      {{- $limit = mulf $request . | addf 1e-7 | floor | max $request -}}
    {{- end -}}
  {{- end -}}
  {{- if $asks -}}
    {{- $_ := set $all.requests $name (print $request (first $own)) -}}
    {{- /* An app that the chart cannot see may be under a quota that asks for a CPU limit. */ -}}
    {{- if or (eq $name "memory") (hasKey $ratios $name) (not $isKnown) -}}
      {{- $_ := set $all.limits $name (print $limit (first $own)) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}

{{- /* The side that was not chosen follows the one that was, where it has to. */ -}}
{{- $isGuaranteed := eq (values $ratios | toJson) "[1,1]" -}}
{{- range $side, $other := dict "requests" "limits" "limits" "requests" -}}
  {{- range $name, $amount := get $chosen $side | default dict -}}
    {{- $_ := set (get $all $side) $name $amount -}}
    {{- $limit := include "probeshim.quantity" (get $all.limits $name) | float64 -}}
    {{- $isInverted := and $limit (gt (include "probeshim.quantity" (get $all.requests $name) | float64) $limit) -}}
    {{- if not $amount -}}
      {{- $_ := unset (get $all $side) $name -}}
    {{- else if and (or $isInverted (and $isGuaranteed (hasKey $ratios $name))) (not (dig $other $name "" $chosen)) -}}
      {{- $_ := set (get $all $other) $name $amount -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range keys $all -}}{{- if not (get $all .) -}}{{- $_ := unset $all . -}}{{- end -}}{{- end -}}
{{- toJson $all -}}
{{- end -}}

{{/*
The seconds to allow a check and the sidecar's hook under a small CPU limit, as JSON. Both are 0 under
any other. Takes the values.
*/}}
{{- define "probeshim.throttling" -}}
{{- $resources := include "probeshim.resources" (dict "values" . "memory" 64) | fromJson -}}
{{- $limit := mulf (include "probeshim.quantity" (dig "limits" "cpu" 0 $resources)) 1000 -}}
{{- $seconds := dict "timeout" 0 "hook" 0 -}}
{{- if and $limit (lt $limit 100.0) -}}
  {{- $limit = maxf $limit 10 -}}
  {{- $seconds = dict "timeout" (divf 30 $limit | ceil | add1) "hook" (divf 50 $limit | ceil) -}}
{{- end -}}
{{- toJson $seconds -}}
{{- end -}}

{{/* A Kubernetes quantity in cores or bytes, or 0 for none. */}}
{{- define "probeshim.quantity" -}}
{{- $text := . | default 0 | toString | trim -}}
{{- $decimal := dict "n" 1e-9 "u" 1e-6 "m" 1e-3 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 -}}
{{- $binary := dict "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60 -}}
{{- $unit := regexFind "[a-zA-Z]+$" $text -}}
{{- /* The API server rounds up to thousandths. */ -}}
{{- divf (mulf (trimSuffix $unit $text) (get (merge $decimal $binary) $unit | default 1) 1000 | ceil) 1000 -}}
{{- end -}}

{{/* The memory limit in MiB, as if every check searched its body with regexes. Takes their maxBody in bytes. */}}
{{- define "probeshim.memory" -}}
{{- $sum := 8388608 -}}
{{- $costliest := 0 -}}
{{- range . -}}
  {{- $sum = add $sum . -}}
  {{- $costliest = max $costliest (mul . 5) -}}
{{- end -}}
{{- /* A template cannot measure a regex. Usual ones take up to 2 MiB a check, and the sum has the first 4. */ -}}
{{- $sum = sub (len .) 2 | max 0 | mul 2097152 | add $sum -}}
{{- add 24 (div (add (max $sum $costliest) 1048575) 1048576) | max 64 -}}
{{- end -}}
