# No image is published. Build and push the injector's and the sidecar's.
image:
  repository: probeshim-injector
  # Empty: this chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

sidecar:
  # Every namespace that opts in must be able to pull it.
  image:
    # Empty: the injector's repository, without the "-injector" at its end.
    repository: ""
    # Empty: the injector's tag.
    tag: ""
    # Such as sha256:..., which wins over the tag.
    digest: ""
  # Added to each wired pod, as in [{name: registry}]. Each Secret must be in the pod's namespace,
  # and in this release's too.
  imagePullSecrets: []
  # As in {requests: {cpu: 50m}, limits: {memory: 64Mi}}. Empty: worked out for each pod.
  resources: {}
  # text or json. Empty: text.
  logFormat: ""
  # These two need the Prometheus Operator. `labels` are what your Prometheus selects them by.
  # The PodMonitor covers every wired pod, however it was wired.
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

# What every pod gets, unless the pod, a rule or the namespace says otherwise.
defaults:
  # Which adopted probes call the sidecar: none, readiness or all. Empty: none.
  probes: ""
  # A config with no checks, as text or a map. For example {events: true, drain: {timeout: 60s}}.
  config:

# Rules select pods that you cannot label, such as those of some operators. Each has a name and a
# selector. It gives a recipe or a config, `probes`, or both. The first rule that matches a pod is used.
rules: []
#  - name: brokers
#    selector: {matchLabels: {app.kubernetes.io/name: rabbitmq}}
#    namespaces: [queues]
#    recipe: rabbitmq

# If any are named, the injector sees no other namespace.
namespaces: []
# The injector never sees these namespaces, kube-system, or its own namespace.
excludeNamespaces: []

# With Ignore, a pod starts unwired if no replica answers, or if its own config does not load.
# With Fail, such a pod is not created.
failurePolicy: Ignore
timeoutSeconds: 5
# Before each install, upgrade or rollback, a Job loads the rules and the defaults, and starts the
# sidecar's image. If either fails, nothing changes. Skip it if this release's namespace cannot pull that image.
skipCheck: false

certificates:
  # How long each is valid. They are renewed long before that, with no restart.
  lifetime: 8760h
  # Have cert-manager make them. The injector then needs no right to write.
  certManager: false

metrics:
  port: 9090
  # Needs the Prometheus Operator.
  podMonitor: false

replicas: 2
# For a control plane that cannot reach pods, as on EKS with another CNI. Each replica needs its own node.
hostNetwork: false
# The webhook's port. Empty: 10250, which private clusters' firewalls usually admit, or 18443 with
# hostNetwork. On EKS Fargate the kubelet has 10250, so set another, such as 18443.
port:
# text or json
logFormat: text
# The memory limit covers the injector and its four worker processes, when all are at their own limits.
resources:
  requests: {cpu: 50m, memory: 32Mi}
  limits: {memory: 384Mi}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
