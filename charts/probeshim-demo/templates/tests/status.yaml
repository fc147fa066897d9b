# The Service has an endpoint only while the sidecar passes a pod's readiness probe.
apiVersion: v1
kind: Pod
metadata:
  name: {{ printf "%s-test" (include "demo.name" .) | quote }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
    ignore-check.kube-linter.io/unset-cpu-requirements: It ends within seconds.
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
  terminationGracePeriodSeconds: 0
  containers:
    - name: test
      {{- include "demo.container" . | nindent 6 }}
      command:
        - sh
        - -c
        - |
          for attempt in 1 2 3 4 5; do
            timeout 3 wget -qO- http://{{ include "demo.name" . }}/status | grep RUNNING && exit 0
            sleep 2
          done
          exit 1
