//! A YAML tree that remembers line numbers, quoting and comments, for configs and manifests. Pure.
//!
//! [`read()`] makes a [`Node`] from text, and [`write()`] does the reverse. [`field`] reads typed
//! values from a config's tree, with errors that name the key.

mod build;
mod comment;
mod duration;
mod edit_comments;
mod error;
pub(crate) mod field;
mod from_events;
mod lenient;
mod line_breaks;
mod problem;
mod read;
mod scalar;
pub(crate) mod settings;
mod split;
#[cfg(test)]
mod tests;
mod tree;
mod write;

pub(crate) use build::node;
pub(crate) use error::YamlError;
pub(crate) use problem::Problem;
pub use read::read;
pub use scalar::Dialect;
pub(crate) use scalar::decimal;
pub use split::{Piece, split};
pub use tree::Node;
pub(crate) use tree::{Kind, Map, Scalar, Value};
pub use write::write;
pub(crate) use write::write_with_comments;
