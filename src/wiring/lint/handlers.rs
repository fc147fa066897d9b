//! The rule that a probe or a hook has exactly one handler, for pods with or without the sidecar.

use super::calls::probes_and_hook;
use crate::wiring::objects::field::Located;
use crate::wiring::objects::report::{Level, Report};
use crate::wiring::objects::views::{Handler, ProbeSpec};
use crate::wiring::objects::workload::Workload;

/// Reports, at this level, each probe or hook that has several handlers or none.
pub(crate) fn each_has_one(workload: Workload, level: Level, report: &mut Report) {
    let containers = Located::all_containers(workload);
    let fields = containers.flat_map(|container| probes_and_hook(&container));
    for (_, field) in fields.filter(|(_, field)| field.is_map()) {
        // A hook holds its handlers under the same keys as a probe.
        let Located { view, field } = field.read_as::<ProbeSpec>();
        let handlers: Vec<_> = view.handlers().map(Handler::key).collect();
        let has = match handlers.len() {
            0 => "no handler".into(),
            1 => continue,
            _ => format!("both {}", handlers.join(" and ")),
        };
        report.add(
            level,
            &field,
            &format!("the probe or hook has {has}, so the API server rejects the workload"),
            "keep exactly one handler; to remove a handler in a patch or in a chart's values, set it to null",
        );
    }
}
