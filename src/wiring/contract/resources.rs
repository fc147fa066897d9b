//! Chooses the sidecar's CPU and memory, so that its pod keeps its QoS class and its LimitRanges.

use std::fmt;
use std::str::FromStr;

use super::limit_range;
use super::quantity::{COMPUTE, millicores, quantity, without_float_error};
use crate::wiring::objects::views::key::{LIMITS, REQUESTS};
use crate::wiring::objects::views::{Container, PodSpec, ResourceRequirements};
use crate::yaml::Node;

const CPU_REQUEST_MILLIS: u64 = 10;
/// This is ten milliseconds in each period of the scheduler, which is enough for many probes.
pub(crate) const USUAL_CPU_LIMIT_MILLIS: u64 = 100;
/// A request that has to follow its limit is this many percent of the pod's own, within the two
/// amounts above. An autoscaler counts it, and ignores a difference of a tenth.
const CPU_REQUEST_PERCENT: u64 = 5;
const MEMORY_REQUEST_MIB: u64 = 16;
/// An amount of memory below this many bytes is a typing mistake, such as `64m` for `64Mi`.
const LEAST_MEMORY: f64 = 1e6;
/// Under a lower memory limit the sidecar's container may never start, and then nor does its pod.
const LEAST_MEMORY_LIMIT: f64 = 8e6;

/// A pod's quality-of-service class, which decides the order in which a node evicts pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

impl Qos {
    /// The class of a pod that has these containers, and no resources at its own level.
    pub(crate) fn of<'a>(containers: impl Iterator<Item = Container<'a>>) -> Self {
        let all: Vec<_> = containers
            .flat_map(|container| {
                COMPUTE.map(|name| request_and_limit(container.resources(), name))
            })
            .collect();
        if all.iter().all(|pair| *pair == (None, None)) {
            Self::BestEffort
        } else if all.iter().all(|(request, limit)| limit.is_some() && request == limit) {
            Self::Guaranteed
        } else {
            Self::Burstable
        }
    }
}

/// The request and the limit that apply for one resource. Kubernetes takes a missing request from
/// the limit, and treats zero as none.
pub(crate) fn request_and_limit(
    all: ResourceRequirements,
    name: &str,
) -> (Option<f64>, Option<f64>) {
    let limit = all.limits().get(name).and_then(quantity);
    let request = all.requests().get(name).and_then(quantity).or(limit);
    (request.filter(|amount| *amount > 0.0), limit.filter(|amount| *amount > 0.0))
}

/// Whether the pod has pod-level resources, which all its containers share and which decide its class.
pub(crate) fn has_pod_level_resources(pod: PodSpec) -> bool {
    COMPUTE.iter().any(|name| request_and_limit(pod.resources(), name) != (None, None))
}

/// How many times its request a container's limit is. `None` if it has no limit.
pub(crate) fn limit_ratio(container: Container, name: &str) -> Option<f64> {
    let (request, limit) = request_and_limit(container.resources(), name);
    Some(limit? / request.unwrap_or(0.0))
}

/// The sum of the containers' requests for one resource.
pub(crate) fn total_request<'a>(
    containers: impl Iterator<Item = Container<'a>>,
    name: &str,
) -> f64 {
    containers.filter_map(|container| request_and_limit(container.resources(), name).0).sum()
}

/// The highest ratio of limit to request among the app's containers. A LimitRange that admits this
/// admits any lower one. `None` if no container has a limit.
fn apps_ratio(pod: PodSpec, name: &str) -> Option<f64> {
    pod.containers().iter().filter_map(|app| limit_ratio(app, name)).reduce(f64::max)
}

/// Returns the sidecar's CPU request in thousandths, and its limit if the app has one.
fn cpu_millis(pod: PodSpec, bounds: Option<&Node>) -> (u64, Option<u64>) {
    let clamp = |millis| limit_range::clamp(bounds, "cpu", millis, "m");
    let least_request = clamp(CPU_REQUEST_MILLIS);
    let Some(ratio) = apps_ratio(pod, "cpu") else { return (least_request, None) };
    if CPU_REQUEST_MILLIS as f64 * ratio >= USUAL_CPU_LIMIT_MILLIS as f64 {
        return (least_request, Some(clamp(USUAL_CPU_LIMIT_MILLIS)));
    }
    let pods_own = millicores(total_request(pod.lasting_containers(), "cpu"));
    let share = pods_own.saturating_mul(CPU_REQUEST_PERCENT) / 100;
    let request = clamp(share.clamp(CPU_REQUEST_MILLIS, USUAL_CPU_LIMIT_MILLIS));
    let limit = without_float_error(request as f64 * ratio).floor() as u64;
    (request, Some(clamp(limit).max(request)))
}

/// Returns the sidecar's memory request and limit in MiB. `needed` is the limit that the config needs.
fn memory_mib(pod: PodSpec, bounds: Option<&Node>, needed: u64) -> (u64, Option<u64>) {
    let clamp = |mib| limit_range::clamp(bounds, "memory", mib, "Mi");
    let limit = clamp(needed);
    let by_ratio =
        apps_ratio(pod, "memory").map_or(0, |ratio| (limit as f64 / ratio).ceil() as u64);
    (by_ratio.max(clamp(MEMORY_REQUEST_MIB)).min(limit), Some(limit))
}

