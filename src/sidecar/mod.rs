//! The sidecar's state: each check's verdicts, the drain, and the config in force.

mod answer;
pub mod check;
pub mod drain;
mod events;
mod file_watch;
pub mod reload;
pub mod status;
pub mod tables;

pub use answer::{Answer, Reply, Running, Sidecar};
