//! Works around two things that JSON allows and jiter refuses: half an emoji, as Java writes when
//! it cuts a string, and a number of thousands of digits.

use crate::rules::value::NUMERALS;

/// A run of this many digits is shortened. jiter's limit is a little higher.
const MAX_DIGITS: usize = 4000;
/// How much of such a run stays. It keeps a `\u` escape whole, if the digits are in a string.
const KEPT_DIGITS: usize = 8;

/// Whether `text` may have either thing, so that [`copy_for_jiter`] is worth a try.
pub(crate) fn may_help(text: &str) -> bool {
    let mut runs = text.as_bytes().split(|byte| !byte.is_ascii_digit());
    text.contains("\\u") || runs.any(|run| run.len() > MAX_DIGITS)
}

/// Returns a copy that has neither, with every value at the same offset. The copy is only indexed,
/// and values are still read from `text`.
pub(crate) fn copy_for_jiter(text: &str) -> Vec<u8> {
    let mut copy = text.as_bytes().to_vec();
    // A surrogate's escape, `\ud800` to `\udfff`, becomes that of an ordinary character.
    for at in memchr::memmem::find_iter(text.as_bytes(), br"\u") {
        if let Some([first @ (b'd' | b'D'), b'8' | b'9' | b'a'..=b'f' | b'A'..=b'F']) =
            copy.get_mut(at + 2..at + 4)
        {
            *first = b'0';
        }
    }
    for number in copy.split_mut(|byte| !NUMERALS.contains(byte)) {
        let digits = number.iter().skip(1).take_while(|byte| byte.is_ascii_digit()).count();
        if digits >= MAX_DIGITS {
            number[KEPT_DIGITS..].fill(b' ');
        }
    }
    copy
}
