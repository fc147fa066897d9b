//! The `dns` source: one question, over UDP, and over TCP if the answer does not fit.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use serde_json::json;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, TYPE};
use tokio::net::UdpSocket;

use super::buffered_stream::BufferedStream;
use super::client::{Client, FetchFuture};
use super::connection_keys::ADDRESS;
use super::context::FetchContext;
use super::form::Form;
use super::kind::Kind;
use super::reader::Reader;
use crate::net::connect;
use crate::net::errors::{classify, malformed, protocol_error};
use crate::net::transport::Endpoint;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::Text;
use crate::yaml::settings::setting;

/// How often the question is sent again, since a lost datagram must not fail the probe.
const RESEND_INTERVAL: Duration = Duration::from_millis(250);
const MAX_DATAGRAM: usize = 4096;
/// The flag, in the third byte of a message, which says that the answer did not fit.
const TRUNCATED: u8 = 0b10;

/// A message's id, flags and four counts of records, each of two bytes.
const HEADER: usize = 12;
/// A question for the root name.
const SMALLEST_RECORD: usize = 5;
/// The most memory that a parsed record takes. Its names may be pointers of two bytes, each of
/// which unpacks to 127 labels.
const PARSED_RECORD: usize = 8 << 10;

/// The record types that a config can name.
const TYPES: [(&str, TYPE); 9] = [
    ("A", TYPE::A),
    ("AAAA", TYPE::AAAA),
    ("CNAME", TYPE::CNAME),
    ("MX", TYPE::MX),
    ("NS", TYPE::NS),
    ("PTR", TYPE::PTR),
    ("SOA", TYPE::SOA),
    ("SRV", TYPE::SRV),
    ("TXT", TYPE::TXT),
];
/// The names of the response codes, in the order of their numbers.
const CODES: [&str; 6] = ["NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED"];

pub(crate) const KIND: Kind = Kind {
    key: "dns",
    about: "Ask a DNS server one question.",
    settings: &[
        ADDRESS,
        setting("name", Text, "The name to ask about.").or(r#""localhost""#),
        setting("type", Text, "The record type: A, AAAA, CNAME, MX, NS, PTR, SOA, SRV or TXT.")
            .or(r#""A""#),
    ],
    is_shared: false,
    read,
};

/// The client of the `dns` source.
struct Dns {
    endpoint: Endpoint,
    /// The whole query, apart from the id in its first two bytes, which is new for each fetch.
    question: Vec<u8>,
}

/// Reads the source's keys, and builds its client.
fn read(reader: &mut Reader) -> Read<Box<dyn Client>> {
    reader.form = Form::Json { ready_when: Some(("$.rcode", CODES[0])) };
    reader.default_port = Some(53);
    let endpoint = reader.endpoint()?;
    reader.needs.is_udp = true;
    let name = reader.optional("name", Reader::expand)?.filter(|name| name.is_resolved);
    let name = name.as_ref().map_or("localhost", |name| &name.text);
    let kind = reader.optional("type", read_type)?.unwrap_or(TYPE::A);
    let mut packet = Packet::new_query(0);
    packet.set_flags(PacketFlag::RECURSION_DESIRED);
    let question = Name::new(name).and_then(|name| {
        packet.questions.push(Question::new(name, kind.into(), CLASS::IN.into(), false));
        packet.build_bytes_vec()
    });
    let blamed = reader.field.get("name").unwrap_or(reader.field.clone());
    let question = question.map_err(|_| blamed.problem("not a DNS name"))?.split_off(2);
    Ok(Box::new(Dns { endpoint, question }))
}

/// Reads `type`, in any case.
fn read_type(reader: &mut Reader, field: &Field) -> Read<TYPE> {
    let written = reader.expand(field)?;
    match TYPES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&written.text)) {
        Some((_, kind)) => Ok(*kind),
        None if !written.is_resolved => Ok(TYPE::A),
        None => field.refuse(format!("expected one of {}", TYPES.map(|(name, _)| name).join(", "))),
    }
}

