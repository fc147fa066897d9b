//! The host and port of a server, and whether that server is in this pod.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, UdpSocket};

use url::Url;

/// Where a server listens. Its name has not been looked up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Parses `HOST:PORT`. A bare port means `localhost`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
        let host = url::Host::parse(if host.is_empty() { "localhost" } else { host }).ok()?;
        let port = port.parse().ok().filter(|port| *port > 0)?;
        Some(Self { host: host.to_string().replace(['[', ']'], ""), port })
    }

    /// The host of `url`, with its port or else its scheme's.
    pub(crate) fn of_url(url: &Url) -> Option<Self> {
        let host = url.host_str()?.trim_matches(['[', ']']).into();
        Some(Self { host, port: url.port_or_known_default()? })
    }

    /// Whether the host is `localhost`, a loopback address or a wildcard. Such a host means the
    /// same in every pod, so this asks the kernel nothing.
    pub(crate) fn is_local(&self) -> bool {
        self.host == "localhost"
            || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
    }

    /// Whether the host is local, or is another IP address of this pod. No name is looked up.
    pub(crate) fn is_in_this_pod(&self) -> bool {
        self.is_local() || self.host.parse().is_ok_and(is_own)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

/// Whether `ip` is an address of this network namespace.
///
/// Being able to bind it proves nothing, since `ip_nonlocal_bind` allows that for any address. So
/// this asks the kernel how it would route to it. Connecting a UDP socket sends nothing.
pub(super) fn is_own(ip: IpAddr) -> bool {
    const ANY_PORT: u16 = 9;
    let ip = ip.to_canonical();
    let source: IpAddr = match ip {
        // The kernel finds no route from an IPv4 address that is not its own.
        IpAddr::V4(_) => ip,
        // It does not check that for IPv6, but it reaches an own address from that same address.
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let routed_from = UdpSocket::bind((source, 0)).and_then(|socket| {
        socket.connect((ip, ANY_PORT))?;
        socket.local_addr()
    });
    routed_from.is_ok_and(|address| address.ip() == ip)
}
