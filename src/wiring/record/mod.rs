//! The record of what wiring did to an object, which alone drives rewiring and `uninject`.
//!
//! Wiring stores the record in an annotation of each pod template that it wires, and of each other
//! object in which it replaces a value. Only `migration.rs` knows what earlier releases wrote.

pub(crate) mod diff;
pub(crate) mod migration;
pub(crate) mod sidecar;
pub(crate) mod stored;
pub(crate) mod undo;
pub(crate) mod version;
