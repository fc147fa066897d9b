//! Connects a source to its server: over TCP or a Unix socket, with or without TLS.
//!
//! Each fetch gets a new connection. There is no pool, proxy or retry that could hide a sick app.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio_rustls::TlsConnector;

use super::address::Address;
use super::connect;
use super::errors::{NO_COMMON_CIPHER, classify, malformed};
use super::tls::Tls;
use super::worker::Worker;
use crate::support::failure::{FetchErrorKind, Fetched};

/// How to reach a server.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub address: Address,
    /// A Unix socket to use instead of `address`.
    pub socket: Option<String>,
    pub tls: Option<Arc<Tls>>,
}

/// The application protocol that the client offers in a TLS handshake.
#[derive(Clone, Copy)]
pub(crate) enum Alpn {
    Http1,
    Http2,
    /// No offer is made, as for a database.
    None,
}

/// Makes the connections of one source, and notes whether its server has sent anything.
#[derive(Default)]
pub(crate) struct Transport {
    /// Runs the source's blocking work, such as name lookups and file reads.
    pub worker: Worker,
    /// Set by this transport's streams when bytes arrive. It tells a silent server from a broken
    /// answer.
    has_received: Arc<AtomicBool>,
    has_connected: AtomicBool,
}

/// Any stream that can be read and written.
trait Duplex: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Duplex for T {}

/// An open connection to a source's server.
pub(crate) struct ServerStream {
    inner: Box<dyn Duplex>,
    has_received: Arc<AtomicBool>,
}

impl Transport {
    /// Whether the server has sent anything, apart from a TLS handshake, since this was last asked.
    pub(crate) fn take_has_received(&self) -> bool {
        self.has_received.swap(false, Relaxed)
    }

    /// Whether any connection has been made. Until then, the server has not had a request.
    pub(crate) fn has_connected(&self) -> bool {
        self.has_connected.load(Relaxed)
    }

    /// Records a sign of the server that no [`ServerStream`] saw, such as an answer over UDP.
    pub(crate) fn note_received(&self) {
        self.has_received.store(true, Relaxed);
    }

    /// Connects, and starts TLS if the endpoint has it.
    pub(crate) async fn connect(&self, endpoint: &Endpoint, alpn: Alpn) -> Fetched<ServerStream> {
        let plain = self.connect_without_tls(endpoint).await?;
        match &endpoint.tls {
            Some(tls) => Box::pin(self.start_tls(plain, tls, &endpoint.address, alpn)).await,
            None => Ok(plain),
        }
    }

    /// Connects, but leaves TLS to the caller. Some protocols agree on it in the clear, and then
    /// call [`Self::start_tls`].
    pub(crate) async fn connect_without_tls(&self, to: &Endpoint) -> Fetched<ServerStream> {
        let inner: Box<dyn Duplex> = match &to.socket {
            Some(path) => Box::new(connect::to_unix_socket(path).await?),
            None => Box::new(connect::to_address(&to.address, &self.worker).await?),
        };
        self.has_connected.store(true, Relaxed);
        Ok(ServerStream { inner, has_received: self.has_received.clone() })
    }

    /// Does the TLS handshake on an open connection.
    pub(crate) async fn start_tls(
        &self,
        plain: ServerStream,
        tls: &Arc<Tls>,
        address: &Address,
        alpn: Alpn,
    ) -> Fetched<ServerStream> {
        let mut config = tls.client_config(&self.worker).await?;
        config.alpn_protocols = match alpn {
            Alpn::Http1 => vec![b"http/1.1".into()],
            Alpn::Http2 => vec![b"h2".into()],
            Alpn::None => Vec::new(),
        };
        config.client_auth_cert_resolver = Arc::new(CertificateRequestWatcher {
            resolver: config.client_auth_cert_resolver,
            has_received: self.has_received.clone(),
        });
        let name = ServerName::try_from(tls.server_name.as_ref().unwrap_or(&address.host).clone());
        let name = name.map_err(|error| FetchErrorKind::Tls.because(error))?;
        let secured = TlsConnector::from(Arc::new(config)).connect(name, plain.inner).await;
        let secured = secured.map_err(|error| match classify(&error, FetchErrorKind::Closed) {
            // Some servers turn down an offer by hanging up, so this is no proof of silence.
            closed if closed.kind == FetchErrorKind::Closed => {
                self.note_received();
                malformed("closed in the TLS handshake").advising(NO_COMMON_CIPHER)
            }
            other => other,
        })?;
        Ok(ServerStream { inner: Box::new(secured), has_received: plain.has_received })
    }
}

/// Wraps the source of the client's certificate, to count the server's request for one as an
/// answer. In TLS 1.3, a server that turns the certificate down may just hang up, after a handshake
/// that seemed to succeed.
#[derive(Debug)]
struct CertificateRequestWatcher {
    resolver: Arc<dyn ResolvesClientCert>,
    has_received: Arc<AtomicBool>,
}

impl ResolvesClientCert for CertificateRequestWatcher {
    fn resolve(&self, issuers: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.has_received.store(true, Relaxed);
        self.resolver.resolve(issuers, schemes)
    }

    fn has_certs(&self) -> bool {
        self.resolver.has_certs()
    }
}

impl AsyncRead for ServerStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buf.filled().len();
        match ready!(Pin::new(&mut self.inner).poll_read(cx, buf)) {
            // A TLS peer that closes without a goodbye. Go takes that for an ordinary end too.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            read => read?,
        }
        self.has_received.fetch_or(buf.filled().len() > before, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ServerStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(cx, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}

impl ServerStream {
    /// Sends all of `bytes`. A failure is left for the next read to find, because a server may say
    /// why it refuses and hang up at once, and what it said can still be read.
    pub(crate) async fn send(&mut self, bytes: &[u8]) {
        if self.write_all(bytes).await.is_ok() {
            _ = self.flush().await;
        }
    }
}
