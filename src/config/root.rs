//! A whole config, as it is once it has been read and checked.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use super::check::Check;
use super::drain::Drain;
use crate::rules::verdict::Probe;
use crate::source::{Shared, Source};
use crate::support::secrets::Secrets;
use crate::yaml::Problem;

/// The longest that a preStop hook waits for the answer to `onRestart`.
pub(crate) const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(5);

/// The settings and checks that the sidecar runs with.
pub struct Config {
    /// The address of the probe port.
    pub listen: SocketAddr,
    /// The address of the admin port, which is on loopback.
    pub admin: SocketAddr,
    /// More paths on the probe port, and the probe that each stands for.
    pub paths: BTreeMap<String, Probe>,
    /// Whether each change is posted as a Kubernetes Event.
    pub events: bool,
    pub drain: Drain,
    /// The source that is fetched just before the kubelet restarts the app.
    pub on_restart: Option<Arc<Source>>,
    pub checks: Vec<Arc<Check>>,
    /// The names used as `${NAME}`.
    pub variables: BTreeSet<String>,
    /// Things that load, but that often do not mean what was intended.
    pub warnings: Vec<Problem>,
    /// Each place where a credential is spelt out, with its text. No manifest should carry one.
    pub literal_credentials: Vec<(Problem, String)>,
    /// What must be hidden wherever an answer is shown.
    pub secrets: Secrets,
    /// The bytes that the compiled regexes hold between searches.
    pub(super) pattern_memory: usize,
}

impl Config {
    /// Whether any check that is not optional has the list for `probe`.
    pub fn has_list(&self, probe: Probe) -> bool {
        self.checks.iter().any(|check| !check.optional && check.has_list(probe))
    }

    /// Whether a path such as `/readyz/a,b` exists.
    pub(crate) fn has_path(&self, probe: Probe, names: &str) -> bool {
        names.split(',').all(|name| {
            self.checks.iter().any(|check| check.name == name && check.has_path_for(probe))
        })
    }

    /// Each source, after the name of its check, `drain.notify` or `onRestart`.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (&str, &Source)> {
        let of_checks = self.checks.iter().map(|check| (check.name.as_str(), &*check.source));
        let notify = self.drain.notify_source().map(|source| ("drain.notify", &**source));
        let on_restart = self.on_restart.as_deref().map(|source| ("onRestart", source));
        of_checks.chain(notify).chain(on_restart)
    }

    /// Makes the state that all fetchers of a process share: the memory budget and the secrets. It
    /// reads files, so it blocks.
    pub(crate) fn shared(&self) -> Shared {
        let shared = Shared::new(self.memory_for_answers());
        self.share_secrets(&shared, "the config");
        shared
    }

    /// Makes `shared` hide this config's secrets, also those in files, so it blocks. `origin` says
    /// which config this is, so that `shared` can forget the secrets of much older versions.
    pub(crate) fn share_secrets(&self, shared: &Shared, origin: &str) {
        shared.learn(origin, self.secrets.clone());
        self.sources().for_each(|(_, source)| source.learn_secrets(shared));
    }
}
