//! A YAML tree that remembers line numbers, quoting and comments, for configs and manifests. Pure.

mod build;
mod comment;
mod edit_comments;
pub mod field;
mod lenient;
mod line_breaks;
mod problem;
mod read;
mod scalar;
pub mod settings;
mod split;
#[cfg(test)]
mod tests;
mod tree;
mod write;

pub(crate) use build::node;
pub use problem::Problem;
pub use read::{MAX_DEPTH, YamlError, read};
pub use scalar::{Dialect, decimal};
pub use split::{Piece, split};
pub use tree::{Key, Kind, Map, Node, Scalar, Value};
pub use write::{write, write_with_comments};
