//! Kubernetes objects: reading them, finding them, changing them, and pointing at their fields.

pub mod adoption;
pub mod catalog;
pub mod changes;
pub mod field;
pub mod object;
pub mod owned;
pub mod patch;
pub mod references;
pub mod report;
pub mod templates;
pub mod views;
pub mod workload;
