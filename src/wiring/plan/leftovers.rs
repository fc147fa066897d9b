//! Objects that an earlier run made, and that are no longer needed.

use std::collections::HashSet;

use super::rbac;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::name_of;
use crate::wiring::objects::workload::Workload;

/// Drops what was made for these workloads, unless the plan provides it again. A balancer stays wired.
pub fn remove(catalog: &Catalog, workloads: &[Workload], plan: &mut Plan) {
    // 0.1 gave two workloads of one name, with one config, the same ConfigMap.
    let untouched = catalog.objects.iter().filter(|object| !plan.changes.is_edited(object));
    let volumes =
        untouched.flat_map(Workload::all_in).flat_map(|other| other.pod().at(&["volumes"]).items());
    let mounted: HashSet<_> = volumes.map(|volume| name_of(volume.at(&["configMap"]))).collect();
    for object in catalog.made_for(workloads) {
        if matches!(object.group, "" | rbac::GROUP)
            && !plan.changes.is_edited(object)
            && !mounted.contains(object.name)
        {
            plan.changes.remove(object);
        }
    }
}
