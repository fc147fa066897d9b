//! The keys of Kubernetes objects, each spelt once, so that a mistyped one does not compile.
//!
//! The views read and write through these. Other code needs one only to name a field, as lint does
//! in a finding.

// Any object.
pub(crate) const API_VERSION: &str = "apiVersion";
pub(crate) const KIND: &str = "kind";
pub(crate) const METADATA: &str = "metadata";
pub(crate) const SPEC: &str = "spec";
pub(crate) const STATUS: &str = "status";
pub(crate) const ITEMS: &str = "items";
pub(crate) const NAME: &str = "name";
pub(crate) const GENERATE_NAME: &str = "generateName";
pub(crate) const NAMESPACE: &str = "namespace";
pub(crate) const LABELS: &str = "labels";
pub(crate) const ANNOTATIONS: &str = "annotations";
pub(crate) const OWNER_REFERENCES: &str = "ownerReferences";
pub(crate) const CONTROLLER: &str = "controller";

// A workload.
pub(crate) const TEMPLATE: &str = "template";
pub(crate) const JOB_TEMPLATE: &str = "jobTemplate";
pub(crate) const REPLICAS: &str = "replicas";
pub(crate) const SELECTOR: &str = "selector";
pub(crate) const SERVICE_NAME: &str = "serviceName";
pub(crate) const POD_MANAGEMENT_POLICY: &str = "podManagementPolicy";
pub(crate) const STRATEGY: &str = "strategy";
pub(crate) const UPDATE_STRATEGY: &str = "updateStrategy";
pub(crate) const ROLLING_UPDATE: &str = "rollingUpdate";
pub(crate) const MAX_SURGE: &str = "maxSurge";

// A pod.
pub(crate) const CONTAINERS: &str = "containers";
pub(crate) const INIT_CONTAINERS: &str = "initContainers";
pub(crate) const VOLUMES: &str = "volumes";
pub(crate) const RESTART_POLICY: &str = "restartPolicy";
pub(crate) const HOST_NETWORK: &str = "hostNetwork";
pub(crate) const TERMINATION_GRACE_PERIOD_SECONDS: &str = "terminationGracePeriodSeconds";
pub(crate) const SERVICE_ACCOUNT_NAME: &str = "serviceAccountName";
pub(crate) const SERVICE_ACCOUNT: &str = "serviceAccount";
pub(crate) const AUTOMOUNT_SERVICE_ACCOUNT_TOKEN: &str = "automountServiceAccountToken";
pub(crate) const IMAGE_PULL_SECRETS: &str = "imagePullSecrets";
pub(crate) const NODE_SELECTOR: &str = "nodeSelector";
pub(crate) const OS: &str = "os";
pub(crate) const AFFINITY: &str = "affinity";
pub(crate) const NODE_AFFINITY: &str = "nodeAffinity";
pub(crate) const NODE_SELECTOR_TERMS: &str = "nodeSelectorTerms";
pub(crate) const PREFERENCE: &str = "preference";
pub(crate) const REQUIRED_DURING_SCHEDULING: &str =
    "requiredDuringSchedulingIgnoredDuringExecution";
pub(crate) const PREFERRED_DURING_SCHEDULING: &str =
    "preferredDuringSchedulingIgnoredDuringExecution";
pub(crate) const PRIORITY_CLASS_NAME: &str = "priorityClassName";
pub(crate) const ACTIVE_DEADLINE_SECONDS: &str = "activeDeadlineSeconds";

// A container.
pub(crate) const IMAGE: &str = "image";
pub(crate) const IMAGE_PULL_POLICY: &str = "imagePullPolicy";
pub(crate) const COMMAND: &str = "command";
pub(crate) const ARGS: &str = "args";
pub(crate) const ENV: &str = "env";
pub(crate) const ENV_FROM: &str = "envFrom";
pub(crate) const PORTS: &str = "ports";
pub(crate) const VOLUME_MOUNTS: &str = "volumeMounts";
pub(crate) const RESOURCES: &str = "resources";
pub(crate) const REQUESTS: &str = "requests";
pub(crate) const LIMITS: &str = "limits";
pub(crate) const SECURITY_CONTEXT: &str = "securityContext";
pub(crate) const LIFECYCLE: &str = "lifecycle";
pub(crate) const PRE_STOP: &str = "preStop";
pub(crate) const READINESS_PROBE: &str = "readinessProbe";
pub(crate) const LIVENESS_PROBE: &str = "livenessProbe";
pub(crate) const STARTUP_PROBE: &str = "startupProbe";

