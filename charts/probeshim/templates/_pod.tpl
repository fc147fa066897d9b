{{/* An entry of the pod's initContainers. Put it last. */}}
{{- define "probeshim.sidecar" -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- $values := $plan.values -}}
{{- $image := $values.image -}}
{{- $tag := $image.tag | default (.root | default .).Subcharts.probeshim.Chart.AppVersion -}}
- name: probeshim
  image: {{ ternary (printf "%s:%s" $image.repository $tag) (printf "%s@%s" $image.repository $image.digest) (empty $image.digest) | quote }}
  imagePullPolicy: {{ $image.pullPolicy }}
  restartPolicy: Always
  args: [serve{{ if $values.job }}, --no-drain{{ end }}]
  ports:
    - {name: probeshim, containerPort: {{ $plan.port }}}
  {{- with include "probeshim.env" $plan | fromJsonArray }}
  env: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $values.envFrom }}
  envFrom: {{- toYaml . | nindent 4 }}
  {{- end }}
  volumeMounts:
    - {name: probeshim-config, mountPath: /etc/probeshim, readOnly: true}
    {{- if $plan.token }}
    - {name: probeshim-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
    {{- end }}
    {{- range $values.volumeMounts }}
    - {{ set . "readOnly" true | toJson }}
    {{- end }}
  startupProbe:
    httpGet: {path: /selfz, port: {{ $plan.port }}}
    periodSeconds: 1
    timeoutSeconds: 2
    failureThreshold: 60
  livenessProbe:
    httpGet: {path: /selfz, port: {{ $plan.port }}}
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 3
  {{- if not $values.job }}
  lifecycle:
    preStop:
      exec: {command: [/probeshim, drain]}
  {{- end }}
  resources: {{- merge ($values.resources | default dict) (dict "limits" (dict "memory" $plan.memory)) | toYaml | nindent 4 }}
  securityContext: {{- toYaml $values.securityContext | nindent 4 }}
{{- end -}}

{{/* The sidecar's env, as JSON. Takes a plan. */}}
{{- define "probeshim.env" -}}
{{- $fields := dict "POD_NAME" "metadata.name" "POD_NAMESPACE" "metadata.namespace" "POD_IP" "status.podIP" "POD_UID" "metadata.uid" "NODE_NAME" "spec.nodeName" -}}
{{- $given := list "HOSTNAME" "KUBERNETES_SERVICE_HOST" "KUBERNETES_SERVICE_PORT" -}}
{{- range .values.env -}}{{- $given = append $given .name -}}{{- end -}}
{{- $needed := .variables -}}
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
{{- concat $env (.values.env | default list) | toJson -}}
{{- end -}}

{{/* Fields of the app's container: its probes, and its lifecycle. */}}
{{- define "probeshim.app" -}}
{{- include "probeshim.probes" . -}}
{{- with include "probeshim.preStop" . }}
lifecycle: {{- nindent 2 . }}
{{- end -}}
{{- end -}}

{{/* Only the probes, for a container that has a lifecycle of its own. */}}
{{- define "probeshim.probes" -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- $probes := dict -}}
{{- range $list, $field := dict "ready" "readinessProbe" "live" "livenessProbe" "startup" "startupProbe" -}}
  {{- if get $plan.lists $list -}}
    {{- $probe := get $plan.values $field | default dict -}}
    {{- $_ := set $probe "httpGet" (dict "path" (printf "/%sz" $list) "port" (int $plan.port)) -}}
    {{- $_ := set $probe "timeoutSeconds" (max $probe.timeoutSeconds (get $plan.timeouts $list)) -}}
    {{- if eq $list "live" -}}
      {{- $least := divf 60 ($probe.periodSeconds | default 10) | ceil -}}
      {{- $_ := set $probe "failureThreshold" (max ($probe.failureThreshold | default 3) $least) -}}
    {{- end -}}
    {{- $_ := set $probes $field $probe -}}
  {{- end -}}
{{- end -}}
{{- toYaml $probes -}}
{{- end -}}

{{/* Only the hook, for that container's lifecycle. */}}
{{- define "probeshim.preStop" -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- if not $plan.values.job -}}
preStop:
  httpGet: {path: /drained, port: {{ $plan.port }}}
{{- end -}}
{{- end -}}

{{/* Entries of the pod's volumes. */}}
{{- define "probeshim.volumes" -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
- name: probeshim-config
  configMap: {name: {{ quote $plan.configMap }}}
{{- if $plan.token }}
- name: probeshim-token
  projected:
    sources:
      - serviceAccountToken: {path: token}
      - configMap:
          name: kube-root-ca.crt
          items: [{key: ca.crt, path: ca.crt}]
      - downwardAPI:
          items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
{{- end -}}
{{- end -}}

{{/* The pod's terminationGracePeriodSeconds. */}}
{{- define "probeshim.gracePeriod" -}}
{{- $plan := include "probeshim.plan" . | fromJson -}}
{{- add $plan.values.appGraceSeconds (ternary 0 $plan.drainSeconds $plan.values.job) -}}
{{- end -}}
