//! Starts real servers, and watches them through a sidecar.

mod server;
mod watcher;

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub use crate::support::{Folder, signal};
pub use server::{Server, is_root, unprivileged, write_certificate};
pub use watcher::Watcher;

use crate::support::{Reply, exchange, within};

/// Has what breaks a password that is quoted or split carelessly. It holds no single quote, so it
/// can stand between two in YAML and in SQL.
pub const PASSWORD: &str = r#"o"pen s#sé;me"#;

/// Long enough for a JVM or an Erlang node to start on a busy machine.
const SERVER_TIMEOUT: Duration = Duration::from_secs(120);

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let unhurried = || {
        std::thread::sleep(Duration::from_millis(100));
        holds()
    };
    assert!(within(SERVER_TIMEOUT, unhurried), "gave up waiting until {what}");
}

/// A port below the range that the kernel hands out, so that it stays free across a restart.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = std::process::id() % 40 * 200 + TAKEN.fetch_add(1, Ordering::Relaxed);
        let port = 22_000 + offset as u16;
        if TcpListener::bind(loopback(port)).is_ok() {
            return port;
        }
    }
}

pub fn loopback(port: u16) -> SocketAddr {
    SocketAddr::from(([127, 0, 0, 1], port))
}

#[track_caller]
pub fn wait_for_port(port: u16) {
    wait_until(&format!("port {port} is open"), || TcpStream::connect(loopback(port)).is_ok());
}

/// `line` is split at white space, with no quoting.
pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

/// A program that is not on the path, because another has its name or its libraries.
pub fn tool(path: &str) -> String {
    format!("{}/{path}", std::env::var("SERVER_TOOLS").expect("SERVER_TOOLS is not set"))
}

/// HTTP/1.0, so that the reply is not chunked. `headers` are whole lines.
#[track_caller]
pub fn http(port: u16, method: &str, path: &str, headers: &str, body: &str) -> Reply {
    let length = body.len();
    let request = format!("{method} {path} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n");
    exchange(loopback(port), (request + body).as_bytes()).unwrap()
}
