//! The sidecar's CPU and memory, which follow the shape of its pod's.

use std::fmt;
use std::str::FromStr;

use super::limit_range;
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

const SIDES: [&str; 2] = ["requests", "limits"];
/// The resources that decide a pod's QoS class.
pub const COMPUTE: [&str; 2] = ["cpu", "memory"];
const CPU_REQUEST_MILLIS: u64 = 10;
/// Ten milliseconds in each period of the scheduler, which is many probes' worth.
const CPU_LIMIT_MILLIS: u64 = 100;
const MEMORY_REQUEST_MIB: u64 = 16;
/// Less than this is a slip, such as `64m` for `64Mi`.
const LEAST_MEMORY: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qos {
    BestEffort,
    Burstable,
    Guaranteed,
}

impl Qos {
    /// The class of a pod that has these containers, and no resources at its own level.
    pub fn of<'a>(containers: impl Iterator<Item = &'a Node>) -> Self {
        let all: Vec<_> =
            containers.flat_map(|container| COMPUTE.map(|name| amounts(container, name))).collect();
        if all.iter().all(|pair| *pair == (None, None)) {
            Self::BestEffort
        } else if all.iter().all(|(request, limit)| limit.is_some() && request == limit) {
            Self::Guaranteed
        } else {
            Self::Burstable
        }
    }
}

/// A request and a limit. Kubernetes takes a missing request from the limit, and zero for none.
pub fn amounts(owner: &Node, name: &str) -> (Option<f64>, Option<f64>) {
    let [request, limit] =
        SIDES.map(|side| owner.at(&["resources", side]).text(name).and_then(quantity));
    (request.or(limit).filter(|amount| *amount > 0.0), limit.filter(|amount| *amount > 0.0))
}

/// Whether the pod has one budget for all its containers, which then also decides its class.
pub fn has_pod_budget(workload: &Workload) -> bool {
    COMPUTE.iter().any(|name| amounts(workload.pod(), name) != (None, None))
}

/// A Kubernetes quantity, in cores or bytes.
pub fn quantity(text: &str) -> Option<f64> {
    let scaled = |(suffix, scale): (&str, f64)| {
        Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * scale)
    };
    let binary = ["Ki", "Mi", "Gi", "Ti"].into_iter().zip((1..).map(|power| 1024f64.powi(power)));
    let decimal = [("", 1.0), ("m", 1e-3), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12)];
    let amount = binary.chain(decimal).find_map(scaled)?;
    // Kubernetes rounds to thousandths too, so that 0.35 and 350m are equal.
    (amount.is_finite() && amount >= 0.0).then(|| (amount * 1e3).round() / 1e3)
}

/// The sidecar's `resources` in a pod that does not have it yet. They keep the pod's QoS class,
/// and the `bounds` of its LimitRanges.
pub fn for_sidecar(
    workload: &Workload,
    bounds: Option<&Node>,
    memory_mib: u64,
    chosen: &Resources,
) -> Node {
    // Under a budget for the pod, the sidecar shares that and asks for nothing.
    let class =
        if has_pod_budget(workload) { Qos::BestEffort } else { Qos::of(workload.all_containers()) };
    let mut resources = Node::NULL;
    let leaves_its_class = !has_pod_budget(workload)
        && chosen.0.iter().any(|[_, name, _]| COMPUTE.contains(&name.as_str()));
    if class != Qos::BestEffort || leaves_its_class {
        for (name, unit, least, limit) in [
            ("cpu", "m", CPU_REQUEST_MILLIS, CPU_LIMIT_MILLIS),
            ("memory", "Mi", MEMORY_REQUEST_MIB, memory_mib),
        ] {
            let [least, limit] =
                [least, limit].map(|own| limit_range::admit(bounds, name, own, unit));
            // A LimitRange that admits the app's ratio of limit to request admits any lower one.
            let ratios = workload.containers().iter().filter_map(|own| limit_ratio(own, name));
            let ratio = ratios.reduce(f64::max);
            let request = ratio.map_or(0, |ratio| (limit as f64 / ratio).ceil() as u64);
            let request = request.max(least).min(limit);
            resources.entry(&["requests"]).set(name, format!("{request}{unit}"));
            if ratio.is_some() || name == "memory" {
                resources.entry(&["limits"]).set(name, format!("{limit}{unit}"));
            }
        }
    }
    chosen.apply(&mut resources, class);
    resources
}

