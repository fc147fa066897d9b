//! Serves a connection that opened with HTTP/2's preface, one request at a time.

use std::future::poll_fn;

use h2::RecvStream;
use h2::server::SendResponse;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, Method};
use hyper::body::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::connections::{Caller, Use};
use super::listener::{Handler, IDLE_TIMEOUT, MAX_HEAD};
use super::request::Request;

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// A connection's buffers and queued requests can take as much memory as so many of HTTP/1.
const PLACES: usize = 10;
const QUEUED_REQUESTS: u32 = 4;
/// A gRPC health request holds only a service's name.
const MAX_BODY: usize = 1024;

/// A response's extension, which is sent after its body.
#[derive(Clone)]
pub struct Trailers(pub HeaderMap);

/// Returns `None` when the connection ends, for whatever reason.
pub async fn serve(
    io: impl AsyncRead + AsyncWrite + Unpin,
    handler: &impl Handler,
    caller: &Caller,
) -> Option<()> {
    caller.take_more_places(PLACES - 1).await;
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(QUEUED_REQUESTS)
        .max_header_list_size(MAX_HEAD as u32)
        .handshake(io);
    let mut connection = timeout(IDLE_TIMEOUT, handshake).await.ok()?.ok()?;
    loop {
        let (request, sender) = timeout(IDLE_TIMEOUT, connection.accept()).await.ok()??.ok()?;
        tokio::select! {
            _ = answer(request, sender, handler, caller) => caller.set(Use::Idle),
            _ = poll_fn(|cx| connection.poll_closed(cx)) => return None,
        }
    }
}

/// Returns `None` if the stream failed. Dropping `sender` then resets it.
async fn answer(
    request: http::Request<RecvStream>,
    mut sender: SendResponse<Bytes>,
    handler: &impl Handler,
    caller: &Caller,
) -> Option<()> {
    let (head, upload) = request.into_parts();
    let mut request = Request::from(head);
    request.body = timeout(IDLE_TIMEOUT, read_body(upload)).await.ok()??;
    caller.set(Use::Answering);
    let wants_body = request.method != Method::HEAD;
    let response = tokio::select! {
        response = handler.handle(request, caller) => response,
        _ = poll_fn(|cx| sender.poll_reset(cx)) => return None,
    };
    let (mut head, body) = response.into_parts();
    let trailers = head.extensions.remove::<Trailers>();
    if trailers.is_none() {
        head.headers.insert(CONTENT_LENGTH, body.len().into());
    }
    let response = http::Response::from_parts(head, ());
    let mut download = sender.send_response(response, !wants_body).ok()?;
    if wants_body {
        download.send_data(body, trailers.is_none()).ok()?;
    }
    download.send_trailers(trailers?.0).ok()
}

async fn read_body(mut upload: RecvStream) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(data) = upload.data().await {
        let data = data.ok().filter(|data| body.len() + data.len() <= MAX_BODY)?;
        upload.flow_control().release_capacity(data.len()).ok()?;
        body.extend(data);
    }
    Some(body)
}
