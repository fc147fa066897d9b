//! The sidecar's state: each check's verdicts, the drain, and the config in force.

mod answer;
pub(crate) mod badge;
pub(crate) mod check;
pub(crate) mod drain;
pub(crate) mod drain_steps;
mod events;
mod evidence;
mod file_watch;
mod liveness_paths;
pub(crate) mod reload;
pub(crate) mod snooze;
mod state;
pub(crate) mod status;
pub(crate) mod tables;

pub(crate) use answer::{Answer, Reply};
pub(crate) use state::{ActiveConfig, Sidecar};
