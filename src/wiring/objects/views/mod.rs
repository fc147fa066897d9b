//! Typed views of the parts of Kubernetes objects, such as a container or a probe.
//!
//! A view borrows a node of the YAML tree and copies nothing, so fields that no view knows survive
//! an edit. Reading never fails: a missing or malformed field reads as `None`, `false` or an empty
//! list. A type whose name ends in `Mut` edits a node, and a `build` function makes a new one.

mod affinity;
mod autoscaler;
mod container;
mod data;
mod env;
mod gateway;
mod handler;
mod ingress;
pub(crate) mod key;
mod limits;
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
mod strategy;
mod view;
mod volume;

pub(crate) use affinity::NodeCondition;
pub(crate) use autoscaler::AutoscalerSpec;
pub(crate) use container::{Container, ContainerMut};
pub(crate) use data::{DataKind, DataObject, DataRef};
pub(crate) use env::{EnvFrom, EnvVar, ValueFrom};
pub(crate) use gateway::{GatewaySpec, PolicySpec, RouteSpec};
pub(crate) use handler::{Exec, Handler, Hook, HttpGet, HttpHeader, Sleep};
pub(crate) use ingress::{IngressBackend, IngressPath, IngressSpec};
pub(crate) use limits::{LimitRangeItem, ResourceQuota};
pub(crate) use metadata::{Metadata, MetadataMut, StringMap};
pub(crate) use network_policy::{IngressRule, NetworkPolicySpec};
pub(crate) use pod::{DEFAULT_GRACE_SECONDS, PodSpec, PodSpecMut, PodTemplate, ServiceAccount};
pub(crate) use port::{ContainerPort, PortRef};
pub(crate) use probe::{ProbeSpec, ProbeSpecMut, Timing, probe_field};
pub(crate) use resources::ResourceRequirements;
pub(crate) use rollout::RolloutSpec;
pub(crate) use selector::LabelSelector;
pub(crate) use service::{ServicePort, ServiceSpec};
pub(crate) use strategy::Strategy;
pub(crate) use view::{List, View, name_of};
pub(crate) use volume::{Volume, VolumeItem, VolumeMount, VolumeMountMut, VolumeSource};
