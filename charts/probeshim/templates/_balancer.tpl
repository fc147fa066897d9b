{{/*
The annotations of the pod, the Service and the Ingress. To merge them with your own, pass
(dict "root" $ "annotations" YOURS).
*/}}
{{- define "probeshim.podAnnotations" -}}{{- include "probeshim.annotations" (list "pod" .) -}}{{- end -}}
{{- define "probeshim.serviceAnnotations" -}}{{- include "probeshim.annotations" (list "service" .) -}}{{- end -}}
{{- define "probeshim.ingressAnnotations" -}}{{- include "probeshim.annotations" (list "ingress" .) -}}{{- end -}}

{{/* Fields of the Service's spec. */}}
{{- define "probeshim.serviceSpec" -}}
{{- with (include "probeshim.balancer" . | fromYaml).serviceSpec -}}{{- toYaml . -}}{{- end -}}
{{- end -}}

{{/* The seconds of a drain behind each kind, for a config that does not set them. */}}
{{- define "probeshim.paces" -}}
gke: {delay: 60, timeout: 120}
gke-gateway: {delay: 60, timeout: 120}
aws-alb: {delay: 60, timeout: 180}
aws-nlb: {delay: 120, timeout: 240}
azure-lb: {delay: 15, timeout: 30}
azure-agic: {delay: 90, timeout: 180}
{{- end -}}

{{/*
All that each kind of balancer or mesh needs, as YAML. Under pod, service and ingress, `set` annotations
replace the user's, `default` ones give way to them, and `add` ones join a list with commas.
*/}}
{{- define "probeshim.balancer" -}}
{{- $root := .root | default . -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- $kind := $plan.values.balancer -}}
{{- $port := $plan.port -}}
{{- $timeout := 3 -}}
{{- range $plan.checks -}}
  {{- /* A check with an interval answers a balancer from its last result. */ -}}
  {{- if and (or .lists.ready .drains) (not .hasInterval) -}}{{- $timeout = max $timeout .seconds -}}{{- end -}}
{{- end -}}
{{- $interval := max 5 (add1 $timeout) -}}
{{- $lifetime := min 3600 (add $plan.values.appGraceSeconds (max $plan.drain.seconds (dig $kind "timeout" 0 (include "probeshim.paces" . | fromYaml)))) -}}
{{- $own := .annotations | default dict -}}
{{- $isChecked := and $kind (ne $kind "azure-lb") -}}
{{- $hasIstio := or (eq $plan.values.mesh "istio") (eq (get $own "sidecar.istio.io/inject" | toString) "true") -}}
{{- $hasLinkerd := or (eq $plan.values.mesh "linkerd") (has (get $own "linkerd.io/inject") (list "enabled" "ingress")) -}}
{{- $hasConsul := or (eq $plan.values.mesh "consul") (eq (get $own "consul.hashicorp.com/connect-inject" | toString) "true") -}}
{{- $hasDapr := has (get $own "dapr.io/enabled" | toString | lower) (list "true" "t" "1" "yes" "y" "on") -}}
{{- /* Under a policy, Linkerd admits the kubelet's probes but not its hooks. */ -}}
{{- $skipsLinkerd := or $isChecked (and $hasLinkerd (not $plan.values.job)) -}}
pod:
  default:
    {{- if $hasIstio }}
    sidecar.istio.io/nativeSidecar: "true"
    {{- end }}
    {{- $native := list "config.linkerd.io/proxy-enable-native-sidecar" "config.alpha.linkerd.io/proxy-enable-native-sidecar" }}
    {{- if and $hasLinkerd (not (pick $own (first $native) (last $native) "config.beta.linkerd.io/proxy-enable-native-sidecar")) }}
    {{- range $native }}
    {{ . }}: "true"
    {{- end }}
    {{- end }}
    {{- if $hasConsul }}
    consul.hashicorp.com/enable-consul-dataplane-as-sidecar: "true"
    {{- end }}
    {{- if and $hasDapr (not $plan.values.job) }}
    dapr.io/enable-native-sidecar: "true"
    {{- end }}
    {{- if $skipsLinkerd }}
    # The pod's list replaces the mesh-wide one, which is this by default.
    config.linkerd.io/skip-inbound-ports: "4567,4568"
    {{- end }}
  add:
    {{- if and $hasConsul (ne (get $own "consul.hashicorp.com/transparent-proxy" | toString) "false") }}
    consul.hashicorp.com/transparent-proxy-exclude-inbound-ports: ["{{ $port }}"]
    {{- end }}
    {{- if $isChecked }}
    traffic.sidecar.istio.io/excludeInboundPorts: ["{{ $port }}"]
    {{- end }}
    {{- if $skipsLinkerd }}
    config.linkerd.io/skip-inbound-ports: ["{{ $port }}"]
    {{- end }}

