//! The app in the pods of `tests/cluster`. It needs only `std`, so plain `rustc` builds it.
//!
//! It listens on port 8080, and like many real apps it dies on SIGTERM in mid-request.
//!
//! | Request | Does |
//! | --- | --- |
//! | `GET /status` | says `{"state":"$STATE"}`, by default RUNNING |
//! | `PUT /status` | takes a whole HTTP response to give instead, until the next restart |
//! | `GET /healthz` | says `ok`, until `/drain` |
//! | `GET /work` | says `done` after 50 ms. Over HTTP/1.1 it keeps the connection, until `/drain` |
//! | Any request over HTTP/2 | says `done` after 50 ms |
//! | `GET /slow/N` | says `ok` after N seconds |
//! | `GET /stream/N` | says `tick` once a second, N times |
//! | `GET /drain` | tells the app to close its connections and take no more jobs |
//! | `GET /jobs` | says how many jobs are in flight. With `$QUEUE`, it works on 15 at a time |
//! | `GET /add/NAME`, `GET /count/NAME` | adds one to a counter; says its value. The app itself counts `http1-connections`, `http1-requests`, and the same for `http2` |
//! | `PUT /pipe` | writes the body to `/tmp/pipe`, for a script in the container |
//! | `PUT /targets` | takes the addresses that the load goes to in turn |
//! | `POST /load/new`, `/load/kept`, `/load/proxied` | calls their `/work` 10 times a second, on new connections, on 8 kept ones, or on new ones with HTTP/1.1, for at most 20 minutes |
//! | `DELETE /load` | stops that, and says how many calls were sent and how many dropped |

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{env, thread};

const WORK: Duration = Duration::from_millis(50);
const BETWEEN_CALLS: Duration = Duration::from_millis(100);
const WORKERS: u64 = 15;
const KEPT_CONNECTIONS: usize = 8;
const MOST_CALLS: usize = 12_000;
const SIGTERM: i32 = 15;

static STATUS: Mutex<Option<Arc<[u8]>>> = Mutex::new(None);
static LOAD: Mutex<Option<JoinHandle<String>>> = Mutex::new(None);
static TARGETS: Mutex<Vec<String>> = Mutex::new(Vec::new());
static COUNTERS: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
static JOBS: AtomicUsize = AtomicUsize::new(0);
static DRAINING: AtomicBool = AtomicBool::new(false);
static STOP_LOAD: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn signal(number: i32, handler: unsafe extern "C" fn(i32) -> !) -> usize;
    fn _exit(status: i32) -> !;
}

fn main() -> io::Result<()> {
    // A container's first process ignores the signals that it has no handler for.
    // SAFETY: `_exit` may be called from a signal handler.
    unsafe { signal(SIGTERM, _exit) };
    if let Ok(queue) = env::var("QUEUE") {
        for worker in 0..WORKERS {
            let (queue, length) =
                (queue.clone(), Duration::from_millis(1000 + 9000 * worker / (WORKERS - 1)));
            thread::spawn(move || work_on_jobs(&queue, length));
        }
    }
    for stream in TcpListener::bind((Ipv4Addr::UNSPECIFIED, 8080))?.incoming().flatten() {
        thread::spawn(move || answer(stream));
    }
    Ok(())
}

