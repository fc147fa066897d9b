//! The app in the pods of `tests/cluster`. It needs only `std`, so plain `rustc` builds it.
//!
//! It listens on port 8080, and like many real apps it dies on SIGTERM in mid-request.
//!
//! | Request | Does |
//! | --- | --- |
//! | `GET /status` | says `{"state":"$STATE"}`, by default RUNNING |
//! | `PUT /status` | takes a whole HTTP response to give instead, until the next restart |
//! | `GET /healthz` | says `ok` |
//! | `GET /work` | says `done` after 50 ms |
//! | `GET /stream/N` | says `tick` once a second, N times |
//! | `POST /load/PORT` | calls `/work` on that loopback port 50 times a second, for at most ten minutes |
//! | `DELETE /load` | stops that, and says how many calls were sent and how many dropped |

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{env, thread};

const WORK: Duration = Duration::from_millis(50);
const BETWEEN_CALLS: Duration = Duration::from_millis(20);
const MOST_CALLS: usize = 30_000;
const SIGTERM: i32 = 15;

static STATUS: Mutex<Option<Arc<[u8]>>> = Mutex::new(None);
static LOAD: Mutex<Option<JoinHandle<String>>> = Mutex::new(None);
static STOP_LOAD: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn signal(number: i32, handler: unsafe extern "C" fn(i32) -> !) -> usize;
    fn _exit(status: i32) -> !;
}

fn main() -> io::Result<()> {
    // A container's first process ignores the signals that it has no handler for.
    // SAFETY: `_exit` may be called from a signal handler.
    unsafe { signal(SIGTERM, _exit) };
    for stream in TcpListener::bind((Ipv4Addr::UNSPECIFIED, 8080))?.incoming().flatten() {
        thread::spawn(move || answer(stream));
    }
    Ok(())
}

fn answer(mut stream: TcpStream) -> io::Result<()> {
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
        ["GET", "healthz", ..] => "ok".into(),
        ["GET", "work", ..] => {
            thread::sleep(WORK);
            "done".into()
        }
        ["GET", "stream", seconds, ..] => {
            return tick(stream, seconds.parse().map_err(io::Error::other)?);
        }
        ["POST", "load", port, ..] => {
            let port = port.parse().map_err(io::Error::other)?;
            *lock(&LOAD) = Some(thread::spawn(move || make_load(port)));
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

/// Each call has its own thread, so that one that hangs does not slow the load.
fn make_load(port: u16) -> String {
    let dropped = AtomicUsize::new(0);
    let sent = thread::scope(|scope| {
        let call = || match call_work(port) {
            Ok(reply) if reply.ends_with("\r\n\r\ndone") => {}
            failure => {
                println!("dropped: {:?}", failure.as_ref().map(|reply| reply.lines().next()));
                dropped.fetch_add(1, Relaxed);
            }
        };
        let mut sent = 0;
        while sent < MOST_CALLS && !STOP_LOAD.load(Relaxed) {
            scope.spawn(call);
            sent += 1;
            thread::sleep(BETWEEN_CALLS);
        }
        sent
    });
    format!(r#"{{"sent":{sent},"dropped":{}}}"#, dropped.into_inner())
}

fn call_work(port: u16) -> io::Result<String> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(30)))?;
    stream.write_all(b"GET /work HTTP/1.0\r\n\r\n")?;
    io::read_to_string(stream)
}
