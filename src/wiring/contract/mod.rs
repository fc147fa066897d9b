//! What a config needs from its pod. `plan/` provides those things, and `lint/` looks for them.

pub(crate) mod access;
pub(crate) mod annotations;
pub(crate) mod autoscalers;
pub(crate) mod checks;
pub(crate) mod conventions;
pub(crate) mod credentials;
pub(crate) mod endpoint;
pub(crate) mod exposure;
pub(crate) mod footprint;
pub(crate) mod hooks;
pub(crate) mod image_reference;
pub(crate) mod limit_range;
pub(crate) mod limit_violation;
pub(crate) mod mismatch;
pub(crate) mod needs;
pub(crate) mod peers;
pub(crate) mod placement;
pub(crate) mod platform;
pub(crate) mod quantity;
pub(crate) mod quota;
pub(crate) mod recipe;
pub(crate) mod resources;
pub(crate) mod throttling;
pub(crate) mod timing;
pub(crate) mod variables;