{{- if eq $kind "gke" }}
{{- $attached := dict "default" $plan.name | toJson }}
{{- range pick $own "cloud.google.com/backend-config" "beta.cloud.google.com/backend-config" }}
  {{- if ne (fromJson . | toJson) $attached }}
    {{- fail "probeshim.balancer: gke would replace the Service's own BackendConfig, and drop its IAP or security policy; leave balancer empty, and put the health check in that BackendConfig" }}
  {{- end }}
{{- end }}
{{- $neg := get $own "cloud.google.com/neg" | default "{}" | fromJson }}
{{- if or $neg.Error (not (dig "ingress" true $neg)) }}
  {{- fail "probeshim.balancer: without NEGs GKE checks nodes, not pods; set ingress to true in cloud.google.com/neg" }}
{{- end }}
service:
  set:
    cloud.google.com/neg: {{ set $neg "ingress" true | toJson | quote }}
    cloud.google.com/backend-config: {{ quote $attached }}
objects:
- apiVersion: cloud.google.com/v1
  kind: BackendConfig
  spec:
    connectionDraining: {drainingTimeoutSec: 60}
    healthCheck:
      type: HTTP
      port: {{ $port }}
      requestPath: /healthz
      checkIntervalSec: {{ $interval }}
      timeoutSec: {{ $timeout }}
      healthyThreshold: 2
      unhealthyThreshold: 2

{{- else if eq $kind "gke-gateway" }}
{{- $target := dict "group" "" "kind" "Service" "name" (tpl $plan.values.serviceName $root | required "gke-gateway needs probeshim.serviceName") }}
objects:
{{- if $plan.values.backendPolicy }}
- apiVersion: networking.gke.io/v1
  kind: GCPBackendPolicy
  spec:
    targetRef: {{ toJson $target }}
    default:
      connectionDraining: {drainingTimeoutSec: 60}
{{- end }}
- apiVersion: networking.gke.io/v1
  kind: HealthCheckPolicy
  spec:
    targetRef: {{ toJson $target }}
    default:
      checkIntervalSec: {{ $interval }}
      timeoutSec: {{ $timeout }}
      healthyThreshold: 2
      unhealthyThreshold: 2
      config:
        type: HTTP
        httpHealthCheck: {portSpecification: USE_FIXED_PORT, port: {{ $port }}, requestPath: /healthz}

{{- else if eq $kind "aws-alb" }}
{{- /* The Service's annotations win over the Ingress's. */ -}}
{{- $inForce := merge dict $own (.ingressAnnotations | default dict) }}
{{- $isGrpc := eq (get $inForce "alb.ingress.kubernetes.io/backend-protocol-version") "GRPC" }}
service:
  set:
    alb.ingress.kubernetes.io/target-type: ip
    alb.ingress.kubernetes.io/healthcheck-protocol: HTTP
    alb.ingress.kubernetes.io/healthcheck-port: "{{ $port }}"
    alb.ingress.kubernetes.io/healthcheck-path: {{ ternary "/probeshim.v1.Health/Ready" "/healthz" $isGrpc }}
    alb.ingress.kubernetes.io/success-codes: "{{ ternary 0 200 $isGrpc }}"
  default:
    alb.ingress.kubernetes.io/healthcheck-interval-seconds: "{{ $interval }}"
    alb.ingress.kubernetes.io/healthcheck-timeout-seconds: "{{ $timeout }}"
  {{- /* A list on the Service would hide the Ingress's, so one is added only if the Ingress is known to have none. */ -}}
  {{- $attributes := "alb.ingress.kubernetes.io/target-group-attributes" }}
  {{- if or (hasKey $own $attributes) (and (kindIs "map" .ingressAnnotations) (not (hasKey $inForce $attributes))) }}
  add:
    {{ $attributes }}: [deregistration_delay.timeout_seconds={{ $lifetime }}]
  {{- end }}

