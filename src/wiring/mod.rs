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

pub(crate) mod lint;

pub(crate) use balancer::{BALANCERS, Balancer};
pub use contract::annotations::Holder;
pub use contract::conventions::{
    CONFIG_ANNOTATION, INJECT_LABEL, PROBES_ANNOTATION, RECIPE_ANNOTATION, SIDECAR,
};
pub use contract::conventions::{
    CONFIG_FROM_ANNOTATION, DIGEST_ANNOTATION, NOT_WIRED_ANNOTATION, WARNINGS_ANNOTATION,
};
pub use contract::image_reference::parse_image;
pub use contract::quota::{PodChange, quota_shortfalls};
pub use contract::resources::Resources;
pub use documents::Documents;
pub(crate) use kustomize::component;
pub use objects::adoption::Adoption;
pub(crate) use objects::adoption::Fate;
pub use objects::changes::Plan;
pub(crate) use objects::object::Object;
pub use objects::probes::Probes;
pub use objects::rights::NeededRight;
pub(crate) use objects::views::probe_field;
pub(crate) use plan::adoption;
pub use plan::{EditFaults, Fleet, Rule, check_edit, digest_of_settings};
pub use plan::{Options, PodPlan, plan, plan_pod};
pub use plan::{Wiring, inspect, plan_removal};
pub use refusal::Refusal;
use refusal::Result;
