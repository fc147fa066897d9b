//! The `mongodb` source: one `hello`, which needs no login.

use bson::raw::{RawBsonRef, RawDocument};
use serde_json::Value;

use super::buffered_stream::BufferedStream;
use super::client::{Client, FetchFuture};
use super::connection_keys::{ADDRESS, SOCKET, USE_TLS};
use super::context::FetchContext;
use super::database::{Login, declined};
use super::kind::Kind;
use crate::net::errors::{malformed, protocol_error};
use crate::net::transport::{Alpn, Endpoint};
use crate::rules::observation::Observation;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::memory_budget::Claim;

/// The operation that every command and reply uses.
const OP_MSG: u32 = 2013;
/// The size of a message's header: its length, its id, the id that it answers, and the operation.
const HEADER: usize = 16;
/// The size of what comes between the header and the document: flags, and the kind of section.
const PREAMBLE: usize = 5;
/// The most that is read. A reply is under a kilobyte, or a few in the largest replica set.
const MAX_REPLY: usize = 64 << 10;
/// The code of the error for a command that the server does not know.
const COMMAND_NOT_FOUND: u64 = 59;
const MAX_DEPTH: usize = 32;
/// The most memory that a byte of the reply takes as a JSON tree, as in a list of tiny documents.
const TREE_BYTES_PER_BYTE: usize = 96;

pub(crate) const KIND: Kind = Kind {
    key: "mongodb",
    about: "Send hello to MongoDB.",
    settings: &[ADDRESS, USE_TLS, SOCKET],
    is_shared: false,
    read: |reader| Ok(Box::new(Mongodb(Login::read(reader, 27017)?.endpoint))),
};

/// The client of the `mongodb` source.
struct Mongodb(Endpoint);

impl Client for Mongodb {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        Box::pin(async move {
            let connection = context.transport.connect(&self.0, Alpn::None);
            let mut stream = BufferedStream::new(connection.await?, context);
            let mut tree = context.budget.empty_claim();
            let reply = say_hello(&mut stream, &mut tree).await;
            stream.close(b"").await;
            let mut json = context.buffer();
            json.push(reply?.to_string().as_bytes())?;
            self.accept(json.into_observation())
        })
    }

    /// Marks a reply whose `ok` is not 1 as an error. The body is kept for rules to see, since that
    /// is how a server says that it is shutting down.
    fn accept(&self, given: Observation) -> Fetched<Observation> {
        let reply = serde_json::from_slice(given.body.as_deref().unwrap_or_default());
        let reply: Value = reply.map_err(protocol_error)?;
        let says = |key: &str| reply.get(key).and_then(Value::as_str).unwrap_or_default();
        let is_ok = reply.get("ok").and_then(Value::as_f64) == Some(1.0);
        let error = || declined(format!("ok is not 1: {} {}", says("codeName"), says("errmsg")));
        Ok(Observation { fault: (!is_ok).then(error), ..given })
    }
}

/// Asks `hello`. A server that is too old for it is asked `isMaster`, and the reply gains the one
/// field that has another name there. `tree` covers the reply's memory.
async fn say_hello(stream: &mut BufferedStream, tree: &mut Claim) -> Fetched<Value> {
    stream.send(&message(&bson::rawdoc! {"hello": 1, "$db": "admin"})).await;
    let reply = read_reply(stream, tree).await?;
    if reply["code"] != COMMAND_NOT_FOUND {
        return Ok(reply);
    }
    drop(reply);
    stream.send(&message(&bson::rawdoc! {"isMaster": 1, "$db": "admin"})).await;
    let mut reply = read_reply(stream, tree).await?;
    if let Some(is_primary) = reply.get("ismaster").and_then(Value::as_bool) {
        reply["isWritablePrimary"] = is_primary.into();
    }
    Ok(reply)
}

/// The whole message that carries `command`.
fn message(command: &RawDocument) -> Vec<u8> {
    let command = command.as_bytes();
    let header = [(HEADER + PREAMBLE + command.len()) as u32, 1, 0, OP_MSG].map(u32::to_le_bytes);
    [header.as_flattened(), &[0; PREAMBLE], command].concat()
}

/// Reads one reply, and returns its document as JSON.
async fn read_reply(stream: &mut BufferedStream, tree: &mut Claim) -> Fetched<Value> {
    stream.clear();
    let not_mongodb = || malformed("it is not MongoDB's protocol");
    let length = match stream.read_array().await {
        Ok(length) => u32::from_le_bytes(length) as usize,
        // At its connection limit, MongoDB accepts and hangs up without a word. It is busy, not
        // dead: a server that has died refuses the connection.
        Err(error) if matches!(error.kind, FetchErrorKind::Closed | FetchErrorKind::Protocol) => {
            return Err(declined("it hung up at once, as it does when it has no connections left"));
        }
        Err(error) => return Err(error),
    };
    if !(HEADER + PREAMBLE..=MAX_REPLY).contains(&length) {
        return Err(not_mongodb());
    }
    stream.read(length - 4).await?;
    let (header, rest) = stream.held.bytes.split_at(HEADER);
    let sections = &rest[PREAMBLE..];
    // A checksum may follow the document.
    let document = (sections.first_chunk())
        .and_then(|size| sections.get(..u32::from_le_bytes(*size) as usize))
        .filter(|_| header.ends_with(&OP_MSG.to_le_bytes()))
        .ok_or_else(not_mongodb)?;
    let document = RawDocument::from_bytes(document).map_err(protocol_error)?;
    tree.cover(length * TREE_BYTES_PER_BYTE)?;
    to_json(RawBsonRef::Document(document), 0)
}

/// Converts BSON to plain JSON values, not Extended JSON, so that rules can compare them. A date
/// becomes Unix milliseconds.
fn to_json(value: RawBsonRef, depth: usize) -> Fetched<Value> {
    if depth > MAX_DEPTH {
        return Err(malformed("it is nested too deeply"));
    }
    Ok(match value {
        RawBsonRef::Document(document) => {
            let member = |member: bson::error::Result<(&bson::raw::CStr, _)>| {
                let (key, value) = member.map_err(protocol_error)?;
                Ok((key.as_str().to_owned(), to_json(value, depth + 1)?))
            };
            Value::Object(document.iter().map(member).collect::<Fetched<_>>()?)
        }
        RawBsonRef::Array(items) => {
            let items =
                items.into_iter().map(|item| to_json(item.map_err(protocol_error)?, depth + 1));
            Value::Array(items.collect::<Fetched<_>>()?)
        }
        RawBsonRef::Double(number) => number.into(),
        RawBsonRef::Int32(number) => number.into(),
        RawBsonRef::Int64(number) => number.into(),
        RawBsonRef::Boolean(flag) => flag.into(),
        RawBsonRef::String(text) => text.into(),
        RawBsonRef::ObjectId(id) => id.to_hex().into(),
        RawBsonRef::DateTime(time) => time.timestamp_millis().into(),
        RawBsonRef::Timestamp(stamp) => serde_json::json!({"t": stamp.time, "i": stamp.increment}),
        _ => Value::Null,
    })
}
