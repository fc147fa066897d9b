//! Plans how workloads get back what they were.

use super::earlier::{self, Earlier};
use super::{Options, choose, leftovers, restore, shape};
use crate::wiring::Result;
use crate::wiring::balancer::{BALANCERS, Backend, keep_on_the_app};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::views::Container;
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

/// Restores the workloads that `names` lists, or else all that `inject` has wired.
pub fn plan_removal(objects: &[Object], names: &[String]) -> Result<Plan> {
    let catalog = Catalog::new(objects);
    let workloads = match names {
        [] => objects
            .iter()
            .filter_map(Workload::of)
            .filter(|own| earlier::has_sidecar(own) && !own.is_derived())
            .collect(),
        _ => choose::named(objects, &Options { workloads: names.into(), ..Options::default() })?,
    };
    let (mut plan, mut restored) = (Plan::default(), Vec::new());
    for workload in workloads {
        let object = workload.object;
        match Earlier::of(workload)? {
            Some(earlier) if earlier.record.is_some() => {
                shape::check(&workload)?;
                let own = restore::object(&earlier);
                restore_balancers(&catalog, &earlier, &object.holding(&own), &mut plan)?;
                *plan.changes.edit(object) = own;
                plan.workloads.insert(object.to_string());
                restored.push(workload);
            }
            Some(_) => plan.warnings.push(format!(
                "{object} is left as it is: inject did not wire it, so nothing says what it was"
            )),
            None => plan.warnings.push(format!("{object} has no sidecar")),
        }
    }
    leftovers::remove(&catalog, &restored, &mut plan);
    for policy in
        catalog.made_for(&restored).into_iter().filter(|made| made.kind == "NetworkPolicy")
    {
        plan.changes.remove(policy);
    }
    Ok(plan.fit_to_print())
}

/// The workload's object without its wiring, as far as that can be told apart.
pub fn unwired(workload: Workload) -> Node {
    match shape::check(&workload).and_then(|()| Earlier::of(workload)) {
        Ok(Some(earlier)) => restore::object(&earlier),
        _ => workload.object.node.clone(),
    }
}

/// Points each check that goes to the sidecar back at the app, which old and new pods both pass.
/// Target types and connection draining stay, since changing those would replace live backends.
/// `own` is the workload's object without its wiring.
fn restore_balancers(
    catalog: &Catalog,
    earlier: &Earlier,
    own: &Object,
    plan: &mut Plan,
) -> Result<()> {
    let workload = Workload { object: own, ..earlier.workload };
    let (sidecar, port) = (Container::new(earlier.sidecar), earlier.port());
    let pod = Backend { catalog, workload, sidecar, port, config: None, was_wired: true };
    let services = catalog.selecting("Service", &workload);
    if earlier.has_balancer() && services.is_empty() {
        return Err(own.refusal(
            "a balancer checks its sidecar, and would find no healthy pod without it; add its Service, and what routes to that, to the input",
        ));
    }
    if earlier.is_from_0_1() && services.is_empty() && !workload.is_job() {
        plan.warnings.push(format!(
            "if a balancer checks the sidecar of {own}, add its Service, and what routes to that, to the input; 0.1 kept no record of it"
        ));
    }
    let mut was_found = false;
    for service in services {
        for balancer in &BALANCERS {
            was_found |= (balancer.restore)(&pod, service, plan)?;
        }
    }
    if earlier.has_balancer() && !was_found {
        plan.warnings.push(format!(
            "{own} was wired for a balancer, but no check in the input goes to port {port}; if an Ingress or a policy elsewhere has one, add that to the input"
        ));
    }
    keep_on_the_app(&pod, earlier.workload.pod_spec(), plan);
    Ok(())
}
