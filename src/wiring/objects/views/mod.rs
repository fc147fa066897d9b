//! Typed views of the parts of Kubernetes objects, such as a container or a probe.
//!
//! A view borrows a node of the YAML tree and copies nothing, so fields that no view knows survive
//! an edit. Reading never fails: a missing or malformed field reads as `None`, `false` or an empty
//! list. A type whose name ends in `Mut` edits a node, and a `build` function makes a new one.

mod container;
mod data;
mod env;
mod gateway;
mod handler;
mod ingress;
pub mod key;
mod metadata;
mod network_policy;
mod pod;
mod port;
mod probe;
mod resources;
mod rollout;
mod security;
mod selector;
mod service;
mod view;
mod volume;

pub use container::{Container, ContainerMut};
pub use data::{DataKind, DataObject, DataRef};
pub use env::{EnvFrom, EnvVar, ValueFrom};
pub use gateway::{GatewaySpec, PolicySpec, RouteSpec};
pub use handler::{Exec, Handler, Hook, HttpGet, HttpHeader, Sleep};
pub use ingress::{IngressBackend, IngressSpec};
pub use metadata::{Metadata, MetadataMut, StringMap};
pub use network_policy::{IngressRule, NetworkPolicySpec};
pub use pod::{DEFAULT_GRACE_SECONDS, PodSpec, PodSpecMut, PodTemplate, ServiceAccount};
pub use port::{ContainerPort, PortRef};
pub use probe::{ProbeSpec, ProbeSpecMut, Timing, probe_field};
pub use resources::ResourceRequirements;
pub use rollout::RolloutSpec;
pub use selector::LabelSelector;
pub use service::{ServicePort, ServiceSpec};
pub use view::{List, View, name_of};
pub use volume::{Volume, VolumeItem, VolumeMount, VolumeMountMut, VolumeSource};
