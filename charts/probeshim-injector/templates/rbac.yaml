{{- $name := include "injector.name" . }}
{{- $clusterName := include "injector.clusterName" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "injector.metadata" . | nindent 2 }}
{{- if not .Values.certificates.certManager }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "injector.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ $name }}], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "injector.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $clusterName }}
  labels: {{- include "injector.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [namespaces, limitranges], verbs: [list, watch]}
  # A pod's owner shows whether the pod is replaced late.
  - {apiGroups: [apps], resources: [replicasets, deployments, daemonsets], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [get]}
  {{- if not .Values.certificates.certManager }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ $clusterName }}]
    verbs: [get, watch, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $clusterName }}
  labels: {{- include "injector.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $clusterName }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