/// How many times its request a container's limit is. `None` if it has no limit.
pub fn limit_ratio(container: &Node, name: &str) -> Option<f64> {
    let (request, limit) = amounts(container, name);
    Some(limit? / request.unwrap_or(0.0))
}

/// Resources that the user has chosen, written as `requests.cpu=50m,limits.memory=64Mi`.
#[derive(Clone, Default, PartialEq)]
pub struct Resources(Vec<[String; 3]>);

impl Resources {
    pub fn of(container: &Node) -> Self {
        let entries = SIDES.into_iter().flat_map(|side| {
            let given = container.at(&["resources", side]).entries();
            given.filter_map(move |(name, amount)| {
                Some([side, name, amount.as_text()?].map(String::from))
            })
        });
        Self(entries.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn amount(&self, side: &str, name: &str) -> Option<&str> {
        self.0.iter().rfind(|own| own[0] == side && own[1] == name).map(|own| own[2].as_str())
    }

    /// A request or limit that is chosen alone also sets its counterpart, if the pod is Guaranteed
    /// or the request would otherwise be above the limit.
    fn apply(&self, resources: &mut Node, class: Qos) {
        for [side, name, amount] in &self.0 {
            resources.entry(&[side]).set(name, &**amount);
            let other = if side == "limits" { "requests" } else { "limits" };
            let must_follow = is_inverted(|side| resources.at(&[side]).text(name))
                || (class == Qos::Guaranteed && COMPUTE.contains(&name.as_str()));
            if must_follow && self.amount(other, name).is_none() {
                resources.entry(&[other]).set(name, &**amount);
            }
        }
    }
}

/// Whether a request is above its limit.
fn is_inverted<'a>(amount: impl Fn(&str) -> Option<&'a str>) -> bool {
    let [request, limit] = SIDES.map(|side| amount(side).and_then(quantity));
    request.zip(limit).is_some_and(|(request, limit)| request > limit)
}

impl FromStr for Resources {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let entry = |entry: &str| {
            let parts = entry
                .split_once('=')
                .and_then(|(key, amount)| Some((key.split_once('.')?, amount)));
            match parts {
                Some((
                    (side @ ("requests" | "limits"), name @ ("cpu" | "memory" | "ephemeral-storage")),
                    amount,
                )) => match quantity(amount) {
                    None => Err(format!("{amount:?} is not a quantity, such as 50m or 64Mi")),
                    Some(bytes) if name == "memory" && bytes > 0.0 && bytes < LEAST_MEMORY => {
                        Err(format!("{amount:?} is under a megabyte; write memory as in 64Mi"))
                    }
                    Some(_) => Ok([side, name, amount].map(String::from)),
                },
                _ => Err("expected requests or limits of cpu, memory or ephemeral-storage, as in requests.cpu=50m,limits.memory=64Mi".into()),
            }
        };
        let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
        let chosen = Self(entries.map(entry).collect::<Result<_, _>>()?);
        match chosen.0.iter().find(|[_, name, _]| is_inverted(|side| chosen.amount(side, name))) {
            Some([_, name, _]) => Err(format!("the request for {name} is above its limit")),
            None => Ok(chosen),
        }
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.0.iter().map(|[side, name, amount]| format!("{side}.{name}={amount}"));
        f.write_str(&entries.collect::<Vec<_>>().join(","))
    }
}
