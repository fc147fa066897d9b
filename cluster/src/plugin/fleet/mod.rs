//! What `status` and `precheck` read of a cluster, to tell what would become of a new pod.

pub mod admission;
pub mod metadata;
pub mod pulls;
pub mod workloads;
