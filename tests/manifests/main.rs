//! `inject`, `lint` and the charts, through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod balancers;
mod charts;
mod common;
mod inject;
mod lint;
mod needs;
mod streams;
mod tools;
