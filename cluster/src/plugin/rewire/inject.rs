//! `kubectl probeshim inject`, which wires a live workload, and changes the balancer's check last.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use probeshim::api::config::{ConfigFile, ConfigText};
use probeshim::api::terminal::output;
use probeshim::api::wiring::{self, Adoption, INJECT_LABEL, Options, WiringFlags, print_adoptions};

use super::manager::Manager;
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
    /// Change the workload even if Helm, Argo CD or Flux manages it
    #[arg(long)]
    force: bool,
    /// The config file [default: the workload's own config, or else checks adopted from its probes]
    #[arg(short, long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    wiring: WiringFlags,
}

/// The workload to wire, and how to wire it.
struct Request<'a> {
    target: Target<'a>,
    config: Option<ConfigText>,
    options: Options,
}

/// The writes that wire a workload, and what the plan has to tell the user.
struct Injection {
    steps: Steps,
    warnings: Vec<String>,
    adoptions: Vec<Adoption>,
    notes: Vec<String>,
    /// Whether the sidecar is new to the workload, and the user has not named its image.
    lacks_image: bool,
}

/// Wires the workload, waits for its rollout, and then changes the balancer's check.
pub async fn run(cluster: &Cluster, args: &Args) -> Result<()> {
    let super::Flags { workload, dry_run, timeout } = &args.common;
    let target = Target::parse(cluster, workload)?;
    let options = Options {
        workloads: vec![target.to_string()],
        namespace: Some(cluster.namespace.clone()),
        waits_for_rollout: true,
        ..args.wiring.options()
    };
    let config = args.wiring.config(&ConfigFile(args.config.clone()))?;
    let request = Request { target, config, options };
    if !args.force {
        refuse_if_managed(target).await?;
    }

    let Injection { steps, warnings, adoptions, notes, .. } = retry_on_conflict(async || {
        let injection = request.plan().await?;
        if !dry_run {
            // A missing image is an error here, because a StatefulSet's pod stops before its
            // replacement finds that it cannot pull the image.
            if injection.lacks_image {
                return Err(usage(
                    "no image is published, so build one and name the sidecar's image with --image",
                ));
            }
            injection.steps.write(cluster, Stage::Before).await?;
            injection.steps.write(cluster, Stage::Workload).await?;
        }
        Ok(injection)
    })
    .await?;
    warnings.iter().for_each(|warning| output::warning(warning));
    notes.iter().for_each(|note| output::note(format_args!("note: {note}")));
    print_adoptions(&adoptions);
    if *dry_run {
        steps.print("once every pod has the sidecar");
        return Ok(());
    }

    let changes_balancer = steps.has(Stage::After);
    let unfinished = if changes_balancer {
        "the load balancer's health check was not changed; run this command again once the rollout is over"
    } else {
        "the workload is wired, but its rollout is not over"
    };
    let until = if request.has_balancer() { Until::BackendsAreWired } else { Until::RolledOut };
    rollout::wait(target, &steps.workload, until, *timeout).await.context(unfinished)?;
    if changes_balancer {
        retry_on_conflict(async || request.change_balancer().await).await?;
    }
    output::line(format_args!("{target} is wired"));
    Ok(())
}

/// Fails if another tool writes the workload, since its next upgrade, rollback or sync would undo
/// the wiring or fail on it.
async fn refuse_if_managed(target: Target<'_>) -> Result<()> {
    if let Some(manager) = Manager::of(&target.get().await?) {
        bail!(
            "{target} is managed by {manager}, whose next upgrade or rollback could fail or undo the wiring\n\
             to have the injector wire its pods instead, put the label {INJECT_LABEL}=true on its pod template or its namespace; to change the workload anyway, pass --force"
        );
    }
    Ok(())
}

impl Request<'_> {
    fn has_balancer(&self) -> bool {
        !self.options.balancers.is_empty()
    }

    /// Reads the live objects, plans their wiring, and tries each write. It changes nothing.
    async fn plan(&self) -> Result<Injection> {
        let workload = self.target.get().await?;
        let live = Surroundings::read(self.target, workload, self.has_balancer()).await?;
        let documents = live.documents()?;
        let objects = documents.objects();
        let plan = |options| wiring::plan(&objects, self.config.as_ref(), options).map_err(usage);
        let wiring::Plan { changes, mut warnings, adoptions, notes, lacks_image, .. } =
            plan(&self.options)?;
        // A plan with no balancer changes an Ingress only to keep its check on the app. That is
        // what the Ingress needs in the interim, while old pods still run.
        let no_balancer = Options { balancers: Vec::new(), ..self.options.clone() };
        let mut interim = plan(&no_balancer)?.changes.edited;
        interim.retain(|_, new| new.text("kind") == Some("Ingress"));
        let mut edited = changes.edited;
        edited.retain(|position, new| interim.get(position) != Some(new));

        // A new object goes first, since a changed one may name it.
        let added = changes.added.into_values().flatten().map(|new| (None, new, false));
        let [interim, edited] = [(interim, true), (edited, false)].map(|(all, is_interim)| {
            all.into_iter().map(move |(position, new)| (Some(position.document), new, is_interim))
        });
        let mut steps = Steps::new(live.workload());
        for (index, new, is_interim) in added.chain(interim).chain(edited) {
            let step = live.step(index, &new);
            if step.deletes() {
                warnings.push(format!("{step} is left for a rollback; new pods do not need it"));
                continue;
            }
            let stage = if index == Some(Surroundings::WORKLOAD) {
                Stage::Workload
            } else if is_interim || step.is_needed_by_pods() {
                Stage::Before
            } else {
                Stage::After
            };
            steps.add(self.target.cluster, stage, step).await?;
        }
        Ok(Injection { steps, warnings, adoptions, notes: Vec::from_iter(notes), lacks_image })
    }

    /// Writes the changes that had to wait for the rollout. It plans anew, because the objects may
    /// have changed meanwhile.
    async fn change_balancer(&self) -> Result<()> {
        let steps = self.plan().await?.steps;
        ensure!(
            !steps.has(Stage::Workload),
            "something else changed the workload's wiring during the rollout, so the load balancer's health check was not changed; run this command again"
        );
        steps.write(self.target.cluster, Stage::After).await
    }
}
