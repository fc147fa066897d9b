//! The `redis` source, which also speaks to Valkey and Sentinel.
//!
//! The reply becomes JSON as it arrives. redis-protocol would parse it anew after each read, and
//! recurses without limit.

use super::buffer::Buffer;
use super::buffered_stream::BufferedStream;
use super::client::{Client, FetchFuture};
use super::connection_keys::{ADDRESS, SOCKET, USE_TLS};
use super::context::FetchContext;
use super::database::{Login, PASSWORD, USER, declined};
use super::kind::Kind;
use super::reader::Reader;
use super::reply_json::{push_end, push_text};
use crate::net::errors::malformed;
use crate::net::transport::{Alpn, Endpoint};
use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, Fetched};
use crate::support::text::excerpt;
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{Either, List, Text};
use crate::yaml::settings::setting;

/// How deeply the lists in a reply may be nested.
const MAX_DEPTH: usize = 64;
/// The code of the error that any command gets before a login.
const NOT_LOGGED_IN: &str = "NOAUTH";

pub(crate) const KIND: Kind = Kind {
    key: "redis",
    about: "Send one command to Redis, Valkey or Sentinel.",
    settings: &[
        ADDRESS,
        USER,
        PASSWORD,
        setting(
            "command",
            Either(&[Text, List(&Text)]),
            "The command, as one line or as a list of words.",
        )
        .or(r#""PING""#),
        USE_TLS,
        SOCKET,
    ],
    is_shared: false,
    read,
};

/// The client of the `redis` source.
struct Redis {
    endpoint: Endpoint,
    /// The encoded command, after `AUTH` if there is a login.
    request: Vec<u8>,
    has_auth: bool,
    /// Whether the reply is lines of `name:value`, as for `INFO`.
    gives_fields: bool,
    /// Whether the command is a bare `INFO`, whose reply is then completed.
    asks_for_all: bool,
}

/// What the server says to one command: a value, written as JSON, or an error.
type Reply = Result<Buffer, ServerError>;

/// The line of an error reply, such as `LOADING Redis is loading the dataset in memory`.
struct ServerError(String);

impl ServerError {
    /// The first word, which names the kind of error.
    fn code(&self) -> &str {
        self.0.split(' ').next().unwrap_or_default()
    }
}

impl From<ServerError> for FetchError {
    fn from(error: ServerError) -> Self {
        declined(error.0)
    }
}

/// Reads the source's keys, and builds its client.
fn read(reader: &mut Reader) -> Read<Box<dyn Client>> {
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

/// Reads `command` as a list of words. A line is split before its variables are filled in, so that
/// each value stays one word.
fn read_command(reader: &mut Reader, field: &Field) -> Read<Vec<String>> {
    let words: Vec<String> = match field.node.as_list() {
        Some(_) => field.items()?.map(|word| word.text().map(String::from)).collect::<Read<_>>()?,
        None if field.text()?.contains(['"', '\'']) => {
            return field
                .refuse("quotes do not group words here; write the command as a list of words");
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

/// Encodes a command as a list of strings, each with its length, so that any password is safe.
fn encode(words: &[String]) -> Vec<u8> {
    let each = words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len()));
    format!("*{}\r\n{}", words.len(), each.collect::<String>()).into()
}

impl Client for Redis {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        Box::pin(self.exchange(context))
    }
}

impl Redis {
    async fn exchange(&self, context: &mut FetchContext) -> Fetched<Observation> {
        let mut stream = BufferedStream::new(
            context.transport.connect(&self.endpoint, Alpn::None).await?,
            context,
        );
        stream.send(&self.request).await;
        let reply = self.read_replies(&mut stream, context).await;
        stream.close(b"").await;
        Ok(reply?.into_observation())
    }

    /// Reads the reply to the login, if there is one, and then returns the command's.
    async fn read_replies(
        &self,
        stream: &mut BufferedStream,
        context: &FetchContext,
    ) -> Fetched<Buffer> {
        let mut refused_login = None;
        if self.has_auth {
            refused_login = read_reply(stream, false, context.buffer()).await?.err();
        }
        let reply = read_reply(stream, self.gives_fields, context.buffer()).await;
        // As for redis-cli, a refused login matters only if the command fails too. It is then the
        // better reason, unless the command has an error of its own.
        match (reply, refused_login) {
            (Ok(Ok(info)), _) if self.asks_for_all => complete_info(info, stream, context).await,
            (Ok(Ok(value)), _) => Ok(value),
            (Ok(Err(error)), Some(refusal)) if error.code() == NOT_LOGGED_IN => Err(refusal.into()),
            (Ok(Err(error)), _) => Err(error.into()),
            (Err(_), Some(refusal)) => Err(refusal.into()),
            (Err(broken), None) => Err(broken),
        }
    }
}

/// Adds what `INFO` leaves open: a cluster's state, and whether a failed snapshot stops writes.
/// Each is asked only where it applies, so that a healthy server counts no error.
async fn complete_info(
    mut info: Buffer,
    stream: &mut BufferedStream,
    context: &FetchContext,
) -> Fetched<Buffer> {
    let has = |field: &str| memchr::memmem::find(&info.bytes, field.as_bytes()).is_some();
    let is_in_cluster = has(r#""cluster_enabled":"1""#);
    let has_failed_to_save = has(r#""rdb_last_bgsave_status":"err""#);
    if is_in_cluster {
        stream.send(&encode(&["CLUSTER".into(), "INFO".into()])).await;
        let cluster = read_reply(stream, true, context.buffer()).await??;
        // Merges the two objects: a comma takes the place of the `}{` between them.
        if let Some(fields @ [b'"', ..]) = cluster.bytes.strip_prefix(b"{") {
            info.bytes.pop();
            info.push(b",")?;
            info.push(fields)?;
        }
    }
    if has_failed_to_save {
        stream.send(&encode(&["PING".into()])).await;
        // Reopens the object, to add one field.
        info.bytes.pop();
        info.push(br#","ping":"#)?;
        match read_reply(stream, false, context.buffer()).await? {
            Ok(pong) => info.push(&pong.bytes)?,
            Err(ServerError(line)) => push_text(&mut info, line.as_bytes())?,
        }
        info.push(b"}")?;
    }
    Ok(info)
}

/// Reads one reply, and writes it into `json`. With `as_fields`, a text of `name:value` lines
/// becomes an object.
async fn read_reply(
    stream: &mut BufferedStream,
    as_fields: bool,
    mut json: Buffer,
) -> Fetched<Reply> {
    let not_redis = || malformed("it is not Redis's protocol");
    // How many items each open list still lacks.
    let mut open: Vec<i64> = Vec::new();
    loop {
        stream.clear();
        // A status, an error, an integer, a text of some length, or a list of some length.
        let [kind] = stream.read_array().await?;
        if !b"+-:$*".contains(&kind) {
            return Err(not_redis());
        }
        let line = stream.read_line().await?;
        let number = str::from_utf8(line).ok().and_then(|digits| digits.parse::<i64>().ok());
        match (kind, number) {
            (b'-', _) => return Ok(Err(ServerError(excerpt(line)))),
            (b'+', _) => push_text(&mut json, line)?,
            (b':', Some(number)) => json.push(number.to_string().as_bytes())?,
            (b'$' | b'*', Some(-1)) => json.push(b"null")?,
            (b'$', Some(length @ 0..)) => {
                let text = stream.read((length as usize).saturating_add(2)).await?;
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
        // An item is complete. Close each list that lacked only this one.
        while open.pop_if(|lacking| *lacking == 1).is_some() {
            json.push(b"]")?;
        }
        let Some(lacking) = open.last_mut() else {
            return Ok(Ok(json));
        };
        *lacking -= 1;
        json.push(b",")?;
    }
}

/// Writes lines of `name:value` as a JSON object. Values stay text, which compares as a number
/// where a rule asks for one.
fn push_fields(json: &mut Buffer, text: &[u8]) -> Fetched<()> {
    json.push(b"{")?;
    for line in text.split(|byte| *byte == b'\n').filter(|line| !line.starts_with(b"#")) {
        if let Some(at) = memchr::memchr(b':', line) {
            push_text(json, &line[..at])?;
            json.push(b":")?;
            push_text(json, line[at + 1..].trim_ascii_end())?;
            json.push(b",")?;
        }
    }
    push_end(json, b"}")
}