// A probe or a hook.
pub(crate) const EXEC: &str = "exec";
pub(crate) const HTTP_GET: &str = "httpGet";
pub(crate) const TCP_SOCKET: &str = "tcpSocket";
pub(crate) const GRPC: &str = "grpc";
pub(crate) const SLEEP: &str = "sleep";
pub(crate) const HOST: &str = "host";
pub(crate) const PORT: &str = "port";
pub(crate) const PATH: &str = "path";
pub(crate) const SCHEME: &str = "scheme";
pub(crate) const HTTP_HEADERS: &str = "httpHeaders";
pub(crate) const SERVICE: &str = "service";
pub(crate) const SECONDS: &str = "seconds";
pub(crate) const INITIAL_DELAY_SECONDS: &str = "initialDelaySeconds";
pub(crate) const PERIOD_SECONDS: &str = "periodSeconds";
pub(crate) const TIMEOUT_SECONDS: &str = "timeoutSeconds";
pub(crate) const FAILURE_THRESHOLD: &str = "failureThreshold";

// A container's port.
pub(crate) const CONTAINER_PORT: &str = "containerPort";
pub(crate) const HOST_PORT: &str = "hostPort";
pub(crate) const PROTOCOL: &str = "protocol";

// A variable.
pub(crate) const VALUE: &str = "value";
pub(crate) const VALUE_FROM: &str = "valueFrom";
pub(crate) const FIELD_REF: &str = "fieldRef";
pub(crate) const FIELD_PATH: &str = "fieldPath";
pub(crate) const RESOURCE_FIELD_REF: &str = "resourceFieldRef";
pub(crate) const CONTAINER_NAME: &str = "containerName";
pub(crate) const SECRET_KEY_REF: &str = "secretKeyRef";
pub(crate) const CONFIG_MAP_KEY_REF: &str = "configMapKeyRef";
pub(crate) const SECRET_REF: &str = "secretRef";
pub(crate) const CONFIG_MAP_REF: &str = "configMapRef";
pub(crate) const PREFIX: &str = "prefix";
pub(crate) const KEY: &str = "key";
pub(crate) const OPTIONAL: &str = "optional";

// A volume or a mount.
pub(crate) const CONFIG_MAP: &str = "configMap";
pub(crate) const SECRET: &str = "secret";
pub(crate) const SECRET_NAME: &str = "secretName";
pub(crate) const DOWNWARD_API: &str = "downwardAPI";
pub(crate) const PROJECTED: &str = "projected";
pub(crate) const SOURCES: &str = "sources";
pub(crate) const EMPTY_DIR: &str = "emptyDir";
pub(crate) const MODE: &str = "mode";
pub(crate) const DEFAULT_MODE: &str = "defaultMode";
pub(crate) const MOUNT_PATH: &str = "mountPath";
pub(crate) const SUB_PATH: &str = "subPath";
pub(crate) const SUB_PATH_EXPR: &str = "subPathExpr";
pub(crate) const READ_ONLY: &str = "readOnly";
pub(crate) const MOUNT_PROPAGATION: &str = "mountPropagation";

// A security context.
pub(crate) const RUN_AS_USER: &str = "runAsUser";
pub(crate) const RUN_AS_GROUP: &str = "runAsGroup";
pub(crate) const RUN_AS_NON_ROOT: &str = "runAsNonRoot";
pub(crate) const FS_GROUP: &str = "fsGroup";
pub(crate) const PRIVILEGED: &str = "privileged";
pub(crate) const READ_ONLY_ROOT_FILESYSTEM: &str = "readOnlyRootFilesystem";
pub(crate) const CAPABILITIES: &str = "capabilities";
pub(crate) const ADD: &str = "add";
pub(crate) const DROP: &str = "drop";
pub(crate) const SECCOMP_PROFILE: &str = "seccompProfile";
pub(crate) const WINDOWS_OPTIONS: &str = "windowsOptions";
pub(crate) const HOST_PROCESS: &str = "hostProcess";

// A ConfigMap or a Secret.
pub(crate) const DATA: &str = "data";
pub(crate) const STRING_DATA: &str = "stringData";
pub(crate) const BINARY_DATA: &str = "binaryData";
pub(crate) const IMMUTABLE: &str = "immutable";

