//! Builds the HTTP responses of both ports. Pure.

use http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use hyper::body::Bytes;

/// Makes a plain text response.
pub(crate) fn plain(status: StatusCode, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = of_type("text/plain", body);
    *response.status_mut() = status;
    response
}

/// Makes a 200 response that no cache may keep.
pub(crate) fn of_type(content_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    response
}

pub(crate) fn not_found() -> Response<Bytes> {
    plain(StatusCode::NOT_FOUND, "not found")
}

/// Makes a 405 response. `allowed` lists the methods that the path takes.
pub(crate) fn wrong_method(allowed: &'static str) -> Response<Bytes> {
    let mut response = plain(StatusCode::METHOD_NOT_ALLOWED, format!("use one of {allowed}"));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
    response
}
