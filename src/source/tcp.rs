//! The `tcp` source: it connects, and then sends and reads as its steps say.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::buffer::Buffer;
use super::client::{Client, FetchFuture};
use super::connection_keys::{ADDRESS, SOCKET, USE_TLS};
use super::context::FetchContext;
use super::kind::Kind;
use super::reader::Reader;
use crate::net::errors::{closed_early, malformed, protocol_error};
use crate::net::transport::{Alpn, Endpoint, ServerStream};
use crate::rules::observation::Observation;
use crate::rules::pattern::{Flags, Pattern, Weight};
use crate::support::failure::{FetchError, Fetched};
use crate::support::text;
use crate::yaml;
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{Either, Flag, Keys, List, Text};
use crate::yaml::settings::{Setting, setting};

/// Up to this size, `until` is searched after every read.
const SMALL_REPLY: usize = 64 << 10;
/// A larger reply is searched only when it has doubled, or pauses this long. That keeps the work
/// linear.
const PAUSE: Duration = Duration::from_millis(2);
/// How long a `notify` with no `until` waits for a first byte, as a sign that it was received.
const NOTIFY_REPLY_TIMEOUT: Duration = Duration::from_secs(1);

const HEX: &[Setting] =
    &[setting("hex", Text, "Pairs of hex digits, such as 00 96 ff.").required()];
const SEND: Setting = setting("send", Either(&[Text, Keys(HEX)]), "Text, or exact bytes, to send.");
const UNTIL: Setting = setting(
    "until",
    Text,
    "A regex that marks the end of the reply. Without it, the reply ends when the server closes.",
);
pub(crate) const ALIVE_IF_CONNECTS: Setting = setting(
    "aliveIfConnects",
    Flag,
    "After a timeout, liveness passes if the server still accepts connections.",
)
.or("false");

pub(crate) const KIND: Kind = Kind {
    key: "tcp",
    about: "Open a TCP connection, and optionally send text and read a reply.",
    settings: &[
        ADDRESS,
        SEND,
        UNTIL,
        setting(
            "steps",
            List(&Keys(&[SEND, UNTIL])),
            "A dialogue of sends and replies. The rules see the last reply.",
        ),
        USE_TLS,
        SOCKET,
        ALIVE_IF_CONNECTS,
    ],
    is_shared: false,
    read,
};

/// The client of the `tcp` source.
struct Tcp {
    endpoint: Endpoint,
    /// The dialogue, which has at least one step.
    steps: Vec<Step>,
    alive_if_connects: bool,
}

/// One turn of the dialogue. Either part may be missing.
struct Step {
    send: Vec<u8>,
    /// The regex that ends the reply, and what it costs to search for.
    until: Option<(Pattern, Weight)>,
}

/// Reads the source's keys, and builds its client.
fn read(reader: &mut Reader) -> Read<Box<dyn Client>> {
    let field = reader.field.clone();
    let steps = match (field.get("steps"), field.get("send").or(field.get("until"))) {
        (Some(_), Some(other)) => return other.refuse("cannot stand beside steps; make it a step"),
        (None, _) => vec![read_step(reader, &field)?],
        (Some(list), None) => read_steps(reader, &list)?,
    };
    let alive_if_connects = reader.flag(ALIVE_IF_CONNECTS.key)?;
    Ok(Box::new(Tcp { endpoint: reader.endpoint()?, steps, alive_if_connects }))
}

/// Reads the list `steps`.
fn read_steps(reader: &mut Reader, list: &Field) -> Read<Vec<Step>> {
    let mut steps = Vec::new();
    for step in &list.one_or_more()? {
        step.allow_only(&[SEND, UNTIL])?;
        if step.node.entries().next().is_none() {
            return step.refuse("needs send or until");
        }
        steps.push(read_step(reader, step)?);
    }
    Ok(steps)
}

/// Reads the `send` and `until` of one step, or of a source that has no `steps`.
fn read_step(reader: &mut Reader, step: &Field) -> Read<Step> {
    Ok(Step {
        send: step.read("send", |send| read_send(reader, send))?.unwrap_or_default(),
        until: step.read("until", |until| read_until(reader, until))?,
    })
}

