//! The fields of a live pod that the plugin reads, and what they tell. Pure.
//!
//! Each field has the API's own name. One that is missing reads as empty.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use probeshim::api::config::{CONFIG_TEXT, ConfigText, DEFAULT_ADMIN, parse_admin};
use probeshim::api::rules::Probe;
use probeshim::api::status::Time;
use probeshim::api::wiring::SIDECAR;
use serde::{Deserialize, Deserializer};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "optional_time")]
    pub creation_timestamp: Option<Time>,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    init_containers: Vec<Container>,
    containers: Vec<Container>,
    pub readiness_gates: Vec<ReadinessGate>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    image: String,
    args: Vec<String>,
    env: Vec<Variable>,
    readiness_probe: Option<ProbeTiming>,
    liveness_probe: Option<ProbeTiming>,
    startup_probe: Option<ProbeTiming>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProbeTiming {
    period_seconds: u64,
    failure_threshold: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReadinessGate {
    pub condition_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    r#type: String,
    status: String,
    pub message: String,
    #[serde(deserialize_with = "optional_time")]
    pub last_transition_time: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    pub name: String,
    started: bool,
    ready: bool,
    pub restart_count: u64,
    pub state: ContainerState,
    /// How the container's previous run ended.
    pub last_state: ContainerState,
}

/// At most one of the three is set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContainerState {
    pub waiting: Option<Waiting>,
    pub running: Option<Running>,
    pub terminated: Option<Terminated>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Waiting {
    pub reason: String,
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Running {
    #[serde(deserialize_with = "optional_time")]
    pub started_at: Option<Time>,
}

/// How a container ended. It displays as `exit code 137 (OOMKilled)`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terminated {
    pub exit_code: i64,
    reason: String,
    #[serde(deserialize_with = "optional_time")]
    pub finished_at: Option<Time>,
}

impl Pod {
    fn container(&self, name: &str) -> Option<&Container> {
        let mut all = self.spec.init_containers.iter().chain(&self.spec.containers);
        all.find(|container| container.name == name)
    }

    fn sidecar(&self) -> Option<&Container> {
        self.container(SIDECAR)
    }

    pub fn image_of(&self, container: &str) -> Option<&str> {
        Some(&self.container(container)?.image)
    }

    pub fn sidecar_lacks_image(&self) -> bool {
        self.container_statuses().any(|it| it.name == SIDECAR && it.lacks_image())
    }

    pub fn has_sidecar(&self) -> bool {
        self.sidecar().is_some()
    }

    pub fn sidecar_is_running(&self) -> bool {
        self.container_statuses().any(|it| it.name == SIDECAR && it.state.running.is_some())
    }

    /// The status of each init container, and then of each other one.
    pub fn container_statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status.init_container_statuses.iter().chain(&self.status.container_statuses)
    }

    /// The condition of this type. One that is missing is neither true nor false.
    pub fn condition(&self, r#type: &str) -> Condition {
        self.status.conditions.iter().find(|it| it.r#type == r#type).cloned().unwrap_or_default()
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_true()
    }

    /// The longest that the app's probes of this kind take to act on a failure. `None` if it has none.
    pub fn longest_reaction(&self, kind: Probe) -> Option<Duration> {
        let probes = self.spec.containers.iter().filter_map(|container| match kind {
            Probe::Ready => container.readiness_probe.as_ref(),
            Probe::Live => container.liveness_probe.as_ref(),
            Probe::Startup => container.startup_probe.as_ref(),
        });
        let seconds = probes.map(|it| it.period_seconds.saturating_mul(it.failure_threshold + 1));
        seconds.max().map(Duration::from_secs)
    }

    /// Whether all of the app's containers run, and have passed their startup probes.
    pub fn has_started(&self) -> bool {
        let all = &self.status.container_statuses;
        !all.is_empty() && all.iter().all(|container| container.started)
    }

    /// When the last of the app's containers began to run.
    pub fn last_start(&self) -> Option<Time> {
        let running =
            self.status.container_statuses.iter().filter_map(|it| it.state.running.as_ref());
        running.filter_map(|running| running.started_at).max_by_key(|time| time.0)
    }

    /// Whether the app's containers pass their readiness probes. Readiness gates do not count.
    pub fn containers_are_ready(&self) -> bool {
        self.status.container_statuses.iter().all(|container| container.ready)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn has_succeeded(&self) -> bool {
        self.status.phase == "Succeeded"
    }

    /// Whether all its containers have stopped for good.
    pub fn has_ended(&self) -> bool {
        self.has_succeeded() || self.status.phase == "Failed"
    }

    /// The restarts of all its containers together.
    pub fn restarts(&self) -> u64 {
        self.container_statuses().map(|container| container.restart_count).sum()
    }

    /// The sidecar's admin port. As in the sidecar, its flag counts first, then its variable, and
    /// then its config.
    pub fn admin_port(&self) -> u16 {
        let Some(sidecar) = self.sidecar() else { return DEFAULT_ADMIN.port() };
        let given = sidecar.flag("--admin").or_else(|| sidecar.variable("PROBESHIM_ADMIN"));
        let in_config = || {
            let config = ConfigText::named(CONFIG_TEXT.into(), sidecar.variable(CONFIG_TEXT)?);
            Some(probeshim::api::config::admin_address_in(Some(config)))
        };
        given.and_then(|it| parse_admin(it).ok()).or_else(in_config).unwrap_or(DEFAULT_ADMIN).port()
    }
}

impl Container {
    /// The value of a flag, written as `--name value` or as `--name=value`.
    fn flag(&self, name: &str) -> Option<&str> {
        let words = self.args.iter().flat_map(|argument| argument.splitn(2, '='));
        words.skip_while(|word| *word != name).nth(1)
    }

    /// The `value` of a variable. If it is repeated, the last one counts.
    fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().rfind(|variable| variable.name == name)?.value.as_deref()
    }
}

impl ContainerStatus {
    /// Whether the container waits because the kubelet has failed to get its image.
    pub fn lacks_image(&self) -> bool {
        let reason = self.state.waiting.as_ref().map(|waiting| waiting.reason.as_str());
        matches!(reason, Some("ErrImagePull" | "ImagePullBackOff" | "InvalidImageName"))
    }

    pub fn has_run(&self) -> bool {
        self.state.running.is_some() || self.state.terminated.is_some()
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn is_false(&self) -> bool {
        self.status == "False"
    }
}

impl fmt::Display for Terminated {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "exit code {} ({})", self.exit_code, self.reason)
    }
}

/// Reads a time that may be null. One that does not parse is taken as missing, so that it cannot
/// hide the rest of its object.
pub fn optional_time<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Time>, D::Error> {
    Ok(Time::deserialize(serde_json::Value::deserialize(field)?).ok())
}
