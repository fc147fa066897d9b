//! Reads the text of one YAML document into a tree, accepting what kubectl accepts.

use std::borrow::Cow;

use super::error::{YamlError, explain};
use super::from_events::{ReadError, Reader};
use super::lenient;
use super::line_breaks::{LineBreaks, NEXT_LINE, has_old_breaks};
use super::scalar::Dialect;
use super::tree::Node;

/// Reads one document.
pub fn read(text: &str, dialect: Dialect) -> Result<Node, YamlError> {
    let text = text.trim_start_matches('\u{feff}');
    if !has_old_breaks(text) {
        return read_with_repairs(text, dialect, &LineBreaks::default());
    }
    let (with_newlines, breaks) = LineBreaks::replace_in(text);
    match read_with_repairs(&with_newlines, dialect, &breaks) {
        // A config need not pass kubectl, so it may hold a separator where only YAML 1.2 allows one.
        Err(_) if dialect == Dialect::Config => {
            read_with_repairs(&text.replace(NEXT_LINE, "\n"), dialect, &LineBreaks::default())
        }
        result => result,
    }
}

/// Reads `text`, and tries again each time that a syntax error is one which kubectl would accept.
fn read_with_repairs(text: &str, dialect: Dialect, breaks: &LineBreaks) -> Result<Node, YamlError> {
    let mut text = Cow::Borrowed(text);
    let mut repairs = 0;
    loop {
        let error = match Reader::new(&text, dialect, breaks).document() {
            Ok(root) => return Ok(root),
            Err(ReadError::Refused(error)) => return Err(error),
            Err(ReadError::Syntax(error)) => error,
        };
        repairs += 1;
        match lenient::repair(&text, &error) {
            Some(repaired) if repairs <= lenient::MAX_REPAIRS => text = repaired.into(),
            _ => return Err(explain(&text, &error)),
        }
    }
}
