//! Looks up names, and opens TCP connections and Unix sockets, without TLS.

use std::future::poll_fn;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use tokio::net::{TcpStream, UnixStream};

use super::address::{Address, is_own};
use super::errors::classify;
use super::worker::Worker;
use super::{diagnostics, own};
use crate::support::failure::{FetchErrorKind, Fetched};

/// How long an address is tried alone, before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);

/// The addresses that `localhost` stands for. `::1` is left out where IPv6 is off, so that its
/// error does not take the place of a plain refusal.
static LOCALHOST: LazyLock<Vec<IpAddr>> = LazyLock::new(|| {
    let ipv6 = Some(Ipv6Addr::LOCALHOST.into()).filter(|ip| is_own(*ip));
    std::iter::once(Ipv4Addr::LOCALHOST.into()).chain(ipv6).collect()
});

/// Whether `localhost` also stands for the pod's other addresses.
static LOCALHOST_IS_THE_POD: AtomicBool = AtomicBool::new(false);

/// Lets `localhost` reach an app that listens only on the pod's IP address, as the kubelet does.
/// This is only for a pod with its own network. Elsewhere, such a listener may be a stranger's.
pub(crate) fn widen_localhost_to_the_pod() {
    LOCALHOST_IS_THE_POD.store(true, Relaxed);
}

/// Connects over TCP. `worker` does the name lookup, if one is needed.
pub(crate) async fn to_address(address: &Address, worker: &Worker) -> Fetched<TcpStream> {
    let candidates = resolve(address, worker).await?;
    let mut connected = connect_to_any(&candidates).await;
    if connected.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused) {
        connected = connect_to_any(&other_listeners(address)).await.or(connected);
    }
    connected.map_err(|error| classify(&error, FetchErrorKind::Connect))
}

/// Where else the app may be, after `address` has refused a connection.
///
/// Only an address on which something listens is returned. A mesh may redirect a call to the pod's
/// IP address to its proxy, which would accept the call although the app is down.
fn other_listeners(address: &Address) -> Vec<SocketAddr> {
    if address.host != "localhost" || !LOCALHOST_IS_THE_POD.load(Relaxed) {
        return Vec::new();
    }
    let mut listeners = diagnostics::listening_addresses().unwrap_or_default();
    listeners.retain(|it| it.port() == address.port && !it.ip().is_unspecified());
    listeners
}

/// Connects to a Unix socket. Its errors tell a server that is down from a path that is wrong.
pub(crate) async fn to_unix_socket(path: &str) -> Fetched<UnixStream> {
    let unusable =
        |why: &dyn std::fmt::Display| FetchErrorKind::File.because(format!("{path}: {why}"));
    UnixStream::connect(path).await.map_err(|error| {
        if Path::new(path).is_dir() {
            return unusable(&"it is a folder, not a socket");
        }
        match error.kind() {
            io::ErrorKind::NotFound if is_folder_missing(path) => unusable(&NOT_MOUNTED),
            // A server that has stopped takes its socket away.
            io::ErrorKind::NotFound => {
                FetchErrorKind::Refused.because(format!("cannot connect, as {path} does not exist"))
            }
            io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidInput => unusable(&error),
            io::ErrorKind::WouldBlock => {
                FetchErrorKind::Connect.because("the server's backlog is full")
            }
            _ => classify(&error, FetchErrorKind::Connect),
        }
    })
}

/// The reason to give when [`is_folder_missing`].
pub(crate) const NOT_MOUNTED: &str = "its folder does not exist; is the volume mounted?";

/// Whether the folder that should hold `path` does not exist. A file's absence then proves nothing,
/// since a volume may never have been mounted.
pub(crate) fn is_folder_missing(path: &str) -> bool {
    Path::new(path).parent().is_some_and(|folder| folder != Path::new("") && !folder.is_dir())
}

/// The socket addresses of `address`. Only a name other than `localhost` needs the `worker`.
pub(crate) async fn resolve(address: &Address, worker: &Worker) -> Fetched<Vec<SocketAddr>> {
    let port = address.port;
    if address.host == "localhost" {
        return Ok(LOCALHOST.iter().map(|ip| SocketAddr::new(*ip, port)).collect());
    }
    if let Ok(ip) = address.host.parse() {
        return Ok(vec![SocketAddr::new(ip, port)]);
    }
    let host = address.host.clone();
    let lookup = move || {
        (host, port).to_socket_addrs().map_err(|error| FetchErrorKind::Lookup.because(error))
    };
    Ok(worker.run(lookup).await?.collect())
}

/// Returns the first connection that succeeds, or else the first error.
///
/// Addresses are tried in order. The next attempt starts when the earlier ones have failed, or
/// beside them after [`HEAD_START`], so an address that drops packets does not use up the deadline.
async fn connect_to_any(candidates: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut attempts = Vec::new();
    let mut failure = None;
    for (index, address) in candidates.iter().enumerate() {
        attempts.push(Box::pin(TcpStream::connect(*address)));
        // Polls every attempt under way. It gives `None` once all of them have failed.
        let first_to_connect = poll_fn(|cx| {
            for at in (0..attempts.len()).rev() {
                match attempts[at].as_mut().poll(cx) {
                    Poll::Ready(Ok(stream)) => return Poll::Ready(Some(stream)),
                    Poll::Ready(Err(error)) => {
                        drop(attempts.remove(at));
                        failure.get_or_insert(error);
                    }
                    Poll::Pending => {}
                }
            }
            if attempts.is_empty() { Poll::Ready(None) } else { Poll::Pending }
        });
        let is_last = index + 1 == candidates.len();
        let connected = if is_last {
            first_to_connect.await
        } else {
            tokio::time::timeout(HEAD_START, first_to_connect).await.unwrap_or(None)
        };
        if let Some(stream) = connected {
            own::note_connection(stream.local_addr()?.port());
            return stream.set_nodelay(true).map(|()| stream);
        }
    }
    Err(failure.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into()))
}

/// Whether connecting to `address` would ask the system's resolver.
pub(crate) fn needs_lookup(address: &Address) -> bool {
    address.host != "localhost" && address.host.parse::<IpAddr>().is_err()
}
