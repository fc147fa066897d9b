//! Reads gRPC health checks on the probe port, and writes their answers. Each stands for one of the
//! port's HTTP paths: the service `livez` is `/livez`. Pure.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Response, Version};
use hyper::body::Bytes;

use super::http2::Trailers;
use super::request::{Request, starts_with};
use crate::config::route::GRPC_READY;
use crate::net::grpc_health::{self, HealthCheckRequest, HealthCheckResponse};

const GRPC_CONTENT_TYPE: &str = "application/grpc";

/// The gRPC status codes that the sidecar answers with.
#[derive(Clone, Copy)]
pub(crate) enum Code {
    Ok = 0,
    InvalidArgument = 3,
    NotFound = 5,
    Unimplemented = 12,
    Unavailable = 14,
}

/// One gRPC health check.
pub(crate) struct HealthCall {
    /// The HTTP path that it stands for.
    pub path: String,
    /// Whether the caller ignores the message, as AWS's ALB does. It would take NOT_SERVING with
    /// the code `Ok` for a pass.
    reads_only_the_code: bool,
}

/// Whether a request is a gRPC call, of any method.
pub(crate) fn is_call(request: &Request) -> bool {
    request.version == Version::HTTP_2
        && (request.uri.path() == GRPC_READY
            || starts_with(&request.content_type, GRPC_CONTENT_TYPE))
}

impl HealthCall {
    /// Reads a call. The error is the code with which to answer it.
    pub(crate) fn read(request: &Request) -> Result<Self, Code> {
        match request.uri.path() {
            GRPC_READY => Ok(Self { path: "/".into(), reads_only_the_code: true }),
            grpc_health::CHECK => {
                let HealthCheckRequest { service } = match &request.body[..] {
                    [] => HealthCheckRequest::default(),
                    body => grpc_health::decode(body).ok_or(Code::InvalidArgument)?,
                };
                let reads_only_the_code = starts_with(&request.user_agent, "ELB-HealthChecker");
                Ok(Self { path: format!("/{service}"), reads_only_the_code })
            }
            _ => Err(Code::Unimplemented),
        }
    }

    /// Makes the response for a verdict.
    pub(crate) fn answer(&self, passes: bool) -> Response<Bytes> {
        if !passes && self.reads_only_the_code {
            return error_response(Code::Unavailable);
        }
        let status = if passes { grpc_health::SERVING } else { grpc_health::NOT_SERVING };
        response(Code::Ok, grpc_health::encode(&HealthCheckResponse { status }).into())
    }
}

/// Makes a response with a status code and no message.
pub(crate) fn error_response(code: Code) -> Response<Bytes> {
    response(code, Bytes::new())
}

fn response(code: Code, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(GRPC_CONTENT_TYPE));
    let status = (HeaderName::from_static("grpc-status"), HeaderValue::from(code as u16));
    response.extensions_mut().insert(Trailers(HeaderMap::from_iter([status])));
    response
}
