//! The sidecar's state: each check's verdicts, the drain, and the config in force.

mod answer;
pub mod check;
pub mod drain;
pub mod drain_steps;
mod events;
mod file_watch;
mod liveness_paths;
pub mod reload;
mod state;
pub mod status;
pub mod tables;

pub use answer::{Answer, Reply};
pub use state::{ActiveConfig, Sidecar};
