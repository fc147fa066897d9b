//! What wiring any balancer involves.

use indexmap::IndexSet;

use super::{Balancer, Front, ingresses, is_load_balancer, mesh, network_policy, routes};
use crate::wiring::Result;
use crate::wiring::balancer::Backend;
use crate::wiring::contract::conventions;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{ANNOTATIONS, Object, named};
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

/// The shortest interval that every cloud allows. Three refused checks then fit the default drain.
const INTERVAL_SECONDS: u64 = 5;
const TIMEOUT_SECONDS: u64 = 3;
/// One below the default `drain.refusals`, which leaves an interval for the last requests to end.
pub(super) const THRESHOLD: u64 = 2;

pub fn configure(balancers: &[&Balancer], pod: &Backend, plan: &mut Plan) -> Result<()> {
    for balancer in balancers {
        point_at_the_sidecar(balancer, pod, plan)?;
    }
    let callers: Vec<_> = balancers.iter().filter_map(|balancer| balancer.sources).collect();
    if callers.is_empty() {
        return Ok(());
    }
    mesh::exempt_for_balancer(pod, plan);
    // One policy serves them all. A balancer with no fixed addresses needs it open to any.
    let are_all_known = callers.iter().all(|sources| !sources.is_empty());
    let sources: IndexSet<_> = callers.concat().into_iter().filter(|_| are_all_known).collect();
    network_policy::open(pod, &Vec::from_iter(sources), plan)
}

fn point_at_the_sidecar(balancer: &Balancer, pod: &Backend, plan: &mut Plan) -> Result<()> {
    for service in services(balancer, pod)? {
        refuse_unwired_neighbours(pod, service, plan)?;
        (balancer.configure)(pod, service, plan)?;
        if balancer.calls_pods() && !pod.was_wired {
            plan.warnings.push(format!(
                "if {service} is live, its old pods have no sidecar and will all fail the balancer's new check; roll out without --balancer first, and then apply this"
            ));
        }
    }
    Ok(())
}

fn services<'a>(balancer: &Balancer, pod: &Backend<'a>) -> Result<Vec<&'a Object<'a>>> {
    let mut services = pod.catalog.selecting("Service", &pod.workload);
    let is_behind = |service: &&Object| match balancer.front {
        Front::Service => is_load_balancer(service),
        Front::Ingress => !ingresses(pod.catalog, service).is_empty(),
        Front::Route => !routes(pod.catalog, service).is_empty(),
    };
    let wanted = if matches!(balancer.front, Front::Service) || services.iter().any(is_behind) {
        services.retain(is_behind);
        "Service of type LoadBalancer"
    } else {
        services.retain(|service| service.spec().text("clusterIP") != Some("None"));
        "Service with a cluster IP"
    };
    if services.is_empty() {
        return Err(pod.workload.object.refusal(format_args!(
            "--balancer {} needs a {wanted} that selects its pods, and the input has none",
            balancer.name
        )));
    }
    Ok(services)
}

fn refuse_unwired_neighbours(pod: &Backend, service: &Object, plan: &Plan) -> Result<()> {
    let is_unwired = |other: &Workload| {
        other.object.place != pod.workload.object.place
            && !other.is_job()
            && !other.is_helm_hook()
            && !other.is_derived()
            && named(other.pod().at(&["initContainers"]), conventions::SIDECAR).is_none()
            && !plan.workloads.contains(&other.object.to_string())
    };
    match pod.catalog.selected_by(service).find(is_unwired) {
        None => Ok(()),
        Some(other) => Err(service.refusal(format_args!(
            "it also selects {}, whose pods have no sidecar and would fail the check; inject that first, without --balancer",
            other.object
        ))),
    }
}

/// A check's interval and timeout in seconds: the user's own, unless they are too short.
pub(super) fn timing(pod: &Backend, interval: Option<u64>, timeout: Option<u64>) -> (u64, u64) {
    let needed = pod.answer_seconds();
    if let Some(own) =
        interval.zip(timeout).filter(|&(interval, timeout)| (needed..=interval).contains(&timeout))
    {
        return own;
    }
    let timeout = timeout.unwrap_or(TIMEOUT_SECONDS).max(needed);
    (interval.unwrap_or(INTERVAL_SECONDS).max(timeout.saturating_add(1)), timeout)
}

/// Edits the annotations that share a prefix.
pub(super) struct Annotate<'a> {
    map: &'a mut Node,
    prefix: &'static str,
}

impl<'a> Annotate<'a> {
    pub fn new(object: &'a mut Node, prefix: &'static str) -> Self {
        Self { map: object.entry(&ANNOTATIONS), prefix }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.map.text(&format!("{}{key}", self.prefix))
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.map.set(&format!("{}{key}", self.prefix), value.to_string());
    }

    /// Adds to a list with commas, unless an entry is that one or has its `NAME=`.
    pub fn add(&mut self, key: &str, addition: &str) {
        let name = |entry: &str| entry.split('=').next().unwrap_or_default().trim().to_owned();
        let list = self.get(key).unwrap_or_default();
        if !list.split(',').any(|entry| name(entry) == name(addition)) {
            let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
            self.set(key, entries.chain([addition]).collect::<Vec<_>>().join(","));
        }
    }

    pub fn set_default(&mut self, key: &str, value: impl ToString) {
        if self.get(key).is_none() {
            self.set(key, value);
        }
    }

    /// `inherited` gives what applies where this object says nothing.
    pub fn timing(
        &mut self,
        pod: &Backend,
        [interval, timeout]: [&str; 2],
        inherited: impl Fn(&str) -> Option<u64>,
    ) {
        let own = |key| self.get(key).and_then(|text| text.parse().ok()).or_else(|| inherited(key));
        let seconds = timing(pod, own(interval), own(timeout));
        self.set(interval, seconds.0);
        self.set(timeout, seconds.1);
    }
}
