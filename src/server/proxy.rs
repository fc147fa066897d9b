//! Measures the PROXY protocol prefix that some load balancers send before a request, so that it
//! can be skipped. Its addresses could be forged, so they are never read. Pure.

/// The start of a version 1 prefix, which is one line of text.
const V1: &[u8] = b"PROXY ";
/// The longest that such a line may be.
const V1_MAX: usize = 107;
/// The start of a version 2 prefix, which is binary.
const V2: &[u8] = b"\r\n\r\n\0\r\nQUIT\n";
/// The size of its fixed part, whose last two bytes give the length of the rest.
const V2_HEAD: usize = 16;

/// What a connection's first bytes say about its prefix.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Prefix {
    /// This many bytes are to be skipped, or 0 if there is no prefix. They may not all have
    /// arrived.
    Length(usize),
    /// Too few bytes have arrived to tell.
    NeedMore,
}

/// Measures the prefix from the bytes that a connection has sent so far.
pub(crate) fn measure(start: &[u8]) -> Prefix {
    let begins_like = |signature: &[u8]| start.iter().zip(signature).all(|(a, b)| a == b);
    if begins_like(V2) {
        return match start.get(V2_HEAD - 2..V2_HEAD) {
            Some(&[high, low]) => {
                Prefix::Length(V2_HEAD + usize::from(u16::from_be_bytes([high, low])))
            }
            _ => Prefix::NeedMore,
        };
    }
    if !begins_like(V1) {
        return Prefix::Length(0);
    }
    match start.iter().take(V1_MAX).position(|&byte| byte == b'\n') {
        Some(end) => Prefix::Length(end + 1),
        None if start.len() < V1_MAX => Prefix::NeedMore,
        // The HTTP parser will refuse it.
        None => Prefix::Length(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_bytes_never_change_an_answer_and_few_are_needed() {
        let mut rng = fastrand::Rng::with_seed(107);
        for _ in 0..3000 {
            let opening = [V1, V2, b"GET / ", b""][rng.usize(..4)];
            let mut bytes = opening[..opening.len().min(rng.usize(..20))].to_vec();
            bytes.extend((0..200).map(|_| rng.u8(..)));
            let answer = measure(&bytes);
            assert!(matches!(answer, Prefix::Length(..=65_551)), "{bytes:?}");
            for cut in 0..bytes.len() {
                let early = measure(&bytes[..cut]);
                assert!(
                    early == answer || (early == Prefix::NeedMore && cut < V1_MAX),
                    "{bytes:?} cut at {cut}"
                );
            }
        }
    }

    #[test]
    fn prefixes_are_measured() {
        assert_eq!(measure(b"PROXY UNKNOWN\r\nGET"), Prefix::Length(15));
        assert_eq!(measure(&[V2, &[0x20, 0, 1, 2]].concat()), Prefix::Length(16 + 258));
        assert_eq!(measure(b"POST /"), Prefix::Length(0));
    }
}