/// Reads `send`, which is text, `{hex: …}` or YAML's `!!binary`.
fn read_send(reader: &mut Reader, field: &Field) -> Read<Vec<u8>> {
    if field.node.as_map().is_some() {
        field.allow_only(HEX)?;
        let hex = field.require("hex")?;
        let written = reader.expand(&hex)?;
        let bytes = if written.is_resolved { from_hex(&written.text) } else { Some(vec![0]) };
        return bytes.ok_or_else(|| hex.problem("expected pairs of hex digits, such as 00 96 ff"));
    }
    let written = field.text()?;
    if field.node.as_scalar().is_some_and(|scalar| scalar.kind == yaml::Kind::Binary) {
        let bytes = BASE64_STANDARD.decode(written.split_whitespace().collect::<String>());
        return bytes.map_err(|_| field.problem("!!binary needs base64"));
    }
    // Text with control codes is meant as bytes, and YAML's `\xff` is a character, not a byte.
    let is_control_code = |c: char| c.is_control() && !"\t\r\n".contains(c);
    if written.contains(is_control_code) && written.contains(|c| ('\u{80}'..='\u{ff}').contains(&c))
    {
        return field.refuse(
            r#"text is sent as UTF-8, so \x80 to \xff would become two bytes each; write exact bytes as {hex: "00 96 ff"}"#,
        );
    }
    // Redis's own framing puts each word of a command on a line of its own.
    let separators: &[char] = if written.starts_with('*') { &[] } else { &['\n'] };
    Ok(reader.payload(field, written, Some(separators))?.into())
}

/// Decodes pairs of hex digits, with any white space among them.
fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digits = text.chars().filter(|c| !c.is_whitespace()).map(|c| c.to_digit(16));
    let digits: Vec<_> = digits.collect::<Option<_>>()?;
    let byte = |pair: &[u32]| Some((pair.first()? * 16 + pair.get(1)?) as u8);
    digits.chunks(2).map(byte).collect()
}

/// Reads and compiles `until`.
fn read_until(reader: &mut Reader, field: &Field) -> Read<(Pattern, Weight)> {
    let written = reader.expand(field)?;
    let source = if written.is_resolved { written.text } else { regex::escape(&written.text) };
    let patterns = &mut reader.scope.patterns;
    let pattern = patterns.compile(&source, Flags { on_bytes: true, ..Flags::default() });
    match pattern.map_err(|why| field.problem(why))? {
        pattern if pattern.is_match("") => {
            field.refuse("must not be empty, or match before anything has arrived")
        }
        pattern => Ok((pattern, patterns.take_weight())),
    }
}

impl Client for Tcp {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        Box::pin(async move {
            let mut connection = context.transport.connect(&self.endpoint, Alpn::None).await?;
            let reply = self.exchange(&mut connection, context).await?;
            if self.endpoint.tls.is_some() {
                // Many servers log an error for a session that ends without a goodbye.
                _ = connection.shutdown().await;
            }
            // A close with no reply is a failed fetch. It must not pass `not: {contains: ERROR}`.
            if reply.bytes.is_empty() && context.limits.reads_body {
                return Err(closed_early());
            }
            Ok(reply.into_observation())
        })
    }

    fn shows_life<'a>(
        &'a self,
        context: &'a mut FetchContext,
        _: &FetchError,
    ) -> FetchFuture<'a, bool> {
        Box::pin(async { Ok(self.alive_if_connects && accepts(&self.endpoint, context).await) })
    }

    fn accept(&self, given: Observation) -> Fetched<Observation> {
        match self.steps.iter().rev().find_map(|step| step.until.as_ref()) {
            Some((until, _)) if !until.is_match(given.body.as_deref().unwrap_or_default()) => {
                Err(malformed("until does not match the body"))
            }
            _ => Ok(given),
        }
    }
}

