//! The `grpc` source, against a stand-in health service.

use std::convert::Infallible;
use std::sync::Arc;

use http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use crate::certificates::{Authority, for_name};
use crate::kit::*;

const SERVING: &[u8] = &[0, 0, 0, 0, 2, 8, 1];

/// The service's name chooses the answer.
async fn health(
    request: Request<Incoming>,
) -> Result<Response<impl Body<Data = Bytes, Error = Infallible>>, Infallible> {
    let (head, body) = request.into_parts();
    let message = body.collect().await.unwrap().to_bytes();
    let is_health_call = head.uri.path() == "/grpc.health.v1.Health/Check"
        && head.headers["content-type"] == "application/grpc";
    let (reply, status): (&[u8], _) = match message.get(7..).unwrap_or_default() {
        _ if !is_health_call => (&[], Some(12)),
        b"" | b"up" => (SERVING, Some(0)),
        b"down" => (&[0, 0, 0, 0, 2, 8, 2], Some(0)),
        b"blank" => (&[0; 5], Some(0)),
        b"cut" => (&[0, 0, 0, 0, 9, 8, 1], Some(0)),
        b"unfinished" => (SERVING, None),
        b"busy" => (&[], Some(8)),
        b"failed" => (SERVING, Some(13)),
        b"guarded" if head.headers.contains_key("x-key") => (SERVING, Some(0)),
        b"guarded" => (&[], Some(16)),
        _ => (&[], Some(5)),
    };
    let status = status.map(|code: u16| ("grpc-status".parse().unwrap(), code.into()));
    let status: HeaderMap = status.into_iter().collect();
    // A call that fails at once has its status in the headers, and no trailers.
    let (headers, trailers) =
        if reply.is_empty() { (status, None) } else { (HeaderMap::new(), Some(Ok(status))) };
    let mut response = Response::new(Full::from(reply).with_trailers(async { trailers }));
    *response.headers_mut() = headers;
    Ok(response)
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin + 'static) {
    let server = http2::Builder::new(TokioExecutor::new());
    _ = server.serve_connection(TokioIo::new(stream), service_fn(health)).await;
}

fn health_server(tls: Option<TlsAcceptor>) -> App {
    App::tcp(move |stream| {
        stream.set_nonblocking(true).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let stream = tokio::net::TcpStream::from_std(stream.try_clone().unwrap()).unwrap();
            match &tls {
                Some(tls) => converse(tls.accept(stream).await.unwrap()).await,
                None => converse(stream).await,
            }
        });
    })
}

#[test]
fn only_serving_with_a_good_status_passes() {
    let app = health_server(None);
    for (keys, wanted) in [
        ("", Ok(())),
        ("service: up", Ok(())),
        ("service: guarded, headers: {x-key: open}", Ok(())),
        ("service: guarded", Err("UNAUTHENTICATED")),
        ("service: down", Err("NOT_SERVING")),
        ("service: blank", Err("UNKNOWN")),
        ("service: other", Err("NOT_FOUND")),
        ("service: failed", Err("grpc-status 13")),
        ("service: unfinished", Err("no grpc-status")),
        ("service: cut", Err("broken answer")),
    ] {
        assert_verdict(&check(&format!("grpc: {{address: '{}', {keys}}}", app.address)), wanted);
    }
}

#[test]
fn a_busy_server_is_unready_but_only_a_failing_one_is_restarted() {
    let app = health_server(None);
    for (service, wanted) in [("busy", [503, 200, 200]), ("failed", [503; 3]), ("down", [503; 3])] {
        let source = format!("grpc: {{address: '{}', service: {service}}}", app.address);
        let shim = Shim::start(&one_check(&format!("{source}\nlive: []")));
        assert_eq!(probes(&shim), wanted, "{service}");
    }
}

#[test]
fn a_server_that_speaks_only_http_1_fails() {
    let app = App::saying("SERVING");
    assert_fails(&check(&format!("grpc: {}", app.address)), "speak HTTP/2");
}

#[test]
fn it_works_over_tls() {
    let (authority, folder) = (Authority::new(), Folder::new());
    let mut config = authority.issue(for_name("api.test")).server(None);
    config.alpn_protocols = vec![b"h2".into()];
    let app = health_server(Some(Arc::new(config).into()));
    let tls = format!("caFile: {}, serverName: api.test", folder.write("ca", authority.own().cert));
    assert_passes(&check(&format!("grpc: {{address: '{}', tls: {{{tls}}}}}", app.address)));
}
