//! probeshim turns what an app's status endpoint says into 200 or 503.
//!
//! Data flows one way, and no stage imports a later one:
//! [`config`] → [`source`] fetches an observation → [`rules`] give verdicts →
//! [`probe`] holds state → [`server`] answers. [`manifest`] uses only the config.
//!
//! This library exists for the binary and its tests. It promises no stable API.

#![deny(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod cli;
pub mod config;
pub mod counters;
pub mod log;
pub mod manifest;
pub mod observation;
pub mod probe;
pub mod route;
pub mod rules;
pub mod server;
pub mod socket;
pub mod source;
pub mod sys;
pub mod text;
pub mod verdict;
pub mod yaml;
