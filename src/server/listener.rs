//! Binds a port, accepts its connections, and serves each with HTTP/1 or HTTP/2.
//! The probe port and the admin port both use it.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderValue, Version};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncReadExt, Interest};

use super::accepted::Accepted;
use super::connections::{Connections, Priority, SlotGuard};
use super::handler::{Handler, IDLE_TIMEOUT, MAX_HEAD};
use super::http2;
use super::request::Request;

/// How many connections the kernel may queue before they are accepted.
const BACKLOG: i32 = 4096;
/// The size of the kernel's buffers for each connection, which Linux doubles. They count against
/// the container's memory limit, and by default reach megabytes for a caller that never reads.
const KERNEL_BUFFER: usize = 8 << 10;

/// A port that is bound and listening.
pub(crate) struct Listener(AsyncFd<Arc<Socket>>);

impl Listener {
    pub(crate) fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = bind(address)?;
        socket.set_recv_buffer_size(KERNEL_BUFFER)?;
        socket.set_send_buffer_size(KERNEL_BUFFER)?;
        crate::net::sys::register(Arc::new(socket), Interest::READABLE).map(Self)
    }

    /// Returns the bound address, with the real port if port 0 was asked for.
    pub(crate) fn address(&self) -> io::Result<SocketAddr> {
        self.0.get_ref().local_addr()?.as_socket().ok_or_else(|| io::ErrorKind::InvalidData.into())
    }

    /// Accepts connections for ever, and has `handler` answer their requests.
    pub(crate) async fn serve(self, handler: impl Handler, max_connections: usize) {
        let handler = Arc::new(handler);
        let connections = Connections::new(max_connections);
        for id in 0.. {
            match self.accept().await {
                Ok((socket, peer)) => {
                    let peer = peer
                        .as_socket()
                        .map_or(Ipv4Addr::UNSPECIFIED.into(), |peer| peer.ip().to_canonical());
                    connections.wait_for_free_slots(1).await;
                    let socket = Arc::new(socket);
                    connections.spawn(id, socket.clone(), peer, |slot| {
                        serve_connection(socket, handler.clone(), slot)
                    });
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // The process is out of files or memory. Trying again at once would only spin.
                Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
            }
            // A flood of connections must not keep the other tasks from running.
            tokio::task::consume_budget().await;
        }
    }

    /// Waits for the next connection.
    async fn accept(&self) -> io::Result<(Socket, SockAddr)> {
        loop {
            let mut readiness = self.0.readable().await?;
            if let Ok(accepted) = readiness.try_io(|listener| accept(listener.get_ref())) {
                // Marking the socket as not ready now saves an `accept` call that would only fail.
                if !crate::net::sys::has_pending_connection(self.0.get_ref()) {
                    readiness.clear_ready();
                }
                return accepted;
            }
        }
    }
}

/// Answers the requests on one connection until it closes.
async fn serve_connection(socket: Arc<Socket>, handler: Arc<impl Handler>, slot: SlotGuard) {
    let (handler, caller) = (&*handler, &slot.caller);
    let closes_after_answer = &AtomicBool::new(false);
    let stream = TokioIo::new(Accepted::new(socket, closes_after_answer));
    let respond = |request: http::Request<Incoming>| async move {
        let caller_closes = match request.headers().get(CONNECTION) {
            Some(value) => value.as_bytes().eq_ignore_ascii_case(b"close"),
            None => request.version() == Version::HTTP_10,
        };
        let request = Request::from(request.into_parts().0);
        caller.set_priority(Priority::Answering);
        let mut response = handler.handle(request, caller).await;
        caller.set_priority(Priority::Idle);
        if caller_closes || caller.is_port_congested() {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            closes_after_answer.store(true, Ordering::Relaxed);
        }
        Ok::<_, Infallible>(response.map(Full::new))
    };
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT)
        .max_buf_size(MAX_HEAD)
        .half_close(true)
        .auto_date_header(false)
        .title_case_headers(true)
        .serve_connection(stream, service_fn(respond));
    // Resets and empty connections are how TCP checks look, so errors are not logged.
    if (&mut connection).await.is_ok() {
        return;
    }
    let http1::Parts { io, read_buf, .. } = connection.into_parts();
    // hyper fails on the preface of HTTP/2, and hands back the bytes that it has read.
    if read_buf.starts_with(http2::PREFACE) {
        let (reader, writer) = tokio::io::split(io.into_inner());
        let from_the_start = tokio::io::join(AsyncReadExt::chain(&read_buf[..], reader), writer);
        // Boxed, so that a connection of HTTP/1 does not carry its state.
        Box::pin(http2::serve(from_the_start, handler, caller)).await;
    }
}

/// Returns a listening socket. `[::]` takes IPv4 too, and means `0.0.0.0` where IPv6 is off.
pub fn bind(address: SocketAddr) -> io::Result<Socket> {
    match listen(address) {
        Err(error)
            if address.ip() == Ipv6Addr::UNSPECIFIED
                && error.kind() != io::ErrorKind::AddrInUse =>
        {
            listen((Ipv4Addr::UNSPECIFIED, address.port()).into())
        }
        listening => listening,
    }
}

fn listen(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_nonblocking(true)?;
    #[cfg(target_os = "linux")]
    crate::net::sys::defer_accept(&socket);
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket)
}

/// Accepts a connection, in non-blocking mode.
#[cfg(target_os = "linux")]
fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)
}

/// Accepts a connection. On the BSDs and macOS, it inherits non-blocking mode from the listener.
#[cfg(not(target_os = "linux"))]
fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
    listener.accept()
}
