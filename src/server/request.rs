//! The parts of an HTTP request that the two ports read. Pure.

use http::header::{CONTENT_TYPE, HOST, USER_AGENT};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Uri, Version};

/// The header that a request must have to change state. A browser does not let a web page send it
/// to another origin, and no client sends it by accident.
pub const ADMIN_HEADER: HeaderName = HeaderName::from_static("probeshim-admin");

/// A request, with only the headers that matter. It may wait long for a check or a drain, and a
/// hundred parsed headers would take twice as much memory as their text, on top of it.
pub(crate) struct Request {
    pub method: Method,
    pub uri: Uri,
    pub version: Version,
    pub host: Option<HeaderValue>,
    pub user_agent: Option<HeaderValue>,
    pub content_type: Option<HeaderValue>,
    pub has_admin_header: bool,
    /// The body, over HTTP/2. Over HTTP/1 it is not read, and is empty.
    pub body: Vec<u8>,
}

impl From<Parts> for Request {
    fn from(Parts { method, uri, version, headers, .. }: Parts) -> Self {
        let [host, user_agent, content_type] =
            [HOST, USER_AGENT, CONTENT_TYPE].map(|name| headers.get(name).cloned());
        let has_admin_header = headers.get(ADMIN_HEADER).is_some_and(|value| value == "1");
        let body = Vec::new();
        Self { method, uri, version, host, user_agent, content_type, has_admin_header, body }
    }
}

/// Whether a header is present, and its value begins with `start`.
pub(crate) fn starts_with(header: &Option<HeaderValue>, start: &str) -> bool {
    header.as_ref().is_some_and(|value| value.as_bytes().starts_with(start.as_bytes()))
}
