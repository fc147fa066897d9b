//! What all the fetchers of a process have in common.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::memory_budget::MemoryBudget;
use crate::support::secrets::Secrets;

/// Secrets are pooled because an app may echo one check's credential in another check's answer.
#[derive(Clone)]
pub struct Shared {
    pub budget: MemoryBudget,
    secrets: Arc<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    /// The latest secrets from each origin, and those that they replaced.
    by_origin: BTreeMap<String, [Secrets; 2]>,
    all: Secrets,
}

impl Shared {
    pub fn new(budget: usize) -> Self {
        Self { budget: MemoryBudget::of(budget), secrets: Arc::default() }
    }

    /// Hides `secrets` from now on. The set that they replace stays hidden too, since an app may
    /// still echo a credential that has just been rotated.
    pub fn learn(&self, origin: &str, secrets: Secrets) {
        let mut known = self.secrets.lock();
        let [latest, previous] = known.by_origin.entry(origin.into()).or_default();
        if *latest != secrets {
            *previous = std::mem::replace(latest, secrets);
            let mut all = Secrets::default();
            known.by_origin.values().flatten().for_each(|secrets| all.add_all(secrets));
            known.all = all;
        }
    }

    pub fn secrets(&self) -> Secrets {
        self.secrets.lock().all.clone()
    }
}
