//! gRPC health checks on the probe port. Each stands for one of its paths. Pure.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Response, Version};
use hyper::body::Bytes;

use super::http2::Trailers;
use super::request::{Request, starts_with};
use crate::config::route::GRPC_READY;
use crate::net::grpc_health::{self, HealthCheckRequest, HealthCheckResponse};

const GRPC: &str = "application/grpc";

#[derive(Clone, Copy)]
pub enum Code {
    Ok = 0,
    InvalidArgument = 3,
    NotFound = 5,
    Unimplemented = 12,
    Unavailable = 14,
}

pub struct HealthCall {
    pub path: String,
    /// An ALB reads no message, so it would take NOT_SERVING with the code `Ok` for a pass.
    reads_only_the_code: bool,
}

pub fn is_call(request: &Request) -> bool {
    request.version == Version::HTTP_2
        && (request.uri.path() == GRPC_READY || starts_with(&request.content_type, GRPC))
}

impl HealthCall {
    pub fn read(request: &Request) -> Result<Self, Code> {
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

    pub fn answer(&self, passes: bool) -> Response<Bytes> {
        let status = match passes {
            true => grpc_health::SERVING,
            false if self.reads_only_the_code => return refusal(Code::Unavailable),
            false => grpc_health::NOT_SERVING,
        };
        response(Code::Ok, grpc_health::encode(&HealthCheckResponse { status }).into())
    }
}

pub fn refusal(code: Code) -> Response<Bytes> {
    response(code, Bytes::new())
}

fn response(code: Code, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(GRPC));
    let status = (HeaderName::from_static("grpc-status"), HeaderValue::from(code as u16));
    response.extensions_mut().insert(Trailers(HeaderMap::from_iter([status])));
    response
}