impl Tcp {
    /// Goes through the steps, and returns the last reply.
    async fn exchange(
        &self,
        peer: &mut ServerStream,
        context: &mut FetchContext,
    ) -> Fetched<Buffer> {
        let mut reply = context.buffer();
        let mut previous: Option<&Step> = None;
        for (index, step) in self.steps.iter().enumerate() {
            peer.send(&step.send).await;
            let is_last = index + 1 == self.steps.len();
            let wants_reply = is_last && (context.limits.reads_body || !step.send.is_empty());
            let mut early = context.buffer();
            // If this step sends nothing, its reply may have arrived together with the last one.
            let until = previous.and_then(|previous| previous.until.as_ref());
            previous = Some(step);
            if let Some((until, _)) = until.filter(|_| step.send.is_empty()) {
                let end = until.end_of_match(&reply.bytes).unwrap_or(reply.bytes.len());
                early.push(&reply.bytes[end..])?;
            }
            match &step.until {
                Some(_) => reply = step.read_reply(early, peer, context).await?,
                None if !wants_reply => {}
                // The server of a `notify` need neither answer nor hang up.
                None if context.ignores_reply => {
                    _ = timeout(NOTIFY_REPLY_TIMEOUT, peer.read_u8()).await
                }
                // Nothing has been read so far, so read until the server closes.
                None if reply.bytes.is_empty() => {
                    reply = step.read_reply(early, peer, context).await?
                }
                // The last step was a goodbye that got no reply, so the rules see the one before.
                None if early.bytes.is_empty() && !has_more(peer, &mut early).await => {}
                None => reply = step.read_reply(early, peer, context).await?,
            }
        }
        Ok(reply)
    }
}

/// Reads once, and returns whether any bytes came before the server closed.
async fn has_more(peer: &mut ServerStream, into: &mut Buffer) -> bool {
    peer.read_buf(into.with_spare_capacity()).await.is_ok_and(|read| read > 0)
}

/// Whether the server accepts a connection.
pub(crate) async fn accepts(endpoint: &Endpoint, context: &mut FetchContext) -> bool {
    context.transport.connect_without_tls(endpoint).await.is_ok()
}

impl Step {
    /// Reads until `until` matches, or with no `until`, until the server closes. `reply` holds what
    /// has arrived already.
    async fn read_reply(
        &self,
        mut reply: Buffer,
        from: &mut ServerStream,
        context: &mut FetchContext,
    ) -> Fetched<Buffer> {
        // How long the reply was when it was last searched.
        let mut searched = 0;
        loop {
            let has_unsearched = searched < reply.bytes.len();
            let read = from.read_buf(reply.with_spare_capacity());
            // `None` if the server pauses while there is something to search.
            let read =
                if has_unsearched { timeout(PAUSE, read).await.ok() } else { Some(read.await) };
            reply.check_size()?;
            let length = reply.bytes.len();
            let is_still_arriving = matches!(read, Some(Ok(1..)));
            if !is_still_arriving || length <= SMALL_REPLY || length >= searched * 2 {
                let is_complete;
                (is_complete, reply) = self.search(reply, context).await?;
                if is_complete {
                    return Ok(reply);
                }
                searched = length;
            }
            match read.transpose().map_err(protocol_error)? {
                Some(0) if self.until.is_none() => return Ok(reply),
                Some(0) => {
                    let size = text::size(length);
                    return Err(malformed(&format!(
                        "the peer closed after {size}, before until matched"
                    )));
                }
                Some(_) | None => {}
            }
        }
    }

    /// Returns whether `until` matches, and gives `reply` back. It takes the reply because a slow
    /// search moves it to another thread.
    async fn search(&self, reply: Buffer, context: &mut FetchContext) -> Fetched<(bool, Buffer)> {
        match &self.until {
            None => Ok((false, reply)),
            Some((until, weight)) if weight.is_quick_on(reply.bytes.len()) => {
                Ok((until.is_match(&reply.bytes), reply))
            }
            Some((until, _)) => {
                let until = until.clone();
                let search = move || Ok((until.is_match(&reply.bytes), reply));
                context.transport.worker.run(search).await
            }
        }
    }
}
