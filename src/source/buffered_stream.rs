//! Reads a database's messages from a connection, in pieces of known length and within `maxBody`.

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::buffer::Buffer;
use super::context::FetchContext;
use crate::net::errors::{closed_early, malformed, protocol_error};
use crate::net::transport::ServerStream;
use crate::support::failure::Fetched;

/// A connection, and the bytes of the message that is being read from it.
pub(crate) struct BufferedStream {
    reader: BufReader<ServerStream>,
    /// What has been read since the last [`Self::clear`].
    pub held: Buffer,
}

impl BufferedStream {
    pub(crate) fn new(connection: ServerStream, context: &FetchContext) -> Self {
        Self { reader: BufReader::new(connection), held: context.buffer() }
    }

    /// Gives the connection back, so that TLS can be started on it.
    pub(crate) fn into_connection(self) -> ServerStream {
        self.reader.into_inner()
    }

    pub(crate) async fn send(&mut self, bytes: &[u8]) {
        self.reader.get_mut().send(bytes).await;
    }

    /// Sends `goodbye` and ends the connection, so that the server does not log it as lost.
    pub(crate) async fn close(&mut self, goodbye: &[u8]) {
        self.send(goodbye).await;
        _ = self.reader.shutdown().await;
    }

    /// Forgets the bytes held, before the next message is read.
    pub(crate) fn clear(&mut self) {
        self.held.bytes.clear();
    }

    /// Adds `length` bytes to those held, and returns them.
    pub(crate) async fn read(&mut self, length: usize) -> Fetched<&[u8]> {
        // Yield now and then, or a server that never pauses would starve the timer and other probes.
        tokio::task::consume_budget().await;
        self.held.reserve(length as u64)?;
        let start = self.held.bytes.len();
        let mut rest = (&mut self.reader).take(length as u64);
        while rest.limit() > 0 {
            if rest.read_buf(&mut self.held.bytes).await.map_err(protocol_error)? == 0 {
                return Err(closed_early());
            }
        }
        Ok(&self.held.bytes[start..])
    }

    /// [`Self::read`] for a length that is fixed.
    pub(crate) async fn read_array<const N: usize>(&mut self) -> Fetched<[u8; N]> {
        self.read(N).await?.try_into().map_err(|_| closed_early())
    }

    /// Adds a line to the bytes held, and returns it without its CRLF.
    pub(crate) async fn read_line(&mut self) -> Fetched<&[u8]> {
        let start = self.held.bytes.len();
        while !self.held.bytes[start..].ends_with(b"\n") {
            let arrived = self.reader.fill_buf().await.map_err(protocol_error)?;
            let length = memchr::memchr(b'\n', arrived).map_or(arrived.len(), |at| at + 1);
            self.read(length.max(1)).await?;
        }
        self.held.bytes[start..].strip_suffix(b"\r\n").ok_or_else(|| malformed("a line has no CR"))
    }
}
