# These go under `probeshim:` in your chart's values.

# The text of the config file. It is text, not a map, because Helm would drop `live: null` and
# turn `equals: 1.10` into 1.1. Use a `|` block, or `--set-file probeshim.config=probeshim.yaml`.
config: ""
# Instead of `config`: a built-in recipe, as it is. `probeshim recipes` lists them.
recipe: ""

image:
  # No image is published. Build and push one, and name it here.
  repository: probeshim
  # Empty: this chart's appVersion. An older version is refused.
  tag: ""
  # Such as sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent

# What the names of the objects start with. Empty: RELEASE-CHART.
# This, serviceName and serviceAccountName may hold a template.
name: ""
# For a Job or CronJob: no hooks and no drain.
job: false

# What a template cannot see of your pod.
#
# The app's container, if checks name one with `container:`. It also gets the checks that name none.
container: ""
# The app's TCP ports, whose traffic a drain waits for. Those of the checks need not be listed.
appPorts: []
# The app's own preStop hook. An `exec` or an `httpGet` runs after the drain, and needs
# probeshim.appVolumeMounts. An `httpGet` also needs probeshim.appEnv, and its port as a number.
# A `sleep` becomes the least time that a drain waits.
appPreStop: {}
# The seconds that the app needs to stop, with that hook. The pod gets these plus the drain's timeout.
appGraceSeconds: 30
# The app's requests and limits, which the sidecar's follow so that the pod keeps its QoS class.
# Default: your chart's own `resources`, if it has that value.
# appResources: {}
# The pod's security context. Default: your chart's own `podSecurityContext`, if it has that value.
# podSecurityContext: {}
# True behind a Service whose `externalTrafficPolicy` or `internalTrafficPolicy` is `Local`.
localTraffic: false
# istio, linkerd or consul, unless the annotations that you give probeshim.podAnnotations turn it on.
mesh: ""

# The timing of the app's probes. Each is written only if the config needs it. A check with no
# `timeout` gets the timeoutSeconds set here, and the probe a second more. Liveness and startup are
# widened to between 40 and 50 s, to outlast a restart of the sidecar, and get appGraceSeconds plus 10 s.
# Empty: every 2 s with 6 failures, or every 5 s with 3 if a check may take longer than 2 s. If you
# set only the period or the threshold, the other is 5 or 3.
readinessProbe: {}
livenessProbe: {periodSeconds: 10, failureThreshold: 3}
# Empty: every second for 30 minutes. If you set only the period or the threshold, the other is 2 or 900.
startupProbe: {}

# Values for the config's ${NAME}s. POD_NAME, POD_NAMESPACE, POD_IP, POD_UID and NODE_NAME need none.
env: []
envFrom: []
# The pod's volumes that hold the checks' files. They are mounted read-only.
volumeMounts: []

# Any of the sidecar's requests and limits. The rest follow appResources.
resources: {}
# Set runAsUser to the app's if a check reads its private files. The two ids are left to the image
# or the cluster on OpenShift, and where podSecurityContext shows that the pod does not ask for root.
# On OpenShift this seccomp profile is left out too, unless podSecurityContext names one.
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}

# The pod's service account. Needed for `events: true` and `kubernetes` sources.
serviceAccountName: ""
rbac:
  # False if you grant the rights yourself.
  create: true
  # What `kubernetes` sources read in the release's namespace. Creating events is added for you.
  rules: []
  # What they read outside it, such as nodes.
  clusterRules: []

# gke, gke-gateway, aws-alb, aws-nlb, azure-lb or azure-agic. Empty: none.
balancer: ""
# The Service behind the balancer. Needed for gke-gateway.
serviceName: ""
# For gke-gateway. False if the Service has a GCPBackendPolicy of yours, since it takes only one.
backendPolicy: true

# These two need the Prometheus Operator. `labels` are what your Prometheus selects them by.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # The pods' labels. Empty: app.kubernetes.io/instance is the release's name.
  selector: {}
# The alerts cover every sidecar that Prometheus scrapes, so enable them in one release only.
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with the Grafana dashboard. Also for one release only.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
