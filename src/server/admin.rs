//! The admin port: status for people and programs, and the drain switch.

use std::net::IpAddr;
use std::sync::Arc;

use http::header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use http::uri::Authority;
use http::{HeaderValue, Method, Response, StatusCode};
use hyper::body::Bytes;
use serde::Serialize;

use super::connections::Caller;
use super::listener::Handler;
use super::page;
use super::request::Request;
use super::response::{not_found, of_type, plain, wrong_method};
use crate::sidecar::Sidecar;
use crate::sidecar::drain::Cause;

pub const MAX_CONNECTIONS: usize = 32;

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
        let is_asked =
            |word| request.uri.query().is_some_and(|it| it.split('&').any(|it| it == word));
        match (&request.method, request.uri.path()) {
            (&Method::GET | &Method::HEAD, "/") => {
                of_type("text/html; charset=utf-8", page::render(&sidecar.status().0))
            }
            (&Method::GET | &Method::HEAD, "/status") => json(&sidecar.status().0),
            (&Method::POST, "/drain") => {
                let cause = if is_asked("hook") { Cause::Hook } else { Cause::Command };
                sidecar.drainer.set_cause(cause, true);
                if is_asked("wait") && caller.try_hold(0) {
                    sidecar.drainer.wait().await;
                }
                json(&sidecar.drainer.status())
            }
            (&Method::DELETE, "/drain") => {
                sidecar.drainer.set_cause(Cause::Command, false);
                json(&sidecar.drainer.status())
            }
            (_, "/" | "/status") => wrong_method("GET, HEAD"),
            (_, "/drain") => wrong_method("POST, DELETE"),
            _ => not_found(),
        }
    }
}

/// A site that points its own name at 127.0.0.1 could otherwise use an operator's port-forward.
fn is_local_name(host: &[u8]) -> bool {
    Authority::try_from(host).is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !name.contains('.') || name.ends_with(".localhost") || name.parse::<IpAddr>().is_ok()
    })
}

fn json(value: &impl Serialize) -> Response<Bytes> {
    match serde_json::to_vec(value) {
        Ok(body) => of_type("application/json", body),
        Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    }
}
