//! Reloads the config file when it changes. An edit is taken only if it loads, its tests pass, and
//! it would not get the app restarted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::Signal;
use tracing::{info, warn};

use super::answer::Reply;
use super::check::inspect::{Inspection, inspect_all};
use super::events::Event;
use super::file_watch::{FileWatch, stamp_of};
use super::state::{ActiveConfig, Sidecar};
use crate::config::load::ConfigText;
use crate::config::route::Route;
use crate::config::{Check, Config};
use crate::rules::verdict::{Probe, Verdict};
use crate::source::Shared;
use crate::support::memory;
use crate::support::threads;

/// How long the file must stay unchanged before it is read. Half of a file that is still being
/// written may be a valid config.
const SETTLING_TIME: Duration = Duration::from_millis(200);
/// How often an edit that would fail liveness is tried again. The app may yet catch up with it.
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

/// The task that watches the config file and applies its edits.
pub(crate) struct Reloader {
    sidecar: Arc<Sidecar>,
    path: PathBuf,
    /// The text of the config that the sidecar runs on.
    in_force: ConfigText,
    /// Applies the command line's overrides to each new config.
    apply_flags: Box<dyn Fn(&mut Config) + Send + Sync>,
    /// Whether the last edit was rejected because it would fail liveness, and so is to be retried.
    is_held_back: bool,
}

/// Why an edit was not taken.
struct Rejection {
    /// A few words for the Event. They hold nothing that the app sent.
    summary: &'static str,
    /// The whole reason, for the log and the admin port.
    detail: String,
}

/// What made the reloader read the file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trigger {
    Sighup,
    FileChanged,
    /// An edit that was held back is tried again.
    Retry,
}

impl Reloader {
    /// Returns `None` if the config did not come from a regular file, and so cannot be reloaded.
    pub(crate) fn new(
        sidecar: Arc<Sidecar>,
        in_force: ConfigText,
        apply_flags: impl Fn(&mut Config) + Send + Sync + 'static,
    ) -> Option<Self> {
        let path = in_force.path.clone().filter(|_| in_force.can_be_reread)?;
        Some(Self {
            sidecar,
            path,
            in_force,
            apply_flags: Box::new(apply_flags),
            is_held_back: false,
        })
    }

    /// Reloads on each change of the file, and on each SIGHUP from `hangups`. It never returns.
    pub(crate) async fn run(mut self, mut hangups: Signal) {
        let watch = FileWatch::new(self.path.clone());
        let mut known = stamp_of(&self.path);
        // The file may have changed while the sidecar was starting.
        if ConfigText::read_regular_file(&self.path).ok().as_ref() != Some(&self.in_force) {
            known = None;
        }
        loop {
            let trigger = tokio::select! {
                biased;
                _ = hangups.recv() => Trigger::Sighup,
                () = watch.changed_from(known) => Trigger::FileChanged,
                () = tokio::time::sleep(RETRY_INTERVAL), if self.is_held_back => Trigger::Retry,
            };
            // Wait until the file has stopped changing.
            while known != stamp_of(&self.path) {
                known = stamp_of(&self.path);
                tokio::time::sleep(SETTLING_TIME).await;
            }
            self.is_held_back = false;
            let outcome = self.reload().await;
            self.report(outcome, trigger);
            memory::release_memory_soon();
        }
    }

    /// Reads the file, and puts it in force if that is safe. Returns whether the config changed.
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
        (self.apply_flags)(&mut config);
        let old = self.sidecar.active();
        if config.checks.is_empty() && !old.config.checks.is_empty() {
            let detail = "it removes every check, so every probe would pass".into();
            return Err(Rejection { summary: "it has no checks", detail });
        }
        let trials = try_changed_checks(&old.config, &config, &self.sidecar.shared).await;
        if let Err(detail) = self.ensure_liveness_survives(&old, &config, &trials).await {
            self.is_held_back = true;
            return Err(Rejection { summary: "it would fail liveness", detail });
        }
        if (config.listen, config.admin) != (old.config.listen, old.config.admin) {
            warn!("listen and admin keep their old values until the sidecar restarts");
            (config.listen, config.admin) = (old.config.listen, old.config.admin);
        }
        self.sidecar.switch_to(config, &trials);
        self.in_force = text;
        Ok(true)
    }

    /// Fails if a liveness path that is in use passes now, and would not under `new`.
    async fn ensure_liveness_survives(
        &self,
        old: &ActiveConfig,
        new: &Config,
        trials: &BTreeMap<String, Inspection>,
    ) -> Result<(), String> {
        let paths = self.sidecar.liveness_paths.lock().list();
        for path in &paths {
            let Some(Route::Probe(Probe::Live, name)) = Route::of(path, &old.config.paths) else {
                continue;
            };
            let Some(why) = why_liveness_would_fail(path, name, new, trials) else {
                continue;
            };
            let answer = self.sidecar.answer(old, Probe::Live, name, false).await;
            if answer.is_some_and(|answer| answer.reply == Reply::Passing) {
                return Err(why);
            }
        }
        Ok(())
    }

    /// Records a reload's outcome in the status, the log and an Event. A retry that fails is
    /// silent.
    fn report(&self, outcome: Result<bool, Rejection>, trigger: Trigger) {
        let mut reloads = self.sidecar.reloads.lock();
        match outcome {
            Ok(true) => {
                reloads.applied += 1;
                reloads.rejection = None;
                info!("config reloaded");
            }
            Ok(false) => {
                if reloads.rejection.take().is_some() || trigger == Trigger::Sighup {
                    info!("the config file matches the config in use");
                }
            }
            Err(Rejection { summary, detail }) => {
                let reason = detail.replace('\n', "; ");
                if trigger != Trigger::Retry {
                    reloads.rejected += 1;
                    let message = format!(
                        "config rejected, because {summary}; the sidecar keeps the previous config"
                    );
                    warn!(%reason, "{message}");
                    self.sidecar.events.post(Event::new(true, "ConfigRejected", &message));
                }
                reloads.rejection = Some(reason);
            }
        }
    }
}

/// Returns why the liveness `path` would fail under `new`, or `None` if it would pass. The path
/// asks the checks in `names`, or else all of them.
fn why_liveness_would_fail(
    path: &str,
    names: Option<&str>,
    new: &Config,
    trials: &BTreeMap<String, Inspection>,
) -> Option<String> {
    let is_liveness = matches!(Route::of(path, &new.paths), Some(Route::Probe(Probe::Live, _)));
    if !is_liveness || names.is_some_and(|names| !new.has_path(Probe::Live, names)) {
        return Some(format!(
            "{path} is in use for liveness, and would no longer be a liveness path"
        ));
    }
    new.checks.iter().filter(|check| check.decides(Probe::Live, names)).find_map(|check| {
        let trial = trials.get(&check.name)?;
        let why = match trial.verdicts.lists[Probe::Live].as_ref()? {
            // A list that has not been judged may fail as soon as it can be.
            Verdict::Fail(reason) | Verdict::Inconclusive(reason) => reason.to_string(),
            Verdict::Pass => trial.failure?.summary().into(),
        };
        Some(format!("{path} would fail: check {}: {why}", check.name))
    })
}

/// Loads the file and runs its tests. Returns `None` if its text is the one in force. It blocks.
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

/// Fetches once each changed check whose result is needed before the switch: those that liveness or
/// a drain depends on, and those with an `interval`, which probes do not wait for.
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
