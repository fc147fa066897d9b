//! The record of what wiring did to an object, which alone drives rewiring and `uninject`.
//!
//! Wiring stores the record in an annotation of each pod template that it wires, and of each other
//! object in which it replaces a value. Only `migration.rs` knows what earlier releases wrote.

pub mod diff;
pub mod migration;
pub mod sidecar;
pub mod stored;
pub mod undo;
pub mod version;
