//! Answers the admin port, which shows the status to people and programs, and starts and ends a
//! manual drain.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use http::uri::Authority;
use http::{HeaderValue, Method, Response, StatusCode, Uri};
use hyper::body::Bytes;
use serde::Serialize;

use super::connections::Caller;
use super::handler::Handler;
use super::page;
use super::request::Request;
use super::response::{not_found, of_type, plain, wrong_method};
use crate::sidecar::Sidecar;
use crate::sidecar::drain::Cause;

/// How many connections the port keeps open.
pub const MAX_CONNECTIONS: usize = 32;

/// The handler of the admin port.
pub struct AdminPort(pub Arc<Sidecar>);

impl Handler for AdminPort {
    async fn handle(&self, request: Request, caller: &Caller) -> Response<Bytes> {
        let changes_state = matches!(request.method, Method::POST | Method::DELETE);
        let host = request.host.as_ref().map(HeaderValue::as_bytes);
        let host = host.or_else(|| Some(request.uri.host()?.as_bytes()));
        let mut response = if !host.is_none_or(is_local_name) {
            plain(StatusCode::FORBIDDEN, "call the admin port as localhost, or by its address\n")
        } else if changes_state && !request.has_admin_header {
            plain(StatusCode::FORBIDDEN, "this needs the header Probeshim-Admin: 1\n")
        } else {
            self.route(&request, caller).await
        };
        for (name, value) in [
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (
                CONTENT_SECURITY_POLICY,
                "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
            ),
        ] {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        crate::support::memory::release_memory_soon();
        response
    }
}

impl AdminPort {
    async fn route(&self, request: &Request, caller: &Caller) -> Response<Bytes> {
        let Self(sidecar) = self;
        match (&request.method, request.uri.path()) {
            (&Method::GET | &Method::HEAD, "/") => {
                of_type("text/html; charset=utf-8", page::render(&sidecar.status().0))
            }
            (&Method::GET | &Method::HEAD, "/status") => json(&sidecar.status().0),
            (&Method::POST, "/drain") => {
                let cause =
                    if has_flag(&request.uri, "hook") { Cause::Hook } else { Cause::Command };
                sidecar.drainer.add_cause(cause);
                if has_flag(&request.uri, "wait") && caller.try_to_wait_for_drain(0) {
                    sidecar.drainer.wait().await;
                }
                json(&sidecar.drainer.status())
            }
            (&Method::DELETE, "/drain") => {
                sidecar.drainer.remove_cause(&Cause::Command);
                json(&sidecar.drainer.status())
            }
            (_, "/" | "/status") => wrong_method("GET, HEAD"),
            (_, "/drain") => wrong_method("POST, DELETE"),
            _ => not_found(),
        }
    }
}

/// Whether a `Host` is an address, or a name that no public DNS can hold. A site that points its
/// own name at 127.0.0.1 could otherwise use an operator's port-forward.
fn is_local_name(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !name.contains('.') || name.ends_with(".localhost") || name.parse::<IpAddr>().is_ok()
    })
}

/// Whether the query has `flag` as one of its parts, as `?wait&hook` has `hook`.
fn has_flag(uri: &Uri, flag: &str) -> bool {
    uri.query().unwrap_or_default().split('&').any(|part| part == flag)
}

fn json(value: &impl Serialize) -> Response<Bytes> {
    match serde_json::to_vec(value) {
        Ok(body) => of_type("application/json", body),
        Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    }
}
