{{- $name := include "injector.name" . }}
{{- $certManager := .Values.certificates.certManager }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "injector.metadata" . | nindent 2 }}
  annotations:
    ignore-check.kube-linter.io/no-anti-affinity: Its topologySpreadConstraints keep the replicas apart.
    ignore-check.kube-linter.io/unset-cpu-requirements: A CPU limit would delay each pod that it admits.
spec:
  replicas: {{ .Values.replicas }}
  # The Service reaches a pod a moment after it is ready, and `helm --wait` must not return before.
  minReadySeconds: 5
  strategy:
    {{- /* On the host's network, a new replica may have to wait for an old one's ports. */}}
    rollingUpdate: {maxUnavailable: {{ .Values.hostNetwork | empty | ternary 0 1 }}, maxSurge: 1}
  selector:
    matchLabels: {{- include "injector.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- toYaml (merge (include "injector.labels" . | fromYaml) .Values.podLabels) | nindent 8 }}
      annotations: {{- include "injector.podAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: injector
          {{- include "injector.image" . | nindent 10 }}
          args:
            - --settings=/settings/settings.json
            {{- if eq .Values.failurePolicy "Fail" }}
            - --deny-bad-config
            {{- end }}
            - --watch-namespaces
            - --listen={{ include "injector.port" . }}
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
            - {name: https, containerPort: {{ include "injector.port" . }}}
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
          securityContext: {{- include "injector.securityContext" . | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /settings, readOnly: true}
            {{- if $certManager }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - {{- include "injector.settingsVolume" . | nindent 10 }}
        {{- if $certManager }}
        - name: tls
          secret: {secretName: {{ $name }}-tls}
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
