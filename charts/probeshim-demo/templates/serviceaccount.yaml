apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "demo.name" . | quote }}
  labels: {{- include "demo.labels" . | nindent 4 }}
automountServiceAccountToken: false
