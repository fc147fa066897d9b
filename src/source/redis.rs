//! The `redis` source, which also speaks to Valkey and Sentinel.
//!
//! The reply becomes JSON as it arrives. redis-protocol would parse it anew after each read, and
//! recurses without limit.

use super::body::Buffer;
use super::database::{Login, PASSWORD, USER, declined};
use super::read_server::{ADDRESS, SOCKET, USE_TLS};
use super::reply_json::{push_end, push_text};
use super::wire::Wire;
use super::{Fetch, Kind, Pending, Reader, Session};
use crate::net::errors::malformed;
use crate::net::transport::{Endpoint, Speech};
use crate::rules::observation::Observation;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{Either, List, Text};
use crate::yaml::settings::setting;

const MAX_DEPTH: usize = 64;

pub const KIND: Kind = Kind {
    key: "redis",
    about: "Send one command to Redis, Valkey or Sentinel.",
    settings: &[
        ADDRESS,
        USER,
        PASSWORD,
        setting("command", Either(&[Text, List(&Text)]), "A line, or a list of words.")
            .or(r#""PING""#),
        USE_TLS,
        SOCKET,
    ],
    is_shared: false,
    read,
};

struct Redis {
    endpoint: Endpoint,
    /// The command, after `AUTH` if there is one.
    request: Vec<u8>,
    has_auth: bool,
    /// The reply is lines of `name:value`.
    gives_fields: bool,
    /// The command is a bare `INFO`.
    asks_for_all: bool,
}

fn read(reader: &mut Reader) -> Read<Box<dyn Fetch>> {
    let Login { endpoint, user, password, .. } = Login::read(reader, 6379)?;
    let command = reader.optional("command", read_command)?.unwrap_or(vec!["PING".into()]);
    let auth = match (user, password) {
        // A user that has no password accepts any.
        (Some(user), password) => Some(vec!["AUTH".into(), user, password.unwrap_or_default()]),
        (None, password) => password.map(|password| vec!["AUTH".into(), password]),
    };
    let starts_with = |words: &[&str]| {
        words.len() <= command.len()
            && words.iter().zip(&command).all(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    Ok(Box::new(Redis {
        endpoint,
        has_auth: auth.is_some(),
        gives_fields: starts_with(&["INFO"]) || starts_with(&["CLUSTER", "INFO"]),
        asks_for_all: starts_with(&["INFO"]) && command.len() == 1,
        request: auth.iter().chain([&command]).flat_map(|words| encode(words)).collect(),
    }))
}

/// A line is split before its variables are filled in, so that each stays one word.
fn read_command(reader: &mut Reader, field: &Field) -> Read<Vec<String>> {
    let words: Vec<String> = match field.node.as_list() {
        Some(_) => field.items()?.map(|word| word.text().map(String::from)).collect::<Read<_>>()?,
        None if field.text()?.contains(['"', '\'']) => {
            return field.refuse("quotes mean nothing in a line; write a list of words");
        }
        None => field.text()?.split_whitespace().map(String::from).collect(),
    };
    if words.is_empty() {
        return field.refuse("must not be empty");
    }
    if ["AUTH", "HELLO"].iter().any(|login| words[0].eq_ignore_ascii_case(login)) {
        reader.note_secrets_in(field, &words.join(" "));
    }
    words.iter().map(|word| reader.payload(field, word, None)).collect()
}

fn encode(words: &[String]) -> Vec<u8> {
    let each = words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len()));
    format!("*{}\r\n{}", words.len(), each.collect::<String>()).into()
}

impl Fetch for Redis {
    fn fetch<'a>(&'a self, session: &'a mut Session) -> Pending<'a> {
        Box::pin(self.converse(session))
    }
}

impl Redis {
    async fn converse(&self, session: &mut Session) -> Fetched<Observation> {
        let mut wire =
            Wire::new(session.transport.connect(&self.endpoint, Speech::Other).await?, session);
        wire.send(&self.request).await;
        let mut refused_login = None;
        if self.has_auth {
            match read_reply(&mut wire, false, session.buffer()).await {
                // As for redis-cli, a refused login matters only if the command fails too.
                Err(error) if error.kind == FetchErrorKind::Declined => refused_login = Some(error),
                login => _ = login?,
            }
        }
        let reply = match read_reply(&mut wire, self.gives_fields, session.buffer()).await {
            Ok(info) if self.asks_for_all => complete(info, &mut wire, session).await,
            reply => reply,
        };
        wire.close(b"").await;
        reply.map(Buffer::into_observation).map_err(|error| {
            // The refusal is the better reason, unless the command has an error of its own.
            let is_own =
                error.kind == FetchErrorKind::Declined && !error.detail.starts_with("NOAUTH");
            refused_login.filter(|_| !is_own).unwrap_or(error)
        })
    }
}

/// Adds what `INFO` leaves open: a cluster's state, and whether a failed snapshot stops writes.
/// Each is asked only where it applies, so that a well server counts no error.
async fn complete(mut info: Buffer, wire: &mut Wire, session: &Session) -> Fetched<Buffer> {
    let has = |field: &str| memchr::memmem::find(&info.bytes, field.as_bytes()).is_some();
    let (is_in_cluster, has_failed_to_save) =
        (has(r#""cluster_enabled":"1""#), has(r#""rdb_last_bgsave_status":"err""#));
    if is_in_cluster {
        wire.send(&encode(&["CLUSTER".into(), "INFO".into()])).await;
        let cluster = read_reply(wire, true, session.buffer()).await?;
        if let Some(fields @ [b'"', ..]) = cluster.bytes.strip_prefix(b"{") {
            info.bytes.pop();
            info.push(b",").and_then(|()| info.push(fields))?;
        }
    }
    if has_failed_to_save {
        wire.send(&encode(&["PING".into()])).await;
        let pong = read_reply(wire, false, session.buffer()).await;
        let pong = pong.map(|reply| reply.bytes).or_else(|error| match error.kind {
            FetchErrorKind::Declined => {
                Ok(serde_json::Value::from(&*error.detail).to_string().into())
            }
            _ => Err(error),
        })?;
        info.bytes.pop();
        info.push(&[br#","ping":"#, &pong[..], b"}"].concat())?;
    }
    Ok(info)
}

async fn read_reply(wire: &mut Wire, as_fields: bool, mut json: Buffer) -> Fetched<Buffer> {
    let not_redis = || malformed("it is not Redis's protocol");
    // How many items each open list still lacks.
    let mut open: Vec<i64> = Vec::new();
    loop {
        wire.clear();
        let [kind] = wire.read_array().await?;
        if !b"+-:$*".contains(&kind) {
            return Err(not_redis());
        }
        let line = wire.read_line().await?;
        let number = str::from_utf8(line).ok().and_then(|digits| digits.parse::<i64>().ok());
        match (kind, number) {
            (b'-', _) => return Err(declined(String::from_utf8_lossy(line))),
            (b'+', _) => push_text(&mut json, line)?,
            (b':', Some(number)) => json.push(number.to_string().as_bytes())?,
            (b'$' | b'*', Some(-1)) => json.push(b"null")?,
            (b'$', Some(length @ 0..)) => {
                let text = wire.read((length as usize).saturating_add(2)).await?;
                match text.strip_suffix(b"\r\n").ok_or_else(not_redis)? {
                    text if as_fields && open.is_empty() => push_fields(&mut json, text)?,
                    text => push_text(&mut json, text)?,
                }
            }
            (b'*', Some(0)) => json.push(b"[]")?,
            (b'*', Some(length @ 1..)) if open.len() < MAX_DEPTH => {
                open.push(length);
                json.push(b"[")?;
                continue;
            }
            _ => return Err(not_redis()),
        }
        while open.pop_if(|lacking| *lacking == 1).is_some() {
            json.push(b"]")?;
        }
        let Some(lacking) = open.last_mut() else {
            return Ok(json);
        };
        *lacking -= 1;
        json.push(b",")?;
    }
}

/// Values stay text, which compares as a number where a rule asks for one.
fn push_fields(json: &mut Buffer, text: &[u8]) -> Fetched<()> {
    json.push(b"{")?;
    for line in text.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"#")) {
        if let Some(at) = memchr::memchr(b':', line) {
            push_text(json, &line[..at]).and_then(|()| json.push(b":"))?;
            push_text(json, line[at + 1..].trim_ascii_end()).and_then(|()| json.push(b","))?;
        }
    }
    push_end(json, b"}")
}
