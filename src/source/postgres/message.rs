//! Sends and receives the messages of PostgreSQL's protocol.

use std::{io, mem};

use bytes::{Bytes, BytesMut};
use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::{ErrorResponseBody, Message};

use crate::net::errors::{closed_early, malformed, protocol_error};
use crate::source::buffered_stream::BufferedStream;
use crate::source::database::declined;
use crate::source::optional_login::LoginError;
use crate::support::failure::{FetchError, Fetched};
use crate::support::text::excerpt;

/// The tags of what the server may send at any time: a notice, a setting and a notification.
const UNASKED_TAGS: &[u8] = b"NSA";
/// Another protocol's text, read as a length, is more than this.
const MAX_LENGTH: usize = 512 << 20;
/// How the SQLSTATE of a refused user or password starts.
const INVALID_AUTHORIZATION: &str = "28";
/// What a pooler says of those. It gives nearly all of its errors the same SQLSTATE.
const POOLER_REFUSALS: [&str; 4] =
    ["authentication failed", "no such user", "not allowed", "login rejected"];

/// An error that the server has sent.
pub struct ServerError {
    /// The five characters that name the kind of error.
    pub sqlstate: String,
    message: String,
}

/// Sends the message that `write` encodes.
pub(crate) async fn send(
    stream: &mut BufferedStream,
    write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
) -> Fetched<()> {
    let mut message = BytesMut::new();
    write(&mut message).map_err(protocol_error)?;
    stream.send(&message).await;
    Ok(())
}

/// Receives the next message, passing over those that the server may send at any time.
///
/// The message takes over the stream's bytes, and is still counted in the stream's share of the
/// memory budget. So drop it before receiving another.
pub(crate) async fn receive(stream: &mut BufferedStream) -> Fetched<Message> {
    loop {
        stream.clear();
        let [tag, length @ ..] = stream.read_array::<5>().await?;
        // The length counts its own four bytes.
        let length = u32::from_be_bytes(length) as usize;
        if !tag.is_ascii_alphanumeric() || !(4..MAX_LENGTH).contains(&length) {
            return Err(malformed("it is not PostgreSQL's protocol"));
        }
        stream.read(length - 4).await?;
        if !UNASKED_TAGS.contains(&tag) {
            let mut bytes = BytesMut::from(Bytes::from(mem::take(&mut stream.held.bytes)));
            return Message::parse(&mut bytes).map_err(protocol_error)?.ok_or_else(closed_early);
        }
    }
}

/// Whether the server asks the client to prove who it is, by any method.
pub(crate) fn is_login_request(message: &Message) -> bool {
    matches!(
        message,
        Message::AuthenticationCleartextPassword
            | Message::AuthenticationGss
            | Message::AuthenticationKerberosV5
            | Message::AuthenticationMd5Password(_)
            | Message::AuthenticationSasl(_)
            | Message::AuthenticationScmCredential
            | Message::AuthenticationSspi
    )
}

impl ServerError {
    pub(crate) fn parse(body: ErrorResponseBody) -> Fetched<Self> {
        let field = |wanted| -> Fetched<String> {
            let found = body.fields().find(|field| Ok(field.type_() == wanted));
            let found = found.map_err(protocol_error)?;
            let found = found.ok_or_else(|| malformed("an error with no code or message"))?;
            Ok(excerpt(found.value_bytes()))
        };
        Ok(Self { sqlstate: field(b'C')?, message: field(b'M')? })
    }
}

impl From<ServerError> for FetchError {
    fn from(error: ServerError) -> Self {
        declined(format!("{} {}", error.sqlstate, error.message))
    }
}

impl From<ServerError> for LoginError {
    fn from(error: ServerError) -> Self {
        let is_refusal = error.sqlstate.starts_with(INVALID_AUTHORIZATION)
            || POOLER_REFUSALS.iter().any(|words| error.message.contains(words));
        if is_refusal { Self::Refused(error.into()) } else { Self::Other(error.into()) }
    }
}
