//! Drives whichever cluster `KUBECONFIG` names, through `kubectl`.

mod balancer;
pub mod cases;
pub mod ingress;
mod injector;
mod load;
mod manifests;
mod namespace;
mod outside;
mod pod;
mod proxy;
pub mod rollout;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use balancer::Balancer;
pub use injector::Injector;
pub use load::{Load, Tally};
pub use manifests::Manifests;
pub use namespace::Namespace;
pub use outside::Outside;
pub use pod::Pod;

/// Longer than the liveness window and a restart. It only bounds how long a failing test takes.
const MAX_WAIT: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(200);

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("set {name}: see docs/cluster-tests.md"))
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + MAX_WAIT;
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for: {what}");
        sleep(POLL);
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Asserts `holds` again and again for so many seconds. No look counts for more than one second,
/// so that a stalled machine cannot use up the time unseen.
#[track_caller]
pub fn holds_for(seconds: u64, what: &str, mut holds: impl FnMut() -> bool) {
    let mut watched = Duration::ZERO;
    loop {
        let began = Instant::now();
        assert!(holds(), "no longer true after {watched:?}: {what}");
        if watched.as_secs() >= seconds {
            return;
        }
        sleep(POLL);
        watched += began.elapsed().min(Duration::from_secs(1));
    }
}