{{- else if eq $kind "aws-nlb" }}
{{- if not (has (get $own "service.beta.kubernetes.io/aws-load-balancer-type") (list "" "external" "nlb-ip")) }}
  {{- fail "probeshim.balancer: the Service's aws-load-balancer-type leaves it to the legacy controller, which cannot check pods; recreate it with the value external" }}
{{- end }}
service:
  set:
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-protocol: http
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-port: "{{ $port }}"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-path: /healthz
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-success-codes: "200"
  default:
    service.beta.kubernetes.io/aws-load-balancer-type: external
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-interval: "{{ $interval }}"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-timeout: "{{ $timeout }}"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-healthy-threshold: "2"
    service.beta.kubernetes.io/aws-load-balancer-healthcheck-unhealthy-threshold: "2"
  add:
    service.beta.kubernetes.io/aws-load-balancer-target-group-attributes:
      - target_health_state.unhealthy.connection_termination.enabled=false
      - target_health_state.unhealthy.draining_interval_seconds=300
      - deregistration_delay.timeout_seconds={{ $lifetime }}

{{- else if eq $kind "azure-lb" }}
{{- range keys $own }}
  {{- if hasSuffix "_health-probe_port" . }}
    {{- fail (printf "probeshim.balancer: %s keeps the balancer from following the pods' readiness; remove it" .) }}
  {{- end }}
{{- end }}
serviceSpec:
  externalTrafficPolicy: Local

{{- else if eq $kind "azure-agic" }}
{{- if eq (get $own "appgw.ingress.kubernetes.io/backend-protocol" | lower) "https" }}
  {{- fail "probeshim.balancer: with backend-protocol https the gateway probes over TLS, and the sidecar speaks plain HTTP" }}
{{- end }}
ingress:
  set:
    appgw.ingress.kubernetes.io/health-probe-port: "{{ $port }}"
    appgw.ingress.kubernetes.io/health-probe-path: /healthz
    appgw.ingress.kubernetes.io/health-probe-status-codes: "200"
  default:
    appgw.ingress.kubernetes.io/health-probe-interval: "{{ $interval }}"
    appgw.ingress.kubernetes.io/health-probe-timeout: "{{ $timeout }}"
    appgw.ingress.kubernetes.io/health-probe-unhealthy-threshold: "2"
    appgw.ingress.kubernetes.io/connection-draining: "true"
    appgw.ingress.kubernetes.io/connection-draining-timeout: "30"
{{- end }}
{{- end -}}

{{/* Takes (list WHOSE CONTEXT). */}}
{{- define "probeshim.annotations" -}}
{{- $wanted := get (include "probeshim.balancer" (last .) | fromYaml) (first .) | default dict -}}
{{- $own := (last .).annotations | default dict -}}
{{- $all := merge dict ($wanted.set | default dict) $own ($wanted.default | default dict) -}}
{{- range $key, $additions := $wanted.add -}}
  {{- /* Left on, an NLB would cut the connections that a drain waits for. */ -}}
  {{- $entries := get $all $key | toString | nospace | replace "unhealthy.connection_termination.enabled=true" "unhealthy.connection_termination.enabled=false" | splitList "," | compact -}}
  {{- $names := list -}}
  {{- range $entries -}}{{- $names = append $names (splitList "=" . | first) -}}{{- end -}}
  {{- range $additions -}}
    {{- if not (has (splitList "=" . | first) $names) -}}{{- $entries = append $entries . -}}{{- end -}}
  {{- end -}}
  {{- $_ := set $all $key (join "," $entries) -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}
