//! Accepts a bounded number of connections, and closes them at shutdown without failing a request.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::response::Response;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

/// How many connections may be open. The API server speaks HTTP/1.1 to a Service, so each pod of a
/// burst takes one.
const MAX_CONNECTIONS: usize = 4096;
/// The most bytes that one connection buffers.
const MAX_BUFFER: usize = 16 << 10;
/// How long a TLS handshake may take. It is the longest that the API server waits for a webhook.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long an idle connection stays open. It is longer than the API server keeps one, so that the
/// API server never reuses one that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// How far the injector is in its shutdown.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Serving,
    /// Each answer closes its connection, so that the caller moves to another replica.
    Leaving,
    /// Only requests that have begun are answered.
    Closing,
}

/// A listening socket, with TLS or without.
pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub fn bind(address: SocketAddr, tls: Option<TlsAcceptor>) -> Result<Self> {
        let socket = probeshim::api::service::bind(address);
        let socket = socket.and_then(|socket| TcpListener::from_std(socket.into()));
        Ok(Self { socket: socket.with_context(|| format!("cannot listen on {address}"))?, tls })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until `phase` is `Closing`. Each connection holds a copy of `phase`, so that its
    /// sender can wait for them all to end.
    pub async fn serve(self, router: Router, phase: watch::Receiver<Phase>) {
        tokio::select! {
            () = self.accept_all(router, &phase) => {}
            () = until_closing(phase.clone()) => {}
        }
    }

    /// Accepts connections for ever, and serves each in a task of its own.
    async fn accept_all(&self, router: Router, phase: &watch::Receiver<Phase>) {
        let free_slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let slot = free_slots.clone().acquire_owned().await;
            let Ok((stream, _)) = self.socket.accept().await else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let (tls, router, phase) = (self.tls.clone(), router.clone(), phase.clone());
            let is_half_full = free_slots.available_permits() < MAX_CONNECTIONS / 2;
            tokio::spawn(async move {
                let _slot = slot;
                let Some(tls) = tls else {
                    return serve_connection(stream, router, phase, is_half_full).await;
                };
                if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                    serve_connection(stream, router, phase, is_half_full).await;
                }
            });
        }
    }
}

/// Answers one connection's requests. If half of all slots were taken when it was accepted, it is
/// closed after one request, so that idle connections never take every slot.
async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    phase: watch::Receiver<Phase>,
    is_half_full: bool,
) {
    let router = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(|request| {
        let (answer, phase) = (hyper::service::Service::call(&router, request), phase.clone());
        async move {
            answer.await.map(|mut response: Response| {
                if is_half_full || *phase.borrow() != Phase::Serving {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).max_buf_size(MAX_BUFFER);
    builder.header_read_timeout(IDLE_TIMEOUT);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        () = until_closing(phase.clone()) => connection.as_mut().graceful_shutdown(),
    }
    _ = connection.await;
}

/// Returns once the injector accepts no more requests.
async fn until_closing(mut phase: watch::Receiver<Phase>) {
    _ = phase.wait_for(|phase| *phase == Phase::Closing).await;
}
