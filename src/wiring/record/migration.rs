//! Reads the record of an object, whoever wired it. All that is known of earlier releases is here.
//!
//! | Wired by | What it left |
//! | --- | --- |
//! | 0.1 | A record on the workload, with whole probes under `replaced`. The config in a ConfigMap |
//! | 0.2 | A record on the pod template, with some fields under `changed`. Notes on balancers' objects |
//! | The library chart, or a person | No record |
//!
//! None of these lists the sidecar, its volumes or its flags, so those are read from the pod.

use std::time::Duration;

use super::stored::{Change, FieldChanges, Record, Settings, WiredBy, read_changes};
use super::version::Version;
use crate::config::load::{ConfigText, POD_IP_VARIABLE, TIMEOUTS};
use crate::config::{PodFacts, parse_admin, parse_listen};
use crate::rules::verdict::Probe;
use crate::wiring::Result;
use crate::wiring::contract::conventions::{
    ADMIN_VARIABLE, INJECT_LABEL, RECORD_ANNOTATION, SIDECAR, TOKEN_VOLUME, WIRED_LABEL, probe_port,
};
use crate::wiring::contract::hooks::{self, SEPARATOR};
use crate::wiring::contract::resources::Resources;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::patch::{pointer_to, step, steps};
use crate::wiring::objects::probes::Probes;
use crate::wiring::objects::views::{Container, DataObject, Metadata, MetadataMut, Timing, key};
use crate::wiring::objects::workload::Workload;
use crate::yaml::{self, Dialect, Node};

const V0_1: Version = Version::new(0, 1, 0);
const V0_2: Version = Version::new(0, 2, 0);

const ANNOTATIONS: [&str; 2] = [key::METADATA, key::ANNOTATIONS];
const GRACE_PERIOD: [&str; 2] = [key::SPEC, key::TERMINATION_GRACE_PERIOD_SECONDS];

/// The volume and the ConfigMap's key in which 0.1 kept the config.
pub(crate) const CONFIG_VOLUME: &str = "probeshim-config";
const CONFIG_KEY: &str = "probeshim.yaml";
/// The lists of ports that bypass a mesh, to which 0.1 added the probe port without a record.
const MESH_EXEMPTIONS: [&str; 2] =
    ["traffic.sidecar.istio.io/excludeInboundPorts", "config.linkerd.io/skip-inbound-ports"];
/// The annotation in which 0.2 noted the old values of a balancer's check, as a JSON object.
const BALANCER_NOTES: &str = "probeshim/replaced";

/// The text of a workload's record, if it has one.
pub(crate) fn record_text<'a>(workload: &Workload<'a>) -> Option<&'a str> {
    let on_template = workload.pod_template().annotations().get(RECORD_ANNOTATION);
    on_template.or(workload.object.annotation(RECORD_ANNOTATION))
}

/// The record of a workload that has the sidecar.
pub(crate) fn record_of_workload(workload: &Workload, sidecar: Container) -> Result<Record> {
    let Some(text) = record_text(workload) else {
        return Ok(from_the_pod_alone(workload, sidecar));
    };
    let root = yaml::read(text, Dialect::Manifest).unwrap_or(Node::NULL);
    let version = root.text("version").and_then(Version::parse);
    if let Some(newer) = version.filter(|it| it.is_of_later_release_than(Version::current())) {
        return Err(workload.object.refusal(format_args!(
            "probeshim {newer} wired it, and this is {}; use that version or a later one",
            Version::current()
        )));
    }
    let record = if version.is_some() {
        Record::from_node(&root)
    } else if root.get("changed").is_some() {
        from_0_2(&root, workload, sidecar)
    } else {
        from_0_1(&root, workload, sidecar)
    };
    record.ok_or_else(|| {
        let why = format!("the annotation {RECORD_ANNOTATION} is damaged; remove it");
        workload.object.refusal(why)
    })
}

