//! One HTTP/1 exchange, read as leniently as the kubelet's client reads it.
//!
//! hyper refuses answers that Go accepts, and has no setting for most of them: a version other than
//! 1.0 or 1.1, two spaces before the status, or an answer that is sent before the request is read.

use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use super::errors::{closed_early, malformed, protocol_error};
use super::head::{Head, HeadLimits, KEPT_FOR_DISPLAY, list_items};
use super::transport::ServerStream;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::memory_budget::Claim;

/// The most bytes that may come before the body, interim answers included.
const MAX_HEAD: usize = 512 << 10;
const MAX_HEADERS: usize = 8192;
const MAX_CHUNK_LINE: usize = 4096;

/// Reads the heads on one connection: any interim ones, such as `100 Continue`, and the final one.
struct HeadReader<'a> {
    reader: &'a mut BufReader<ServerStream>,
    limits: HeadLimits<'a>,
    /// How much of [`MAX_HEAD`] is left, for all the heads together.
    bytes_left: usize,
    /// The share of the memory budget for the header that is being read.
    claim: Claim,
}

/// The body of an answer, which is read piece by piece. Dropping it closes the connection.
pub(crate) struct Body {
    reader: BufReader<ServerStream>,
    next: Next,
}

/// What comes next on the connection.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    /// This many bytes, which end the body.
    Bytes(u64),
    /// The body goes on until the server closes the connection.
    BytesUntilClose,
    /// The line that gives the next chunk's size.
    ChunkSize,
    /// This many bytes of a chunk, and then a line's end.
    Chunk(u64),
}

/// Sends `request`, and reads the answer up to its body.
pub(crate) async fn send(
    mut stream: ServerStream,
    request: &Request<String>,
    limits: HeadLimits<'_>,
) -> Fetched<(Head, Body)> {
    stream.send(&serialize(request)).await;
    let mut reader = BufReader::new(stream);
    let claim = limits.budget.empty_claim();
    let mut heads = HeadReader { reader: &mut reader, limits, bytes_left: MAX_HEAD, claim };
    let (head, is_version_1_0) = loop {
        let (head, is_version_1_0) = heads.read_head().await?;
        let is_interim = matches!(head.status, 100 | 102..200);
        if !is_interim {
            break (head, is_version_1_0);
        }
    };
    let has_no_body = matches!(head.status, 101 | 204 | 304) || request.method() == Method::HEAD;
    let next = if has_no_body { Next::Bytes(0) } else { framing(&head.headers, is_version_1_0)? };
    Ok((head, Body { reader, next }))
}

impl Body {
    /// How much of the body is left, if the server has said.
    pub(crate) fn length(&self) -> Option<u64> {
        if let Next::Bytes(left) = self.next { Some(left) } else { None }
    }

    /// Appends the next piece to `into`, within its capacity. Returns the piece's size, which is 0
    /// at the body's end.
    pub(crate) async fn read(&mut self, into: &mut Vec<u8>) -> Fetched<usize> {
        if self.next == Next::Chunk(0) {
            if !self.read_chunk_line().await?.is_empty() {
                return Err(malformed("a chunk is too long"));
            }
            self.next = Next::ChunkSize;
        }
        if self.next == Next::ChunkSize {
            let line = self.read_chunk_line().await?;
            self.next = match chunk_size(&line).ok_or_else(|| malformed("a chunk has no size"))? {
                0 => Next::Bytes(0),
                size => Next::Chunk(size),
            };
        }
        let left = match &mut self.next {
            Next::Bytes(0) => return Ok(0),
            Next::Bytes(left) | Next::Chunk(left) => left,
            Next::BytesUntilClose | Next::ChunkSize => {
                return self.reader.read_buf(into).await.map_err(protocol_error);
            }
        };
        match (&mut self.reader).take(*left).read_buf(into).await.map_err(protocol_error)? {
            0 => Err(malformed("the body is cut short")),
            read => {
                *left -= read as u64;
                Ok(read)
            }
        }
    }

    /// Reads the line that gives a chunk's size, or the empty one that follows its data.
    async fn read_chunk_line(&mut self) -> Fetched<Vec<u8>> {
        let mut line = Vec::new();
        let mut limited = (&mut self.reader).take(MAX_CHUNK_LINE as u64);
        limited.read_until(b'\n', &mut line).await.map_err(protocol_error)?;
        if line.ends_with(b"\n") {
            remove_line_end(&mut line);
            Ok(line)
        } else if line.len() == MAX_CHUNK_LINE {
            Err(FetchErrorKind::TooLarge.because("too long a line between chunks"))
        } else {
            Err(closed_early())
        }
    }
}

/// The bytes of `request`, as they go over the connection.
fn serialize(request: &Request<String>) -> Vec<u8> {
    let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
    let mut bytes = Vec::with_capacity(256 + request.body().len());
    bytes.extend([request.method().as_str(), " ", target, " HTTP/1.1\r\n"].concat().bytes());
    for (name, value) in request.headers() {
        // Some servers know a header only as `Content-Length`, not in lower case.
        for word in name.as_str().split_inclusive('-') {
            let start = bytes.len();
            bytes.extend_from_slice(word.as_bytes());
            bytes[start].make_ascii_uppercase();
        }
        bytes.extend_from_slice(b": ");
        bytes.extend_from_slice(value.as_bytes());
        bytes.extend_from_slice(b"\r\n");
    }
    bytes.extend_from_slice(b"\r\n");
    bytes.extend_from_slice(request.body().as_bytes());
    bytes
}

