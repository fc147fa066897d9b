//! The memcached recipe, against a real server.

use std::net::TcpStream;

use crate::harness::{Server, Watcher, command, free_port, loopback};

const MAX_CONNECTIONS: usize = 40;

#[test]
#[ignore = "needs memcached"]
fn a_full_or_dead_server_is_unready() {
    let port = free_port();
    let mut memcached = Server::start(command(&format!(
        "memcached -u nobody -l 127.0.0.1 -p {port} -t 1 -c {MAX_CONNECTIONS}"
    )));
    let watcher = Watcher::tcp("memcached", port);
    watcher.expect_ready();

    let connect = |_| TcpStream::connect(loopback(port)).unwrap();
    let clients: Vec<_> = (0..MAX_CONNECTIONS).map(connect).collect();
    watcher.expect_unready("Too many open connections");
    drop(clients);
    watcher.expect_ready();

    memcached.stop();
    watcher.expect_unready("connection refused");
    memcached.restart();
    watcher.expect_ready();
}