/// The changes that are recorded on one of a balancer's objects. A damaged record
/// counts as none, which leaves the balancer's check at the cloud's defaults.
pub(crate) fn changes_of_object(object: &Node) -> FieldChanges {
    let read =
        |key| yaml::read(Metadata::of(object).annotations().get(key)?, Dialect::Manifest).ok();
    let record = read(RECORD_ANNOTATION).as_ref().and_then(Record::from_node);
    let mut changes = record.map(|record| record.changes).unwrap_or_default();
    for (key, old) in read(BALANCER_NOTES).iter().flat_map(Node::entries) {
        // 0.2 noted a field by its key alone.
        let parent: &[&str] = match object.text(key::KIND) {
            _ if key.contains('/') => &ANNOTATIONS,
            Some("BackendConfig") => &["spec", "healthCheck"],
            Some("HealthCheckPolicy") => &["spec", "default"],
            _ => &["spec"],
        };
        let was = Some(Node::from(&old.to_json())).filter(|was| !was.is_null());
        changes.insert(step(&pointer_to(parent), key), Change::Replaced { was, now: None });
    }
    changes
}

/// Removes 0.2's notes from one of a balancer's objects, once a record has taken their place.
pub(crate) fn remove_notes_of_0_2(object: &mut Node) {
    if Metadata::of(object).annotations().contains(BALANCER_NOTES) {
        MetadataMut::of(object).remove_annotation(BALANCER_NOTES);
    }
}

/// Removes the record that 0.1 kept on the workload itself, from a workload that has been restored.
pub(crate) fn remove_record_of_0_1(object: &mut Node) {
    if Metadata::of(object).annotations().contains(RECORD_ANNOTATION) {
        MetadataMut::of(object).remove_annotation(RECORD_ANNOTATION);
    }
}

/// Converts a record of 0.1. `None` if it is damaged.
fn from_0_1(root: &Node, workload: &Workload, sidecar: Container) -> Option<Record> {
    let mut changes = FieldChanges::new();
    let container = pointer_to(&[key::SPEC, key::CONTAINERS, root.text("container")?]);
    for (field, probe) in root.get("replaced")?.entries() {
        // These are the fields of a probe that 0.1 could change.
        for key in
            key::PROBE_HANDLERS.into_iter().chain([key::TIMEOUT_SECONDS, key::FAILURE_THRESHOLD])
        {
            let change = Change::Replaced { was: probe.get(key).cloned(), now: None };
            changes.insert(step(&step(&container, field), key), change);
        }
    }
    for key in MESH_EXEMPTIONS {
        let Some(list) = workload.pod_template().annotations().get(key) else { continue };
        let is_users = |entry: &&str| entry.trim().parse() != Ok(probe_port(sidecar));
        let users = list.split(',').filter(is_users).collect::<Vec<_>>().join(",");
        let was = (!users.is_empty()).then(|| users.into());
        changes.insert(step(&pointer_to(&ANNOTATIONS), key), Change::Replaced { was, now: None });
    }
    // 0.1 did not note whether the user had set a grace period.
    let seconds = root.get("addedGraceSeconds")?.as_count()?;
    if seconds > 0 {
        changes.insert(pointer_to(&GRACE_PERIOD), Change::Extended { was: None, seconds });
    }
    Some(completed(WiredBy::Inject(V0_1), Settings::from_node(root)?, changes, workload, sidecar))
}

/// Converts a record of 0.2. `None` if it is damaged.
fn from_0_2(root: &Node, workload: &Workload, sidecar: Container) -> Option<Record> {
    let mut changes = read_changes(root.get("changed")?)?;
    // 0.2 listed a map or a list that it added to only if the user had left that empty.
    for (pointer, change) in &mut changes {
        if let Change::Replaced { was: Some(was), now: None } = change
            && steps(pointer).last().is_some_and(|key| is_added_to(key))
        {
            *change = Change::Created { was: Some(was.clone()) };
        }
    }
    // It listed the grace period only if the user had set none.
    let seconds = root.get("addedGraceSeconds")?.as_count()?;
    let grace = pointer_to(&GRACE_PERIOD);
    let was = match changes.remove(&grace) {
        Some(Change::Replaced { was, .. }) => was,
        _ => workload
            .pod_spec()
            .written_grace_seconds()
            .map(|all| all.saturating_sub(seconds).into()),
    };
    changes.insert(grace, Change::Extended { was, seconds });
    Some(completed(WiredBy::Inject(V0_2), Settings::from_node(root)?, changes, workload, sidecar))
}

