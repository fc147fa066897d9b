//! Runs the very text of the examples in docs/vms.md, under real systemd and Docker.
//!
//! `.ci/vms` runs these tests on throwaway hosts, one at a time on each.

mod docker;
mod host;
mod promises;
#[path = "../support/mod.rs"]
mod support;
mod systemd;
