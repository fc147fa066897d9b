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

{{/*
All that each kind of balancer needs, as YAML. Under pod, service and ingress, `set` annotations
replace the user's, `default` ones give way to them, and `add` ones join a list with commas.
*/}}
{{- define "probeshim.balancer" -}}
{{- $root := .root | default . -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- $kind := $plan.values.balancer -}}
{{- $port := $plan.port -}}
{{- $timeout := max 3 $plan.timeouts.balancer -}}
{{- $interval := max 5 (add1 $timeout) -}}
{{- if and $kind (ne $kind "azure-lb") }}
pod:
  add:
    traffic.sidecar.istio.io/excludeInboundPorts: ["{{ $port }}"]
    config.linkerd.io/skip-inbound-ports: ["{{ $port }}"]
{{- end }}

{{- if eq $kind "gke" }}
service:
  default:
    cloud.google.com/neg: '{"ingress":true}'
  set:
    cloud.google.com/backend-config: {{ dict "default" $plan.name | toJson | quote }}
object:
  apiVersion: cloud.google.com/v1
  kind: BackendConfig
  spec:
    healthCheck:
      type: HTTP
      port: {{ $port }}
      requestPath: /healthz
      checkIntervalSec: {{ $interval }}
      timeoutSec: {{ $timeout }}
      healthyThreshold: 2
      unhealthyThreshold: 2

{{- else if eq $kind "gke-gateway" }}
object:
  apiVersion: networking.gke.io/v1
  kind: HealthCheckPolicy
  spec:
    targetRef:
      group: ""
      kind: Service
      name: {{ tpl $plan.values.serviceName $root | required "gke-gateway needs probeshim.serviceName" | quote }}
    default:
      checkIntervalSec: {{ $interval }}
      timeoutSec: {{ $timeout }}
      healthyThreshold: 2
      unhealthyThreshold: 2
      config:
        type: HTTP
        httpHealthCheck: {portSpecification: USE_FIXED_PORT, port: {{ $port }}, requestPath: /healthz}

{{- else if eq $kind "aws-alb" }}
service:
  set:
    alb.ingress.kubernetes.io/target-type: ip
    alb.ingress.kubernetes.io/healthcheck-protocol: HTTP
    alb.ingress.kubernetes.io/healthcheck-port: "{{ $port }}"
    alb.ingress.kubernetes.io/healthcheck-path: /healthz
    alb.ingress.kubernetes.io/success-codes: "200"
  default:
    alb.ingress.kubernetes.io/healthcheck-interval-seconds: "{{ $interval }}"
    alb.ingress.kubernetes.io/healthcheck-timeout-seconds: "{{ $timeout }}"

{{- else if eq $kind "aws-nlb" }}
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

{{- else if eq $kind "azure-lb" }}
serviceSpec:
  externalTrafficPolicy: Local

{{- else if eq $kind "azure-agic" }}
ingress:
  set:
    appgw.ingress.kubernetes.io/health-probe-port: "{{ $port }}"
    appgw.ingress.kubernetes.io/health-probe-path: /healthz
    appgw.ingress.kubernetes.io/health-probe-status-codes: "200"
  default:
    appgw.ingress.kubernetes.io/health-probe-interval: "{{ $interval }}"
    appgw.ingress.kubernetes.io/health-probe-timeout: "{{ $timeout }}"
    appgw.ingress.kubernetes.io/health-probe-unhealthy-threshold: "2"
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