/// Whether wiring adds entries to the map or list of this name, beside the user's.
fn is_added_to(field: &str) -> bool {
    let maps = [key::METADATA, key::LABELS, key::ANNOTATIONS, key::LIFECYCLE];
    let lists = [key::INIT_CONTAINERS, key::VOLUMES, key::VOLUME_MOUNTS, key::ENV];
    maps.contains(&field) || lists.contains(&field)
}

/// The record for a workload that the library chart or a person wired.
fn from_the_pod_alone(workload: &Workload, sidecar: Container) -> Record {
    let wired_by = if workload.pod_template().labels().get(WIRED_LABEL) != Some("true") {
        WiredBy::Hand
    } else if sidecar.env_value(PodFacts::VARIABLE).is_some() {
        WiredBy::Chart(Version::current())
    } else {
        WiredBy::Chart(V0_2)
    };
    let settings = Settings { resources: Resources::of(sidecar), ..Settings::default() };
    completed(wired_by, settings, FieldChanges::new(), workload, sidecar)
}

/// Makes a whole record, by adding what only the pod shows.
fn completed(
    wired_by: WiredBy,
    settings: Settings,
    mut changes: FieldChanges,
    workload: &Workload,
    sidecar: Container,
) -> Record {
    add_unlisted_changes(workload, &mut changes);
    let facts = sidecar.env_value(PodFacts::VARIABLE).and_then(|it| PodFacts::from_json(it).ok());
    let settings = Settings {
        listen: flag(sidecar, "--listen=").and_then(|address| parse_listen(address).ok()),
        admin: sidecar.env_value(ADMIN_VARIABLE).and_then(|address| parse_admin(address).ok()),
        facts: facts.unwrap_or_else(|| facts_in_flags(sidecar)),
        timeouts: sidecar.env_value(TIMEOUTS).unwrap_or_default().into(),
        ..settings
    };
    Record { wired_by, settings, changes }
}

/// Lists the parts of the pod that can be told to be wiring's by their names.
fn add_unlisted_changes(workload: &Workload, changes: &mut FieldChanges) {
    let pod = workload.pod_spec();
    let mut added = vec![
        vec![key::METADATA, key::LABELS, WIRED_LABEL],
        vec![key::SPEC, key::INIT_CONTAINERS, SIDECAR],
    ];
    for volume in [CONFIG_VOLUME, TOKEN_VOLUME, hooks::VOLUME] {
        if pod.volumes().named(volume).is_some() {
            added.push(vec![key::SPEC, key::VOLUMES, volume]);
        }
    }
    // These maps and lists, and the parent of each added part, go if nothing else is in them.
    let mut created = vec![vec![key::METADATA], ANNOTATIONS.to_vec()];
    let lists =
        [(key::INIT_CONTAINERS, pod.init_containers()), (key::CONTAINERS, pod.containers())];
    for (list, containers) in lists {
        for container in containers {
            let path =
                |rest: &[&'static str]| [&[key::SPEC, list, container.name()], rest].concat();
            if container.volume_mounts().named(hooks::VOLUME).is_some() {
                added.push(path(&[key::VOLUME_MOUNTS, hooks::VOLUME]));
            }
            if container.env().named(POD_IP_VARIABLE).is_some() {
                added.push(path(&[key::ENV, POD_IP_VARIABLE]));
            }
            let hook = pointer_to(&path(&key::PRE_STOP_PATH));
            if changes.contains_key(&hook) {
                created.push(path(&[key::LIFECYCLE]));
            }
            let pre_stop = container.pre_stop();
            if hooks::is_wrapped(pre_stop) && pre_stop.command().contains(&SEPARATOR) {
                changes.remove(&hook);
                let command = step(&step(&hook, key::EXEC), key::COMMAND);
                changes.insert(command, Change::Wrapped { separator: SEPARATOR.into() });
            }
        }
    }
    for path in added {
        changes.insert(pointer_to(&path), Change::ADDED);
        created.push(path[..path.len() - 1].to_vec());
    }
    for path in created {
        changes.entry(pointer_to(&path)).or_insert(Change::Created { was: None });
    }
    for field in [key::SERVICE_ACCOUNT_NAME, key::SERVICE_ACCOUNT] {
        let made_account = Change::Replaced { was: None, now: Some(workload.stem().into()) };
        changes.entry(pointer_to(&[key::SPEC, field])).or_insert(made_account);
    }
}

/// The facts that 0.2 gave as flags of `serve`, as far as a later run cannot find them again.
fn facts_in_flags(sidecar: Container) -> PodFacts {
    let time = |name| -> Option<Duration> { humantime::parse_duration(flag(sidecar, name)?).ok() };
    PodFacts {
        least_delay: time("--least-delay="),
        default_delay: time("--default-delay="),
        default_timeout: time("--default-timeout="),
        ready_while_terminating: flag(sidecar, "--ready-while-terminating").is_some(),
        ..PodFacts::default()
    }
}

/// What follows `prefix` in the first of the sidecar's arguments that starts with it.
fn flag<'a>(sidecar: Container<'a>, prefix: &str) -> Option<&'a str> {
    sidecar.args().into_iter().find_map(|argument| argument.strip_prefix(prefix))
}

