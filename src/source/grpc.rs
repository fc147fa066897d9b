//! The `grpc` source: one call of `grpc.health.v1.Health/Check`.

use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use percent_encoding::percent_decode;
use prost::Message;
use url::Url;

use super::client::{Target, Transport};
use super::{Fetched, explain};
use crate::config::source::Grpc;
use crate::observation::{FetchErrorKind, Observation};

const MAX_REPLY: usize = 64 << 10;

#[derive(Message)]
struct HealthCheckRequest {
    #[prost(string, tag = "1")]
    service: String,
}

#[derive(Message)]
struct HealthCheckResponse {
    #[prost(int32, tag = "1")]
    status: i32,
}

pub async fn fetch(grpc: &Grpc, transport: &mut Transport) -> Fetched {
    let scheme = if grpc.tls.is_some() { "https" } else { "http" };
    let url = Url::parse(&format!("{scheme}://{}/grpc.health.v1.Health/Check", grpc.address));
    let url = url.map_err(|error| FetchErrorKind::Connect.because(error))?;
    let target = Target { url: &url, tls: grpc.tls.as_ref(), socket: None, http2: true };
    let mut request = target.request(Method::POST, &grpc.headers);
    request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    request.headers_mut().insert(TE, HeaderValue::from_static("trailers"));
    let message = HealthCheckRequest { service: grpc.service.clone() }.encode_to_vec();
    *request.body_mut() =
        Some([&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat().into());

    let response = transport.client(&target).await?.execute(request).await?;
    let (head, body) = http::Response::from(response).into_parts();
    if head.status != StatusCode::OK {
        return Err(FetchErrorKind::Protocol
            .because(format!("HTTP status {}, which gRPC never sends", head.status)));
    }
    let body = Limited::new(body, MAX_REPLY).collect().await;
    let body = body.map_err(|error| explain(&*error, FetchErrorKind::Protocol))?;
    // A call that fails at once has its status in the headers.
    require_ok(body.trailers().unwrap_or(&head.headers))?;
    match serving_status(&body.to_bytes()) {
        Some(1) => Ok(Observation::of_body(Vec::new())),
        Some(status) => {
            let name = match status {
                2 => "NOT_SERVING",
                3 => "SERVICE_UNKNOWN",
                _ => "UNKNOWN",
            };
            Err(FetchErrorKind::NotServing.because(format!("the health service says {name}")))
        }
        None => Err(FetchErrorKind::Protocol.because("not one uncompressed health check response")),
    }
}

fn require_ok(trailers: &HeaderMap) -> Fetched<()> {
    let text = |name| {
        trailers
            .get(name)
            .map(|value: &HeaderValue| percent_decode(value.as_bytes()).decode_utf8_lossy())
    };
    let status =
        text("grpc-status").ok_or_else(|| FetchErrorKind::Protocol.because("no grpc-status"))?;
    let hint = match &*status {
        "0" => return Ok(()),
        "5" => " (NOT_FOUND: no such service)",
        "7" => " (PERMISSION_DENIED)",
        "12" => " (UNIMPLEMENTED: no health service)",
        "14" => " (UNAVAILABLE)",
        "16" => " (UNAUTHENTICATED)",
        _ => "",
    };
    let message = text("grpc-message").unwrap_or_default();
    Err(FetchErrorKind::NotServing
        .because(format!("grpc-status {status}{hint} {message}").trim_end()))
}

fn serving_status(body: &[u8]) -> Option<i32> {
    let (length, message) = body.strip_prefix(&[0])?.split_first_chunk()?;
    let response = HealthCheckResponse::decode(message).ok()?;
    (u32::from_be_bytes(*length) as usize == message.len()).then_some(response.status)
}
