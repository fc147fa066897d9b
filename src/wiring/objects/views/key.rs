//! The keys of Kubernetes objects, each spelt once, so that a mistyped one does not compile.
//!
//! The views read and write through these. Other code needs one only to name a field, as lint does
//! in a finding.

// Any object.
pub const API_VERSION: &str = "apiVersion";
pub const KIND: &str = "kind";
pub const METADATA: &str = "metadata";
pub const SPEC: &str = "spec";
pub const STATUS: &str = "status";
pub const ITEMS: &str = "items";
pub const NAME: &str = "name";
pub const GENERATE_NAME: &str = "generateName";
pub const NAMESPACE: &str = "namespace";
pub const LABELS: &str = "labels";
pub const ANNOTATIONS: &str = "annotations";
pub const OWNER_REFERENCES: &str = "ownerReferences";

// A workload.
pub const TEMPLATE: &str = "template";
pub const JOB_TEMPLATE: &str = "jobTemplate";
pub const REPLICAS: &str = "replicas";
pub const SELECTOR: &str = "selector";
pub const SERVICE_NAME: &str = "serviceName";
pub const POD_MANAGEMENT_POLICY: &str = "podManagementPolicy";

// A pod.
pub const CONTAINERS: &str = "containers";
pub const INIT_CONTAINERS: &str = "initContainers";
pub const VOLUMES: &str = "volumes";
pub const RESTART_POLICY: &str = "restartPolicy";
pub const HOST_NETWORK: &str = "hostNetwork";
pub const TERMINATION_GRACE_PERIOD_SECONDS: &str = "terminationGracePeriodSeconds";
pub const SERVICE_ACCOUNT_NAME: &str = "serviceAccountName";
pub const SERVICE_ACCOUNT: &str = "serviceAccount";
pub const AUTOMOUNT_SERVICE_ACCOUNT_TOKEN: &str = "automountServiceAccountToken";
pub const IMAGE_PULL_SECRETS: &str = "imagePullSecrets";
pub const NODE_SELECTOR: &str = "nodeSelector";
pub const OS: &str = "os";

// A container.
pub const IMAGE: &str = "image";
pub const IMAGE_PULL_POLICY: &str = "imagePullPolicy";
pub const COMMAND: &str = "command";
pub const ARGS: &str = "args";
pub const ENV: &str = "env";
pub const ENV_FROM: &str = "envFrom";
pub const PORTS: &str = "ports";
pub const VOLUME_MOUNTS: &str = "volumeMounts";
pub const RESOURCES: &str = "resources";
pub const REQUESTS: &str = "requests";
pub const LIMITS: &str = "limits";
pub const SECURITY_CONTEXT: &str = "securityContext";
pub const LIFECYCLE: &str = "lifecycle";
pub const PRE_STOP: &str = "preStop";
pub const READINESS_PROBE: &str = "readinessProbe";
pub const LIVENESS_PROBE: &str = "livenessProbe";
pub const STARTUP_PROBE: &str = "startupProbe";

// A probe or a hook.
pub const EXEC: &str = "exec";
pub const HTTP_GET: &str = "httpGet";
pub const TCP_SOCKET: &str = "tcpSocket";
pub const GRPC: &str = "grpc";
pub const SLEEP: &str = "sleep";
pub const HOST: &str = "host";
pub const PORT: &str = "port";
pub const PATH: &str = "path";
pub const SCHEME: &str = "scheme";
pub const HTTP_HEADERS: &str = "httpHeaders";
pub const SERVICE: &str = "service";
pub const SECONDS: &str = "seconds";
pub const INITIAL_DELAY_SECONDS: &str = "initialDelaySeconds";
pub const PERIOD_SECONDS: &str = "periodSeconds";
pub const TIMEOUT_SECONDS: &str = "timeoutSeconds";
pub const FAILURE_THRESHOLD: &str = "failureThreshold";

// A container's port.
pub const CONTAINER_PORT: &str = "containerPort";
pub const HOST_PORT: &str = "hostPort";
pub const PROTOCOL: &str = "protocol";

// A variable.
pub const VALUE: &str = "value";
pub const VALUE_FROM: &str = "valueFrom";
pub const FIELD_REF: &str = "fieldRef";
pub const FIELD_PATH: &str = "fieldPath";
pub const RESOURCE_FIELD_REF: &str = "resourceFieldRef";
pub const CONTAINER_NAME: &str = "containerName";
pub const SECRET_KEY_REF: &str = "secretKeyRef";
pub const CONFIG_MAP_KEY_REF: &str = "configMapKeyRef";
pub const SECRET_REF: &str = "secretRef";
pub const CONFIG_MAP_REF: &str = "configMapRef";
pub const PREFIX: &str = "prefix";
pub const KEY: &str = "key";
pub const OPTIONAL: &str = "optional";

