//! What a config asks of its pod. The plan provides it, and lint looks for it.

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
pub mod recipe;
pub mod resources;
pub mod timing;
pub mod variables;
