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
  # As in {requests: {cpu: 50m}, limits: {memory: 64Mi}}. Empty: worked out for each pod.
  resources: {}

# Rules select pods that you cannot label, such as those of some operators. Each has a name, a
# selector, and a recipe or a config. The first rule that matches a pod is used.
rules: []
#  - name: brokers
#    selector: {matchLabels: {app.kubernetes.io/name: rabbitmq}}
#    namespaces: [queues]
#    recipe: rabbitmq

# If any are named, the injector sees no other namespace.
namespaces: []
# The injector never sees these namespaces, kube-system, or its own namespace.
excludeNamespaces: []

# While no replica answers, a pod that opted in starts unwired (Ignore) or is not created (Fail).
failurePolicy: Ignore
timeoutSeconds: 5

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
# The webhook's port. Private clusters' firewalls usually let the control plane reach 10250, since
# the kubelet uses it too.
port: 10250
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
