//! Runs the steps that wire one workload, and records what they did.

use super::earlier::Earlier;
use super::input::Input;
use super::request::{Options, Request};
use super::{
    annotated, choose, config, digests, facts, holding, hooks, image, ports, probe_choice,
    probe_grace, probes, purpose, rbac, shape, sidecar,
};
use crate::config::PodFacts;
use crate::config::load::raise_timeouts;
use crate::wiring::Result;
use crate::wiring::balancer::{self, Backend};
use crate::wiring::contract::conventions::{RECORD_ANNOTATION, WIRED_LABEL};
use crate::wiring::contract::placement::Placement;
use crate::wiring::contract::{limit_range, limit_violation, platform};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::{Container, MetadataMut, PodTemplate};
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::diff;
use crate::wiring::record::stored::{Record, Settings};

/// Adds the changes that wire `given` to the plan. It may be wired already.
pub(crate) fn wire(request: &Request, given: Workload, plan: &mut Plan) -> Result<()> {
    shape::check(&given)?;
    if let Some(why) = platform::obstacle(&given) {
        return Err(given.object.refusal(why));
    }
    let earlier = Earlier::of(given)?;
    let earlier = earlier.as_ref();
    let restored = earlier.map(Earlier::restored);
    let object = given.object.holding(restored.as_ref().unwrap_or(given.object.node));
    let workload = Workload { object: &object, ..given };
    let flags = match earlier {
        Some(earlier) => earlier.complete_options(request),
        None => request.options.clone(),
    };
    let mut options = flags.clone();
    annotated::apply(request, &workload, &mut options, plan)?;
    let image = image::choose(&options, earlier)?;

    let app = choose::container(&workload, &options)?;
    let users_probes = probe_choice::chosen_by_user(&workload, &options, plan)?;
    let earlier_adoptions = plan.adoptions.len();
    let mut chosen = config::choose(request, &workload, earlier, plan)?;
    let default_probes = probe_choice::default(&options, &chosen, earlier);
    let probes = users_probes.unwrap_or(default_probes);
    if let Some(adoption) = plan.adoptions.get_mut(earlier_adoptions) {
        adoption.moved = probes;
    }
    let mut config = config::load(request, &workload, app, &mut chosen, probes, plan)?;
    let placement =
        Placement::new(workload.pod_spec(), &config, app).map_err(|why| object.refusal(why))?;
    let taken_over = probes::take_over_timeouts(&mut config, &placement, earlier);
    let ranges = limit_range::of(&workload, request.catalog, options.namespace.as_deref());
    let limit_range =
        limit_range::tightest(&ranges).or_else(|| earlier?.record.settings.limit_range.clone());
    let throttling = sidecar::throttling(workload.pod_spec(), limit_range.as_ref(), &options);
    let timeouts = throttling.map_or_else(|| taken_over.all.clone(), |it| it.timeouts(&config));
    raise_timeouts(&mut config, &timeouts).map_err(|error| object.refusal(error.0))?;
    let input = Input {
        request,
        workload,
        earlier,
        options: &options,
        image,
        chosen: &chosen,
        config: &config,
        probes,
        default_probes,
        timeouts: &timeouts,
        throttling,
        limit_range: limit_range.as_ref(),
        placement,
        is_held: holding::is_held(request, &workload, earlier, chosen.asks_for_drain),
    };

    purpose::require_checks_or_a_drain(&input, plan.adoptions.get(earlier_adoptions))?;
    purpose::require_readiness_for_balancer(&input)?;

    let draft = plan.changes.edit(&object);
    draft.clone_from(object.node);
    // A balancer stays wired without its flag, so the annotations that exempt it from meshes stay.
    let annotations = given.pod_template().annotations();
    if !annotations.is_empty() {
        MetadataMut::of(given.template_in(draft)).annotations().clone_from(annotations.node());
    }
    ports::check(&input, plan)?;
    probes::redirect(&input, plan);
    let facts = facts::of(&input, plan);
    let added_grace_seconds = run_steps(&input, &facts, plan)?;
    let wired = PodTemplate::new(plan.changes.edit_template(&workload)).spec();
    if let Some(why) = limit_violation::new_violation(&ranges, input.pod(), wired) {
        return Err(object.refusal(format_args!("{why}; change that, or the sidecar's resources")));
    }
    plan.notes.extend(probe_grace::describe_cost(&input, added_grace_seconds));
    store_record(&input, &flags, facts, taken_over.from_lost_probes, added_grace_seconds, plan);
    Ok(())
}

/// Adds the hooks and the sidecar, and edits the objects around the pod.
/// Returns the seconds that were added to the grace period.
fn run_steps(input: &Input, facts: &PodFacts, plan: &mut Plan) -> Result<u64> {
    let held = hooks::hold(input, facts, plan)?;
    probe_grace::keep_restarts_quick(input, held.added_grace_seconds, plan);
    let sidecar = sidecar::add(input, facts, held.wraps_hooks, plan)?;
    let backend = Backend {
        catalog: input.request.catalog,
        workload: input.workload,
        sidecar: Container::new(&sidecar),
        port: input.port(),
        config: Some(input.config),
        was_wired: input.earlier.is_some(),
        is_by_inject: true,
    };
    balancer::mesh::configure(&backend, input.has_hooks(), plan)?;
    let has_old_pods = !backend.was_wired && !input.options.waits_for_rollout;
    balancer::configure(&input.options.balancers, &backend, has_old_pods, plan)?;
    rbac::grant(input, backend.sidecar.env(), plan)?;
    // This comes last, so that a workload that is refused leaves its Ingress as it was.
    if !backend.was_wired {
        let wired = plan.changes.edit_template(&input.workload).clone();
        let wired = PodTemplate::new(&wired).spec();
        balancer::keep_on_the_app(&backend, wired, plan);
        // A webhook sees no Ingress, so any pod may be behind GKE's.
        let may_lose_its_check = !input.request.can_create
            || (input.options.balancers.is_empty() && balancer::may_be_behind_gke(&backend));
        if may_lose_its_check && !input.workload.is_job() {
            plan.warnings.extend(balancer::warning_of_lost_check(input.pod(), wired));
        }
    }
    Ok(held.added_grace_seconds)
}

/// Labels the pod template as wired, and annotates it with what a later run needs to know.
/// `flags` are the options without the pod's annotations, whose values must not outlive them.
/// `timeouts` are those that checks took over from probes that cannot be restored.
fn store_record(
    input: &Input,
    flags: &Options,
    facts: PodFacts,
    timeouts: String,
    added_grace_seconds: u64,
    plan: &mut Plan,
) {
    let chosen = input.chosen;
    let template = plan.changes.edit_template(&input.workload);
    let wired = PodTemplate::new(template).spec();
    let settings = Settings {
        container: flags.container.clone(),
        namespace: flags.namespace.clone(),
        resources: flags.resources.clone().unwrap_or_default(),
        listen: flags.listen,
        admin: flags.admin,
        probes: flags.probes,
        default_probes: Some(input.default_probes),
        limit_range: input.limit_range.cloned(),
        adopted: chosen
            .is_adopted
            .then(|| digests::of_adoption(&chosen.text.text, input.pod(), wired)),
        annotated: chosen.annotated,
        given_settings: chosen.given_settings.clone(),
        facts,
        timeouts,
    };
    MetadataMut::of(template).set_label(WIRED_LABEL, "true");
    let changes =
        diff::between(input.workload.pod_template().node(), template, added_grace_seconds);
    let record = Record::new(settings, changes);
    MetadataMut::of(template).set_annotation(RECORD_ANNOTATION, &record.to_text());
}
