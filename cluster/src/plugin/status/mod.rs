//! `kubectl probeshim status`, which lists pods with their sidecars' verdicts, or shows one pod's
//! history.

mod disagreement;
mod history;
mod opt_in;
mod restart;
mod row;
mod selector;
mod summary;
mod uncreated;
mod wiring;

use std::collections::{BTreeSet, HashMap};
use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use kube::api::ListParams;
use probeshim::api::status::Status;
use probeshim::api::terminal::output;
use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::{Cluster, EVENT, POD};
use super::event::Event;
use super::fleet::admission::Admission;
use super::fleet::metadata::controller;
use super::fleet::pulls::Pulls;
use super::fleet::workloads::Controllers;
use super::pod::Pod;
use super::printable::shell_word;
use super::sidecar;
use crate::{api_code, describe};
use opt_in::Unwired;
use row::Row;
use summary::Summary;
use wiring::{Comparer, Outlook, PodWiring};

#[derive(clap::Args)]
pub struct Args {
    /// Show this pod's verdicts and history
    #[arg(conflicts_with_all = ["all_namespaces", "selector", "unready"])]
    pod: Option<String>,
    /// List the pods of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List only the pods with these labels, as in app=web
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// List only the pods that are not Ready, or whose readiness has begun to fail
    #[arg(long)]
    unready: bool,
    /// Exit with 1 if a pod is stale, disagrees with its sidecar, lacks a sidecar that a new pod would get, or cannot be checked
    #[arg(long)]
    strict: bool,
    /// Print JSON instead of a table
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

pub async fn run(cluster: &Cluster, args: &Args) -> Result<()> {
    match &args.pod {
        Some(name) => show(cluster, name, args).await,
        None => list(cluster, args).await,
    }
}

/// Prints a row for each pod that is wired, or that asks to be.
async fn list(cluster: &Cluster, args: &Args) -> Result<()> {
    let namespace = (!args.all_namespaces).then_some(&*cluster.namespace);
    let (admission, controllers, denials) = tokio::join!(
        Admission::read(cluster, namespace),
        Controllers::read(cluster, namespace),
        uncreated::denials(cluster, namespace),
    );
    let mut comparer = Comparer::new(&admission, &controllers);
    let mut pulls = Pulls::default();
    let read = |json: Value| {
        let pod = Pod::deserialize(&json)?;
        pulls.observe(&pod);
        let is_of_job = controller(&json).is_some_and(|owner| owner["kind"] == "Job");
        // An app that dies of SIGTERM leaves its deleted pod in the phase Failed for a moment.
        if pod.has_succeeded() || (pod.has_ended() && (is_of_job || pod.is_terminating())) {
            return Ok(None);
        }
        let wiring = comparer.wiring_of(&json, &pod);
        Ok((wiring.unwired != Some(Unwired::NotAsked)).then_some((pod, wiring)))
    };
    let params = ListParams { label_selector: args.selector.clone(), ..ListParams::default() };
    let pods = cluster.list_whole(POD, namespace, params, read).await?;

    let pulls = &pulls;
    let asks = pods.iter().map(|(pod, wiring)| async move {
        row_of(cluster, pod, wiring, pulls, &ask(cluster, pod).await)
    });
    let mut answers = stream::iter(asks).buffer_unordered(sidecar::ASKED_AT_ONCE);
    let mut rows = Vec::new();
    while let Some(row) = answers.next().await {
        rows.push(row);
        show_progress(&format!("Asked {} of {} pods", rows.len(), pods.len()));
    }
    show_progress("");
    rows.retain(|row| !args.unready || row.is_unready());
    rows.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    if rows.iter().any(Row::wants_events) {
        let events = events(cluster, namespace, "type=Warning").await;
        for row in &mut rows {
            row.add_events(events.get(&row.uid).map_or(&[], Vec::as_slice));
        }
    }

    let mut warnings = uncreated::warnings(denials, &controllers, args.selector.as_deref());
    warnings.extend(warnings_of_admission(&admission, pods.iter().map(|(_, wiring)| wiring)));
    warnings.extend(BTreeSet::from_iter(rows.iter().filter_map(|row| row.pull_failure.clone())));
    let summary = Summary::of(&rows);
    if args.output.is_some() {
        let whole = json!({"items": rows, "summary": summary, "warnings": warnings});
        output::line(format_args!("{whole:#}"));
    } else if rows.is_empty() {
        let which = if args.unready { "unready pods" } else { "pods" };
        let location = namespace.map(|name| format!(" in {name}")).unwrap_or_default();
        output::note(format_args!(
            "No {which}{location} have the sidecar, or are selected for it by a label or a rule."
        ));
    } else {
        row::print(&rows, args.all_namespaces);
        summary::print_warnings(&rows, args.all_namespaces);
        summary::print_restarts(&rows);
    }
    warnings.iter().for_each(|warning| output::warning(warning));
    if args.output.is_none() && !rows.is_empty() {
        output::line(format_args!("\n{summary}"));
    }
    judge(&summary, args)
}

/// Prints one pod's row, its verdicts and its history.
async fn show(cluster: &Cluster, name: &str, args: &Args) -> Result<()> {
    let json = cluster.pod_json(name).await?;
    let pod = &Pod::deserialize(&json)?;
    let namespace = Some(&*cluster.namespace);
    let only_its = format!("involvedObject.name={}", pod.metadata.name);
    let (answer, mut events, admission, controllers) = tokio::join!(
        ask(cluster, pod),
        events(cluster, namespace, &only_its),
        Admission::read(cluster, namespace),
        Controllers::read(cluster, namespace),
    );
    let wiring = Comparer::new(&admission, &controllers).wiring_of(&json, pod);
    let mut pulls = Pulls::default();
    pulls.observe(pod);
    let mut row = row_of(cluster, pod, &wiring, &pulls, &answer);
    let events = events.remove(&row.uid).unwrap_or_default();
    row.add_events(&events);
    let status = answer.ok();
    let history = history::of(pod, status.as_ref(), &events);
    let rows = std::slice::from_ref(&row);
    if args.output.is_some() {
        let mut whole = json!(row);
        whole["sidecar"] = json!(status);
        whole["history"] = json!(history);
        output::line(format_args!("{whole:#}"));
    } else {
        row::print(rows, false);
        if let Some(status) = &status {
            output::line("");
            probeshim::api::status::print_verdicts(status);
        }
        history::print(&history);
        summary::print_warnings(rows, false);
        summary::print_restarts(rows);
    }
    let warnings = warnings_of_admission(&admission, [&wiring]);
    warnings.iter().chain(&row.pull_failure).for_each(|warning| output::warning(warning));
    judge(&Summary::of(rows), args)
}

/// A pod's row, with the command that restarts it if that would help.
fn row_of(
    cluster: &Cluster,
    pod: &Pod,
    wiring: &PodWiring,
    pulls: &Pulls,
    answer: &Result<Status, String>,
) -> Row {
    let mut row = Row::new(pod, wiring, answer);
    let image = wiring.next_image.as_ref();
    row.pull_failure = image.and_then(|image| pulls.failure(&pod.metadata.namespace, image));
    let is_safe = wiring.stopped_injector.is_none() && row.pull_failure.is_none();
    if wiring.outlook.calls_for_restart() && is_safe {
        let flags = format!("-n {}{}", shell_word(&pod.metadata.namespace), cluster.kubectl_flags);
        row.restart = Some(wiring.restart.command(&flags));
    }
    row
}

/// Warns of each injector that these pods need and that is down, and of what could not be read.
fn warnings_of_admission<'a>(
    admission: &Admission,
    pods: impl IntoIterator<Item = &'a PodWiring>,
) -> BTreeSet<String> {
    let mut warnings = BTreeSet::new();
    for pod in pods {
        if let Some(name) = &pod.stopped_injector {
            warnings.insert(format!(
                "the injector {name} has no ready replica; restart no pod until the injector is back, because new pods would get no sidecar or be denied"
            ));
        }
        if pod.outlook == Outlook::Unknown {
            let error = admission.injectors.as_ref().err().or(admission.namespaces.as_ref().err());
            let why = error.map_or("the injector's chart is older than 0.3".into(), describe);
            warnings.insert(format!("cannot tell which pods are stale: {why}"));
        }
    }
    let errors = [admission.injectors.as_ref().err(), admission.namespaces.as_ref().err()];
    for error in errors.into_iter().flatten().filter(|error| api_code(error) >= Some(500)) {
        warnings.insert(format!(
            "the list may lack some pods that have no sidecar: {}",
            describe(error)
        ));
    }
    warnings
}

