//! probeshim turns what an app's status endpoint says into 200 or 503.
//!
//! Each folder uses only those declared before it here. docs/architecture.md says what each does.
//!
//! This library exists for probeshim's own programs and tests, which use only [`main`] and [`api`].
//! It promises no stable API.

#![deny(unsafe_code)]
#![warn(unreachable_pub)]
// Some shared code serves only wiring. The default build is the one that finds what nothing uses.
#![cfg_attr(not(feature = "manifests"), allow(dead_code, unused_imports))]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod support;

mod yaml;

mod rules;

mod net;

mod source;

mod config;

#[cfg(feature = "manifests")]
mod wiring;

mod sidecar;

mod server;

mod cli;

pub mod api;

#[cfg(feature = "fuzzing")]
pub mod fuzzing;

pub use cli::main;
