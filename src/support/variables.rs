//! Finds the references `${NAME}`, `${trim:NAME}` and `${file:PATH}` in a config's strings. Pure.

/// The characters at which a shell splits an unquoted value.
pub(crate) const BLANKS: [char; 3] = [' ', '\t', '\n'];

/// Where `${NAME}` gets its value.
#[derive(Clone, Copy)]
pub enum Env<'a> {
    /// Looks each name up with this function.
    Resolve(&'a dyn Fn(&str) -> Option<String>),
    /// Leaves each reference as it is, for verbs that run away from the pod. Such a config can be
    /// inspected, but not fetched.
    LeaveUnresolved,
}

impl Env<'_> {
    /// The value of a variable, or `None` if variables are left unresolved. It is an error if the
    /// variable is not set.
    pub(crate) fn value_of(self, name: &str) -> Result<Option<String>, String> {
        let Self::Resolve(lookup) = self else {
            return Ok(None);
        };
        lookup(name).map(Some).ok_or_else(|| format!("the environment variable {name} is not set"))
    }
}

/// One piece of a string that may hold references.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Piece<'a> {
    /// Literal text.
    Text(&'a str),
    /// The name in `${NAME}`.
    Variable(&'a str),
    /// The name in `${trim:NAME}`, whose value loses the [`BLANKS`] around it.
    Trimmed(&'a str),
    /// The path in `${file:PATH}`.
    File(&'a str),
    /// A `${` that opens no kind of reference.
    Stray,
}

/// Cuts `template` into text and references. `$${` is the text `${`.
pub(crate) fn pieces(template: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once("${") {
        pieces.push(Piece::Text(before));
        let is_escaped = before.ends_with('$');
        let (piece, after) = if is_escaped {
            // The first `$` is in the text before, so only the brace is left to add.
            (Piece::Text("{"), after)
        } else {
            reference(after).unwrap_or((Piece::Stray, after))
        };
        pieces.push(piece);
        rest = after;
    }
    pieces.push(Piece::Text(rest));
    pieces.retain(|piece| *piece != Piece::Text(""));
    pieces
}

/// Reads the reference at the start of `text`, whose `${` has been taken off. Also returns the text
/// that follows it.
fn reference(text: &str) -> Option<(Piece<'_>, &str)> {
    let (inside, after) = text.split_at(text.find(['{', '}'])?);
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let piece = match inside.split_once(':') {
        Some(("file", path)) if !path.is_empty() => Piece::File(path),
        Some(("trim", name)) if is_name(name) => Piece::Trimmed(name),
        None if is_name(inside) => Piece::Variable(inside),
        _ => return None,
    };
    Some((piece, after.strip_prefix('}')?))
}

#[cfg(test)]
mod tests {
    use super::Piece::{File, Stray, Text, Trimmed, Variable};
    use super::*;

    #[test]
    fn references_are_found_and_a_doubled_dollar_is_text() {
        assert_eq!(pieces("a${B}${file:/c d}"), [Text("a"), Variable("B"), File("/c d")]);
        assert_eq!(pieces("${trim:B}${trim:}"), [Trimmed("B"), Stray, Text("trim:}")]);
        assert_eq!(pieces("$${B}"), [Text("$"), Text("{"), Text("B}")]);
        assert_eq!(pieces("${2}${}"), [Stray, Text("2}"), Stray, Text("}")]);
    }
}
