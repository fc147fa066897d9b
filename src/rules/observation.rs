//! The answer that a fetch returns. Sources make one, and rules judge it. Pure.

use std::borrow::Cow;
use std::time::SystemTime;

use encoding_rs::{CoderResult, Encoding, UTF_8};
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use super::truth::Doubt;
use crate::support::failure::FetchError;
use crate::support::memory_budget::{Claim, OverBudget};
use crate::support::secrets::Secrets;

/// One answer from a source.
#[derive(Default)]
pub struct Observation {
    /// The HTTP status. `None` for a source that has none.
    pub status: Option<u16>,
    pub headers: HeaderMap,
    /// `None` for a file that does not exist, and for a body that did not arrive whole.
    pub body: Option<Vec<u8>>,
    /// A file's modification time. `None` for other sources.
    pub modified: Option<SystemTime>,
    /// What went wrong with an answer that can be judged in part, such as a cut body after a
    /// status. It fails readiness.
    pub fault: Option<FetchError>,
    /// What to hide when a part of the answer is shown.
    pub secrets: Secrets,
    /// The body's share of the memory for answers.
    pub claim: Claim,
}

/// A decoded body, with the claim on its memory if it is a copy.
pub(crate) struct Text<'a> {
    pub text: Cow<'a, str>,
    _claim: Claim,
}

impl Observation {
    /// An answer that has only a body.
    pub fn of_body(body: Vec<u8>) -> Self {
        Self { body: Some(body), ..Self::default() }
    }

    /// A copy with the status and headers alone, for when `fault` keeps the body from being judged.
    pub(crate) fn head(&self, fault: FetchError) -> Self {
        let (headers, secrets) = (self.headers.clone(), self.secrets.clone());
        Self { status: self.status, headers, secrets, fault: Some(fault), ..Self::default() }
    }

    /// Whether it has a status, and that is not 2xx.
    pub(crate) fn has_error_status(&self) -> bool {
        self.status.is_some_and(|status| !(200..300).contains(&status))
    }

    /// The length of the body, in bytes.
    pub(crate) fn size(&self) -> usize {
        self.body.as_ref().map_or(0, Vec::len)
    }

    /// The length of all header values together, in bytes.
    pub(crate) fn header_size(&self) -> usize {
        self.headers.values().map(|value| value.len()).sum()
    }

    /// The body, decoded by its BOM or declared charset. Valid UTF-8 is not copied.
    pub(crate) fn text(&self) -> Result<Text<'_>, Doubt> {
        let body = self.body.as_deref().ok_or(match self.fault {
            Some(_) => Doubt::cannot_tell("no whole body"),
            None => Doubt::unknown("no such file"),
        })?;
        // `None` if the charset that the app declares is not one that we know.
        let declared = self.charset().map_or(Some(UTF_8), Encoding::for_label_no_replacement);
        let (encoding, bom_length) =
            Encoding::for_bom(body).unwrap_or((declared.unwrap_or(UTF_8), 0));
        let body = &body[bom_length..];
        let reads_as_utf8 =
            encoding == UTF_8 || (encoding.is_ascii_compatible() && body.is_ascii());
        let uncopied = if reads_as_utf8 {
            UTF_8.decode_without_bom_handling_and_without_replacement(body)
        } else {
            None
        };
        // Apps declare such things as `utf8mb4`, so an unknown charset is read as UTF-8 if it can be.
        // But real UTF-32 or EBCDIC must not pass a `not`.
        if declared.is_none() && uncopied.as_ref().is_none_or(|text| text.contains('\0')) {
            return Err(Doubt::cannot_tell("a body in an unsupported charset"));
        }
        let mut claim = self.claim.budget().empty_claim();
        let text = match uncopied {
            Some(text) => text,
            None => decode(body, encoding, &mut claim)?.into(),
        };
        Ok(Text { text, _claim: claim })
    }

    /// The charset that `Content-Type` declares. It is found by hand, because MIME parsers refuse a
    /// whole header over one sloppy parameter, and apps send those.
    fn charset(&self) -> Option<&[u8]> {
        let parameters =
            self.headers.get(CONTENT_TYPE)?.as_bytes().split(|byte| b";,".contains(byte));
        parameters.skip(1).find_map(|parameter| {
            let mut words =
                parameter.split(|byte| b"=\"' \t".contains(byte)).filter(|word| !word.is_empty());
            words.next().filter(|name| name.eq_ignore_ascii_case(b"charset")).and(words.next())
        })
    }
}

/// Converts `body` to UTF-8, and grows `claim` to cover the copy. It works in pieces, because
/// encoding_rs would touch three times the body's size at once.
fn decode(
    mut body: &[u8],
    encoding: &'static Encoding,
    claim: &mut Claim,
) -> Result<String, OverBudget> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    // Capacity that is never written takes no memory.
    let mut text = String::with_capacity(body.len() * 3);
    let mut piece = String::with_capacity(8 << 10);
    loop {
        let (result, read, _) = decoder.decode_to_string(body, &mut piece, true);
        claim.cover(text.len() + piece.len())?;
        text.push_str(&piece);
        if result == CoderResult::InputEmpty {
            return Ok(text);
        }
        body = &body[read..];
        piece.clear();
    }
}
