//! Kubernetes objects: reading them, finding them, changing them, and pointing at their fields.

pub(crate) mod adoption;
pub(crate) mod catalog;
pub(crate) mod changes;
pub(crate) mod controller;
pub(crate) mod field;
pub(crate) mod object;
pub(crate) mod owned;
pub(crate) mod patch;
pub(crate) mod probes;
pub(crate) mod references;
pub(crate) mod report;
pub(crate) mod rights;
pub(crate) mod templates;
pub(crate) mod views;
pub(crate) mod workload;
