//! Splits a URL into its parts as they are written. Unlike `Url`, this keeps a `${NAME}`, and tells
//! an absent path from `/`. Pure.

/// The parts of a URL. Each keeps its punctuation, so together they are the whole text.
pub(crate) struct UrlText<'a> {
    /// The scheme, with its `://`.
    pub scheme: &'a str,
    /// The user and password, with their `@`.
    pub credentials: &'a str,
    /// The host, with its port.
    pub host: &'a str,
    pub path: &'a str,
    /// The query, with its `?` and any fragment.
    pub query: &'a str,
}

impl<'a> UrlText<'a> {
    /// Splits any text. A part that it lacks is empty.
    pub(crate) fn split(text: &'a str) -> Self {
        let masked = without_references(text);
        let query_at = masked.find(['?', '#']).unwrap_or(text.len());
        let credentials_at = masked[..query_at].find("://").map_or(0, |at| at + "://".len());
        let path_at = masked[credentials_at..query_at]
            .find(['/', '\\'])
            .map_or(query_at, |at| credentials_at + at);
        let host_at = masked[credentials_at..path_at]
            .rfind('@')
            .map_or(credentials_at, |at| credentials_at + at + 1);
        Self {
            scheme: &text[..credentials_at],
            credentials: &text[credentials_at..host_at],
            host: &text[host_at..path_at],
            path: &text[path_at..query_at],
            query: &text[query_at..],
        }
    }

    pub(crate) fn join(&self) -> String {
        [self.scheme, self.credentials, self.host, self.path, self.query].concat()
    }

    /// The URL without its credentials and its query.
    pub(crate) fn without_secrets(&self) -> String {
        [self.scheme, self.host, self.path].concat()
    }
}

/// Blanks out each `${file:PATH}`, so that its slashes are not taken for the URL's. The copy has
/// the same length, so an offset in it is the same offset in `text`.
fn without_references(text: &str) -> String {
    let mut parts = text.split("${file:");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |masked, part| {
        let end = part.find('}').unwrap_or(0);
        masked + &"_".repeat("${file:".len() + end) + &part[end..]
    })
}
