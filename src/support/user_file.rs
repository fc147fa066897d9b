//! Reads a file that a user saved: a config or manifests.

use std::io::{self, Read};

use super::text;

/// Reads all of `file` as text, in UTF-8 or in UTF-16 with a BOM. The error says why it cannot be
/// read, as when it has more than `limit` bytes.
pub(crate) fn read(file: io::Result<impl Read>, limit: usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    file.and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read: {error}"))?;
    if bytes.len() > limit {
        return Err(format!("too large: over {}", text::size(limit)));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, encoding, true) => {
            // The decoder has put U+FFFD in place of the first bad byte.
            let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
            Err(format!("line {line} is not valid {}; save the file as UTF-8", encoding.name()))
        }
    }
}