fn answer(mut stream: TcpStream) -> io::Result<()> {
    let mut start = [0; 3];
    stream.peek(&mut start)?;
    if start == *b"PRI" {
        return work_over_http2(stream);
    }
    let (line, body) = read_request(&stream)?;
    let words: Vec<&str> = line.split([' ', '/']).filter(|word| !word.is_empty()).collect();
    let text = match words[..] {
        ["GET", "status", ..] => {
            let given = lock(&STATUS).clone();
            if let Some(response) = given {
                return stream.write_all(&response);
            }
            format!(r#"{{"state":"{}"}}"#, env::var("STATE").unwrap_or("RUNNING".into()))
        }
        ["PUT", "status", ..] => {
            *lock(&STATUS) = Some(body.into());
            "set".into()
        }
        ["GET", "healthz", ..] if !DRAINING.load(Relaxed) => "ok".into(),
        ["GET", "work", "HTTP", "1.1"] => return work_on_one_connection(stream),
        ["GET", "drain", ..] => {
            DRAINING.store(true, Relaxed);
            "draining".into()
        }
        ["GET", "jobs", ..] => JOBS.load(Relaxed).to_string(),
        ["GET", "add", name, ..] => add(name, 1).to_string(),
        ["GET", "count", name, ..] => add(name, 0).to_string(),
        ["PUT", "pipe", ..] => {
            std::fs::write("/tmp/pipe", body)?;
            "written".into()
        }
        ["PUT", "targets", ..] => {
            *lock(&TARGETS) = String::from_utf8_lossy(&body).split(' ').map(String::from).collect();
            "set".into()
        }
        ["GET", "work", ..] => {
            thread::sleep(WORK);
            "done".into()
        }
        ["GET", "slow", seconds, ..] => {
            thread::sleep(Duration::from_secs(seconds.parse().map_err(io::Error::other)?));
            "ok".into()
        }
        ["GET", "stream", seconds, ..] => {
            return tick(stream, seconds.parse().map_err(io::Error::other)?);
        }
        ["POST", "load", kind, ..] => {
            let kind = kind.to_owned();
            *lock(&LOAD) = Some(thread::spawn(move || make_load(&kind)));
            "started".into()
        }
        ["DELETE", "load", ..] => {
            STOP_LOAD.store(true, Relaxed);
            lock(&LOAD).take().and_then(|load| load.join().ok()).unwrap_or_default()
        }
        _ => return stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n"),
    };
    let response = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{text}", text.len());
    stream.write_all(response.as_bytes())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Adds to a counter, and returns its value.
fn add(name: &str, amount: usize) -> usize {
    let mut counters = lock(&COUNTERS);
    let count = counters.entry(name.into()).or_default();
    *count += amount;
    *count
}

/// The request line and the body.
fn read_request(stream: &TcpStream) -> io::Result<(String, Vec<u8>)> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok);
    let first = lines.next().unwrap_or_default();
    let length = lines
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok())
        .last();
    let mut body = Vec::new();
    reader.take(length.unwrap_or(0)).read_to_end(&mut body)?;
    Ok((first, body))
}

fn tick(mut stream: TcpStream, seconds: u32) -> io::Result<()> {
    stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n")?;
    (0..seconds).try_for_each(|_| {
        thread::sleep(Duration::from_secs(1));
        stream.write_all(b"tick\n")
    })
}

fn work_on_one_connection(mut stream: TcpStream) -> io::Result<()> {
    add("http1-connections", 1);
    loop {
        add("http1-requests", 1);
        thread::sleep(WORK);
        let is_last = DRAINING.load(Relaxed);
        let connection = if is_last { "close" } else { "keep-alive" };
        let head = format!("HTTP/1.1 200 OK\r\nConnection: {connection}\r\nContent-Length: 4");
        stream.write_all(format!("{head}\r\n\r\ndone").as_bytes())?;
        if is_last || read_request(&stream)?.0.is_empty() {
            return Ok(());
        }
    }
}

