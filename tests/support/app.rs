//! A stand-in app whose answer a test can change.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

/// What the app does with a request and its connection.
type Behaviour = Arc<dyn Fn(&str, &mut TcpStream) + Send + Sync>;

/// A server on loopback, which stops listening when it is dropped.
pub struct App {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    behaviour: Mutex<Behaviour>,
    requests: Mutex<Vec<String>>,
    stopped: AtomicBool,
}

/// A whole HTTP response. Each of `headers` is `Name: value`.
pub fn response(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.len());
    [head.as_bytes(), body].concat()
}

pub fn gzip(body: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(body.as_ref()).unwrap();
    encoder.finish().unwrap()
}

impl App {
    /// An HTTP app that answers 200 with `body`.
    pub fn saying(body: &str) -> Self {
        Self::saying_on("127.0.0.1:0", body)
    }

    pub fn saying_on(address: &str, body: &str) -> Self {
        let app = Self::start(address, true);
        app.say(200, body);
        app
    }

    /// An app that reads nothing itself, and hands each connection to `behaviour`.
    pub fn tcp(behaviour: impl Fn(&mut TcpStream) + Send + Sync + 'static) -> Self {
        let app = Self::start("127.0.0.1:0", false);
        app.behave(move |_, stream| behaviour(stream));
        app
    }

    /// Has the app answer with this status and body from now on.
    pub fn say(&self, status: u16, body: &str) {
        self.send(response(status, &[], body));
    }

    /// Has the app answer with exactly these bytes from now on.
    pub fn send(&self, bytes: Vec<u8>) {
        self.behave(move |_, stream| _ = stream.write_all(&bytes));
    }

    /// `behaviour` gets the request, head and body, and the connection.
    pub fn behave(&self, behaviour: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) {
        *self.shared.behaviour.lock().unwrap() = Arc::new(behaviour);
    }

    pub fn url(&self) -> String {
        format!("http://{}/status", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Returns how many requests the app has had.
    pub fn hits(&self) -> usize {
        self.shared.requests.lock().unwrap().len()
    }

    fn start(address: &str, speaks_http: bool) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            behaviour: Mutex::new(Arc::new(|_, _| {})),
            requests: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let state = shared.clone();
        let acceptor = thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                if state.stopped.load(Ordering::SeqCst) {
                    return;
                }
                let state = state.clone();
                thread::spawn(move || {
                    let request =
                        if speaks_http { read_request(&mut stream) } else { Some(String::new()) };
                    let Some(request) = request else { return };
                    let behaviour = state.behaviour.lock().unwrap().clone();
                    state.requests.lock().unwrap().push(request.clone());
                    _ = stream.set_nodelay(true);
                    behaviour(&request, &mut stream);
                });
            }
        });
        Self { address, shared, acceptor: Some(acceptor) }
    }
}

/// One HTTP request, head and body. `None` if the peer leaves first.
pub fn read_request(stream: &mut impl Read) -> Option<String> {
    let mut reader = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") {
        reader.read_line(&mut request).ok().filter(|read| *read > 0)?;
    }
    let lower = request.to_ascii_lowercase();
    let length = lower.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request).ok()?;
    Some(request)
}

impl Drop for App {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(self.address);
        self.acceptor.take().map(JoinHandle::join);
    }
}
