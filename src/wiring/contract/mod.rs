//! What a config needs from its pod. `plan/` provides those things, and `lint/` looks for them.

pub mod access;
pub mod checks;
pub mod conventions;
pub mod credentials;
pub mod endpoint;
pub mod exposure;
pub mod hooks;
pub mod limit_range;
pub mod mismatch;
pub mod needs;
pub mod peers;
pub mod placement;
pub mod quantity;
pub mod recipe;
pub mod resources;
pub mod timing;
pub mod variables;
