//! The rule for probeshim's annotations, which holds for pods with or without the sidecar, and for
//! Namespaces.

use crate::wiring::contract::annotations::{self, Holder};
use crate::wiring::objects::field::Field;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::report::Report;
use crate::wiring::objects::views::StringMap;
use crate::wiring::objects::workload::Workload;

pub(crate) const RULE: &str = "annotations";

/// Finds annotations that are unknown, or whose values are wrong.
pub(super) fn lint(object: &Object, report: &mut Report) {
    let report = report.under(RULE);
    if object.kind == "Namespace" {
        check(&Field::of(object), object.metadata().annotations(), Holder::Namespace, report);
    }
    for workload in Workload::all_in(object) {
        let annotations = workload.pod_template().annotations();
        check(&Field::template_of(workload), annotations, Holder::Pod, report);
    }
}

fn check(field: &Field, all: StringMap, holder: Holder, report: &mut Report) {
    let effect = match holder {
        Holder::Pod => "the pod cannot be wired",
        Holder::Namespace => "the injector ignores this annotation",
    };
    for mistake in annotations::mistakes(all, holder) {
        for line in mistake.why.lines() {
            report.mistake(
                &field.annotation(&mistake.annotation),
                format!("{effect}: {line}"),
                "correct it",
            );
        }
    }
    for unknown in annotations::unknown(all, holder) {
        report.mistake(
            &field.annotation(&unknown.annotation),
            unknown.why,
            "correct it, or remove it",
        );
    }
}
