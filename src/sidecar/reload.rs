//! Watches the config file, and takes a new one only if it is safe to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::Signal;
use tracing::{info, warn};

use super::answer::{Reply, Running, Sidecar};
use super::check::inspect::{Inspection, inspect_all};
use super::events::Event;
use super::file_watch::{FileWatch, stamp_of};
use crate::config::load::ConfigText;
use crate::config::route::Route;
use crate::config::{Check, Config};
use crate::rules::verdict::{Probe, Verdict};
use crate::source::Shared;
use crate::support::memory;
use crate::support::threads;

/// Half of a file that is still being written may be a valid config.
const SETTLE: Duration = Duration::from_millis(200);
/// The app may yet catch up with an edit that was held back for its sake.
const RETRY: Duration = Duration::from_secs(30);

pub struct Reloader {
    sidecar: Arc<Sidecar>,
    path: PathBuf,
    in_force: ConfigText,
    /// Applies the command line's overrides.
    adjust: Box<dyn Fn(&mut Config) + Send + Sync>,
    is_held_back: bool,
}

struct Rejection {
    /// Holds nothing that the app sent.
    summary: &'static str,
    detail: String,
}

impl Reloader {
    /// `None` if the config did not come from a regular file.
    pub fn new(
        sidecar: Arc<Sidecar>,
        in_force: ConfigText,
        adjust: impl Fn(&mut Config) + Send + Sync + 'static,
    ) -> Option<Self> {
        let path = in_force.path.clone().filter(|_| in_force.can_be_reread)?;
        Some(Self { sidecar, path, in_force, adjust: Box::new(adjust), is_held_back: false })
    }

    pub async fn run(mut self, mut hangups: Signal) {
        let watch = FileWatch::new(self.path.clone());
        let mut known = stamp_of(&self.path);
        // The file may have changed while the sidecar was starting.
        if ConfigText::read_regular_file(&self.path).ok().as_ref() != Some(&self.in_force) {
            known = None;
        }
        loop {
            let (is_new, is_asked) = tokio::select! {
                biased;
                _ = hangups.recv() => (true, true),
                () = watch.changed_from(known) => (true, false),
                () = tokio::time::sleep(RETRY), if self.is_held_back => (false, false),
            };
            while known != stamp_of(&self.path) {
                known = stamp_of(&self.path);
                tokio::time::sleep(SETTLE).await;
            }
            self.is_held_back = false;
            let outcome = self.reload().await;
            self.report(outcome, is_new, is_asked);
            memory::release_memory_soon();
        }
    }

    /// Returns whether the config changed.
    async fn reload(&mut self) -> Result<bool, Rejection> {
        let (path, in_force) = (self.path.clone(), self.in_force.clone());
        let shared = self.sidecar.shared.clone();
        let load = move || load_if_changed(&path, &in_force, &shared);
        let loaded = threads::run(load).await;
        let Some((text, mut config)) =
            loaded.map_err(|error| does_not_load(error.to_string()))??
        else {
            return Ok(false);
        };
        (self.adjust)(&mut config);
        let old = self.sidecar.running();
        let tried = try_changed_checks(&old.config, &config, &self.sidecar.shared).await;
        if let Err(detail) = self.spare_liveness(&old, &config, &tried).await {
            self.is_held_back = true;
            return Err(Rejection { summary: "it would fail liveness", detail });
        }
        if (config.listen, config.admin) != (old.config.listen, old.config.admin) {
            warn!("listen and admin keep their old values until the sidecar restarts");
            (config.listen, config.admin) = (old.config.listen, old.config.admin);
        }
        self.sidecar.switch_to(config, &tried);
        self.in_force = text;
        Ok(true)
    }

    /// Fails if a liveness path that is in use passes now, and would not under `new`.
    async fn spare_liveness(
        &self,
        old: &Running,
        new: &Config,
        tried: &BTreeMap<String, Inspection>,
    ) -> Result<(), String> {
        let paths = self.sidecar.live_paths.lock().clone();
        for path in &paths {
            let Some(Route::Probe(Probe::Live, name)) = Route::of(path, &old.config.paths) else {
                continue;
            };
            let Some(harm) = harm_to_liveness(path, name, new, tried) else {
                continue;
            };
            let answer = self.sidecar.answer(old, Probe::Live, name, false).await;
            if answer.is_some_and(|answer| answer.reply == Reply::Passing) {
                return Err(harm);
            }
        }
        Ok(())
    }

