//! Answers the admin port, which shows the status to people and programs, and starts and ends a
//! manual drain or a snooze.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::routing::{get, post};
use axum::{Extension, Router};
use http::header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use http::uri::Authority;
use http::{HeaderValue, Method, Response, StatusCode, Uri};
use hyper::body::Bytes;
use serde::Serialize;
use tower::ServiceExt;

use super::connections::Caller;
use super::handler::Handler;
use super::page;
use super::request::Request;
use super::response::{not_found, of_type, plain};
use crate::sidecar::Sidecar;
use crate::sidecar::drain::Cause;
use crate::sidecar::snooze::parse_snooze;
use crate::support::memory;

/// How many connections the port keeps open.
pub(crate) const MAX_CONNECTIONS: usize = 32;

/// The page may load nothing and run nothing, and no other site may frame it.
const PAGE_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";

/// The handler of the admin port. It refuses callers that may be a web page, and routes the rest.
pub(crate) struct AdminPort(Router);

impl AdminPort {
    pub(crate) fn new(sidecar: Arc<Sidecar>) -> Self {
        let wrong_method = || plain(StatusCode::METHOD_NOT_ALLOWED, "method not allowed");
        let router = Router::new()
            .route("/", get(show_page))
            .route("/status", get(show_status))
            .route("/drain", post(start_drain).delete(resume))
            .route("/evidence", get(show_evidence))
            .route("/snooze", post(start_snooze))
            .method_not_allowed_fallback(async move || wrong_method().map(Body::from))
            .fallback(async || not_found().map(Body::from));
        Self(router.with_state(sidecar))
    }

    /// Has the router answer a request, and collects the answer's body.
    async fn route(&self, request: Request, caller: &Caller) -> Response<Bytes> {
        let mut routed = http::Request::new(Body::empty());
        *routed.method_mut() = request.method;
        *routed.uri_mut() = request.uri;
        routed.extensions_mut().insert(caller.clone());
        let Ok(response) = self.0.clone().oneshot(routed).await;
        let (head, body) = response.into_parts();
        match axum::body::to_bytes(body, usize::MAX).await {
            Ok(body) => Response::from_parts(head, body),
            Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        }
    }
}

impl Handler for AdminPort {
    async fn handle(&self, request: Request, caller: &Caller) -> Response<Bytes> {
        let mut response = match why_forbidden(&request) {
            Some(why) => plain(StatusCode::FORBIDDEN, why),
            None => self.route(request, caller).await,
        };
        let headers = response.headers_mut();
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(PAGE_POLICY));
        memory::release_memory_soon();
        response
    }
}

async fn show_page(State(sidecar): State<Arc<Sidecar>>) -> Response<Body> {
    sidecar.refresh_uncalled_checks().await;
    let (status, _) = sidecar.status();
    of_type("text/html; charset=utf-8", page::render(&status)).map(Body::from)
}

async fn show_status(State(sidecar): State<Arc<Sidecar>>) -> Response<Body> {
    sidecar.refresh_uncalled_checks().await;
    let (status, _) = sidecar.status();
    json(&status)
}

async fn show_evidence(State(sidecar): State<Arc<Sidecar>>) -> Response<Body> {
    let answer = sidecar.recorder.text();
    answer.map_or_else(not_found, |text| of_type("text/plain; charset=utf-8", text)).map(Body::from)
}

/// Starts a drain. With `?hook` it is the sidecar's preStop hook that asks, and with `?wait` the
/// answer comes when the drain is over. With `?skip` it only releases the app's hooks, for good.
async fn start_drain(
    State(sidecar): State<Arc<Sidecar>>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Response<Body> {
    if has_flag(&uri, "skip") {
        sidecar.drainer.release_waiting_requests().await;
        return json(&sidecar.drainer.status());
    }
    let cause = if has_flag(&uri, "hook") { Cause::Hook } else { Cause::Command };
    if cause == Cause::Command && sidecar.drainer.is_ignored_by_readiness() {
        let why = "no readiness probe of this pod calls the sidecar, so a drain cannot take the pod \
            out of its Services; give a check a ready list, and set the annotation probeshim/probes \
            to readiness or all\n";
        return plain(StatusCode::CONFLICT, why).map(Body::from);
    }
    sidecar.drainer.add_cause(cause);
    if has_flag(&uri, "wait") && caller.try_to_wait_for_drain(0) {
        sidecar.drainer.wait().await;
    }
    json(&sidecar.drainer.status())
}

/// Starts a snooze of the length in `?for=`, and answers with the status.
async fn start_snooze(State(sidecar): State<Arc<Sidecar>>, uri: Uri) -> Response<Body> {
    let length = uri.query().and_then(|query| query.strip_prefix("for="));
    let length = length.ok_or("say for how long, as in /snooze?for=30m".into());
    match length.and_then(parse_snooze) {
        Err(why) => plain(StatusCode::BAD_REQUEST, why).map(Body::from),
        Ok(_) if !sidecar.may_decide_liveness() => {
            let why = "no liveness probe of this pod calls the sidecar, so a snooze would not prevent a restart; give a check a live list, and set the annotation probeshim/probes to all";
            plain(StatusCode::CONFLICT, why).map(Body::from)
        }
        Ok(length) => {
            sidecar.snooze.start(length);
            show_status(State(sidecar)).await
        }
    }
}

/// Ends a manual drain, and a snooze.
async fn resume(State(sidecar): State<Arc<Sidecar>>) -> Response<Body> {
    sidecar.snooze.end();
    sidecar.drainer.remove_cause(&Cause::Command);
    json(&sidecar.drainer.status())
}

/// Returns why a request is refused, if a web page in an operator's browser could have sent it.
fn why_forbidden(request: &Request) -> Option<&'static str> {
    // HTTP/2 has the host in the URI, and not in a header.
    let host = request.host.as_ref().map(HeaderValue::as_bytes);
    let host = host.or(request.uri.host().map(str::as_bytes));
    if !host.is_none_or(is_local_name) {
        return Some("call the admin port as localhost, or by its IP address\n");
    }
    let changes_state = matches!(request.method, Method::POST | Method::DELETE);
    if changes_state && !request.has_admin_header {
        return Some("POST and DELETE need the header Probeshim-Admin: 1\n");
    }
    None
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

fn json(value: &impl Serialize) -> Response<Body> {
    let response = match serde_json::to_vec(value) {
        Ok(body) => of_type("application/json", body),
        Err(error) => plain(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    };
    response.map(Body::from)
}
