//! Counts the pod's open connections, from `/proc`.
//!
//! Traffic is watched through netlink, which alone shows short connections and the time of the last
//! request. This count does not use it, because gVisor and kernels without `inet_diag` have only
//! `/proc`, and `drain.ports` must hold long connections there too.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};

use crate::net::own;

/// The table's code for a connection that is open in both directions.
const ESTABLISHED: &str = "01";
/// The code for a connection whose client has closed its sending half. It may still be waiting for
/// its reply.
const CLOSE_WAIT: &str = "08";
/// How `tcp6` spells the start of `::ffff:a.b.c.d`, on a little-endian machine.
const MAPPED_IPV4: &str = "0000000000000000FFFF0000";

/// Counts the open connections to `ports`, apart from those that this process made or accepted. It
/// blocks.
pub(crate) fn open_connections(ports: &[u16]) -> io::Result<usize> {
    let own_inodes = own_socket_inodes()?;
    // The table is read twice, so that only the sidecar's few sockets are kept in memory.
    let mut own_connections = HashSet::new();
    for_each_open_socket(|socket| {
        if own_inodes.contains(socket.inode) {
            own_connections.insert((socket.local.to_owned(), socket.remote.to_owned()));
        }
    })?;
    let mut count = 0;
    for_each_open_socket(|socket| {
        if !ports.contains(&socket.local_port) || own_inodes.contains(socket.inode) {
            return;
        }
        let from_the_other_end = (socket.remote.to_owned(), socket.local.to_owned());
        if !own_connections.contains(&from_the_other_end) && !socket.is_left_by_a_fetch() {
            count += 1;
        }
    })?;
    Ok(count)
}

/// The inode numbers of this process's sockets.
fn own_socket_inodes() -> io::Result<HashSet<String>> {
    let targets =
        fs::read_dir("/proc/self/fd")?.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    Ok(targets
        .filter_map(|target| {
            Some(target.to_str()?.strip_prefix("socket:[")?.trim_end_matches(']').into())
        })
        .collect())
}

/// Calls `visit` for each open TCP connection in this network namespace.
fn for_each_open_socket(mut visit: impl FnMut(SocketRow)) -> io::Result<()> {
    // IPv4 clients of a dual-stack listener appear only in `tcp6`, which is absent without IPv6.
    let ipv6 = match File::open("/proc/net/tcp6") {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        opened => Some(opened?),
    };
    for table in std::iter::once(File::open("/proc/net/tcp")?).chain(ipv6) {
        for line in BufReader::new(table).lines() {
            if let Some(socket) = SocketRow::parse(&line?) {
                visit(socket);
            }
        }
    }
    Ok(())
}

/// One row of `/proc/net/tcp`. Addresses stay in the table's hex form.
struct SocketRow<'a> {
    local: &'a str,
    remote: &'a str,
    is_half_closed: bool,
    local_port: u16,
    inode: &'a str,
}

impl<'a> SocketRow<'a> {
    /// Reads a row. Returns `None` unless it is an open connection.
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split_ascii_whitespace();
        // The first field is the row's number.
        let local = without_ipv6_mapping(fields.nth(1)?);
        let remote = without_ipv6_mapping(fields.next()?);
        let state = fields.next().filter(|state| [ESTABLISHED, CLOSE_WAIT].contains(state))?;
        // Queues, timers, retransmits, the user and a timeout come before the inode.
        let inode = fields.nth(5)?;
        let (_, local_port) = split_address(local)?;
        Some(Self { local, remote, is_half_closed: state == CLOSE_WAIT, local_port, inode })
    }

    /// Whether this is the app's end of a fetch that the sidecar has given up on.
    fn is_left_by_a_fetch(&self) -> bool {
        let (Some((local_host, _)), Some((remote_host, remote_port))) =
            (split_address(self.local), split_address(self.remote))
        else {
            return false;
        };
        self.is_half_closed && local_host == remote_host && own::used_port(remote_port, None)
    }
}

/// Spells an IPv4 address from `tcp6` as `tcp` does, so that a connection's two ends compare equal.
fn without_ipv6_mapping(address: &str) -> &str {
    address.strip_prefix(MAPPED_IPV4).unwrap_or(address)
}

/// Splits an address such as `0100007F:1F90` into its host, still in hex, and its port.
fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((host, u16::from_str_radix(port, 16).ok()?))
}