// A volume or a mount.
pub const CONFIG_MAP: &str = "configMap";
pub const SECRET: &str = "secret";
pub const SECRET_NAME: &str = "secretName";
pub const DOWNWARD_API: &str = "downwardAPI";
pub const PROJECTED: &str = "projected";
pub const SOURCES: &str = "sources";
pub const EMPTY_DIR: &str = "emptyDir";
pub const MODE: &str = "mode";
pub const DEFAULT_MODE: &str = "defaultMode";
pub const MOUNT_PATH: &str = "mountPath";
pub const SUB_PATH: &str = "subPath";
pub const SUB_PATH_EXPR: &str = "subPathExpr";
pub const READ_ONLY: &str = "readOnly";
pub const MOUNT_PROPAGATION: &str = "mountPropagation";

// A security context.
pub const RUN_AS_USER: &str = "runAsUser";
pub const RUN_AS_GROUP: &str = "runAsGroup";
pub const RUN_AS_NON_ROOT: &str = "runAsNonRoot";
pub const FS_GROUP: &str = "fsGroup";
pub const PRIVILEGED: &str = "privileged";
pub const READ_ONLY_ROOT_FILESYSTEM: &str = "readOnlyRootFilesystem";
pub const CAPABILITIES: &str = "capabilities";
pub const ADD: &str = "add";
pub const DROP: &str = "drop";

// A ConfigMap or a Secret.
pub const DATA: &str = "data";
pub const STRING_DATA: &str = "stringData";
pub const BINARY_DATA: &str = "binaryData";
pub const IMMUTABLE: &str = "immutable";

/// The two lists of containers in a pod, in the order in which they start.
pub const CONTAINER_LISTS: [&str; 2] = [INIT_CONTAINERS, CONTAINERS];
/// The keys under which a probe can hold its handler.
pub const PROBE_HANDLERS: [&str; 4] = [HTTP_GET, TCP_SOCKET, GRPC, EXEC];
/// The path from a container to its preStop hook.
pub const PRE_STOP_PATH: [&str; 2] = [LIFECYCLE, PRE_STOP];

// A Service.
pub const TYPE: &str = "type";
pub const CLUSTER_IP: &str = "clusterIP";
pub const TARGET_PORT: &str = "targetPort";
pub const APP_PROTOCOL: &str = "appProtocol";
pub const LOAD_BALANCER_CLASS: &str = "loadBalancerClass";
pub const EXTERNAL_TRAFFIC_POLICY: &str = "externalTrafficPolicy";
pub const INTERNAL_TRAFFIC_POLICY: &str = "internalTrafficPolicy";
pub const PUBLISH_NOT_READY_ADDRESSES: &str = "publishNotReadyAddresses";

// An Ingress, or an object of the Gateway API.
pub const INGRESS_CLASS_NAME: &str = "ingressClassName";
pub const RULES: &str = "rules";
pub const HTTP: &str = "http";
pub const PATHS: &str = "paths";
pub const BACKEND: &str = "backend";
pub const DEFAULT_BACKEND: &str = "defaultBackend";
pub const NUMBER: &str = "number";
pub const BACKEND_REFS: &str = "backendRefs";
pub const PARENT_REFS: &str = "parentRefs";
pub const TARGET_REF: &str = "targetRef";
pub const GATEWAY_CLASS_NAME: &str = "gatewayClassName";

// A NetworkPolicy, or a label selector.
pub const POD_SELECTOR: &str = "podSelector";
pub const POLICY_TYPES: &str = "policyTypes";
pub const INGRESS: &str = "ingress";
pub const FROM: &str = "from";
pub const IP_BLOCK: &str = "ipBlock";
pub const CIDR: &str = "cidr";
pub const END_PORT: &str = "endPort";
pub const MATCH_LABELS: &str = "matchLabels";
pub const MATCH_EXPRESSIONS: &str = "matchExpressions";
pub const OPERATOR: &str = "operator";
pub const VALUES: &str = "values";

// An Argo Rollout.
pub const STRATEGY: &str = "strategy";
pub const CANARY: &str = "canary";
pub const STABLE_SERVICE: &str = "stableService";
pub const CANARY_SERVICE: &str = "canaryService";
pub const PING_PONG: &str = "pingPong";
pub const PING_SERVICE: &str = "pingService";
pub const PONG_SERVICE: &str = "pongService";
pub const TRAFFIC_ROUTING: &str = "trafficRouting";
pub const ALB: &str = "alb";
pub const INGRESSES: &str = "ingresses";
