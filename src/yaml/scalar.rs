//! What a scalar means, by its spelling, quoting and tag.

use granit_parser::Tag;

use super::line_breaks::SEPARATORS;
use super::tree::{Kind, Scalar, flag};

/// Which kind of file is read. They differ in repeated keys, numbers and comments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// A repeated key is an error, and numbers keep their spelling: `1.10` is not `1.1`.
    Config,
    /// The last of a repeated or merged key wins, as in kubectl. Comments are kept.
    Manifest,
}

/// Decides a scalar's type. `is_plain` is whether it had no quotes. In a manifest, a null, boolean
/// or number also gets its usual spelling. The error names no part of the value, which may be a
/// secret.
pub(super) fn resolve(
    text: String,
    is_plain: bool,
    tag: Option<&Tag>,
    dialect: Dialect,
) -> Result<Scalar, &'static str> {
    let kind = match tag.map(core_name).as_deref() {
        None if is_plain => kind_of_plain(&text),
        Some("binary") => Kind::Binary,
        Some("merge") if text == "<<" => Kind::Plain,
        Some(name @ ("null" | "bool" | "int" | "float")) => match (name, kind_of_plain(&text)) {
            ("null", Kind::Null) => Kind::Null,
            ("bool", Kind::Bool) => Kind::Bool,
            ("int" | "float", Kind::Number) => Kind::Number,
            // `!!bool yes` and `!!int 0644` mean to kubectl what they do with no tag.
            ("bool", Kind::Plain) if flag(&text).is_some() => Kind::Plain,
            ("int" | "float", Kind::Plain) if is_digits(&text.replace('_', "")) => Kind::Plain,
            _ => return Err("the value is not of the type that its !!tag names"),
        },
        // To kubectl any other tag marks text, even a misspelt one such as `!!string`.
        _ => Kind::Quoted,
    };
    let text = match (dialect, kind) {
        (Dialect::Manifest, Kind::Null) => "null".into(),
        (Dialect::Manifest, Kind::Bool) => text.to_ascii_lowercase(),
        (Dialect::Manifest, Kind::Number) => decimal(&text).unwrap_or(text),
        _ => text,
    };
    Ok(Scalar { text, kind })
}

/// The name of one of YAML's own tags, such as `int` for `!!int`. Empty for any other tag.
fn core_name(tag: &Tag) -> String {
    tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default().into()
}

/// Whether this is `!name`, as opposed to `!!name`.
pub(super) fn is_local(tag: &Tag) -> bool {
    let (handle, suffix) = tag.parts();
    if handle.is_empty() { suffix } else { handle }.starts_with('!')
}

/// The type of a scalar that has no quotes and no tag. One with a line break must be quoted to be
/// written again.
fn kind_of_plain(text: &str) -> Kind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Kind::Bool,
        _ if decimal(text).is_some() => Kind::Number,
        _ if text.contains('\n') || !text.is_ascii() && text.contains(SEPARATORS) => Kind::Quoted,
        _ => Kind::Plain,
    }
}

/// Whether `text` is decimal digits, with or without a sign.
fn is_digits(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number in its usual spelling: `0x1F` is `31`. Readers disagree on `0644`, so it is not one.
pub(crate) fn decimal(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let sign = if text.starts_with('-') { "-" } else { "" };
    let (digits, radix) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        Some(_) if unsigned.starts_with('0') && is_digits(unsigned) => return None,
        _ => (unsigned, 10),
    };
    match (u128::from_str_radix(digits, radix), unsigned) {
        (Ok(_), _) if digits.starts_with('+') => None,
        (Ok(0), _) => Some("0".into()),
        (Ok(whole), _) => Some(format!("{sign}{whole}")),
        (_, ".inf" | ".Inf" | ".INF") => Some(format!("{sign}.inf")),
        (_, ".nan" | ".NaN" | ".NAN") if unsigned == text => Some(".nan".into()),
        _ => {
            text.parse().ok().filter(|real: &f64| real.is_finite()).map(|real| format!("{real:?}"))
        }
    }
}
