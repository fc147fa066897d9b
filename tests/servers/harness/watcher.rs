//! A sidecar with one check, and the verdicts that a test waits for.

use super::wait_until;
use crate::support::Shim;

pub struct Watcher(Shim);

impl Watcher {
    /// `keys` are the check's, as they would stand between braces in YAML.
    pub fn with(keys: &str) -> Self {
        Self(Shim::start(&format!("checks: {{ app: {{ {keys} }} }}")))
    }

    /// A built-in recipe with nothing changed but its port.
    pub fn http(recipe: &str, port: u16) -> Self {
        Self::with(&format!("recipe: {recipe}, http: 'http://localhost:{port}'"))
    }

    pub fn tcp(recipe: &str, port: u16) -> Self {
        Self::with(&format!("recipe: {recipe}, tcp: 'localhost:{port}'"))
    }

    #[track_caller]
    pub fn expect_ready(&self) {
        self.expect(200, 200, "");
    }

    /// Unready, but not to be restarted.
    #[track_caller]
    pub fn expect_unready(&self, reason: &str) {
        self.expect(503, 200, reason);
    }

    #[track_caller]
    pub fn expect_restart(&self, reason: &str) {
        self.expect(503, 503, reason);
    }

    /// The reason is read last, so it comes from the fetch that liveness was judged on.
    #[track_caller]
    fn expect(&self, ready: u16, live: u16, reason: &str) {
        wait_until(&format!("ready is {ready} and live is {live}, for {reason:?}"), || {
            (self.0.probe("/readyz"), self.0.probe("/livez")) == (ready, live)
                && self.reason().contains(reason)
        });
    }

    fn reason(&self) -> String {
        self.0.status()["checks"][0]["ready"]["reason"].as_str().unwrap_or_default().into()
    }
}
