//! Plans how workloads get the sidecar, with all that it needs, and how they lose it again.
//!
//! `inject.rs`, `admission.rs` and `uninject.rs` are the entry points, and `workload.rs` runs the
//! steps that wire one workload. A workload that is wired already is first restored from its record,
//! so each step sees only the user's own pod.

mod admission;
mod adopting;
mod annotated;
mod choose;
mod config;
mod copied_env;
mod digests;
mod earlier;
mod env;
mod facts;
mod fleet;
mod guard;
mod holding;
mod hooks;
mod image;
mod inject;
mod input;
mod inspect;
mod layers;
mod leftovers;
mod ports;
mod probe_choice;
mod probe_grace;
mod probes;
mod purpose;
mod quota;
mod rbac;
mod request;
mod security;
mod shape;
mod sidecar;
mod skipped;
mod uncalled;
mod uninject;
mod volumes;
mod workload;

pub use admission::{PodPlan, digest_of_settings, plan_pod};
pub(crate) use adopting::{adoption, is_adopted};
pub(crate) use earlier::{is_wired_by_inject, unwired};
pub use fleet::{Fleet, Rule};
pub use guard::{EditFaults, check_edit};
pub use inject::plan;
pub use inspect::{Wiring, inspect};
pub(crate) use probe_choice::wired_probes;
pub use request::Options;
pub use uninject::plan_removal;
