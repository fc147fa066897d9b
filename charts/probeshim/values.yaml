# Put these under `probeshim:` in your chart's values. Set either `config` or `recipe`.

# The text of the config file. Use a `|` block, or `--set-file probeshim.config=probeshim.yaml`.
# It is text because, in a map, Helm would drop `live: null` and turn `equals: 1.10` into 1.1.
config: ""
# The name of a built-in check for a known app. `probeshim recipes` lists them.
recipe: ""

image:
  # No image is published. Build and push one, and name it here.
  repository: probeshim
  # The default is this chart's appVersion. The chart refuses an older version.
  tag: ""
  # A digest, such as sha256:..., is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# The prefix for the names of the objects that this chart creates. The default is RELEASE-CHART.
# You can use a template in name, serviceName and serviceAccountName.
name: ""
# Set this for a Job or a CronJob. The pod then gets no preStop hooks and is not drained.
job: false

# A template cannot see the rest of your pod, so the next values describe it.

# The name of the app's container. Set it if a check names that container in its `container` key.
# Checks without that key also belong to the app's container.
container: ""
# The app's TCP ports. A drain waits for their traffic to stop. You can omit the ports that checks call.
appPorts: []
# The app's own preStop hook. With a `sleep`, the drain lasts at least that long.
# An `exec` or an `httpGet` runs after the drain. For both, include probeshim.appVolumeMounts in the
# app's container. For an `httpGet`, also include probeshim.appEnv, and give the port as a number.
appPreStop: {}
# The seconds that the app needs to stop, including its hook. The pod's grace period is this time
# plus the drain's timeout.
appGraceSeconds: 30
# The app's requests and limits. The chart sizes the sidecar so that the pod keeps its QoS class.
# The default is your chart's top-level `resources` value.
# appResources: {}
# The pod's security context. The default is your chart's top-level `podSecurityContext` value.
# podSecurityContext: {}
# Set this if the Service's `externalTrafficPolicy` or `internalTrafficPolicy` is `Local`.
localTraffic: false
# The pod's service mesh: istio, linkerd or consul. You can omit it if the annotations that you pass
# to probeshim.podAnnotations turn the mesh on.
mesh: ""

# The timing of the app's probes. The chart writes a probe only if the config needs it.
# If you set timeoutSeconds, a check with no `timeout` gets that time, and the probe waits 1 s longer.
# For liveness and startup, the chart raises periodSeconds × failureThreshold to between 40 and 50 s,
# so that an outage of the sidecar does not restart the app.

# By default, this probe runs every 2 s with a failureThreshold of 6. If a check is slow, or if you
# set one of the two fields, the defaults are 5 s and 3.
readinessProbe: {}
livenessProbe: {periodSeconds: 10, failureThreshold: 3}
# By default, this probe runs every second for 30 minutes. If you set periodSeconds or
# failureThreshold, the defaults are 2 s and 900.
startupProbe: {}

# The variables that the config uses as ${NAME}. The chart provides POD_NAME, POD_NAMESPACE, POD_IP,
# POD_UID and NODE_NAME by itself.
env: []
envFrom: []
# Mounts of the pod's volumes, for files that the checks read. The chart makes them read-only.
volumeMounts: []

# The sidecar's requests and limits. The chart derives any that you omit from appResources.
resources: {}
# If a check reads files that only the app's user may read, set runAsUser to that user.
# The chart writes the ID 65532 only where the sidecar could otherwise inherit root from the pod.
# On OpenShift, the chart writes this seccomp profile only if podSecurityContext names a profile.
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}

# The pod's service account. It is required for `events: true` and `kubernetes` sources.
serviceAccountName: ""
rbac:
  # Set this to false if you grant the permissions yourself.
  create: true
  # Role rules for what `kubernetes` sources read in the release's namespace. The chart adds the rule
  # for creating events.
  rules: []
  # ClusterRole rules for what they read outside that namespace, such as nodes.
  clusterRules: []

# The cloud load balancer, if any: gke, gke-gateway, aws-alb, aws-nlb, azure-lb or azure-agic.
balancer: ""
# The name of the Service behind the load balancer. It is required for gke-gateway.
serviceName: ""
# With gke-gateway, set this to false if the Service already has a GCPBackendPolicy. It can have only one.
backendPolicy: true

# podMonitor and prometheusRule need the Prometheus Operator. Give them the `labels` that your
# Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # The labels of the pods to scrape. By default, app.kubernetes.io/instance must be the release's name.
  selector: {}
# The alerts cover every sidecar that Prometheus scrapes, so enable them in one release only.
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with the Grafana dashboard. Enable it in one release only.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
