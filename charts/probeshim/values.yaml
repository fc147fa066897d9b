# These go under `probeshim:` in your chart's values.

# The text of the config file. It is text, not a map, because Helm would drop `live: null` and
# turn `equals: 1.10` into 1.1. Use a `|` block, or `--set-file probeshim.config=probeshim.yaml`.
config: ""
# Instead of `config`: a built-in recipe, as it is. `probeshim recipes` lists them.
recipe: ""

image:
  # No image is published. Build and push one, and name it here.
  repository: probeshim
  # Empty: this chart's appVersion.
  tag: ""
  # Such as sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent

# What the names of the ConfigMap and the other objects start with. Empty: RELEASE-CHART.
# This, serviceName and serviceAccountName may hold a template.
name: ""
# For a Job or CronJob: no hooks and no drain.
job: false
# The seconds that the app needs to stop. The pod gets these plus the config's drain.timeout.
appGraceSeconds: 30

# The timing of the app's probes. Each is written only if the config has its list. timeoutSeconds
# is raised above the checks' timeout, and liveness to 60 s of tolerance.
readinessProbe: {periodSeconds: 5, failureThreshold: 3}
livenessProbe: {periodSeconds: 10, failureThreshold: 6}
startupProbe: {periodSeconds: 2, failureThreshold: 900}

# Values for the config's ${NAME}s. POD_NAME, POD_NAMESPACE, POD_IP, POD_UID and NODE_NAME need none.
env: []
envFrom: []
# The pod's volumes that hold the checks' files. They are mounted read-only.
volumeMounts: []

# With no limits.memory, the chart works out one that holds the config's largest answers.
resources:
  requests: {cpu: 10m, memory: 16Mi}
  limits: {cpu: "1"}
# Set runAsUser to the app's if a check reads its private files.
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
