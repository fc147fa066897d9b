//! Names, addresses and plain connections.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::sync::LazyLock;
use std::{io, time::Duration};

use tokio::net::{TcpStream, UnixStream};

use super::{Fetched, Worker, explain};
use crate::config::source::{Address, Source, SourceKind};
use crate::observation::FetchErrorKind;

/// `::1` is left out where IPv6 is off, so that a refusal is not reported as that.
static LOCALHOST: LazyLock<Vec<IpAddr>> = LazyLock::new(|| {
    let ipv6 = Some(Ipv6Addr::LOCALHOST.into()).filter(|ip| is_own(*ip));
    std::iter::once(Ipv4Addr::LOCALHOST.into()).chain(ipv6).collect()
});

pub async fn resolve(address: &Address, worker: &Worker) -> Fetched<Vec<SocketAddr>> {
    let port = address.port;
    if address.host == "localhost" {
        return Ok(LOCALHOST.iter().map(|ip| SocketAddr::new(*ip, port)).collect());
    }
    if let Ok(ip) = address.host.parse() {
        return Ok(vec![SocketAddr::new(ip, port)]);
    }
    let host = address.host.clone();
    let lookup = move || {
        (host, port).to_socket_addrs().map_err(|error| FetchErrorKind::Connect.because(error))
    };
    Ok(worker.run(lookup).await?.collect())
}

pub async fn connect(address: &Address, worker: &Worker) -> Fetched<TcpStream> {
    let candidates = resolve(address, worker).await?;
    TcpStream::connect(&*candidates).await.map_err(|error| explain(&error, FetchErrorKind::Connect))
}

pub fn is_inside_pod(source: &Source) -> bool {
    match source.address() {
        Some(Address { host, .. }) => host == "localhost" || host.parse().is_ok_and(is_own),
        None => !matches!(source.kind, SourceKind::Kubernetes(_)),
    }
}

/// `None` for a source that is no server inside the pod.
pub async fn refuses_connections(source: &Source) -> Option<bool> {
    let attempt = async {
        if let Some(socket) = source.socket() {
            let error = UnixStream::connect(socket).await.err().map(|error| error.kind());
            return Some(matches!(
                error,
                Some(io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound)
            ));
        }
        let address = source.address().filter(|_| is_inside_pod(source))?;
        let error = connect(&address, &Worker::default()).await.err();
        Some(error.is_some_and(|error| error.kind == FetchErrorKind::Refused))
    };
    tokio::time::timeout(Duration::from_millis(200), attempt).await.unwrap_or(Some(false))
}

/// Only an address of this pod can be bound.
fn is_own(ip: IpAddr) -> bool {
    UdpSocket::bind((ip, 0)).is_ok()
}
