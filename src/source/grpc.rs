//! The `grpc` source: one call of `grpc.health.v1.Health/Check`.

use http::header::{CONTENT_TYPE, TE, USER_AGENT};
use http::{HeaderMap, HeaderValue, Request};
use percent_encoding::percent_decode;

use super::client::{Client, FetchFuture};
use super::connection_keys::{ADDRESS, HEADERS, SOCKET, USE_TLS};
use super::context::FetchContext;
use super::form::Form;
use super::http::PROBESHIM_AGENT;
use super::kind::Kind;
use super::reader::Reader;
use crate::net::errors::malformed;
use crate::net::grpc_health::{self, HealthCheckRequest, HealthCheckResponse};
use crate::net::http2;
use crate::net::transport::{Alpn, Endpoint};
use crate::rules::observation::Observation;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::text;
use crate::yaml::field::Read;
use crate::yaml::settings::{Shape, setting};

/// The most that is read of a response, which should be seven bytes.
const MAX_REPLY: usize = 32 << 10;

pub(crate) const KIND: Kind = Kind {
    key: "grpc",
    about: "Ask the grpc.health.v1 service.",
    settings: &[
        ADDRESS,
        setting("service", Shape::Text, "The service to ask about. Empty means the whole server."),
        HEADERS,
        USE_TLS,
        SOCKET,
    ],
    is_shared: false,
    read,
};

/// The client of the `grpc` source.
struct Grpc {
    endpoint: Endpoint,
    request: Request<Vec<u8>>,
}

/// Reads the source's keys, and builds its client.
fn read(reader: &mut Reader) -> Read<Box<dyn Client>> {
    reader.form = Form::Nothing;
    let endpoint = reader.endpoint()?;
    let service = reader.optional("service", Reader::expand)?.map(|name| name.text);
    let frame = grpc_health::encode(&HealthCheckRequest { service: service.unwrap_or_default() });
    let scheme = if endpoint.tls.is_some() { "https" } else { "http" };
    let uri = format!("{scheme}://{}{}", endpoint.address, grpc_health::CHECK);
    let request = Request::post(uri).body(frame);
    let mut request = request.map_err(|_| reader.field.problem("not an address for gRPC"))?;
    let headers = request.headers_mut();
    *headers = reader.headers()?;
    headers.entry(USER_AGENT).or_insert(PROBESHIM_AGENT);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    headers.insert(TE, HeaderValue::from_static("trailers"));
    Ok(Box::new(Grpc { endpoint, request }))
}

impl Client for Grpc {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        Box::pin(async move {
            let response = grpc_health::decode(&self.call(context).await?);
            let name = match response.map(|response: HealthCheckResponse| response.status) {
                Some(grpc_health::SERVING) => return Ok(Observation::of_body(Vec::new())),
                Some(grpc_health::NOT_SERVING) => "NOT_SERVING",
                Some(grpc_health::SERVICE_UNKNOWN) => "SERVICE_UNKNOWN",
                Some(_) => "UNKNOWN",
                None => return Err(malformed("not one uncompressed health check response")),
            };
            Err(FetchErrorKind::NotServing.because(format!("the health service says {name}")))
        })
    }
}

impl Grpc {
    /// Makes the call, and returns the response's body if it succeeded.
    async fn call(&self, context: &mut FetchContext) -> Fetched<Vec<u8>> {
        context.awaits_head = true;
        let connection = context.transport.connect(&self.endpoint, Alpn::Http2).await?;
        let (head, mut download) =
            http2::send(connection, &self.request, context.head_limits()).await?;
        if head.status != 200 {
            let status = text::status(head.status);
            return Err(malformed(&format!("HTTP status {status}, which gRPC never sends")));
        }
        let mut body = Vec::new();
        while download.read(&mut body).await? > 0 {
            if body.len() > MAX_REPLY {
                return Err(FetchErrorKind::TooLarge
                    .because("the reply is far larger than a health response"));
            }
        }
        // A call that fails at once has its status in the headers.
        require_ok(&download.trailers().await?.unwrap_or(head.headers))?;
        Ok(body)
    }
}

/// Fails unless the call's `grpc-status` is 0, which is OK.
fn require_ok(trailers: &HeaderMap) -> Fetched<()> {
    let text = |name| {
        let encoded = text::excerpt(trailers.get(name)?.as_bytes());
        Some(percent_decode(encoded.as_bytes()).decode_utf8_lossy().into_owned())
    };
    let status = text("grpc-status").ok_or_else(|| malformed("no grpc-status"))?;
    // A server that is busy, or that turns the question down, is up, so a restart cannot help.
    let (kind, name) = match &*status {
        "0" => return Ok(()),
        "5" => (FetchErrorKind::Declined, " (NOT_FOUND: no such service)"),
        "7" => (FetchErrorKind::Declined, " (PERMISSION_DENIED)"),
        "8" => (FetchErrorKind::Declined, " (RESOURCE_EXHAUSTED)"),
        "12" => (FetchErrorKind::Declined, " (UNIMPLEMENTED: no health service)"),
        "16" => (FetchErrorKind::Declined, " (UNAUTHENTICATED)"),
        "14" => (FetchErrorKind::NotServing, " (UNAVAILABLE)"),
        _ => (FetchErrorKind::NotServing, ""),
    };
    let message = text("grpc-message").unwrap_or_default();
    Err(kind.because(format!("grpc-status {status}{name} {message}").trim_end()))
}
