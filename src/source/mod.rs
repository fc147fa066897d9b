//! The sources that a check can get its answer from.
//!
//! A source has two stages. When the config is loaded, its `Kind` reads its keys through a `Reader`
//! and returns a `Client`, which the resulting [`Source`] holds. At each fetch, a [`Fetcher`] runs
//! that client under a deadline.
//!
//! Each kind is one file or folder with its keys and its client, and one row of [`KINDS`].

// What the kinds share.
mod buffer;
mod buffered_stream;
mod client;
mod configured;
mod connection_keys;
mod context;
mod database;
mod fetcher;
mod form;
mod kind;
mod needs;
mod reader;
mod reply_json;
mod scope;
mod shared;

// The kinds.
mod dns;
mod file;
mod grpc;
pub(crate) mod http;
pub(crate) mod kubernetes;
mod mongodb;
mod mysql;
mod optional_login;
mod postgres;
mod query_kind;
mod redis;
mod tcp;

pub(crate) use configured::Source;
pub(crate) use connection_keys::TLS;
pub(crate) use context::Limits;
pub(crate) use fetcher::{CallError, Fetcher};
pub(crate) use form::Form;
pub use kind::Kind;
pub(crate) use scope::Scope;
pub(crate) use shared::Shared;

/// Every kind of source.
pub const KINDS: &[&Kind] = &[
    &http::KIND,
    &tcp::KIND,
    &grpc::KIND,
    &file::KIND,
    &kubernetes::KIND,
    &postgres::KIND,
    &mysql::KIND,
    &redis::KIND,
    &mongodb::KIND,
    &dns::KIND,
];