/// Fails if `--strict` was given, and the pods are not all in order.
fn judge(summary: &Summary, args: &Args) -> Result<()> {
    let objections = summary.objections();
    ensure!(!args.strict || objections.is_empty(), "--strict found {}", objections.join(", "));
    Ok(())
}

/// Fetches the status of a pod's sidecar. `Err` says why it could not be asked.
async fn ask(cluster: &Cluster, pod: &Pod) -> Result<Status, String> {
    sidecar::status(cluster, pod).await.map_err(|error| describe(&error))
}

/// The Events of pods that match the field selector `fields`, by the pod's UID. If they cannot be
/// read, it warns.
async fn events(
    cluster: &Cluster,
    namespace: Option<&str>,
    fields: &str,
) -> HashMap<String, Vec<Event>> {
    let params = ListParams::default().fields(&format!("involvedObject.kind=Pod,{fields}"));
    let events = cluster.list(EVENT, namespace, params, |_: &Event| true).await;
    let events = events.unwrap_or_else(|error| {
        output::warning(&format!("cannot read Events: {}", describe(&error)));
        Vec::new()
    });
    let mut by_pod = HashMap::<_, Vec<_>>::new();
    for event in events {
        by_pod.entry(event.involved_object.uid.clone()).or_default().push(event);
    }
    by_pod
}

/// Replaces the progress line, if stderr is a terminal.
fn show_progress(text: &str) {
    let mut stderr = std::io::stderr();
    if stderr.is_terminal() {
        _ = write!(stderr, "\r\x1b[K{text}");
    }
}
