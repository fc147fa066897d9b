//! The sidecar's state: each check's verdicts, the drain, and the config in force.

mod balancers;
mod drain;
mod drainer;
mod events;
mod history;
pub mod inspect;
mod monitor;
pub mod reload;
mod report;
mod schedule;
mod sidecar;
mod sockets;
mod state;
pub mod stats;
pub mod status;
mod throttle;

pub use drain::Cause;
pub use drainer::{Drainer, Phase};
pub use sidecar::{Answer, Outcome, Running, Sidecar};