impl Client for Dns {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        Box::pin(async move {
            let query = [&fastrand::u16(..).to_be_bytes()[..], &self.question].concat();
            let mut reply = Err(FetchErrorKind::Lookup.because("the name has no address"));
            for server in
                connect::resolve(&self.endpoint.address, &context.transport.worker).await?
            {
                reply = ask_over_udp(server, &query).await;
                if reply.is_ok() {
                    break;
                }
            }
            let mut reply = reply?;
            context.transport.note_received();
            if reply.get(2).is_some_and(|flags| flags & TRUNCATED != 0) {
                // The server has answered, so a later failure must not count as a dead server.
                let whole = self.ask_over_tcp(&query, context).await;
                reply = whole.map_err(|error| malformed(&format!("over TCP: {error}")))?;
            }
            let mut parsed = context.budget.empty_claim();
            parsed.cover(record_count(&reply) * PARSED_RECORD)?;
            let mut json = context.buffer();
            json.push(describe(&reply)?.as_bytes())?;
            Ok(json.into_observation())
        })
    }
}

impl Dns {
    /// Sends `query` and returns the reply. Over TCP, each has its length before it.
    async fn ask_over_tcp(&self, query: &[u8], context: &FetchContext) -> Fetched<Vec<u8>> {
        let connection = context.transport.connect_without_tls(&self.endpoint).await?;
        let mut stream = BufferedStream::new(connection, context);
        stream.send(&[&(query.len() as u16).to_be_bytes()[..], query].concat()).await;
        let length = u16::from_be_bytes(stream.read_array().await?);
        Ok(stream.read(length.into()).await?.into())
    }
}

/// Sends `query` until a reply with the same id comes, and returns that.
async fn ask_over_udp(server: SocketAddr, query: &[u8]) -> Fetched<Vec<u8>> {
    let any_local: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let exchange = async {
        let socket = UdpSocket::bind((any_local, 0)).await?;
        socket.connect(server).await?;
        let mut reply = Vec::with_capacity(MAX_DATAGRAM);
        // The first tick comes at once, and sends the query.
        let mut resend = tokio::time::interval(RESEND_INTERVAL);
        while !reply.starts_with(&query[..2]) {
            reply.clear();
            tokio::select! {
                _ = resend.tick() => socket.send(query).await?,
                received = socket.recv_buf(&mut reply) => received?,
            };
        }
        Ok::<_, std::io::Error>(reply)
    };
    exchange.await.map_err(|error| classify(&error, FetchErrorKind::Connect))
}

/// How many questions and records a message says that it has, or can have at its size.
fn record_count(message: &[u8]) -> usize {
    let (counts, _) = message.get(4..HEADER).unwrap_or_default().as_chunks();
    let declared: usize = counts.iter().map(|count| usize::from(u16::from_be_bytes(*count))).sum();
    declared.min(message.len() / SMALLEST_RECORD)
}

/// Makes the JSON that rules see: `{"rcode": NAME, "answers": [TEXT]}`.
fn describe(reply: &[u8]) -> Fetched<String> {
    let packet = Packet::parse(reply).map_err(protocol_error)?;
    if !packet.has_flags(PacketFlag::RESPONSE) {
        return Err(malformed("it is a question, not an answer"));
    }
    let code = reply.get(3).map_or(0, |flags| usize::from(flags & 0xf));
    let rcode = CODES.get(code).map_or_else(|| format!("RCODE{code}"), |name| (*name).into());
    let answers: Vec<_> = packet.answers.into_iter().filter_map(|it| text_of(it.rdata)).collect();
    Ok(json!({"rcode": rcode, "answers": answers}).to_string())
}

/// A record's data as `dig +short` prints it, but with no quotes and no final dot. Returns `None`
/// for a type that a config cannot name.
fn text_of(record: RData) -> Option<String> {
    Some(match record {
        RData::A(a) => Ipv4Addr::from(a.address).to_string(),
        RData::AAAA(aaaa) => Ipv6Addr::from(aaaa.address).to_string(),
        RData::CNAME(name) => name.0.to_string(),
        RData::NS(name) => name.0.to_string(),
        RData::PTR(name) => name.0.to_string(),
        RData::MX(mx) => format!("{} {}", mx.preference, mx.exchange),
        RData::SRV(srv) => format!("{} {} {} {}", srv.priority, srv.weight, srv.port, srv.target),
        RData::SOA(soa) => {
            let timers = format!("{} {} {} {}", soa.refresh, soa.retry, soa.expire, soa.minimum);
            format!("{} {} {} {timers}", soa.mname, soa.rname, soa.serial)
        }
        RData::TXT(txt) => String::try_from(txt).ok()?,
        _ => return None,
    })
}
