//! Plans how workloads get back what they were.

use super::earlier::{self, Earlier};
use super::{Options, choose, facts, leftovers, restore, shape};
use crate::support::text::listed;
use crate::wiring::Result;
use crate::wiring::balancer::has_local_traffic;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::Object;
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
                *plan.changes.edit(object) = restore::object(&earlier);
                plan.warnings.extend(balancer_warning(&catalog, &earlier));
                plan.warnings.extend(traffic_warnings(&catalog, &earlier));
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
    Ok(plan.fit_to_print())
}

/// The workload's object without its wiring, as far as that can be told apart. `None` if it has none.
pub fn unwired(workload: Workload) -> Option<Node> {
    shape::check(&workload).ok()?;
    Some(restore::object(&Earlier::of(workload).ok()??))
}

/// Nothing records whether the policy was the Service's own, or was set for a balancer.
fn traffic_warnings(catalog: &Catalog, earlier: &Earlier) -> Vec<String> {
    let had_balancer = earlier.argument(facts::DEFAULT_DELAY).is_some();
    let services = catalog.selecting("Service", &earlier.workload).into_iter();
    let warning = |service| {
        format!(
            "{service} keeps externalTrafficPolicy: Local; if --balancer azure-lb set that, remove it to send traffic through every node again"
        )
    };
    services.filter(|service| had_balancer && has_local_traffic(service)).map(warning).collect()
}

/// A balancer has to be moved off the sidecar before the pods lose it, so that is a step of its own.
fn balancer_warning(catalog: &Catalog, earlier: &Earlier) -> Option<String> {
    let (workload, port) = (earlier.workload, earlier.port().to_string());
    let mut checks = Vec::new();
    for service in catalog.selecting("Service", &workload) {
        let configs = catalog.find("BackendConfig", service.namespace, &workload.stem());
        let naming = ["Ingress", "HealthCheckPolicy"]
            .into_iter()
            .flat_map(|kind| catalog.naming(kind, service));
        // An Ingress holds its check in annotations, and its spec may list thousands of Services.
        let has_port = |object: &&Object| {
            object.annotations().entries().any(|(_, value)| value.as_text() == Some(&port))
                || object.kind != "Ingress"
                    && object.spec().to_json().to_string().contains(&format!("\"port\":{port}"))
        };
        checks
            .extend(naming.chain(configs).chain([service]).filter(has_port).map(Object::to_string));
    }
    (!checks.is_empty()).then(|| {
        format!(
            "{} still sends a balancer's check to port {port} of {}, which will fail; point it at the app first, and apply this afterwards",
            listed(checks.iter()),
            workload.object
        )
    })
}
