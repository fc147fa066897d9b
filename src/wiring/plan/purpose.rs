//! Refuses wiring that would not do what it is for.

use super::earlier::Earlier;
use super::input::Input;
use crate::rules::verdict::Probe;
use crate::wiring::Result;
use crate::wiring::contract::conventions::{CONFIG_ANNOTATION, RECIPE_ANNOTATION};
use crate::wiring::objects::adoption::Adoption;

/// Refuses a workload in which no probe translates, unless the sidecar can at least drain it or
/// fetch `onRestart`. `adoption` is this run's report on its probes.
pub(crate) fn require_checks_or_a_drain(input: &Input, adoption: Option<&Adoption>) -> Result<()> {
    let Some(adoption) = adoption.filter(|adoption| adoption.config.is_none()) else {
        return Ok(());
    };
    if input.config.on_restart.is_some() {
        return Ok(());
    }
    let declares_a_port = input.pod().containers().iter().any(|own| !own.ports().is_empty());
    let no_drain = if !declares_a_port && !input.chosen.asks_for_drain {
        "it declares no port to drain"
    } else if !input.is_held {
        "its pods do not wait for a drain"
    } else {
        return Ok(());
    };
    let no_check = match adoption.probes.iter().find_map(|probe| probe.checks.as_ref().err()) {
        Some(why) => format!("it has no config, and no probe translates ({why})"),
        None => "it has no config and no probe to adopt".into(),
    };
    // Whoever makes a pod cannot give flags to the webhook.
    let flags =
        if input.request.can_create { "give a URL, --recipe NAME or -c FILE, or " } else { "" };
    let refusal = input.workload.object.refusal(format_args!(
        "the sidecar would have nothing to do: {no_check}. Also, {no_drain}; {flags}annotate its pod with {CONFIG_ANNOTATION} or {RECIPE_ANNOTATION}"
    ));
    Err(refusal.harmless())
}

/// Refuses a balancer whose check could never fail, since it would send traffic to a broken app.
pub(crate) fn require_readiness_for_balancer(input: &Input) -> Result<()> {
    let had_balancer = input.earlier.is_some_and(Earlier::has_balancer);
    let has_balancer = had_balancer || !input.options.balancers.is_empty();
    if has_balancer && !input.config.has_list(Probe::Ready) {
        return Err(input.workload.object.refusal(
            "no check has a ready list, so a balancer would always see a pass; give it a config with one",
        ));
    }
    Ok(())
}
