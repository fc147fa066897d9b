//! A sidecar with one check, and the verdicts that a test waits for.

use super::wait_until;
use crate::support::{Shim, project_file};

pub struct Watcher(Shim);

impl Watcher {
    /// `keys` are the check's, as they would stand between braces in YAML.
    pub fn with(keys: &str) -> Self {
        Self(Shim::start(&format!("checks: {{ app: {{ {keys} }} }}")))
    }

    /// An example from `config/`, with each pair's first text replaced by its second.
    pub fn example(name: &str, changes: &[(&str, &str)]) -> Self {
        let text = project_file(format!("config/{name}.yaml"));
        Self(Shim::start(&changes.iter().fold(text, |text, (from, to)| text.replace(from, to))))
    }

    /// A built-in recipe with nothing changed but its port.
    pub fn http(recipe: &str, port: u16) -> Self {
        Self::with(&format!("recipe: {recipe}, http: 'http://localhost:{port}'"))
    }

    /// A recipe with a `live` list added, to show that a server that answers is not restarted.
    /// `keys` are the source's, besides its address.
    pub fn database(recipe: &str, source: &str, port: u16, keys: &str) -> Self {
        let source = format!("{source}: {{ address: 'localhost:{port}', {keys} }}");
        Self::with(&format!("recipe: {recipe}, {source}, live: [], timeout: 10s"))
    }

    /// A check that is ready if `query` gives `value` in the first row's `column`. `keys` are the
    /// source's others.
    pub fn query(
        source: &str,
        port: u16,
        keys: &str,
        query: &str,
        column: &str,
        value: &str,
    ) -> Self {
        let source =
            format!("{source}: {{ address: 'localhost:{port}', {keys}, query: {query:?} }}");
        let rule = format!("{{ json: '$.rows[0].{column}', equals: {value} }}");
        Self::with(&format!("{source}, ready: [{rule}], live: [], timeout: 10s"))
    }

    pub fn tcp(recipe: &str, port: u16) -> Self {
        Self::with(&format!("recipe: {recipe}, tcp: 'localhost:{port}'"))
    }

    pub fn is_ready(&self) -> bool {
        self.0.probe("/readyz") == 200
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

    #[track_caller]
    pub fn expect_answer(&self, path: &str, status: u16) {
        wait_until(&format!("{path} answers {status}"), || self.0.probe(path) == status);
    }

    #[track_caller]
    pub fn expect_draining(&self) {
        wait_until("it drains", || self.0.body("/readyz").contains("draining"));
        assert_eq!(self.0.probe("/livez"), 200);
    }

    /// Each probe is a fetch, and must pass.
    #[track_caller]
    pub fn probe_a_thousand_times(&self) {
        for number in 0..1000 {
            assert_eq!(self.0.probe("/readyz"), 200, "probe {number}: {}", self.reason());
        }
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
