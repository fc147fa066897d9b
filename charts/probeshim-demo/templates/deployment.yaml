apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "demo.name" . | quote }}
  labels: {{- include "demo.labels" . | nindent 4 }}
  annotations:
    ignore-check.kube-linter.io/unset-cpu-requirements: A CPU limit would only slow its answers.
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "demo.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "demo.labels" . | nindent 8 }}
        {{- include "probeshim.podLabels" . | nindent 8 }}
      annotations: {{- include "probeshim.podAnnotations" (dict "root" . "annotations" .Values.podAnnotations) | nindent 8 }}
    spec:
      serviceAccountName: {{ include "demo.name" . | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "demo.labels" . | nindent 20 }}
      terminationGracePeriodSeconds: {{ include "probeshim.gracePeriod" . }}
      initContainers:
        {{- include "probeshim.sidecar" . | nindent 8 }}
      containers:
        - name: app
          {{- include "demo.container" . | nindent 10 }}
          command:
            - sh
            - -c
            - |
              echo '{"state": "RUNNING"}' >/www/status
              trap 'exit 0' TERM
              httpd -f -p 8080 -h /www &
              wait
          {{- with include "probeshim.appEnv" . }}
          env: {{- nindent 12 . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          volumeMounts:
            - {name: www, mountPath: /www}
            {{- include "probeshim.appVolumeMounts" . | nindent 12 }}
          {{- include "probeshim.app" . | nindent 10 }}
      volumes:
        - {name: www, emptyDir: {}}
        {{- include "probeshim.volumes" . | nindent 8 }}
