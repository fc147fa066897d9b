{{- /* Refuses an edit that brings a bad config into a workload or a Namespace. */}}
{{- $workloads := dict
  "" (list "replicationcontrollers")
  "apps" (list "daemonsets" "deployments" "replicasets" "statefulsets")
  "argoproj.io" (list "rollouts")
  "batch" (list "jobs") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "injector.webhookMetadata" (dict "root" .) | nindent 2 }}
webhooks:
{{ include "injector.guardEntry" (dict "root" . "name" "workload" "resources" $workloads "metadata" "spec.template.metadata") }}
{{ include "injector.guardEntry" (dict "root" . "name" "cronjob" "resources" (dict "batch" (list "cronjobs")) "metadata" "spec.jobTemplate.spec.template.metadata") }}
{{ include "injector.guardEntry" (dict "root" . "name" "namespace" "resources" (dict "" (list "namespaces")) "metadata" "metadata") }}
