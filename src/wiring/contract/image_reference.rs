//! Checks an image's reference by the kubelet's grammar. A pod with any other reference is created,
//! but never starts.

const EXPECTED: &str = "expected an image, as in registry.example/probeshim:TAG";
const LONGEST_TAG: usize = 128;
/// Each algorithm that a digest may name, with the number of its hex digits.
const DIGESTS: [(&str, usize); 3] = [("sha256:", 64), ("sha384:", 96), ("sha512:", 128)];

/// Refuses a text that is not of the form `[HOST/]PATH[:TAG][@DIGEST]`.
pub fn parse_image(text: &str) -> Result<String, String> {
    let (rest, digest) = split_off(text, '@');
    let path_and_tag = match rest.split_once('/') {
        Some((first, rest)) if is_host(first) => rest,
        _ => rest,
    };
    let (path, tag) = split_off(path_and_tag, ':');
    if !path.split('/').all(is_path_segment) || !tag.is_none_or(is_tag) {
        let has_capitals = path.contains(|c: char| c.is_ascii_uppercase());
        let hint = if has_capitals { ", with a repository in lower case" } else { "" };
        return Err(format!("{EXPECTED}{hint}"));
    }
    if !digest.is_none_or(is_digest) {
        return Err("expected a whole digest after the @, as in sha256: and 64 hex digits".into());
    }
    Ok(text.into())
}

/// The text before the first `separator`, and the text after it if there is one.
fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn is_host(text: &str) -> bool {
    let name = match text.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => text,
    };
    let is_ipv6 = name.starts_with('[') && name.ends_with(']');
    let punctuation = if is_ipv6 { "[:]" } else { ".-" };
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_path_segment(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |it: &str| matches!(it, "." | "_" | "__") || it.chars().all(|c| c == '-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_separator)
}

fn is_tag(text: &str) -> bool {
    (1..=LONGEST_TAG).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_digest(text: &str) -> bool {
    let is_hex = |digits: &str| digits.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'));
    DIGESTS.iter().any(|(prefix, length)| {
        text.strip_prefix(prefix).is_some_and(|digits| digits.len() == *length && is_hex(digits))
    })
}

#[cfg(test)]
mod tests {
    use super::parse_image;

    #[test]
    fn only_what_a_kubelet_can_read_is_an_image() {
        let pinned = format!("r.example/probeshim:1@sha256:{}", "0a".repeat(32));
        for (text, is_valid) in [
            ("probeshim", true),
            ("Registry.example:5000/a__b/probe--shim:0.3.0-RC_1", true),
            ("[::1]:5000/probeshim:1", true),
            ("my_team/probeshim", true),
            (&pinned, true),
            (&pinned[..pinned.len() - 1], false),
            ("r.example/Probeshim:1", false),
            ("r.example/probeshim:0.3.0:0.3.1", false),
            ("r.example/probeshim:sha256:00", false),
            ("r.example/probeshim-:1", false),
            ("r.example/probeshim:-1", false),
            ("https://r.example/probeshim", false),
            (":0.3.0", false),
            ("", false),
        ] {
            assert_eq!(parse_image(text).is_ok(), is_valid, "{text}");
        }
    }
}
