//! `kubectl probeshim status`, which lists pods with their sidecars' verdicts, or shows one pod's
//! history.

mod history;
mod opt_in;
mod row;
mod uncreated;

use std::collections::HashMap;
use std::io::{IsTerminal, Write};

use anyhow::Result;
use futures_util::{StreamExt, stream};
use kube::api::ListParams;
use probeshim::api::status::Status;
use probeshim::api::terminal::output;
use serde_json::json;

use super::cluster::{Cluster, EVENT, POD};
use super::event::Event;
use super::pod::Pod;
use super::sidecar;
use crate::describe;
use opt_in::OptIn;
use row::Row;

#[derive(clap::Args)]
pub struct Args {
    /// Show this pod's verdicts and history
    #[arg(conflicts_with_all = ["all_namespaces", "selector", "unready"])]
    pod: Option<String>,
    /// List every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List only the pods with these labels, as in app=web
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// List only the pods that are not Ready, or whose readiness has begun to fail
    #[arg(long)]
    unready: bool,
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
    let (opt_in, uncreated) =
        tokio::join!(OptIn::read(cluster, namespace), uncreated::warnings(cluster, namespace));
    let params = ListParams { label_selector: args.selector.clone(), ..ListParams::default() };
    let is_listed = |pod: &Pod| pod.has_sidecar() || opt_in.includes(pod);
    let pods = cluster.list(POD, namespace, params, is_listed).await?;

    let asks = pods.iter().map(|pod| async move { Row::new(pod, &ask(cluster, pod).await) });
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

    if args.output.is_some() {
        output::line(format_args!("{:#}", json!({"items": rows})));
    } else if rows.is_empty() {
        let which = if args.unready { "unready pods" } else { "pods" };
        let location = namespace.map(|name| format!(" in {name}")).unwrap_or_default();
        output::note(format_args!("No {which}{location} are wired or ask to be."));
    } else {
        row::print(&rows, args.all_namespaces);
    }
    uncreated.iter().for_each(|warning| output::warning(warning));
    Ok(())
}

/// Prints one pod's row, its verdicts and its history.
async fn show(cluster: &Cluster, name: &str, args: &Args) -> Result<()> {
    let pod = &cluster.pod(name).await?;
    let only_its = format!("involvedObject.name={}", pod.metadata.name);
    let (answer, mut events) =
        tokio::join!(ask(cluster, pod), events(cluster, Some(&pod.metadata.namespace), &only_its));
    let mut row = Row::new(pod, &answer);
    let events = events.remove(&row.uid).unwrap_or_default();
    row.add_events(&events);
    let status = answer.ok();
    let history = history::of(pod, status.as_ref(), &events);
    if args.output.is_some() {
        let mut whole = json!(row);
        whole["sidecar"] = json!(status);
        whole["history"] = json!(history);
        output::line(format_args!("{whole:#}"));
        return Ok(());
    }
    row::print(&[row], false);
    if let Some(status) = &status {
        output::line("");
        probeshim::api::status::print_verdicts(status);
    }
    history::print(&history);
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
