//! The `tcp` source.

use std::io;
use std::time::Duration;

use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use super::body::too_large;
use super::client::Transport;
use super::{Fetched, explain, net};
use crate::config::source::Tcp;
use crate::observation::{FetchErrorKind, Observation};
use crate::text;

/// Up to this size, `until` is searched after every read.
const SMALL_REPLY: usize = 64 << 10;
/// Past it, only when the reply has doubled or pauses this long. That keeps the work linear.
const PAUSE: Duration = Duration::from_millis(2);

pub async fn fetch(
    tcp: &Tcp,
    transport: &mut Transport,
    limit: usize,
    has_body_rule: bool,
) -> Fetched {
    let must_read = has_body_rule || tcp.send.is_some() || tcp.until.is_some();
    let Some(tls) = &tcp.tls else {
        let mut stream = net::connect(&tcp.address, &transport.worker).await?;
        return converse(&mut stream, tcp, limit, must_read).await;
    };
    let connector = TlsConnector::from(transport.tls(tls).await?);
    let name = ServerName::try_from(tls.server_name.as_ref().unwrap_or(&tcp.address.host).clone());
    let name = name.map_err(|error| FetchErrorKind::Tls.because(error))?;
    let stream = net::connect(&tcp.address, &transport.worker).await?;
    let mut stream = Box::pin(connector.connect(name, stream))
        .await
        .map_err(|error| explain(&error, FetchErrorKind::Tls))?;
    let observation = converse(&mut stream, tcp, limit, must_read).await?;
    // Many servers log an error for a session that ends without a goodbye.
    _ = stream.shutdown().await;
    Ok(observation)
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

async fn converse(stream: &mut dyn Stream, tcp: &Tcp, limit: usize, must_read: bool) -> Fetched {
    let broken = |error: io::Error| explain(&error, FetchErrorKind::Protocol);
    let mut reply = Vec::new();
    if !must_read {
        return Ok(Observation::of_body(reply));
    }
    let send = async {
        stream.write_all(tcp.send.as_deref().unwrap_or_default().as_bytes()).await?;
        stream.flush().await
    };
    // A full server says why and hangs up at once. What it said is still there to be read.
    let sent = send.await;
    let is_complete = |reply: &[u8]| tcp.until.as_ref().is_some_and(|until| until.is_match(reply));
    let mut searched = 0;
    loop {
        reply.reserve(4096);
        let read = if searched < reply.len() {
            tokio::time::timeout(PAUSE, stream.read_buf(&mut reply)).await.ok()
        } else {
            Some(stream.read_buf(&mut reply).await)
        };
        if reply.len() > limit {
            return Err(too_large(limit));
        }
        if !matches!(read, Some(Ok(1..)))
            || reply.len() <= SMALL_REPLY
            || reply.len() >= searched * 2
        {
            if is_complete(&reply) {
                return Ok(Observation::of_body(reply));
            }
            searched = reply.len();
        }
        match read {
            Some(Ok(0)) => break,
            // A TLS peer that just closes. Plain TCP cannot tell that from an end either.
            Some(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => break,
            Some(Err(error)) => return Err(broken(error)),
            Some(Ok(_)) | None => {}
        }
    }
    if tcp.until.is_some() {
        let size = text::size(reply.len());
        return Err(FetchErrorKind::Protocol
            .because(format!("the peer closed after {size}, before until matched")));
    }
    sent.map_err(broken)?;
    Ok(Observation::of_body(reply))
}
