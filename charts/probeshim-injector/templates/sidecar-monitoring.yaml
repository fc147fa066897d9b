{{- /* The folder `files` is a link to the library chart's. */}}
{{- $sidecar := .Values.sidecar }}
{{- $metadata := include "injector.metadata" . | fromYaml }}
{{- $_ := set $metadata "name" (print $metadata.name "-sidecars") }}
{{- if ($sidecar.podMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- merge (pick $sidecar.podMonitor "labels" | deepCopy) $metadata | toYaml | nindent 2 }}
spec:
  namespaceSelector: {{ empty .Values.namespaces | ternary (dict "any" true) (dict "matchNames" .Values.namespaces) | toJson }}
  selector:
    matchLabels: {probeshim/wired: "true"}
  podMetricsEndpoints:
    - {port: probeshim, path: /metrics, interval: {{ $sidecar.podMonitor.interval | default "30s" | quote }}}
{{- end }}
{{- if ($sidecar.prometheusRule).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- merge (pick $sidecar.prometheusRule "labels" | deepCopy) $metadata | toYaml | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if ($sidecar.dashboard).enabled }}
{{- $labels := dig "labels" (dict "grafana_dashboard" "1") $sidecar.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- merge (dict "labels" (deepCopy $labels)) $metadata | toYaml | nindent 2 }}
data: {{- dict "probeshim.json" (.Files.Get "files/dashboard.json") | toYaml | nindent 2 }}
{{- end }}
