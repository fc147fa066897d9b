//! The app that the benchmarks check: `app FOLDER` serves `/NAME` from files there.
//!
//! `NAME.good` and `NAME.bad` are whole responses. Every 16th request for a name gets the bad
//! one, if there is one, so a caller can tell which verdict each probe must get. The first
//! `@@@@@@@@` in a response becomes the request's number, so that no answer repeats.
//! `/reset` starts the numbers again. A request of `PING` gets `+PONG`, and `/slow` is
//! answered after 700 ms.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

const BAD_EVERY: u64 = 16;
const MARK: &[u8] = b"@@@@@@@@";

struct Response {
    bytes: Vec<u8>,
    mark: Option<usize>,
}

#[derive(Default)]
struct Endpoint {
    good: Option<Response>,
    bad: Option<Response>,
    requests: AtomicU64,
}

fn main() -> io::Result<()> {
    let mut endpoints = HashMap::<String, Endpoint>::new();
    for entry in fs::read_dir(env::args().nth(1).ok_or(io::ErrorKind::InvalidInput)?)? {
        let path = entry?.path();
        let bytes = fs::read(&path)?;
        let mark = bytes.windows(MARK.len()).position(|window| window == MARK);
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let endpoint = endpoints.entry(format!("/{name}")).or_default();
        let is_bad = path.extension().is_some_and(|extension| extension == "bad");
        *(if is_bad { &mut endpoint.bad } else { &mut endpoint.good }) =
            Some(Response { bytes, mark });
    }
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                listener.incoming().flatten().for_each(|stream| _ = answer(stream, &endpoints))
            });
        }
    });
    Ok(())
}

fn answer(mut stream: TcpStream, endpoints: &HashMap<String, Endpoint>) -> io::Result<()> {
    let mut request = [0; 4096];
    let mut length = stream.read(&mut request)?;
    while request[..length].starts_with(b"PING") {
        stream.write_all(b"+PONG\r\n")?;
        length = stream.read(&mut request)?;
    }
    let request = String::from_utf8_lossy(&request[..length]);
    let path = request.split([' ', '?']).nth(1).unwrap_or_default();
    if path == "/reset" {
        endpoints.values().for_each(|endpoint| endpoint.requests.store(0, Ordering::Relaxed));
        return stream.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
    }
    if path == "/slow" {
        thread::sleep(Duration::from_millis(700));
    }
    let endpoint = endpoints.get(path).ok_or(io::ErrorKind::NotFound)?;
    let number = endpoint.requests.fetch_add(1, Ordering::Relaxed) + 1;
    let bad = endpoint.bad.as_ref().filter(|_| number % BAD_EVERY == 0);
    let Response { bytes, mark } = bad.or(endpoint.good.as_ref()).ok_or(io::ErrorKind::NotFound)?;
    let Some(mark) = *mark else {
        return stream.write_all(bytes);
    };
    stream.set_nodelay(true)?;
    let (head, tail) = bytes.split_at(bytes.len().min(mark + 4096));
    let mut head = head.to_vec();
    head[mark..mark + MARK.len()]
        .copy_from_slice(format!("{:08}", number % 100_000_000).as_bytes());
    stream.write_all(&head)?;
    stream.write_all(tail)
}
