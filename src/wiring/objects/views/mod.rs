//! Typed views of the parts of Kubernetes objects, such as a container or a probe.
//!
//! A view borrows a node of the YAML tree and copies nothing, so fields that no view knows survive
//! an edit. Reading never fails: a missing or malformed field reads as `None`, `false` or an empty
//! list. A type whose name ends in `Mut` edits a node, and a `build` function makes a new one.

#![allow(dead_code, unused_imports)]

mod container;
mod data;
mod env;
mod handler;
pub mod key;
mod metadata;
mod pod;
mod port;
mod probe;
mod resources;
mod security;
mod view;
mod volume;

pub use container::{Container, ContainerMut};
pub use data::{DataKind, DataObject, DataRef};
pub use env::{EnvFrom, EnvVar, ValueFrom};
pub use handler::{Exec, Grpc, Handler, Hook, HttpGet, HttpHeader, Sleep, TcpSocket};
pub use metadata::{Metadata, MetadataMut, OwnerReference, StringMap};
pub use pod::{DEFAULT_GRACE_SECONDS, PodSpec, PodSpecMut, PodTemplate, ServiceAccount};
pub use port::{ContainerPort, PortRef};
pub use probe::{ProbeSpec, ProbeSpecMut, Timing, probe_field};
pub use resources::{Quantities, ResourceRequirements};
pub use security::SecurityContext;
pub use view::{List, View};
pub use volume::{Volume, VolumeItem, VolumeMount, VolumeMountMut, VolumeSource};