impl HeadReader<'_> {
    /// Reads one head. Also returns whether its version is older than 1.1.
    async fn read_head(&mut self) -> Fetched<(Head, bool)> {
        // A peer that speaks something else may never send a line's end, so look at once.
        let start = self.reader.fill_buf().await.map_err(protocol_error)?.trim_ascii_start();
        if !start.iter().zip(b"HTTP/").all(|(got, wanted)| got == wanted) {
            return Err(malformed("it is not HTTP"));
        }
        let mut line = Vec::new();
        while line.is_empty() {
            self.read_line(&mut line, |_| false).await?;
        }
        let (version, status) = status_line(&line).ok_or_else(|| malformed("a bad status line"))?;
        let mut head = Head::new(status, self.limits);
        for _ in 0..=MAX_HEADERS {
            let field = self.read_field(&head).await?;
            if field.is_empty() {
                return Ok((head, version < "1.1"));
            }
            // A header that no rule could name, such as `App Version`, is passed over.
            if let Some((name, value)) = header(&field) {
                head.add(name, value)?;
            }
        }
        Err(FetchErrorKind::TooLarge.because(format!("over {MAX_HEADERS} headers")))
    }

    /// Reads one `Name: value`, with any indented lines that continue it. Returns nothing at the
    /// blank line that ends the head.
    async fn read_field(&mut self, head: &Head) -> Fetched<Vec<u8>> {
        let is_needed = |field: &[u8]| header_name(field).is_some_and(|name| head.needs(&name));
        let mut field = Vec::new();
        self.read_line(&mut field, is_needed).await?;
        while !field.is_empty() && self.skip_indent().await? {
            field.push(b' ');
            self.read_line(&mut field, is_needed).await?;
        }
        Ok(field)
    }

    /// Passes over the spaces and tabs that come next, and returns whether there were any.
    async fn skip_indent(&mut self) -> Fetched<bool> {
        let mut is_indented = false;
        while let [b' ' | b'\t', ..] = self.reader.fill_buf().await.map_err(protocol_error)? {
            self.consume(1)?;
            is_indented = true;
        }
        Ok(is_indented)
    }

    /// Appends one line to `line`, without its end.
    ///
    /// Once `line` is too long to be kept for display, the rest is dropped, unless `is_needed`
    /// says otherwise on seeing its start. [`Head::add`] then drops the start too.
    async fn read_line(
        &mut self,
        line: &mut Vec<u8>,
        is_needed: impl Fn(&[u8]) -> bool,
    ) -> Fetched<()> {
        loop {
            let arrived = self.reader.fill_buf().await.map_err(protocol_error)?;
            if arrived.is_empty() {
                return Err(closed_early());
            }
            let line_end = memchr::memchr(b'\n', arrived);
            let length = line_end.map_or(arrived.len(), |at| at + 1);
            if line.len() <= 2 * KEPT_FOR_DISPLAY || is_needed(&line[..KEPT_FOR_DISPLAY]) {
                // The line is held twice for a moment, when it is copied into the head.
                self.claim.cover(2 * (line.len() + length))?;
                line.extend_from_slice(&arrived[..length]);
            }
            self.consume(length)?;
            if line_end.is_some() {
                remove_line_end(line);
                return Ok(());
            }
        }
    }

    /// Moves past `length` bytes that have arrived, and counts them towards [`MAX_HEAD`].
    fn consume(&mut self, length: usize) -> Fetched<()> {
        self.reader.consume(length);
        let left = self.bytes_left.checked_sub(length);
        self.bytes_left =
            left.ok_or_else(|| FetchErrorKind::TooLarge.because("too long a head"))?;
        Ok(())
    }
}

fn remove_line_end(line: &mut Vec<u8>) {
    line.pop_if(|last| *last == b'\n');
    line.pop_if(|last| *last == b'\r');
}

/// The version and the status code in a line such as `HTTP/1.1 200 OK`.
fn status_line(line: &[u8]) -> Option<(&str, u16)> {
    let mut words = line.split(|byte| *byte == b' ').filter(|word| !word.is_empty());
    let version = str::from_utf8(words.next()?.strip_prefix(b"HTTP/")?).ok()?;
    Some((version, http::StatusCode::from_bytes(words.next()?).ok()?.as_u16()))
}

/// Splits `Name: value`. Returns `None` if either is not valid.
fn header(field: &[u8]) -> Option<(HeaderName, HeaderValue)> {
    let value = &field[memchr::memchr(b':', field)? + 1..];
    Some((header_name(field)?, HeaderValue::from_bytes(value.trim_ascii()).ok()?))
}

fn header_name(field: &[u8]) -> Option<HeaderName> {
    let name = &field[..memchr::memchr(b':', field)?];
    HeaderName::from_bytes(name.trim_ascii_end()).ok()
}

/// Works out from the headers how the end of the body is marked.
fn framing(headers: &HeaderMap, is_version_1_0: bool) -> Fetched<Next> {
    // HTTP/1.0 has no such header, so it means nothing there.
    if !is_version_1_0 && let Some(coding) = list_items(headers, TRANSFER_ENCODING).last() {
        let is_chunked = coding.eq_ignore_ascii_case(b"chunked");
        return Ok(if is_chunked { Next::ChunkSize } else { Next::BytesUntilClose });
    }
    let mut lengths = list_items(headers, CONTENT_LENGTH);
    let Some(first) = lengths.next() else {
        return Ok(Next::BytesUntilClose);
    };
    let length = str::from_utf8(first).ok().and_then(|digits| digits.parse().ok());
    match length {
        // The header may be repeated, as long as every copy agrees.
        Some(length) if lengths.all(|other| other == first) => Ok(Next::Bytes(length)),
        _ => Err(malformed("a bad Content-Length")),
    }
}

/// The size in a line such as `1f4` or `1f4;extension`.
fn chunk_size(line: &[u8]) -> Option<u64> {
    let digits = line.split(|byte| *byte == b';').next()?.trim_ascii_end();
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
