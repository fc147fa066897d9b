//! probeshim on a real kubelet. docs/cluster-tests.md says how to run these.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod adoption;
mod autoscaler;
mod costs;
mod crds;
mod deletion;
mod harness;
mod injector;
mod label_alone;
mod no_worse;
mod node;
mod operating;
mod plugin;
mod plugin_with_injector;
mod probes;
mod rollout;
mod semaphores;
mod stuck;
mod wiring;
