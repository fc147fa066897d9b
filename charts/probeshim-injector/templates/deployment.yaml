{{- $name := include "injector.name" . }}
{{- $certManager := .Values.certificates.certManager }}
{{- $annotations := deepCopy .Values.podAnnotations }}
{{- $resources := list }}
{{- range $kind, $amounts := .Values.sidecar.resources }}
{{- range $resource, $amount := $amounts }}
{{- $resources = append $resources (printf "%s.%s=%s" $kind $resource (toJson $amount | trimAll "\"")) }}
{{- end }}
{{- end }}
{{- /* The rules travel in the pod itself, so an old replica that restarts still has its own. */}}
{{- range .Values.rules }}
{{- $_ := set $annotations (printf "rule.probeshim/%s" .name) (include "injector.config" .) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "injector.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  # The Service reaches a pod a moment after it is ready, and `helm --wait` must not return before.
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "injector.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml (merge (include "injector.labels" . | fromYaml) .Values.podLabels) | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: injector
          image: {{ printf "%s:%s" .Values.image.repository (include "injector.tag" .) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - {{ printf "--image=%s" (include "injector.sidecarImage" .) | quote }}
            {{- with $resources }}
            - {{ printf "--resources=%s" (join "," .) | quote }}
            {{- end }}
            {{- range .Values.rules }}
            - --rule={{ .name }}=/rules/{{ .name }}
            {{- end }}
            - --watch-namespaces
            - --listen={{ .Values.port }}
            - --metrics-listen={{ .Values.metrics.port }}
            - --log-format={{ .Values.logFormat }}
            - --shutdown-delay=10s
            {{- if $certManager }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- else }}
            - --secret={{ $name }}
            - --webhook={{ include "injector.clusterName" . }}
            - --dns-name={{ include "injector.dnsName" . }}
            - --certificate-lifetime={{ .Values.certificates.lifetime }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.port }}}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          readinessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if or .Values.rules $certManager }}
          volumeMounts:
            {{- if .Values.rules }}
            - {name: rules, mountPath: /rules, readOnly: true}
            {{- end }}
            {{- if $certManager }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.rules }}
        - name: rules
          downwardAPI:
            items:
              {{- range . }}
              - path: {{ .name | quote }}
                fieldRef: {fieldPath: "metadata.annotations['rule.probeshim/{{ .name }}']"}
              {{- end }}
        {{- end }}
        {{- if $certManager }}
        - name: tls
          secret: {secretName: {{ $name }}-tls}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "injector.selector" $ | nindent 14 }}
        {{- end }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
