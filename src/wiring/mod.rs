//! Wiring the sidecar into Kubernetes manifests, and finding mistakes in such wiring. Pure.
//!
//! Each part uses only those declared before it here.

mod objects;

mod documents;

mod kustomize;

mod contract;

mod balancer;

mod adopt;

mod plan;

pub mod lint;

pub use balancer::{BALANCERS, Balancer};
pub use contract::conventions::{
    CONFIG_ANNOTATION, INJECT_LABEL, RECIPE_ANNOTATION, SIDECAR, WIRED_LABEL, probe_field,
};
pub use contract::resources::Resources;
pub use documents::Documents;
pub use kustomize::component;
pub use objects::adoption::{Adoption, Fate};
pub use objects::changes::{Changes, Plan};
pub use objects::object::Object;
pub use plan::{Options, PodPlan, adoption, no_image_warning, plan, plan_pod, plan_removal};

use crate::support::text::one_line;

/// Why manifests cannot be read or wired, and what to do about it. Safe to print.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    message: String,
    /// Whether the config does not load, as against not fitting the pod.
    pub is_of_config: bool,
}

type Result<T> = std::result::Result<T, Refusal>;

impl Refusal {
    fn new(message: impl AsRef<str>) -> Self {
        Self::lines(&one_line(message.as_ref(), 1500))
    }

    /// For lines that are safe to print already.
    fn lines(message: &str) -> Self {
        Self { message: message.into(), is_of_config: false }
    }

    fn of_config(self) -> Self {
        Self { is_of_config: true, ..self }
    }
}
