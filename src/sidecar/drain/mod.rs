//! The drain, which takes the pod out of service and waits until the app may safely stop.
//!
//! `machine` makes the decisions, and is pure. `driver` gives it the clock and announces what it
//! decides. The other files each supply one of its inputs, or put its output into words.

mod balancers;
mod cause;
mod condition;
mod deletion_wait;
mod driver;
mod machine;
mod marker;
mod notify_request;
mod readiness;
mod request_rate;
mod settings;
pub(super) mod socket_watch;
mod sockets;
#[cfg(test)]
mod tests;
mod traffic;
mod transition;

pub(crate) use cause::Cause;
pub(super) use condition::BusyCheck;
pub(crate) use driver::Drainer;
pub(super) use machine::Step;
pub(crate) use marker::Marker;
pub(crate) use notify_request::NotifyRequest;
pub(super) use settings::Settings;
