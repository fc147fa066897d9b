//! Serves a connection that opened with HTTP/2's preface, one request at a time.

use std::future::poll_fn;

use h2::RecvStream;
use h2::server::SendResponse;
use http::header::CONTENT_LENGTH;
use http::{HeaderMap, Method};
use hyper::body::Bytes;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use super::connections::{Caller, Priority};
use super::handler::{Handler, IDLE_TIMEOUT, MAX_HEAD};
use super::request::Request;

/// The bytes with which a client opens a cleartext HTTP/2 connection.
pub(crate) const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// How many of the port's slots a connection takes, for its buffers and queued requests.
const SLOTS: usize = 10;
/// How many requests a client may have open at once.
const QUEUED_REQUESTS: u32 = 4;
/// The longest request body. A gRPC health request holds only a service's name.
const MAX_BODY: usize = 1024;

/// Headers to send after the body, as gRPC needs. A handler puts them among the extensions of its
/// response.
#[derive(Clone)]
pub(crate) struct Trailers(pub HeaderMap);

/// Answers requests until the connection ends, for whatever reason. It then returns `None`.
pub(crate) async fn serve(
    io: impl AsyncRead + AsyncWrite + Unpin,
    handler: &impl Handler,
    caller: &Caller,
) -> Option<()> {
    caller.grow_to(SLOTS).await;
    let handshake = h2::server::Builder::new()
        .max_concurrent_streams(QUEUED_REQUESTS)
        .max_header_list_size(MAX_HEAD as u32)
        .handshake(io);
    let mut connection = timeout(IDLE_TIMEOUT, handshake).await.ok()?.ok()?;
    loop {
        let (request, sender) = timeout(IDLE_TIMEOUT, connection.accept()).await.ok()??.ok()?;
        // The connection must be polled meanwhile, or none of its frames would be read or sent.
        tokio::select! {
            _ = answer(request, sender, handler, caller) => caller.set_priority(Priority::Idle),
            _ = poll_fn(|cx| connection.poll_closed(cx)) => return None,
        }
    }
}

/// Answers one request. Returns `None` if its stream failed, and dropping `sender` then resets it.
async fn answer(
    request: http::Request<RecvStream>,
    mut sender: SendResponse<Bytes>,
    handler: &impl Handler,
    caller: &Caller,
) -> Option<()> {
    let (head, upload) = request.into_parts();
    let mut request = Request::from(head);
    request.body = timeout(IDLE_TIMEOUT, read_body(upload)).await.ok()??;
    caller.set_priority(Priority::Answering);
    let wants_body = request.method != Method::HEAD;
    let response = tokio::select! {
        response = handler.handle(request, caller) => response,
        _ = poll_fn(|cx| sender.poll_reset(cx)) => return None,
    };
    let (mut head, body) = response.into_parts();
    let trailers = head.extensions.remove::<Trailers>();
    if trailers.is_none() {
        head.headers.entry(CONTENT_LENGTH).or_insert(body.len().into());
    }
    let response = http::Response::from_parts(head, ());
    let mut download = sender.send_response(response, !wants_body).ok()?;
    if wants_body {
        download.send_data(body, trailers.is_none()).ok()?;
    }
    if let Some(Trailers(trailers)) = trailers {
        download.send_trailers(trailers).ok()?;
    }
    Some(())
}

/// Reads a request body. Returns `None` if it is broken off or too long.
async fn read_body(mut upload: RecvStream) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(data) = upload.data().await {
        let data = data.ok().filter(|data| body.len() + data.len() <= MAX_BODY)?;
        upload.flow_control().release_capacity(data.len()).ok()?;
        body.extend(data);
    }
    Some(body)
}
