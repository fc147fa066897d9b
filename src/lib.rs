//! probeshim turns what an app's status endpoint says into 200 or 503.
//!
//! Each folder uses only those declared before it here. docs/architecture.md says what each does.
//!
//! This library exists for probeshim's own programs and tests. It promises no stable API.

#![deny(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod support;

pub mod yaml;

pub mod rules;

pub mod net;

pub mod source;

pub mod config;

#[cfg(feature = "manifests")]
pub mod wiring;

pub mod sidecar;

pub mod server;

pub mod cli;

#[cfg(feature = "fuzzing")]
pub mod fuzzing;
