//! Steady requests from a stand-in's pod.

use super::Pod;

pub struct Load<'a>(Pod<'a>);

#[derive(Debug, serde::Deserialize)]
pub struct Tally {
    pub sent: u64,
    pub dropped: u64,
}

impl<'a> Load<'a> {
    /// `connections` is `new`, `kept` or `proxied`.
    pub fn start(pod: Pod<'a>, connections: &str, targets: &str) -> Self {
        let load = Self(pod);
        load.aim_at(targets);
        load.0.ask_app("POST", &format!("/load/{connections}"), b"");
        load
    }

    /// Addresses with ports, and spaces between them.
    pub fn aim_at(&self, targets: &str) {
        self.0.ask_app("PUT", "/targets", targets.as_bytes());
    }

    pub fn stop(self) -> Tally {
        serde_json::from_str(&self.0.ask_app("DELETE", "/load", b"")).unwrap()
    }
}
