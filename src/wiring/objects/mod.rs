//! Kubernetes objects: reading them, changing them, and pointing at their fields.

pub mod adoption;
pub mod catalog;
pub mod changes;
pub mod object;
pub mod owned;
pub mod patch;
pub mod report;
pub mod views;
pub mod workload;
