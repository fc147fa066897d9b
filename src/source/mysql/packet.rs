//! Reads and writes MySQL's packets, and the values in them. The mysql_common crate is not used,
//! because it panics on some that are malformed.

use crate::net::errors::{closed_early, malformed};
use crate::source::buffered_stream::BufferedStream;
use crate::source::database::declined;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::text::excerpt;

/// The first byte of a packet that reports success.
pub(crate) const OK: u8 = 0x00;
/// The first byte of a packet that ends the columns or the rows. During a login, it asks for
/// another method.
pub(crate) const END: u8 = 0xfe;
const NULL: u8 = 0xfb;
const ERROR: u8 = 0xff;
/// The longest packet. One of this length is continued in the next.
const MAX_PACKET: usize = 0xff_ffff;

/// A connection that carries numbered packets.
pub(crate) struct Packets {
    pub stream: BufferedStream,
    /// The number of the next packet, in either direction.
    pub sequence: u8,
}

/// The part of a packet that has not been read yet. Each method takes one field off its front.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl Packets {
    /// Receives the next packet. An error packet is returned as `Err`.
    pub(crate) async fn receive(&mut self) -> Fetched<Fields<'_>> {
        self.stream.clear();
        let [a, b, c, sequence] = self.stream.read_array().await?;
        let length = u32::from_le_bytes([a, b, c, 0]) as usize;
        // An error that ends a session may come with any small number.
        if sequence != self.sequence && (sequence > 4 || length > 4096) {
            return Err(malformed("it is not MySQL's protocol"));
        }
        if length == MAX_PACKET {
            return Err(FetchErrorKind::TooLarge.because("a row of over 16MiB"));
        }
        self.sequence = sequence.wrapping_add(1);
        match self.stream.read(length).await? {
            [ERROR, low, high, text @ ..] => {
                // A `#` and five characters of SQLSTATE may come before the message.
                let text = text.strip_prefix(b"#").and_then(|state| state.get(5..)).unwrap_or(text);
                let code = u16::from_le_bytes([*low, *high]);
                Err(declined(format!("{code} {}", excerpt(text))))
            }
            payload => Ok(Fields(payload)),
        }
    }

    /// The bytes of the packet that was received last.
    pub(crate) fn last_received(&self) -> &[u8] {
        &self.stream.held.bytes
    }

    /// The number of the error that was received last, if that packet was an error.
    pub(crate) fn last_error_code(&self) -> Option<u16> {
        match self.last_received() {
            [_, _, _, _sequence, ERROR, low, high, ..] => Some(u16::from_le_bytes([*low, *high])),
            _ => None,
        }
    }

    /// Sends `payload` as the next packet: its length in three bytes, its number, and then itself.
    pub(crate) async fn send(&mut self, payload: &[u8]) {
        let [a, b, c, _] = (payload.len() as u32).to_le_bytes();
        self.stream.send(&[&[a, b, c, self.sequence], payload].concat()).await;
        self.sequence = self.sequence.wrapping_add(1);
    }

    /// Sends a command, which starts the numbering anew.
    pub(crate) async fn command(&mut self, code: u8, argument: &str) {
        self.sequence = 0;
        self.send(&[&[code], argument.as_bytes()].concat()).await;
    }
}

impl<'a> Fields<'a> {
    /// Takes `length` bytes.
    pub(crate) fn take(&mut self, length: usize) -> Fetched<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(closed_early)
    }

    /// Takes a little-endian number of `length` bytes.
    pub(crate) fn number(&mut self, length: usize) -> Fetched<u64> {
        Ok(self.take(length)?.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// Takes text up to a NUL, or up to the packet's end.
    pub(crate) fn text(&mut self) -> &'a [u8] {
        let mut parts = self.0.splitn(2, |byte| *byte == 0);
        let text = parts.next().unwrap_or_default();
        self.0 = parts.next().unwrap_or_default();
        text
    }

    /// Takes a number whose first byte says how long it is. `None` stands for SQL's NULL.
    pub(crate) fn encoded_number(&mut self) -> Fetched<Option<usize>> {
        let count = match self.number(1)? as u8 {
            NULL => return Ok(None),
            0xfc => self.number(2)?,
            0xfd => self.number(3)?,
            0xfe => self.number(8)?,
            small => small.into(),
        };
        Ok(Some(usize::try_from(count).unwrap_or(usize::MAX)))
    }

    /// Takes bytes that have their length before them. `None` stands for SQL's NULL.
    pub(crate) fn encoded_bytes(&mut self) -> Fetched<Option<&'a [u8]>> {
        self.encoded_number()?.map(|length| self.take(length)).transpose()
    }

    /// Whether this packet ends the columns or the rows. A row can start with the same byte, but is
    /// then longer.
    pub(crate) fn is_end_marker(&self) -> bool {
        self.0.first() == Some(&END) && self.0.len() < 9
    }
}
