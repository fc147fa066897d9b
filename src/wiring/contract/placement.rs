//! Assigns each check to the container whose probes it answers, so that one container's failure
//! never restarts another.

use std::collections::{BTreeSet, HashMap};

use super::checks::{local_port, port_in_pod};
use super::conventions::SIDECAR;
use super::mismatch::Mismatch;
use crate::config::{Check, Config};
use crate::rules::verdict::Probe;
use crate::support::text::listed;
use crate::wiring::objects::views::{Container, PodSpec};

/// The container of each of a config's checks.
pub(crate) struct Placement<'a> {
    /// The container that gets the checks of no container, such as those of a dependency.
    pub main: Container<'a>,
    /// The container whose restart fetches `onRestart`, if the config has one.
    pub on_restart: Option<Container<'a>>,
    /// The containers of the other checks, by the check's name.
    by_check: HashMap<String, Container<'a>>,
}

impl<'a> Placement<'a> {
    /// Assigns the checks. `app` is the container that the user named with `--container`.
    pub(crate) fn new(
        pod: PodSpec<'a>,
        config: &Config,
        app: Option<Container<'a>>,
    ) -> Result<Self, Mismatch> {
        let containers = pod.containers();
        let mut declared = Vec::new();
        for check in &config.checks {
            declared.push((&**check, declared_container(pod, check)?));
        }
        // `--container` takes all checks only if they look at one thing. With several ports, it
        // could take another container's check, whose failure would then restart the app.
        let targets = count_targets(&declared);
        let mut by_check = HashMap::new();
        for (check, found) in declared {
            let from_flag = app.filter(|_| check.container.is_none() && targets <= 1);
            let ordinary = found.filter(|found| containers.iter().any(|own| own.is(*found)));
            let can_only_be_main = found.is_none() && containers.len() == 1;
            if let Some(container) = from_flag.or(ordinary) {
                by_check.insert(check.name.clone(), container);
            } else if restarts(check) && !can_only_be_main {
                let cause = format!(
                    "the check {} can restart a container, but the pod's ports do not show which container it checks",
                    check.name
                );
                let or_flag = if targets == 1 { ", or name it with --container" } else { "" };
                let fix =
                    format!("set the check's container key to one of {}{or_flag}", names(pod));
                return Err(Mismatch { cause, fix: Some(fix) });
            }
        }
        let of_first_check = config.checks.iter().find_map(|it| by_check.get(&it.name).copied());
        // With no checks, any container will do as the main one.
        let only = containers.first().filter(|_| containers.len() == 1 || config.checks.is_empty());
        let main = app.or(of_first_check).or(only).ok_or_else(|| Mismatch {
            cause: "it has several containers".into(),
            fix: Some(format!(
                "name the app's container in each check's container key, or with --container: {}",
                names(pod)
            )),
        })?;
        let on_restart = config.on_restart.as_deref().map(|source| {
            port_in_pod(source).and_then(|port| container_serving(pod, port)).unwrap_or(main)
        });
        Ok(Self { main, on_restart, by_check })
    }

    /// The container whose probes the check of this name answers.
    pub(crate) fn container_of(&self, check: &str) -> Container<'a> {
        self.by_check.get(check).copied().unwrap_or(self.main)
    }
}

/// Counts the different things that checks look at, of the checks that need a container and name
/// none. Checks of one port count once.
fn count_targets(declared: &[(&Check, Option<Container>)]) -> usize {
    let mut ports = BTreeSet::new();
    let mut without_port = 0;
    for (check, found) in declared {
        if check.container.is_none() && (found.is_some() || restarts(check)) {
            match local_port(check) {
                Some(port) => _ = ports.insert(port),
                None => without_port += 1,
            }
        }
    }
    ports.len() + without_port
}

/// The names of the pod's ordinary containers, for a message.
pub(crate) fn names(pod: PodSpec) -> String {
    listed(pod.containers().iter().map(Container::name))
}

/// Whether a check's failure can restart the container whose probes it answers.
pub(crate) fn restarts(check: &Check) -> bool {
    check.takes_part_in(Probe::Live) || check.takes_part_in(Probe::Startup)
}

/// The container that a check names, or else the only one that declares or probes its port.
pub(crate) fn declared_container<'a>(
    pod: PodSpec<'a>,
    check: &Check,
) -> Result<Option<Container<'a>>, Mismatch> {
    let Some(wanted) = &check.container else {
        return Ok(local_port(check).and_then(|port| container_serving(pod, port)));
    };
    pod.containers().named(wanted).map(Some).ok_or_else(|| {
        let (name, known) = (&check.name, names(pod));
        let cause =
            format!("the check {name} is for the container {wanted}, which is none of {known}");
        Mismatch { cause, fix: None }
    })
}

/// The only container that declares a port or, if none does, the only one whose probes call it.
pub(crate) fn container_serving(pod: PodSpec<'_>, port: u64) -> Option<Container<'_>> {
    let running = pod.lasting_containers().filter(|container| container.name() != SIDECAR);
    let mut found: Vec<_> = running.clone().filter(|it| it.declares_tcp_port(port)).collect();
    if found.is_empty() {
        found.extend(running.filter(|it| it.probed_ports().any(|probed| probed == port)));
    }
    if let [only] = found[..] { Some(only) } else { None }
}
