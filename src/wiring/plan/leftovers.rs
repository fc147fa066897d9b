//! Removes the objects that an earlier run made, and that are no longer needed.

use std::collections::HashSet;

use super::rbac;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::workload::Workload;

/// Removes the rights, service accounts and ConfigMaps that were made for these workloads, unless
/// the plan provides them again. A balancer's objects stay, since a balancer stays wired.
pub(crate) fn remove(catalog: &Catalog, workloads: &[Workload], plan: &mut Plan) {
    let still_mounted = config_maps_of_other_workloads(catalog, plan);
    for object in catalog.made_for(workloads) {
        let is_core_or_rbac = matches!(object.group, "" | rbac::GROUP);
        if is_core_or_rbac
            && !plan.changes.is_edited(object)
            && !still_mounted.contains(object.name)
        {
            plan.changes.remove(object);
        }
    }
}

/// The names of the ConfigMaps that are mounted by workloads that the plan leaves alone. Two
/// workloads of one name may share a ConfigMap that was made for either.
fn config_maps_of_other_workloads<'a>(catalog: &Catalog<'a>, plan: &Plan) -> HashSet<&'a str> {
    let untouched = catalog.objects.iter().filter(|object| !plan.changes.is_edited(object));
    let volumes = untouched.flat_map(Workload::all_in).flat_map(|it| it.pod_spec().volumes());
    let sources = volumes.flat_map(|volume| volume.sources());
    sources.filter_map(|source| Some(source.config_map()?.name())).collect()
}
