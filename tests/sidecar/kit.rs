//! Shorthand that the topics share.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

pub use crate::support::*;

/// Rules for an app that is ready when it says `RUNNING`, and alive unless it says `ERROR`.
pub const STATE_RULES: &str =
    "ready: [{equals: RUNNING}]\nlive: [{status: any}, {not: {equals: ERROR}}]";

/// Long enough for a drain to end, or a held request to be answered, if it were going to.
pub const A_WHILE: Duration = Duration::from_millis(500);

/// One entry of `checks`. Unless `keys` sets a timeout, it gets one that no busy machine reaches.
pub fn entry(name: &str, keys: &str) -> String {
    let timeout = if keys.contains("timeout:") { "" } else { "    timeout: 60s\n" };
    let keys: String = keys.lines().map(|line| format!("    {line}\n")).collect();
    format!("  {name}:\n{keys}{timeout}")
}

/// A config whose one check is `app`. More entries or top-level keys can be appended.
pub fn one_check(keys: &str) -> String {
    format!("checks:\n{}", entry("app", keys))
}

/// A config whose one check, `app`, calls `app` over HTTP and has these further keys.
pub fn watching(app: &App, keys: &str) -> String {
    one_check(&format!("http: {}\n{keys}", app.url()))
}

/// Runs `probeshim check` on one check.
pub fn check(keys: &str) -> Ran {
    run_with_config(one_check(keys), &["check"])
}

/// Runs a verb with more variables in its environment.
pub fn run_in(variables: &[(&str, &str)], config: &str, args: &[&str]) -> Ran {
    let folder = Folder::new();
    let mut command = probeshim();
    command.args(args).args(["-c", &folder.write("probeshim.yaml", config)]);
    finish(command.envs(variables.iter().copied()), b"")
}

/// `serve` on free ports, for tests that start the process themselves.
pub fn serve_command(config_path: impl AsRef<Path>) -> Command {
    let mut command = probeshim();
    command.args(["serve", "--listen", "127.0.0.1:0", "--admin", "0", "-c"]);
    command.arg(config_path.as_ref());
    command
}

#[track_caller]
pub fn assert_passes(ran: &Ran) {
    assert_eq!(ran.code, 0, "{}", ran.output());
}

#[track_caller]
pub fn assert_fails(ran: &Ran, why: &str) {
    assert_eq!(ran.code, 1, "expected a failure with {why:?}:\n{}", ran.output());
    assert_has(&ran.output(), why);
}

#[track_caller]
pub fn assert_refused(ran: &Ran, why: &str) {
    assert_eq!(ran.code, 2, "expected a refusal with {why:?}:\n{}", ran.output());
    assert_has(&ran.stderr, why);
}

/// `Err` holds a part of the reason.
#[track_caller]
pub fn assert_verdict(ran: &Ran, wanted: Result<(), &str>) {
    match wanted {
        Ok(()) => assert_passes(ran),
        Err(why) => assert_fails(ran, why),
    }
}

/// The statuses of `/readyz`, `/livez` and `/startupz`, asked in that order.
pub fn probes(shim: &Shim) -> [u16; 3] {
    ["/readyz", "/livez", "/startupz"].map(|path| shim.probe(path))
}

/// A request that has been sent, and whose answer is read later.
pub struct Asked(TcpStream);

impl Asked {
    pub fn send(address: SocketAddr, path: &str) -> Self {
        Self::send_bytes(address, &format!("GET {path} HTTP/1.0\r\n\r\n"))
    }

    pub fn send_bytes(address: SocketAddr, request: &str) -> Self {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        Self(stream)
    }

    pub fn half_close(&self) {
        self.0.shutdown(std::net::Shutdown::Write).unwrap();
    }

    /// Whether neither an answer nor a close has come.
    pub fn is_waiting(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        let peeked = self.0.peek(&mut [0]);
        self.0.set_nonblocking(false).unwrap();
        peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// Asserts that there is no answer, although the probe port has answered later requests.
    #[track_caller]
    pub fn assert_still_held(&self) {
        for _ in 0..10 {
            assert_eq!(get(self.0.peer_addr().unwrap(), "/selfz").unwrap().status, 200);
        }
        assert!(self.is_waiting(), "it was answered too early");
    }

    /// Asserts that the drain goes on, and that there is no answer. It needs the debug log.
    #[track_caller]
    pub fn assert_held_by_the_drain(&self, shim: &Shim) {
        shim.expect_drain_to_outlast(A_WHILE);
        self.assert_still_held();
    }

    #[track_caller]
    pub fn status(mut self) -> u16 {
        eventually("the request is answered", || !self.is_waiting());
        Reply::read(&mut self.0).unwrap().status
    }
}

/// Holds an app's answers back until it is dropped.
pub struct Gate {
    is_open: Arc<AtomicBool>,
    is_holding: Arc<AtomicBool>,
}

impl Gate {
    pub fn before(app: &App, body: &'static str) -> Self {
        let is_open = Arc::new(AtomicBool::new(false));
        let is_holding = Arc::new(AtomicBool::new(false));
        let gate = Self { is_open: is_open.clone(), is_holding: is_holding.clone() };
        app.behave(move |_, stream| {
            is_holding.store(true, Ordering::SeqCst);
            within(MAX_WAIT * 3, || is_open.load(Ordering::SeqCst));
            _ = stream.write_all(&response(200, &[], body));
        });
        gate
    }

    pub fn is_holding(&self) -> bool {
        self.is_holding.load(Ordering::SeqCst)
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.is_open.store(true, Ordering::SeqCst);
    }
}

/// Reads and ignores all that the peer sends, until it closes.
pub fn wait_for_hangup(stream: &mut TcpStream) {
    _ = io::copy(stream, &mut io::sink());
}

/// A socket with an address of its own. Until it listens, it refuses connections.
pub fn bound_socket(address: &str) -> (Socket, SocketAddr) {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.bind(&address.parse::<SocketAddr>().unwrap().into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap();
    (socket, address)
}

/// 127.0.0.1, and `::1` unless IPv6 is off.
pub fn loopback_addresses() -> Vec<IpAddr> {
    let ipv6 = TcpListener::bind("[::1]:0").ok().map(|_| Ipv6Addr::LOCALHOST.into());
    std::iter::once(Ipv4Addr::LOCALHOST.into()).chain(ipv6).collect()
}

pub fn utf16le(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// The value of a request's header.
pub fn header<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = request.lines().filter_map(|line| line.split_once(": "));
    fields.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

#[track_caller]
pub fn make_pipe(path: impl AsRef<Path>) {
    assert_passes(&finish(Command::new("mkfifo").arg(path.as_ref()), b""));
}