/// Whether the record says if a balancer checks the sidecar. That of 0.1 does not.
pub(crate) fn knows_of_balancers(record: &Record) -> bool {
    record.wired_by != WiredBy::Inject(V0_1)
}

/// Whether the record's `timeouts` also has those of probes that can be restored. That of 0.2 does.
pub(crate) fn lists_every_timeout(record: &Record) -> bool {
    record.wired_by == WiredBy::Inject(V0_2)
}

/// Which probes call the sidecar by default, in a workload that 0.2 adopted. Its record does not
/// say whether `--adopt` was given, but a workload with no label must have had that flag.
pub(crate) fn default_probes_of_adoption(workload: &Workload) -> Probes {
    let is_labelled = workload.pod_template().labels().get(INJECT_LABEL) == Some("true");
    if is_labelled { Probes::None } else { Probes::Readiness }
}

/// Whether an earlier release chose the period and the threshold of a probe that it added. They
/// are then chosen anew. Otherwise the user may have tuned them.
pub(crate) fn has_outdated_timing(record: &Record, probe: Probe, timing: &Timing) -> bool {
    let defaults_of_0_2: &[(u64, u64)] = match probe {
        Probe::Ready => &[(2, 6), (5, 3)],
        Probe::Live => &[(10, 12)],
        Probe::Startup => &[(1, 1800)],
    };
    let is_default_of_0_2 = defaults_of_0_2.contains(&(timing.period, timing.failures));
    match record.wired_by {
        WiredBy::Inject(V0_1) => true,
        WiredBy::Inject(V0_2) => is_default_of_0_2,
        // The chart's other defaults have not changed, and may well have been chosen in its values.
        WiredBy::Chart(V0_2) => is_default_of_0_2 && probe == Probe::Live,
        _ => false,
    }
}

/// The config of a sidecar that has none in its variable, from the ConfigMap that 0.1 made.
pub(crate) fn config_in_config_map(workload: &Workload, catalog: &Catalog) -> Result<ConfigText> {
    let object = workload.object;
    let volume = workload.pod_spec().volumes().named(CONFIG_VOLUME);
    let Some(source) = volume.and_then(|volume| volume.sources().next()?.config_map()) else {
        return Err(object.refusal("its sidecar's config is not in the input; give it with -c"));
    };
    let name = source.name();
    if let Some(config_map) = catalog.find("ConfigMap", object.namespace, name)
        && let Some(text) = DataObject::new(config_map.node).data().get(CONFIG_KEY)
    {
        return Ok(ConfigText::named(config_map.to_string(), text));
    }
    Err(object.refusal(format_args!(
        "its config is in the ConfigMap {name}; add that to the input, or give the config with -c"
    )))
}
