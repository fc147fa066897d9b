# The injector's image. No image is published, so build and push this one and the sidecar's.
image:
  repository: probeshim-injector
  # The default is this chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Pull secrets for the injector's own pods, as in [{name: registry}].
imagePullSecrets: []

sidecar:
  # The image that pods get. Every namespace with such pods must be able to pull it.
  image:
    # The default is the injector's repository, without the "-injector" at its end.
    repository: ""
    # The default is the injector's tag. The chart refuses a version that is older than itself.
    tag: ""
    # A digest, as in sha256:..., is used instead of the tag.
    digest: ""
  # Pull secrets to add to each pod, as in [{name: registry}]. Create each Secret in the pod's
  # namespace, and in this release's namespace.
  imagePullSecrets: []
  # For example {requests: {cpu: 50m}, limits: {memory: 64Mi}}. By default the injector sizes the
  # sidecar for each pod.
  resources: {}
  # The sidecar's log format: text (the default) or json.
  logFormat: ""
  # The PodMonitor and the PrometheusRule need the Prometheus Operator. Set `labels` to those that
  # your Prometheus selects. The PodMonitor covers every pod that has the sidecar.
  podMonitor:
    enabled: false
    labels: {}
    interval: 30s
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap with the Grafana dashboard.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# Settings for every pod. A namespace, a rule or the pod itself can override each of them.
defaults:
  # Which probes call the sidecar: none (the default), readiness or all. This applies only to pods
  # whose checks are adopted from their probes.
  probes: ""
  # A config with no checks, as text or a map. For example {events: true, drain: {timeout: 60s}}.
  config:

# Rules select pods that you cannot label, such as those of some operators. A rule has a name and a
# selector, and sets at least one of recipe, config and probes. The injector uses the first rule that
# matches a pod and can wire it.
rules: []
#  - name: brokers
#    selector: {matchLabels: {app.kubernetes.io/name: rabbitmq}}
#    namespaces: [queues]
#    recipe: rabbitmq

# If this list is not empty, the injector ignores every other namespace.
namespaces: []
# The injector ignores these namespaces. It always ignores kube-system and its own namespace.
excludeNamespaces: []

# What happens to a new pod if the injector is down, or if the pod's own config does not load.
# With Ignore, the pod starts with no sidecar. With Fail, the pod is not created.
failurePolicy: Ignore
# How long the API server waits for the injector.
timeoutSeconds: 5
# Before each install, upgrade or rollback, a Job loads the rules and the defaults, and starts the
# sidecar's image. If the Job fails, Helm changes nothing. Skip the Job only if this release's
# namespace cannot pull the sidecar's image.
skipCheck: false

certificates:
  # How long each certificate is valid. The injector renews it long before it expires.
  lifetime: 8760h
  # Let cert-manager make the certificates. The injector then needs no write permission.
  certManager: false

# The injector's own metrics.
metrics:
  port: 9090
  # The PodMonitor needs the Prometheus Operator.
  podMonitor: false

replicas: 2
# Turn this on if the control plane cannot reach pods, as on EKS with another CNI. Each replica then
# needs its own node.
hostNetwork: false
# The webhook's port. The default is 10250, which the firewall of a private cluster usually admits,
# or 18443 with hostNetwork. On EKS Fargate the kubelet uses 10250, so set 18443 there.
port:
# The injector's log format: text or json.
logFormat: text
# Do not lower the memory limit. It covers the injector and its four worker processes at their peak.
resources:
  requests: {cpu: 50m, memory: 32Mi}
  limits: {memory: 384Mi}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
