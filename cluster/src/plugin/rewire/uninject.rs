//! `kubectl probeshim uninject`, which restores a live workload, and the balancer's check first.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use probeshim::api::terminal::{duration, listed, output};
use probeshim::api::wiring::{self, INJECT_LABEL};

use super::rollout::{self, Until};
use super::steps::{Stage, Steps, retry_on_conflict};
use super::surroundings::Surroundings;
use super::target::Target;
use crate::plugin::cluster::Cluster;
use crate::usage;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: super::Flags,
    /// How long to wait for the load balancer to apply its restored health check, before the rollout starts
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    balancer_delay: Duration,
}

/// Points the balancer's check back at the app, restores the workload, waits for its rollout, and
/// then deletes what only the sidecar needed.
pub async fn run(cluster: &Cluster, args: &Args) -> Result<()> {
    let super::Flags { workload, dry_run, timeout } = &args.common;
    let target = Target::parse(cluster, workload)?;
    let (steps, warnings) = retry_on_conflict(async || plan(target).await).await?;
    warnings.iter().for_each(|warning| output::warning(warning));
    if *dry_run {
        steps.print("once no pod has the sidecar");
        return Ok(());
    }
    if !steps.has(Stage::Workload) {
        output::note(format_args!(
            "If the injector wires its pods, put the label {INJECT_LABEL}=false on its pod template."
        ));
        return Ok(());
    }

    // Each stage is planned anew, because the objects may have changed meanwhile.
    let write = async |stage| {
        let (steps, _) = plan(target).await?;
        steps.write(cluster, stage).await?;
        Ok(steps)
    };
    if steps.has(Stage::Before) {
        retry_on_conflict(async || write(Stage::Before).await).await?;
        let delay = duration(args.balancer_delay);
        output::note(format_args!(
            "Waiting {delay} for the load balancer to apply its health check"
        ));
        tokio::time::sleep(args.balancer_delay).await;
    }
    let steps = retry_on_conflict(async || write(Stage::Workload).await).await?;

    let mut unfinished = "the workload is restored, but its rollout is not over".to_owned();
    let mut until = Until::RolledOut;
    if steps.has(Stage::After) {
        unfinished += &format!("; when it is, delete {}", listed(steps.of(Stage::After)));
        // A sidecar needs its rights until its drain is over.
        until = Until::OldPodsAreGone;
    }
    rollout::wait(target, &steps.workload, until, *timeout).await.context(unfinished)?;
    steps.write(cluster, Stage::After).await?;
    output::line(format_args!("{target} is restored"));
    Ok(())
}

/// Reads the live objects, plans the removal, and tries each write. It changes nothing, and also
/// returns the plan's warnings.
async fn plan(target: Target<'_>) -> Result<(Steps, Vec<String>)> {
    let workload = target.get().await?;
    let wiring = wiring::inspect(&workload);
    if wiring.as_ref().is_some_and(|wiring| wiring.version.is_none()) {
        bail!(
            "{target} was wired by a chart or by hand, so it has no record to restore from; remove the sidecar in that chart or manifest"
        );
    }
    let has_balancer = wiring.is_some_and(|wiring| wiring.has_balancer);
    let live = Surroundings::read(target, workload, has_balancer).await?;
    let plan = wiring::plan_removal(&live.documents()?.objects(), &[target.to_string()]);
    let plan = plan.map_err(usage)?;
    let mut steps = Steps::new(live.workload());
    for (position, new) in &plan.changes.edited {
        let step = live.step(Some(position.document), new);
        let stage = if position.document == Surroundings::WORKLOAD {
            Stage::Workload
        } else if step.is_needed_by_pods() {
            Stage::After
        } else {
            Stage::Before
        };
        steps.add(target.cluster, stage, step).await?;
    }
    Ok((steps, plan.warnings))
}
