//! JSONPath (RFC 9535) over just the parts of a body that a check's paths can reach.
//!
//! jsonpath-rust parses the paths. Evaluation is done here, because that crate needs the whole
//! tree in memory, cannot be cut off, and gets nested filters and `count` wrong.

mod document;
mod i_regexp;
mod index;
mod lenient;
mod matcher;
mod node_list;
mod parse;
mod path;
mod select;
#[cfg(test)]
mod tests;

pub use document::Document;
pub use matcher::PathMatcher;
pub use path::JsonPath;
