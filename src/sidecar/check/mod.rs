//! One check over time: when it is fetched, what its lists of rules say, and what they said before.
//!
//! `inspect` does one fetch. `machine` decides when to fetch and what the results add up to, and is
//! pure. `monitor` is the task that joins the two.

mod history;
pub(crate) mod inspect;
mod list;
pub(super) mod machine;
pub(super) mod monitor;
mod report;
mod restarts;
mod schedule;
pub(crate) mod stats;
#[cfg(test)]
mod tests;