/// The two lists of containers in a pod, in the order in which they start.
pub(crate) const CONTAINER_LISTS: [&str; 2] = [INIT_CONTAINERS, CONTAINERS];
/// The keys under which a probe can hold its handler.
pub(crate) const PROBE_HANDLERS: [&str; 4] = [HTTP_GET, TCP_SOCKET, GRPC, EXEC];
/// The path from a container to its preStop hook.
pub(crate) const PRE_STOP_PATH: [&str; 2] = [LIFECYCLE, PRE_STOP];

// A Service.
pub(crate) const TYPE: &str = "type";
pub(crate) const CLUSTER_IP: &str = "clusterIP";
pub(crate) const TARGET_PORT: &str = "targetPort";
pub(crate) const APP_PROTOCOL: &str = "appProtocol";
pub(crate) const LOAD_BALANCER_CLASS: &str = "loadBalancerClass";
pub(crate) const EXTERNAL_TRAFFIC_POLICY: &str = "externalTrafficPolicy";
pub(crate) const INTERNAL_TRAFFIC_POLICY: &str = "internalTrafficPolicy";
pub(crate) const PUBLISH_NOT_READY_ADDRESSES: &str = "publishNotReadyAddresses";

// An Ingress, or an object of the Gateway API.
pub(crate) const INGRESS_CLASS_NAME: &str = "ingressClassName";
pub(crate) const RULES: &str = "rules";
pub(crate) const HTTP: &str = "http";
pub(crate) const PATHS: &str = "paths";
pub(crate) const BACKEND: &str = "backend";
pub(crate) const DEFAULT_BACKEND: &str = "defaultBackend";
pub(crate) const NUMBER: &str = "number";
pub(crate) const BACKEND_REFS: &str = "backendRefs";
pub(crate) const PARENT_REFS: &str = "parentRefs";
pub(crate) const TARGET_REF: &str = "targetRef";
pub(crate) const GATEWAY_CLASS_NAME: &str = "gatewayClassName";

// A NetworkPolicy, or a label selector.
pub(crate) const POD_SELECTOR: &str = "podSelector";
pub(crate) const POLICY_TYPES: &str = "policyTypes";
pub(crate) const INGRESS: &str = "ingress";
pub(crate) const FROM: &str = "from";
pub(crate) const IP_BLOCK: &str = "ipBlock";
pub(crate) const CIDR: &str = "cidr";
pub(crate) const END_PORT: &str = "endPort";
pub(crate) const MATCH_LABELS: &str = "matchLabels";
pub(crate) const MATCH_EXPRESSIONS: &str = "matchExpressions";
pub(crate) const OPERATOR: &str = "operator";
pub(crate) const VALUES: &str = "values";

// A LimitRange or a ResourceQuota.
pub(crate) const MIN: &str = "min";
pub(crate) const MAX: &str = "max";
pub(crate) const DEFAULT: &str = "default";
pub(crate) const DEFAULT_REQUEST: &str = "defaultRequest";
pub(crate) const MAX_LIMIT_REQUEST_RATIO: &str = "maxLimitRequestRatio";
pub(crate) const HARD: &str = "hard";
pub(crate) const USED: &str = "used";
pub(crate) const SCOPES: &str = "scopes";
pub(crate) const SCOPE_SELECTOR: &str = "scopeSelector";
pub(crate) const SCOPE_NAME: &str = "scopeName";

// An Argo Rollout.
pub(crate) const CANARY: &str = "canary";
pub(crate) const STABLE_SERVICE: &str = "stableService";
pub(crate) const CANARY_SERVICE: &str = "canaryService";
pub(crate) const PING_PONG: &str = "pingPong";
pub(crate) const PING_SERVICE: &str = "pingService";
pub(crate) const PONG_SERVICE: &str = "pongService";
pub(crate) const TRAFFIC_ROUTING: &str = "trafficRouting";
pub(crate) const ALB: &str = "alb";
pub(crate) const INGRESSES: &str = "ingresses";

// An autoscaler.
pub(crate) const SCALE_TARGET_REF: &str = "scaleTargetRef";
pub(crate) const METRICS: &str = "metrics";
pub(crate) const RESOURCE: &str = "resource";
pub(crate) const TARGET: &str = "target";
pub(crate) const AVERAGE_UTILIZATION: &str = "averageUtilization";
pub(crate) const TARGET_AVERAGE_UTILIZATION: &str = "targetAverageUtilization";
pub(crate) const TRIGGERS: &str = "triggers";
pub(crate) const METRIC_TYPE: &str = "metricType";
