//! A connection that is read in pieces of known length, within `maxBody`.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::Session;
use super::body::Buffer;
use crate::net::errors::{CUT_SHORT, broken, malformed};
use crate::net::transport::Connection;
use crate::support::failure::{FetchError, Fetched};

pub struct Wire {
    reader: BufReader<Connection>,
    /// What has been read since the last [`Self::clear`].
    pub held: Buffer,
}

impl Wire {
    pub fn new(connection: Connection, session: &Session) -> Self {
        Self { reader: BufReader::new(connection), held: session.buffer() }
    }

    pub fn into_connection(self) -> Connection {
        self.reader.into_inner()
    }

    pub async fn send(&mut self, bytes: &[u8]) {
        self.reader.get_mut().send(bytes).await;
    }

    /// Says `goodbye`, so that the server logs no lost connection.
    pub async fn close(&mut self, goodbye: &[u8]) {
        self.send(goodbye).await;
        _ = self.reader.shutdown().await;
    }

    pub fn clear(&mut self) {
        self.held.bytes.clear();
    }

    /// Adds `length` bytes to those held, and returns them.
    pub async fn read(&mut self, length: usize) -> Fetched<&[u8]> {
        // Yield now and then, or a server that never pauses would starve the timer and other probes.
        tokio::task::consume_budget().await;
        self.held.expect(length as u64)?;
        let (start, mut rest) = (self.held.bytes.len(), (&mut self.reader).take(length as u64));
        while rest.limit() > 0 {
            if rest.read_buf(&mut self.held.bytes).await.map_err(broken)? == 0 {
                return Err(cut_short());
            }
        }
        Ok(&self.held.bytes[start..])
    }

    pub async fn read_array<const N: usize>(&mut self) -> Fetched<[u8; N]> {
        self.read(N).await?.try_into().map_err(|_| cut_short())
    }

    /// Adds a line to the bytes held, and returns it without its CRLF.
    pub async fn read_line(&mut self) -> Fetched<&[u8]> {
        let start = self.held.bytes.len();
        while !self.held.bytes[start..].ends_with(b"\n") {
            let arrived = self.reader.fill_buf().await.map_err(broken)?;
            let length = memchr::memchr(b'\n', arrived).map_or(arrived.len(), |at| at + 1);
            self.read(length.max(1)).await?;
        }
        self.held.bytes[start..].strip_suffix(b"\r\n").ok_or_else(|| malformed("a line has no CR"))
    }
}

pub fn cut_short() -> FetchError {
    malformed(CUT_SHORT)
}