    fn report(&self, outcome: Result<bool, Rejection>, is_new: bool, is_asked: bool) {
        let mut reloads = self.sidecar.reloads.lock();
        match outcome {
            Ok(true) => {
                reloads.applied += 1;
                reloads.rejection = None;
                info!("config reloaded");
            }
            Ok(false) => {
                if reloads.rejection.take().is_some() || is_asked {
                    info!("the config file is the one in force");
                }
            }
            Err(Rejection { summary, detail }) => {
                let reason = detail.replace('\n', "; ");
                if is_new {
                    reloads.rejected += 1;
                    let message = format!("config rejected, because {summary}; the old one stays");
                    warn!(%reason, "{message}");
                    self.sidecar.events.post(Event::new(true, "ConfigRejected", &message));
                }
                reloads.rejection = Some(reason);
            }
        }
    }
}

/// Why the liveness `path`, which asks every check or those in `names`, would fail under `new`.
fn harm_to_liveness(
    path: &str,
    names: Option<&str>,
    new: &Config,
    tried: &BTreeMap<String, Inspection>,
) -> Option<String> {
    let is_liveness = matches!(Route::of(path, &new.paths), Some(Route::Probe(Probe::Live, _)));
    if !is_liveness || names.is_some_and(|names| !new.has_path(Probe::Live, names)) {
        return Some(format!(
            "{path} is in use for liveness, and would no longer be a liveness path"
        ));
    }
    new.checks.iter().filter(|check| check.decides(Probe::Live, names)).find_map(|check| {
        let tried = tried.get(&check.name)?;
        let why = match tried.verdicts.lists[Probe::Live].as_ref()? {
            // A list that has not been judged may fail as soon as it can be.
            Verdict::Fail(reason) | Verdict::Inconclusive(reason) => reason.to_string(),
            Verdict::Pass => tried.failure?.summary().into(),
        };
        Some(format!("{path} would fail: check {}: {why}", check.name))
    })
}

/// Blocks.
fn load_if_changed(
    path: &Path,
    in_force: &ConfigText,
    shared: &Shared,
) -> Result<Option<(ConfigText, Config)>, Rejection> {
    let text = ConfigText::read_regular_file(path).map_err(|error| does_not_load(error.0))?;
    if text == *in_force {
        return Ok(None);
    }
    let config = text.load().map_err(|error| does_not_load(error.0))?;
    match config.failing_tests().as_slice() {
        [] => {
            config.share_secrets(shared, "the config being tried");
            Ok(Some((text, config)))
        }
        failing => Err(Rejection {
            summary: "its tests fail",
            detail: text.describe(&failing[..failing.len().min(5)]),
        }),
    }
}

fn does_not_load(detail: String) -> Rejection {
    Rejection { summary: "it does not load", detail }
}

/// Fetches the changed checks that liveness or a drain depends on, or that probes cannot wait for.
async fn try_changed_checks(
    old: &Config,
    new: &Config,
    shared: &Shared,
) -> BTreeMap<String, Inspection> {
    let before: BTreeMap<&str, &Check> =
        old.checks.iter().map(|check| (check.name.as_str(), &**check)).collect();
    let changed = new
        .checks
        .iter()
        .filter(|check| before.get(check.name.as_str()).is_none_or(|old| !old.is_same_as(check)));
    let is_needed = |check: &&Arc<Check>| {
        check.has_list(Probe::Live) || check.rules.has_drain_when() || !check.interval.is_zero()
    };
    let needed: Vec<_> = changed.filter(is_needed).cloned().collect();
    inspect_all(needed, shared)
        .await
        .into_iter()
        .map(|(check, inspection, _)| (check.name.clone(), inspection))
        .collect()
}
