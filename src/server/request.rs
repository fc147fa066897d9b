//! What the ports read of a request. Pure.

use http::header::{CONTENT_TYPE, HOST, USER_AGENT};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Uri, Version};

/// Requests that change state must have this header. A browser does not let a web page send it to
/// another origin, and no client sends it by accident.
pub const ADMIN_HEADER: HeaderName = HeaderName::from_static("probeshim-admin");

/// It may wait for a check or a drain, so it keeps no other parsed header: a hundred of them take
/// twice as much memory as their text, on top of it.
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub version: Version,
    pub host: Option<HeaderValue>,
    pub user_agent: Option<HeaderValue>,
    pub content_type: Option<HeaderValue>,
    pub has_admin_header: bool,
    /// Over HTTP/1 it is not read, and is empty.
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

pub fn starts_with(header: &Option<HeaderValue>, start: &str) -> bool {
    header.as_ref().is_some_and(|value| value.as_bytes().starts_with(start.as_bytes()))
}