/// Speaks just enough HTTP/2 for a proxy. Every request gets one answer, so none is decoded.
fn work_over_http2(stream: TcpStream) -> io::Result<()> {
    const DATA: u8 = 0;
    const HEADERS: u8 = 1;
    const SETTINGS: u8 = 4;
    const PING: u8 = 6;
    const ACK: u8 = 1;
    const END_STREAM: u8 = 1;
    const END_HEADERS: u8 = 4;
    // In HPACK: `:status: 200` and `content-length: 4`.
    const HEAD: &[u8] = b"\x88\x0f\x0d\x014";
    let send = |kind: u8, flags: u8, id: &[u8], payload: &[u8]| {
        (&stream).write_all(&[&[0, 0, payload.len() as u8, kind, flags], id, payload].concat())
    };
    add("http2-connections", 1);
    stream.set_nodelay(true)?;
    (&stream).read_exact(&mut [0; b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".len()])?;
    send(SETTINGS, 0, &[0; 4], b"")?;
    loop {
        let mut frame = [0; 9];
        (&stream).read_exact(&mut frame)?;
        let [high, middle, low, kind, flags, ref id @ ..] = frame;
        let mut payload = vec![0; u32::from_be_bytes([0, high, middle, low]) as usize];
        (&stream).read_exact(&mut payload)?;
        match kind {
            SETTINGS if flags != ACK => send(SETTINGS, ACK, id, b"")?,
            PING if flags != ACK => send(PING, ACK, id, &payload)?,
            HEADERS => {
                add("http2-requests", 1);
                thread::sleep(WORK);
                send(HEADERS, END_HEADERS, id, HEAD)?;
                send(DATA, END_STREAM, id, b"done")?;
            }
            _ => {}
        }
    }
}

/// The queue only counts: a job is lost if it was taken and never finished.
fn work_on_jobs(queue: &str, length: Duration) {
    while !DRAINING.load(Relaxed) {
        JOBS.fetch_add(1, Relaxed);
        let is_taken = !DRAINING.load(Relaxed) && get(queue, "/add/taken").is_ok();
        thread::sleep(length);
        if is_taken {
            _ = get(queue, "/add/finished");
        }
        JOBS.fetch_sub(1, Relaxed);
    }
}

/// Each call has its own thread, so that one that hangs does not slow the load. None is retried.
fn make_load(kind: &str) -> String {
    let (dropped, pool) = (AtomicUsize::new(0), Mutex::default());
    let send = |turn: usize| {
        let targets = lock(&TARGETS).clone();
        let target = &targets[turn % targets.len()];
        let reply = match kind {
            "kept" => work_through(&pool, target),
            // HAProxy passes on the client's version, and the app keeps only HTTP/1.1 connections.
            "proxied" => call(target, "GET /work HTTP/1.1\r\nHost: app\r\nConnection: close"),
            _ => get(target, "/work"),
        };
        match reply {
            Ok(reply) if reply.ends_with("\r\n\r\ndone") => {}
            failure => {
                println!("dropped by {target}: {:?}", failure.as_ref().map(|it| it.lines().next()));
                dropped.fetch_add(1, Relaxed);
            }
        }
    };
    let sent = thread::scope(|scope| {
        let mut sent = 0;
        while sent < MOST_CALLS && !STOP_LOAD.load(Relaxed) {
            scope.spawn(move || send(sent));
            sent += 1;
            thread::sleep(BETWEEN_CALLS);
        }
        sent
    });
    format!(r#"{{"sent":{sent},"dropped":{}}}"#, dropped.into_inner())
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let timeout = Duration::from_secs(10);
    let stream = TcpStream::connect_timeout(&address.parse().map_err(io::Error::other)?, timeout)?;
    stream.set_read_timeout(Some(timeout)).map(|()| stream)
}

fn get(address: &str, path: &str) -> io::Result<String> {
    call(address, &format!("GET {path} HTTP/1.0"))
}

fn call(address: &str, head: &str) -> io::Result<String> {
    let mut stream = connect(address)?;
    stream.write_all(format!("{head}\r\n\r\n").as_bytes())?;
    io::read_to_string(stream)
}

/// Fills the pool. Then it uses the connection that has been idle longest,
/// and keeps it unless the app says to close it.
fn work_through(pool: &Mutex<VecDeque<TcpStream>>, address: &str) -> io::Result<String> {
    let idle = Some(lock(pool))
        .filter(|pool| pool.len() >= KEPT_CONNECTIONS)
        .and_then(|mut pool| pool.pop_front());
    let mut stream = idle.map_or_else(|| connect(address), Ok)?;
    stream.write_all(b"GET /work HTTP/1.1\r\n\r\n")?;
    let mut reply = [0; 256];
    let length = stream.read(&mut reply)?;
    let reply = String::from_utf8_lossy(&reply[..length]).into_owned();
    if reply.contains("keep-alive") {
        lock(pool).push_back(stream);
    }
    Ok(reply)
}
