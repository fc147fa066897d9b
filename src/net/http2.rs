//! One HTTP/2 exchange, through the h2 crate.
//!
//! The connection is driven by the reader of the answer, not by a task of its own, and only when
//! the reader has taken all that has arrived. Otherwise a server that writes thousands of short
//! lines would fill h2's queue with tiny frames, which h2 takes for an attack.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http::header::{CONNECTION, HOST};
use http::{HeaderMap, Request};
use tokio::io::{AsyncRead, AsyncReadExt, Join, ReadBuf, ReadHalf, WriteHalf};

use super::errors::{classify, malformed};
use super::head::{Head, HeadLimits};
use super::transport::ServerStream;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};
use crate::support::memory_budget::Claim;

const MAX_HEAD: u32 = 256 << 10;
/// The most that h2 may read before the answer's reader gets a turn.
const BYTES_PER_TURN: usize = 8 << 10;
/// A frame's header and one byte of data.
const SMALLEST_FRAME: usize = 10;
/// What h2 charges for each small frame in its queue.
const FRAME_OVERHEAD: usize = 256;
/// Enough for all the frames of one turn, and for one that began in the turn before.
const QUEUE_BUDGET: usize = (BYTES_PER_TURN / SMALLEST_FRAME + 2) * FRAME_OVERHEAD;

/// The body of an answer, which is read piece by piece. Dropping it closes the connection.
pub(crate) struct Body {
    stream: h2::RecvStream,
    driver: Driver,
}

/// Does the connection's reading and writing while a caller waits for a part of the answer.
struct Driver {
    /// `None` once it has ended.
    connection: Option<h2::client::Connection<Join<PacedReader, WriteHalf<ServerStream>>>>,
    /// How many bytes h2 has read since it last handed anything over.
    undelivered: Arc<AtomicUsize>,
    /// The share of the memory budget for those bytes, as of a large head that is still arriving.
    claim: Claim,
}

/// Lets h2 read only once each time that it is polled. It would go on until the socket is empty.
struct PacedReader {
    inner: tokio::io::Take<ReadHalf<ServerStream>>,
    has_just_read: bool,
    undelivered: Arc<AtomicUsize>,
}

/// Sends `request`, and reads the answer up to its body.
///
/// `request` has an absolute URI. Its `Host`, if any, takes the place of the URI's.
pub(crate) async fn send(
    stream: ServerStream,
    request: &Request<impl AsRef<[u8]>>,
    limits: HeadLimits<'_>,
) -> Fetched<(Head, Body)> {
    let undelivered = Arc::new(AtomicUsize::new(0));
    let (reader, writer) = tokio::io::split(stream);
    let reader = PacedReader {
        inner: reader.take(0),
        has_just_read: false,
        undelivered: undelivered.clone(),
    };
    let mut builder = h2::client::Builder::new();
    builder.enable_push(false).max_header_list_size(MAX_HEAD).data_frame_budget(QUEUE_BUDGET);
    let handshake = builder.handshake(tokio::io::join(reader, writer));
    let (mut sender, connection) = handshake.await.map_err(failed)?;
    let claim = limits.budget.empty_claim();
    let mut driver = Driver { connection: Some(connection), undelivered, claim };

    let body = Bytes::copy_from_slice(request.body().as_ref());
    driver.wait_for(|cx| sender.poll_ready(cx)).await?;
    let (mut response, mut upload) =
        sender.send_request(head_of(request)?, body.is_empty()).map_err(failed)?;
    if !body.is_empty() {
        upload.send_data(body, true).map_err(failed)?;
    }

    let (parts, stream) =
        driver.wait_for(|cx| Pin::new(&mut response).poll(cx)).await?.into_parts();
    let mut head = Head::new(parts.status.as_u16(), limits);
    for (name, value) in &parts.headers {
        head.add(name.clone(), value.clone())?;
    }
    Ok((head, Body { stream, driver }))
}

impl Body {
    /// Appends the next piece to `into`. Returns its size, which is 0 at the body's end.
    pub(crate) async fn read(&mut self, into: &mut Vec<u8>) -> Fetched<usize> {
        loop {
            let next = self.driver.wait_for(|cx| self.stream.poll_data(cx).map(Option::transpose));
            let Some(data) = next.await? else {
                return Ok(0);
            };
            self.stream.flow_control().release_capacity(data.len()).map_err(failed)?;
            if !data.is_empty() {
                into.extend_from_slice(&data);
                return Ok(data.len());
            }
        }
    }

    /// The headers that follow the body, if there are any.
    pub(crate) async fn trailers(&mut self) -> Fetched<Option<HeaderMap>> {
        self.driver.wait_for(|cx| self.stream.poll_trailers(cx)).await
    }
}

impl Driver {
    /// Drives the connection until `poll_part` is ready, and returns its result.
    async fn wait_for<T>(
        &mut self,
        mut poll_part: impl FnMut(&mut Context) -> Poll<Result<T, h2::Error>>,
    ) -> Fetched<T> {
        poll_fn(|cx| {
            if let Poll::Ready(part) = poll_part(cx) {
                self.undelivered.store(0, Relaxed);
                return Poll::Ready(part.map_err(failed));
            }
            // h2 wakes this task when the part has come, or when the connection has failed.
            if let Some(connection) = &mut self.connection
                && Pin::new(connection).poll(cx).is_ready()
            {
                self.connection = None;
            }
            // h2 holds a head both as it arrived and decoded.
            self.claim.cover(2 * self.undelivered.load(Relaxed))?;
            Poll::Pending
        })
        .await
    }
}

impl AsyncRead for PacedReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if self.has_just_read {
            self.has_just_read = false;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let before = buf.filled().len();
        self.inner.set_limit(BYTES_PER_TURN as u64);
        ready!(Pin::new(&mut self.inner).poll_read(cx, buf))?;
        self.undelivered.fetch_add(buf.filled().len() - before, Relaxed);
        self.has_just_read = true;
        Poll::Ready(Ok(()))
    }
}

/// The method, URI and headers of `request`, without the headers that only HTTP/1 has.
fn head_of<T>(request: &Request<T>) -> Fetched<Request<()>> {
    let mut headers = request.headers().clone();
    let mut uri = request.uri().clone().into_parts();
    headers.remove(CONNECTION);
    if let Some(host) = headers.remove(HOST) {
        uri.authority = Some(host.as_bytes().try_into().map_err(|_| malformed("a bad Host"))?);
    }
    let head = Request::builder().method(request.method()).uri(uri).body(());
    let mut head = head.map_err(|_| malformed("a bad URL"))?;
    *head.headers_mut() = headers;
    Ok(head)
}

/// Turns h2's error into a failed fetch. Unless the cause is known, it hints at the usual ones.
fn failed(error: h2::Error) -> FetchError {
    match error.get_io().map(|io| classify(io, FetchErrorKind::Protocol)) {
        Some(known) if known.kind != FetchErrorKind::Protocol => known,
        _ => malformed(&format!("{error}; does the port speak HTTP/2, and does it want TLS?")),
    }
}
