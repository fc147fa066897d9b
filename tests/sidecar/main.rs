//! The sidecar as its users meet it: the real binary, beside stand-in apps on loopback.
//!
//! Tests assert on order and outcome. Where they look at a clock, it is for a lower bound, which
//! a busy machine cannot break.

#[path = "../support/mod.rs"]
mod support;

mod certificates;
mod kit;

mod admin;
mod changed;
mod config;
mod databases;
mod draining;
mod evidence;
mod fetching;
mod file_source;
mod grpc_source;
mod http_source;
mod in_a_pod;
mod kubernetes;
mod logs;
mod memory;
mod overload;
mod probe_port;
mod properties;
mod recipes;
mod reloading;
mod rules;
mod secrets;
mod snooze;
mod starved;
mod tcp_source;
mod termination;
mod tls;
mod traffic;
mod uncalled;
mod verbs;
mod verdicts;
