//! Plans how workloads get the sidecar, with all that it needs, and how they lose it again.
//!
//! A workload that is wired already is first restored, so each step sees only the user's own pod.

mod admission;
mod adopting;
mod choose;
mod config;
mod earlier;
mod env;
mod facts;
mod hooks;
mod input;
mod leftovers;
mod options;
mod ports;
mod probes;
mod rbac;
mod record;
mod restore;
mod security;
mod shape;
mod sidecar;
mod uninject;
mod volumes;
mod workload;

use std::collections::HashSet;

use super::Result;
use super::objects::catalog::Catalog;
use super::objects::changes::Plan;
use super::objects::object::Object;
use crate::config::load::ConfigText;
pub use admission::{PodPlan, plan_pod};
pub use adopting::{adoption, is_adopted};
use input::{Input, Request};
pub use options::Options;
pub use sidecar::no_image_warning;
pub use uninject::{plan_removal, unwired};

/// With a `config`, it wires the only workload or those named. With none, it wires each workload
/// that is labelled or wired already, from that workload's own config or else its probes.
pub fn plan(objects: &[Object], config: Option<&ConfigText>, options: &Options) -> Result<Plan> {
    let catalog = Catalog::new(objects);
    let request = Request { catalog: &catalog, config, options, can_create: true };
    let mut plan = Plan::default();
    let mut workloads = match config {
        None if options.workloads.is_empty() && options.adopt => choose::adoptable(objects)?,
        None if options.workloads.is_empty() => choose::asking(objects, &mut plan),
        _ => choose::named(objects, options)?,
    };
    plan.workloads = workloads.iter().map(|workload| workload.object.to_string()).collect();
    let mut left = HashSet::new();
    for workload in &workloads {
        let known = plan.warnings.len();
        if !adopting::wire_or_leave(&request, *workload, &mut plan)? {
            left.insert(workload.object.to_string());
            continue;
        }
        for warning in plan.warnings[known..].iter_mut().filter(|_| workloads.len() > 1) {
            *warning = format!("{}: {warning}", workload.object);
        }
    }
    workloads.retain(|workload| !left.contains(&workload.object.to_string()));
    plan.workloads.retain(|workload| !left.contains(workload));
    let lacks_image = workloads.iter().any(|workload| !earlier::has_sidecar(workload));
    plan.warnings.extend((lacks_image && options.image.is_none()).then(no_image_warning));
    leftovers::remove(&catalog, &workloads, &mut plan);
    Ok(plan.fit_to_print())
}