/// Returns the sidecar's `resources` for a pod that does not have it yet. `bounds` are those of the
/// pod's LimitRanges, and `needed_mib` is the memory limit that the config needs.
pub(crate) fn for_sidecar(
    pod: PodSpec,
    bounds: Option<&Node>,
    needed_mib: u64,
    chosen: &Resources,
) -> Node {
    let mut resources = Node::NULL;
    if has_pod_level_resources(pod) {
        // The sidecar shares those, and asks for nothing unless the user says so.
        chosen.apply(&mut resources, Qos::BestEffort);
        return resources;
    }
    let class = Qos::of(pod.all_containers());
    if class != Qos::BestEffort || chosen.sets_cpu_or_memory() {
        for (name, unit, (request, limit)) in [
            ("cpu", "m", cpu_millis(pod, bounds)),
            ("memory", "Mi", memory_mib(pod, bounds, needed_mib)),
        ] {
            resources.entry(&[REQUESTS]).set(name, format!("{request}{unit}"));
            if let Some(limit) = limit {
                resources.entry(&[LIMITS]).set(name, format!("{limit}{unit}"));
            }
        }
    }
    chosen.apply(&mut resources, class);
    resources
}

/// Resources that the user has chosen, written as `requests.cpu=50m,limits.memory=64Mi`.
#[derive(Clone, Default, PartialEq)]
pub struct Resources(Vec<Choice>);

/// One entry of [`Resources`], such as `requests.cpu=50m`.
#[derive(Clone, PartialEq)]
struct Choice {
    /// `requests` or `limits`.
    list: &'static str,
    resource: String,
    amount: String,
}

impl Resources {
    /// All that a container has, as if the user had chosen it.
    pub(crate) fn of(container: Container) -> Self {
        let all = container.resources();
        let mut choices = Vec::new();
        for (list, amounts) in [(REQUESTS, all.requests()), (LIMITS, all.limits())] {
            for (resource, amount) in amounts.iter() {
                choices.push(Choice { list, resource: resource.into(), amount: amount.into() });
            }
        }
        Self(choices)
    }

    /// These choices, and those of `fallback` that neither repeat nor contradict them.
    pub(crate) fn or(mut self, fallback: &Self) -> Self {
        for choice in &fallback.0 {
            let Choice { list, resource, amount } = choice;
            let contradicts = if *list == REQUESTS {
                is_above(Some(amount), self.amount(LIMITS, resource))
            } else {
                is_above(self.amount(REQUESTS, resource), Some(amount))
            };
            if self.amount(list, resource).is_none() && !contradicts {
                self.0.push(choice.clone());
            }
        }
        self
    }

    fn sets_cpu_or_memory(&self) -> bool {
        self.0.iter().any(|choice| COMPUTE.contains(&choice.resource.as_str()))
    }

    fn amount(&self, list: &str, resource: &str) -> Option<&str> {
        let choice = self.0.iter().rfind(|it| it.list == list && it.resource == resource)?;
        Some(&choice.amount)
    }

    /// Writes the choices over `resources`. A request or a limit that is chosen alone also sets the
    /// other, if the pod is Guaranteed or the request would otherwise be above the limit.
    fn apply(&self, resources: &mut Node, class: Qos) {
        for Choice { list, resource, amount } in &self.0 {
            resources.entry(&[list]).set(resource, &**amount);
            let now = ResourceRequirements::new(resources);
            let must_be_equal = is_above(now.requests().get(resource), now.limits().get(resource))
                || (class == Qos::Guaranteed && COMPUTE.contains(&resource.as_str()));
            let other_list = if *list == LIMITS { REQUESTS } else { LIMITS };
            if must_be_equal && self.amount(other_list, resource).is_none() {
                resources.entry(&[other_list]).set(resource, &**amount);
            }
        }
    }
}

/// Whether a request is above its limit.
fn is_above(request: Option<&str>, limit: Option<&str>) -> bool {
    let both = request.and_then(quantity).zip(limit.and_then(quantity));
    both.is_some_and(|(request, limit)| request > limit)
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const EXPECTED: &str = "expected requests or limits of cpu, memory or ephemeral-storage, as in requests.cpu=50m,limits.memory=64Mi";
        let (key, amount) = text.split_once('=').ok_or(EXPECTED)?;
        let (list, resource) = key.split_once('.').ok_or(EXPECTED)?;
        let list = [REQUESTS, LIMITS].into_iter().find(|known| *known == list).ok_or(EXPECTED)?;
        if !COMPUTE.contains(&resource) && resource != "ephemeral-storage" {
            return Err(EXPECTED.into());
        }
        let Some(number) = quantity(amount) else {
            return Err(format!("{amount:?} is not a quantity, such as 50m or 64Mi"));
        };
        if resource == "memory" && number > 0.0 && number < LEAST_MEMORY {
            return Err(format!("{amount:?} is under a megabyte; write memory as in 64Mi"));
        }
        if resource == "memory" && list == LIMITS && number > 0.0 && number < LEAST_MEMORY_LIMIT {
            return Err(format!(
                "{amount:?} is too little memory to start a container; give 8Mi or more"
            ));
        }
        Ok(Self { list, resource: resource.into(), amount: amount.into() })
    }
}

impl FromStr for Resources {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let chosen = Self(entries.map(str::parse).collect::<Result<_, _>>()?);
        for Choice { resource, .. } in &chosen.0 {
            if is_above(chosen.amount(REQUESTS, resource), chosen.amount(LIMITS, resource)) {
                return Err(format!("the request for {resource} is above its limit"));
            }
        }
        Ok(chosen)
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.0.iter().map(|it| format!("{}.{}={}", it.list, it.resource, it.amount));
        f.write_str(&entries.collect::<Vec<_>>().join(","))
    }
}
