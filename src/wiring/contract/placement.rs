//! Whose probes each check feeds, so that one container's failure never restarts another.

use std::collections::{BTreeSet, HashMap};

use super::checks::local_port;
use super::conventions::SIDECAR;
use super::mismatch::Mismatch;
use crate::config::{Check, Config};
use crate::rules::verdict::Probe;
use crate::support::text::listed;
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::{Workload, probed_ports, tcp_ports};
use crate::yaml::Node;

pub struct Placement<'a> {
    /// The container that gets the checks of no container, such as those of a dependency.
    pub main: &'a Node,
    homes: HashMap<String, &'a Node>,
}

impl<'a> Placement<'a> {
    /// `app` is the container that the user named. The error says what to add.
    pub fn new(
        workload: &Workload<'a>,
        config: &Config,
        app: Option<&'a Node>,
    ) -> Result<Self, Mismatch> {
        let containers = workload.containers();
        let names = || listed(containers.iter().map(name_of));
        let mut found = Vec::new();
        for check in &config.checks {
            found.push((check, declared_home(workload, check)?));
        }
        // `--container` takes all checks only if they look at one thing. With several ports, it
        // could take another container's check, whose failure would then restart the app.
        let open = found.iter().filter(|(check, home)| {
            check.container.is_none() && (home.is_some() || restarts(check))
        });
        let subjects: BTreeSet<_> =
            open.map(|(check, _)| local_port(check).ok_or(&check.name)).collect();
        let mut homes = HashMap::new();
        for (check, home) in &found {
            let is_ordinary = |home: &&Node| containers.iter().any(|own| std::ptr::eq(own, *home));
            let home = match (home, app) {
                (_, Some(app)) if check.container.is_none() && subjects.len() <= 1 => app,
                (Some(home), _) if is_ordinary(home) => home,
                _ if !restarts(check) => continue,
                (None, _) if containers.len() == 1 => continue,
                _ => {
                    let cause = format!(
                        "the check {} can restart a container, and no port of the app's containers shows which",
                        check.name
                    );
                    let or_flag =
                        if subjects.len() == 1 { ", or name it with --container" } else { "" };
                    let fix = format!("give the check container: with one of {}{or_flag}", names());
                    return Err(Mismatch { cause, fix: Some(fix) });
                }
            };
            homes.insert(check.name.clone(), home);
        }
        let first_home = config.checks.iter().find_map(|check| homes.get(&check.name).copied());
        let main = app.or(first_home).or(containers.first().filter(|_| containers.len() == 1));
        let main = main.ok_or_else(|| Mismatch {
            cause: "it has several containers".into(),
            fix: Some(format!(
                "name the app's with container: in each check, or with --container: {}",
                names()
            )),
        })?;
        Ok(Self { main, homes })
    }

    pub fn home(&self, check: &str) -> &'a Node {
        self.homes.get(check).unwrap_or(&self.main)
    }
}

/// Whether a check's failure can restart the container whose probes it feeds.
pub fn restarts(check: &Check) -> bool {
    check.takes_part_in(Probe::Live) || check.takes_part_in(Probe::Startup)
}

/// The container that a check names, or else the only one that declares or probes its port.
pub fn declared_home<'a>(
    workload: &Workload<'a>,
    check: &Check,
) -> Result<Option<&'a Node>, Mismatch> {
    let Some(wanted) = &check.container else {
        return Ok(local_port(check).and_then(|port| container_serving(workload, port)));
    };
    named(workload.pod().at(&["containers"]), wanted).map(Some).ok_or_else(|| {
        let names = listed(workload.containers().iter().map(name_of));
        let cause = format!(
            "the check {} is for the container {wanted}, which is none of {names}",
            check.name
        );
        Mismatch { cause, fix: None }
    })
}

pub fn container_serving<'a>(workload: &Workload<'a>, port: u64) -> Option<&'a Node> {
    let running = || workload.lasting_containers().filter(|own| name_of(own) != SIDECAR);
    let mut found: Vec<_> = running().filter(|own| tcp_ports(own).any(|own| own == port)).collect();
    if found.is_empty() {
        found.extend(running().filter(|own| probed_ports(own).any(|own| own == port)));
    }
    found.first().copied().filter(|_| found.len() == 1)
}
