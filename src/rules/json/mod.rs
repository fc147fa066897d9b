//! The `json` subject: JSONPath (RFC 9535), over just the parts of a body that a check's paths can
//! reach.
//!
//! At load, `parse` turns each path into the types of `path`, and `matcher` merges a check's paths.
//! For each body, `index` checks the text and builds a `document`, on which `select` runs each
//! path.
//!
//! jsonpath-rust only parses the paths. To evaluate them, that crate needs the whole tree in
//! memory, cannot be cut off, and gets nested filters and `count` wrong.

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

pub(crate) use document::Document;
pub(crate) use matcher::PathMatcher;
pub(crate) use path::JsonPath;
