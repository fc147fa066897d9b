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
    # Empty: the injector's, less its "-injector".
    repository: ""
    # Empty: the injector's.
    tag: ""
  # As in {requests: {cpu: 50m}, limits: {memory: 64Mi}}. Empty: worked out for each pod.
  resources: {}

# For pods whose maker passes no labels. Each has a name, a selector, and a recipe or a config.
# The first that matches wins.
rules: []
#  - name: brokers
#    selector: {matchLabels: {app.kubernetes.io/name: rabbitmq}}
#    namespaces: [queues]
#    recipe: rabbitmq

# If any are named, the injector sees no other namespace.
namespaces: []
# It never sees these, kube-system, or its own.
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
# The kubelet's number, because private clusters' firewalls tend to admit the control plane to it.
port: 10250
# text or json
logFormat: text
resources:
  requests: {cpu: 50m, memory: 32Mi}
  limits: {memory: 384Mi}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
