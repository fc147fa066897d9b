//! The steps that wire one workload.

use super::earlier::Earlier;
use super::record::{Adopted, Record};
use super::{Input, Request, config, hooks, ports, probes, rbac, restore, shape, sidecar};
use crate::support::text::listed;
use crate::wiring::Result;
use crate::wiring::balancer::{self, Backend};
use crate::wiring::contract::limit_range;
use crate::wiring::contract::placement::Placement;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{ANNOTATIONS, named};
use crate::wiring::objects::views::{Container, PodSpec};
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

pub fn wire(request: &Request, given: Workload, plan: &mut Plan) -> Result<()> {
    shape::check(&given)?;
    let earlier = Earlier::of(given)?;
    let restored = earlier.as_ref().map(restore::object);
    let object = given.object.holding(restored.as_ref().unwrap_or(given.object.node));
    let workload = Workload { object: &object, ..given };
    let options = match &earlier {
        Some(earlier) => earlier.fill_in(request),
        None => request.options.clone(),
    };

    let app = options.container.as_deref().map(|name| container(&workload, name)).transpose()?;
    let mut chosen = config::choose(request, &workload, earlier.as_ref(), plan)?;
    let mut config = config::load(request, &workload, app, &mut chosen, plan)?;
    let placement = Placement::new(&workload, &config, app).map_err(|why| object.refusal(why))?;
    let timeouts = probes::pass_on_timeouts(&mut config, &placement, earlier.as_ref());
    let limit_range =
        limit_range::tightest(&workload, request.catalog, options.namespace.as_deref())
            .or_else(|| earlier.as_ref()?.record.as_ref()?.limit_range.clone());
    let input = Input {
        request,
        workload,
        earlier: earlier.as_ref(),
        options: &options,
        chosen: &chosen,
        config: &config,
        timeouts: &timeouts,
        limit_range: limit_range.as_ref(),
        placement,
    };

    let draft = plan.changes.edit(&object);
    draft.clone_from(object.node);
    // A balancer stays wired without its flag, so the annotations that exempt it from meshes stay.
    if let Some(annotations) = given.template().at(&["metadata"]).get("annotations") {
        given.template_in(draft).entry(&ANNOTATIONS).clone_from(annotations);
    }
    let added_grace_seconds = add_all(&input, plan)?;
    let template = plan.changes.edit_template(&workload);
    let mut record = Record::new(&options, added_grace_seconds, workload.template(), template);
    record.adopted = chosen.is_adopted.then(|| Adopted::new(&chosen.text.text, &workload));
    record.limit_range = limit_range;
    record.store(template);
    Ok(())
}

pub fn container<'a>(workload: &Workload<'a>, name: &str) -> Result<&'a Node> {
    named(workload.pod().at(&["containers"]), name).ok_or_else(|| {
        let names = listed(workload.containers().iter().filter_map(|own| own.text("name")));
        workload
            .object
            .refusal(format_args!("it has no container {name}; give --container one of {names}"))
    })
}

/// Returns the seconds that were added to the grace period.
fn add_all(input: &Input, plan: &mut Plan) -> Result<u64> {
    ports::check(input, plan)?;
    probes::redirect(input, plan);
    let stopping = hooks::hold(input, plan)?;
    let sidecar = sidecar::add(input, &stopping, plan)?;
    let backend = Backend {
        catalog: input.request.catalog,
        workload: input.workload,
        sidecar: Container::new(&sidecar),
        port: input.port(),
        config: Some(input.config),
        was_wired: input.earlier.is_some(),
    };
    balancer::mesh::refuse_after_istio(&backend)?;
    balancer::mesh::ask_for_native_proxy(&backend, plan);
    balancer::mesh::exempt_for_hook(&backend, plan);
    balancer::configure(&input.options.balancers, &backend, plan)?;
    rbac::grant(input, sidecar.at(&["env"]), plan)?;
    // Last, so that a workload that is refused leaves its Ingress as it was.
    if !backend.was_wired {
        let wired = input.pod(plan).clone();
        balancer::keep_on_the_app(&backend, PodSpec::new(&wired), plan);
    }
    Ok(stopping.added_grace_seconds)
}
