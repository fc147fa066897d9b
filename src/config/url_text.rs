//! A URL's parts as written. Unlike `Url`, this keeps `${NAME}`, and tells no path from `/`.

/// Each part keeps its punctuation, so together they are the whole text.
pub struct UrlText<'a> {
    /// With its `://`.
    pub scheme: &'a str,
    /// With its `@`.
    pub credentials: &'a str,
    /// With its port.
    pub host: &'a str,
    pub path: &'a str,
    /// With its `?`, and any fragment.
    pub query: &'a str,
}

impl<'a> UrlText<'a> {
    pub fn split(text: &'a str) -> Self {
        let (rest, query) = text.split_at(text.find(['?', '#']).unwrap_or(text.len()));
        let (scheme, rest) = rest.split_at(rest.find("://").map_or(0, |at| at + "://".len()));
        let (rest, path) = rest.split_at(rest.find(['/', '\\']).unwrap_or(rest.len()));
        let (credentials, host) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        Self { scheme, credentials, host, path, query }
    }

    pub fn join(&self) -> String {
        [self.scheme, self.credentials, self.host, self.path, self.query].concat()
    }

    pub fn without_secrets(&self) -> String {
        [self.scheme, self.host, self.path].concat()
    }
}
