//! Why a text is not valid YAML, in words that show no part of any value.

use granit_parser::{ErrorKind, ScanError};

/// How deeply maps and lists may nest.
pub(crate) const MAX_DEPTH: usize = 100;

/// Why a text cannot be read, and on which line. It holds no part of any value, so it is safe to
/// print.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct YamlError {
    pub line: usize,
    pub message: String,
}

/// The message for a document that passes [`MAX_DEPTH`].
pub(super) fn too_deep() -> String {
    format!("nested more than {MAX_DEPTH} levels deep")
}

/// Rewords the parser's error where that would mislead, or would show a part of a value.
pub(super) fn explain(text: &str, error: &ScanError) -> YamlError {
    let is_tabbed = |line: &str| line.trim_start_matches(' ').starts_with('\t');
    let mut line = error.marker().line();
    if *error.kind() == ErrorKind::TabInPlainScalar {
        // The parser marks where the value before the tab starts.
        line += text.lines().skip(line).position(is_tabbed).map_or(0, |later| later + 1);
    }
    let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let message = match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(),
        _ if is_tabbed(written) => "YAML is indented with spaces, not tabs".into(),
        _ if written.starts_with("```") => "this is a Markdown fence, not YAML; remove it".into(),
        _ if text.lines().take(line).any(|earlier| earlier.contains(":\u{a0}")) => {
            "a key on this line or above has a no-break space after its colon; use a plain space"
                .into()
        }
        // The parser's own message shows the character.
        ErrorKind::UnexpectedCharacter { .. } => {
            "a character that cannot stand here; quote the value".into()
        }
        ErrorKind::UnknownAnchor => "an alias with no anchor; quote text that starts with *".into(),
        kind => kind.to_string(),
    };
    YamlError { line, message }
}
