//! The steps of wiring that are the same for every balancer.

use indexmap::IndexSet;

use super::backend::Backend;
use super::kinds::{Balancer, CreatedFor};
use super::routing::{ingresses_to, routes_to};
use super::{mesh, network_policy};
use crate::wiring::Result;
use crate::wiring::contract::conventions::SIDECAR;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::workload::Workload;

/// Points these balancers' checks at the sidecar, and lets the checks through any mesh and any
/// NetworkPolicy. `has_old_pods` says whether pods with no sidecar may still run when a check changes.
pub(crate) fn configure(
    balancers: &[&Balancer],
    pod: &Backend,
    has_old_pods: bool,
    plan: &mut Plan,
) -> Result<()> {
    for balancer in balancers {
        point_at_the_sidecar(balancer, pod, has_old_pods, plan)?;
    }
    let callers: Vec<_> = balancers.iter().filter_map(|balancer| balancer.source_ranges).collect();
    if callers.is_empty() {
        return Ok(());
    }
    mesh::exempt_for_balancer(pod, plan);
    // One policy serves them all, so a balancer with no fixed addresses needs it open to any.
    if callers.iter().any(|ranges| ranges.is_empty()) {
        return network_policy::open_probe_port(pod, &[], plan);
    }
    let distinct_ranges: IndexSet<_> = callers.concat().into_iter().collect();
    network_policy::open_probe_port(pod, &Vec::from_iter(distinct_ranges), plan)
}

fn point_at_the_sidecar(
    balancer: &Balancer,
    pod: &Backend,
    has_old_pods: bool,
    plan: &mut Plan,
) -> Result<()> {
    for service in services_behind(balancer, pod)? {
        if plan.is_first_visit(service, None) {
            refuse_unwired_workloads(pod, service, plan)?;
        }
        if balancer.calls_pods() {
            refuse_a_second_port(pod, service, plan)?;
        }
        (balancer.configure)(pod, service, plan)?;
        if balancer.calls_pods() && has_old_pods {
            plan.warnings.push(format!(
                "if {service} is live, its old pods have no sidecar and will all fail the balancer's new check; roll out without --balancer first, and then apply this"
            ));
        }
    }
    Ok(())
}

/// The pod's Services that are behind this balancer. It is an error if there are none.
fn services_behind<'a>(balancer: &Balancer, pod: &Backend<'a>) -> Result<Vec<&'a Object<'a>>> {
    let mut services = pod.catalog.selecting("Service", &pod.workload);
    let is_behind = |service: &&Object| match balancer.created_for {
        CreatedFor::Service => service.as_service().is_load_balancer(),
        CreatedFor::Ingress => !ingresses_to(pod.catalog, service).is_empty(),
        CreatedFor::Route => !routes_to(pod.catalog, service).is_empty(),
    };
    let wanted = if balancer.created_for == CreatedFor::Service || services.iter().any(is_behind) {
        services.retain(is_behind);
        "Service of type LoadBalancer"
    } else {
        // The Ingress or route is not in the input, so take each Service that it could lead to.
        services.retain(|service| !service.as_service().is_headless());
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

/// Refuses a Service whose check this run has pointed at another workload's different probe port.
fn refuse_a_second_port(pod: &Backend, service: &Object, plan: &mut Plan) -> Result<()> {
    let checked = *plan.checked_ports.entry(service.input_index.clone()).or_insert(pod.port);
    if checked == pod.port {
        return Ok(());
    }
    Err(service.refusal(format_args!(
        "a balancer checks one port of all its pods, but their sidecars listen on {checked} and {}; give them the same port with listen in the config or with --listen",
        pod.port
    )))
}

/// Refuses a Service that also selects another workload, whose pods have no sidecar and get none
/// in this run.
fn refuse_unwired_workloads(pod: &Backend, service: &Object, plan: &Plan) -> Result<()> {
    let is_unwired = |other: &Workload| {
        other.object.input_index != pod.workload.object.input_index
            && !other.is_job()
            && !other.is_short_lived_hook()
            && !other.is_derived()
            && other.pod_spec().init_containers().named(SIDECAR).is_none()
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
