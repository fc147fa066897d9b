//! Repairs the syntax that kubectl's YAML 1.1 reader accepts and our YAML 1.2 parser does not.

use granit_parser::{ErrorKind, Options, ScanError, Scanner, StrInput, TokenType};

/// The most repairs for one document. Each costs one more reading of it.
pub(super) const MAX_REPAIRS: usize = 32;

/// The parser's options that bring it closest to kubectl.
pub(super) fn options(emit_comments: bool) -> Options {
    granit_parser::options! {
        emit_comments: emit_comments,
        max_buffered_comment_events: usize::MAX,
        block_scalar_eof_without_line_feed: true,
        bom_inside_document_as_content: true,
    }
}

/// Rewrites `text` to avoid `error`, if kubectl would have had no such error. Every value stays on
/// its line.
pub(super) fn repair(text: &str, error: &ScanError) -> Option<String> {
    let (before, after) = text.split_at_checked(error.marker().byte_offset()?)?;
    match error.kind() {
        // `"value"# comment`
        ErrorKind::CommentNotSeparated => Some(format!("{before} {after}")),
        // `[wget, -O, -, URL]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            Some(format!("{before}'-'{}", after.strip_prefix('-')?))
        }
        // A block scalar's `|` on a line of its own, as far left as its key.
        ErrorKind::SimpleKeyExpected if after.starts_with(['|', '>']) => {
            Some(format!("{before} {after}"))
        }
        // A comment after an empty block scalar.
        ErrorKind::InvalidBlockScalarIndent if after.starts_with('#') => {
            Some(format!("{}{after}", before.trim_end_matches(' ')))
        }
        ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar => without_tabs_in_brackets(text, before.rfind('\n')?),
        _ => None,
    }
}

/// Turns the tabs that indent lines between brackets into spaces, from the offset `start` on.
/// kubectl allows those, and pasted JSON has them. `None` if there are none.
fn without_tabs_in_brackets(text: &str, start: usize) -> Option<String> {
    let mut spaced = text[..start].to_owned();
    for line in text[start..].split_inclusive('\n') {
        let content = line.trim_start_matches([' ', '\t']);
        spaced.extend(std::iter::repeat_n(' ', line.len() - content.len()));
        spaced.push_str(content);
    }
    // Each stretch between two brackets is copied from `spaced` if it is inside some, else from `text`.
    let mut repaired = String::new();
    let mut depth = 0usize;
    for token in Scanner::with_options(StrInput::new(&spaced), options(false)).map_while(Result::ok)
    {
        let (span, token) = token.into_parts();
        let step = match token {
            TokenType::FlowSequenceStart { .. } | TokenType::FlowMappingStart { .. } => 1,
            TokenType::FlowSequenceEnd { .. } | TokenType::FlowMappingEnd { .. } => -1,
            _ => continue,
        };
        let source = if depth > 0 { &spaced } else { text };
        repaired
            .push_str(source.get(repaired.len()..span.start.byte_offset()?).unwrap_or_default());
        depth = depth.saturating_add_signed(step);
    }
    repaired.push_str(&text[repaired.len()..]);
    (repaired != text).then_some(repaired)
}
