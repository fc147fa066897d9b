//! Wiring the sidecar into Kubernetes manifests, and finding mistakes in such wiring. Pure.
//!
//! Each part uses only those declared before it here.

mod refusal;

mod objects;

mod documents;

mod kustomize;

mod contract;

mod record;

mod balancer;

mod adopt;

mod plan;

pub mod lint;

pub use balancer::{BALANCERS, Balancer};
pub use contract::conventions::{
    CONFIG_ANNOTATION, INJECT_LABEL, RECIPE_ANNOTATION, SIDECAR, WIRED_LABEL,
};
pub use contract::resources::Resources;
pub use documents::Documents;
pub use kustomize::component;
pub use objects::adoption::{Adoption, Fate};
pub use objects::changes::{Changes, Plan};
pub use objects::object::Object;
pub use objects::views::probe_field;
pub use plan::{Options, PodPlan, adoption, plan, plan_pod, plan_removal};
pub use refusal::Refusal;
use refusal::Result;
