//! The NATS recipe, against a real server.

use std::io::Write;
use std::net::TcpStream;

use crate::harness::{Server, Watcher, command, free_port, loopback};
use crate::support::assert_lacks;

#[test]
#[ignore = "needs nats-server"]
fn a_greeting_needs_no_login_and_a_lame_duck_is_unready() {
    let port = free_port();
    let nats = Server::start(command(&format!("nats-server -a 127.0.0.1 -p {port} --auth sesame")));
    let watcher = Watcher::tcp("nats", port);
    watcher.expect_ready();
    assert_lacks(&nats.log(), "[ERR]");

    // With no client to wait for, a lame duck would exit at once.
    let mut client = TcpStream::connect(loopback(port)).unwrap();
    client.write_all(b"CONNECT {\"auth_token\":\"sesame\"}\r\n").unwrap();
    nats.signal("USR2");
    watcher.expect_unready("connection refused");
}
