//! What all the fetchers of a process have in common: the memory budget, and the secrets to hide.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::memory_budget::MemoryBudget;
use crate::support::secrets::Secrets;

/// A handle on what the fetchers share. Secrets are pooled because an app may echo one check's
/// credential in another check's answer.
#[derive(Clone)]
pub(crate) struct Shared {
    pub budget: MemoryBudget,
    secrets: Arc<Mutex<Known>>,
}

/// The secrets that have been learnt so far.
#[derive(Default)]
struct Known {
    /// The latest secrets from each origin, such as the config or a source's files, and those that
    /// they replaced.
    by_origin: BTreeMap<String, [Secrets; 2]>,
    /// All of those together.
    all: Secrets,
}

impl Shared {
    pub(crate) fn new(budget: usize) -> Self {
        Self { budget: MemoryBudget::of(budget), secrets: Arc::default() }
    }

    /// Hides `secrets` from now on. The set that they replace stays hidden too, since an app may
    /// still echo a credential that has just been rotated.
    pub(crate) fn learn(&self, origin: &str, secrets: Secrets) {
        let mut known = self.secrets.lock();
        let [latest, previous] = known.by_origin.entry(origin.into()).or_default();
        if *latest != secrets {
            *previous = std::mem::replace(latest, secrets);
            let mut all = Secrets::default();
            for secrets in known.by_origin.values().flatten() {
                all.add_all(secrets);
            }
            known.all = all;
        }
    }

    /// Every secret that is to be hidden now.
    pub(crate) fn secrets(&self) -> Secrets {
        self.secrets.lock().all.clone()
    }
}
