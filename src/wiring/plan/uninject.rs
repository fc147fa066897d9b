//! Plans a run of `uninject`: restores workloads, and the balancers that check their sidecars.

use super::earlier::Earlier;
use super::request::Options;
use super::{choose, leftovers, shape};
use crate::wiring::Result;
use crate::wiring::balancer::{BALANCERS, Backend, keep_on_the_app};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::{migration, sidecar};

/// Restores the workloads that `names` lists, or else all that `inject` has wired.
pub fn plan_removal(objects: &[Object], names: &[String]) -> Result<Plan> {
    let catalog = Catalog::new(objects);
    let workloads = if names.is_empty() {
        let all = objects.iter().filter_map(Workload::of).filter(|it| !it.is_derived());
        all.filter(|workload| sidecar::find(workload.pod_spec()).is_some()).collect()
    } else {
        choose::named(objects, &Options { workloads: names.into(), ..Options::default() })?
    };
    let mut plan = Plan::default();
    let mut restored = Vec::new();
    for workload in workloads {
        let object = workload.object;
        match Earlier::of(workload)? {
            Some(earlier) if earlier.is_by_inject() => {
                shape::check(&workload)?;
                let original = earlier.restored();
                restore_balancers(&catalog, &earlier, &object.holding(&original), &mut plan)?;
                *plan.changes.edit(object) = original;
                plan.workloads.insert(object.to_string());
                restored.push(workload);
            }
            Some(_) => plan.warnings.push(format!(
                "{object} is left as it is: inject did not wire it, so there is no record of its original probes and hooks"
            )),
            None => plan.warnings.push(format!("{object} has no sidecar")),
        }
    }
    leftovers::remove(&catalog, &restored, &mut plan);
    for made in catalog.made_for(&restored) {
        if made.kind == "NetworkPolicy" {
            plan.changes.remove(made);
        }
    }
    Ok(plan.fit_to_print())
}

/// Points each check that goes to the sidecar back at the app, which old and new pods both pass.
/// Target types and connection draining stay, since changing those would replace live backends.
/// `original` is the workload's object without its wiring.
fn restore_balancers(
    catalog: &Catalog,
    earlier: &Earlier,
    original: &Object,
    plan: &mut Plan,
) -> Result<()> {
    let workload = Workload { object: original, ..earlier.workload };
    let sidecar = earlier.sidecar;
    let port = earlier.port();
    let backend = Backend {
        catalog,
        workload,
        sidecar,
        port,
        config: None,
        was_wired: true,
        is_by_inject: true,
    };
    let services = catalog.selecting("Service", &workload);
    if services.is_empty() && earlier.has_balancer() {
        return Err(original.refusal(
            "a balancer checks its sidecar, and would find no healthy pod without it; add its Service and any Ingress or route to the input",
        ));
    }
    if services.is_empty() && !migration::knows_of_balancers(&earlier.record) && !workload.is_job()
    {
        plan.warnings.push(format!(
            "if a balancer checks the sidecar of {original}, add its Service and any Ingress or route to the input; the release that wired it did not record load balancers"
        ));
    }
    let mut found_a_check = false;
    for service in services {
        for balancer in &BALANCERS {
            found_a_check |= (balancer.restore)(&backend, service, plan)?;
        }
    }
    if earlier.has_balancer() && !found_a_check {
        plan.warnings.push(format!(
            "{original} was wired for a balancer, but no check in the input goes to port {port}; if an Ingress or a policy elsewhere has one, add that to the input"
        ));
    }
    keep_on_the_app(&backend, earlier.workload.pod_spec(), plan);
    Ok(())
}
