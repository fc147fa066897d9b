//! Counts the pod's open connections, from `/proc`.
//!
//! Traffic is watched through netlink, which alone shows short connections and the time of the last
//! request. This count does not use it, because gVisor and kernels without `inet_diag` have only
//! `/proc`, and `drain.ports` must hold long connections there too.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};

use crate::net::own;

const ESTABLISHED: &str = "01";
/// The client has closed its sending half, and may still be waiting for its reply.
const CLOSE_WAIT: &str = "08";
/// How `tcp6` spells the start of `::ffff:a.b.c.d`, on a little-endian machine.
const MAPPED_IPV4: &str = "0000000000000000FFFF0000";

/// Blocks. Leaves out the connections that this process made or accepted.
pub fn open_connections(ports: &[u16]) -> io::Result<usize> {
    let own = own_sockets()?;
    let mut own_ends = HashSet::new();
    // First the few sockets that are ours, so that the app's many need not be kept.
    each_socket(|socket| {
        if own.contains(socket.inode) {
            own_ends.insert((socket.local.to_owned(), socket.remote.to_owned()));
        }
    })?;
    let mut count = 0;
    each_socket(|socket| {
        let is_ours = || {
            own.contains(socket.inode)
                || own_ends.contains(&(socket.remote.into(), socket.local.into()))
                || socket.is_left_by_a_fetch()
        };
        count += usize::from(ports.contains(&socket.local_port) && !is_ours());
    })?;
    Ok(count)
}

/// The inode numbers of this process's sockets.
fn own_sockets() -> io::Result<HashSet<String>> {
    let targets =
        fs::read_dir("/proc/self/fd")?.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    Ok(targets
        .filter_map(|target| {
            Some(target.to_str()?.strip_prefix("socket:[")?.trim_end_matches(']').into())
        })
        .collect())
}

fn each_socket(mut visit: impl FnMut(Socket)) -> io::Result<()> {
    // IPv4 clients of a dual-stack listener appear only in `tcp6`, which is absent without IPv6.
    let ipv6 = match File::open("/proc/net/tcp6") {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        opened => Some(opened?),
    };
    for table in std::iter::once(File::open("/proc/net/tcp")?).chain(ipv6) {
        for line in BufReader::new(table).lines() {
            if let Some(socket) = Socket::parse(&line?) {
                visit(socket);
            }
        }
    }
    Ok(())
}

struct Socket<'a> {
    local: &'a str,
    remote: &'a str,
    is_half_closed: bool,
    local_port: u16,
    inode: &'a str,
}

impl<'a> Socket<'a> {
    /// `None` unless the line is an open connection.
    fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line
            .split_ascii_whitespace()
            .skip(1)
            .map(|field| field.strip_prefix(MAPPED_IPV4).unwrap_or(field));
        let (local, remote) = (fields.next()?, fields.next()?);
        let state = fields.next().filter(|state| [ESTABLISHED, CLOSE_WAIT].contains(state))?;
        let (is_half_closed, local_port) = (state == CLOSE_WAIT, split(local)?.1);
        Some(Self { local, remote, is_half_closed, local_port, inode: fields.nth(5)? })
    }

    /// Whether this is the app's end of a fetch that the sidecar has given up on.
    fn is_left_by_a_fetch(&self) -> bool {
        let ends = split(self.local).zip(split(self.remote)).filter(|_| self.is_half_closed);
        ends.is_some_and(|((here, _), (there, port))| here == there && own::used_port(port, None))
    }
}

fn split(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((host, u16::from_str_radix(port, 16).ok()?))
}
