//! Plans pods in worker processes, so that no pod can crash the injector or hold up other pods.
//!
//! Planning reads scripts, YAML and regexes that any user of the cluster may have written. In a
//! process of its own, a fault in that code costs only the process, whatever the fault is: the
//! kernel limits its memory and stack, and the injector kills it when its time is up.
//!
//! - [`pool`] keeps the workers running, and gives each its next pod.
//! - [`queue`] decides which pod that is.
//! - [`process`] is the injector's handle on one worker, and [`worker`] is what runs inside it.

pub mod pool;
mod process;
mod queue;
pub mod worker;
