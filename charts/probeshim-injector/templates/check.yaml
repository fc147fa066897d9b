{{- /*
Helm changes nothing until this Job has passed, so a bad rule or image never reaches a pod.
A rollback is checked too, since the revision before the current one may be one that failed here.
*/}}
{{- if not .Values.skipCheck }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "injector.name" . | trunc 57 }}-check
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "injector.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
    ignore-check.kube-linter.io/unset-cpu-requirements: It ends within seconds.
spec:
  backoffLimit: 0
  # The kubelet would try for ever to pull an image that is not there.
  activeDeadlineSeconds: 180
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      {{- /* The Service must not select it. A mesh's proxy would keep it from ending. */}}
      {{- $labels := dict "app.kubernetes.io/name" "probeshim-injector-check" "sidecar.istio.io/inject" "false" }}
      labels: {{- merge $labels .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "linkerd.io/inject" "disabled") (include "injector.podAnnotations" . | fromYaml) | toYaml | nindent 8 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: settings
          {{- include "injector.image" . | nindent 10 }}
          args: [--check, --settings=/settings/settings.json]
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "injector.securityContext" . | nindent 12 }}
          volumeMounts:
            - {name: settings, mountPath: /settings, readOnly: true}
        - name: sidecar
          image: {{ include "injector.sidecarImage" . | quote }}
          imagePullPolicy: IfNotPresent
          args: [--version]
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "injector.securityContext" . | nindent 12 }}
      volumes:
        - {{- include "injector.settingsVolume" . | nindent 10 }}
      {{- with concat .Values.imagePullSecrets (.Values.sidecar.imagePullSecrets | default list) | uniq }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity.nodeAffinity }}
      affinity:
        nodeAffinity: {{- toYaml . | nindent 10 }}
      {{- end }}
      {{- range $key := list "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- end }}
