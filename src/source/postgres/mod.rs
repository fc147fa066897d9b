//! The `postgres` source, which also speaks to PgBouncer.

mod scram;

use std::io;
use std::path::Path;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::message::backend::{ErrorResponseBody, Message};
use postgres_protocol::message::frontend;

use super::database::{DATABASE, Login, PASSWORD, QUERY, USER, declined, query_time};
use super::read_server::{ADDRESS, SOCKET, USE_TLS};
use super::reply_json::{ColumnType, Rows};
use super::wire::{Wire, cut_short};
use super::{Fetch, Kind, Pending, Session};
use crate::net::errors::{broken, malformed};
use crate::net::transport::Speech;
use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, FetchErrorKind, Fetched};

const DEFAULT_USER: &str = "postgres";
/// PgBouncer's own console, which has no transactions or settings.
const CONSOLE: &str = "pgbouncer";
/// The server is starting, stopping or recovering.
const CANNOT_CONNECT_NOW: &str = "57P03";
const TERMINATE: &[u8] = b"X\0\0\0\x04";

pub const KIND: Kind = Kind {
    key: "postgres",
    about: "Ask PostgreSQL or PgBouncer, as pg_isready does or with a query.",
    settings: &[ADDRESS, USER.or(r#""postgres""#), DATABASE, PASSWORD, QUERY, USE_TLS, SOCKET],
    is_shared: false,
    read: |reader| {
        Ok(Box::new(Postgres { login: Login::read(reader, 5432)?, keys: scram::Cache::default() }))
    },
};

struct Postgres {
    login: Login,
    keys: scram::Cache,
}

impl Fetch for Postgres {
    fn fetch<'a>(&'a self, session: &'a mut Session) -> Pending<'a> {
        Box::pin(self.converse(session))
    }
}

impl Postgres {
    async fn converse(&self, session: &mut Session) -> Fetched<Observation> {
        let (mut wire, mut rows) = (self.connect(session).await?, Rows::new(session)?);
        let is_logged_in = self.log_in(&mut wire, session).await;
        let mut outcome = Ok(());
        if let (Ok(true), Some(query)) = (&is_logged_in, &self.login.query) {
            outcome = self.run(query, &mut wire, &mut rows, session).await;
        }
        // Before the login is over, the server logs a goodbye as an error.
        wire.close(if let Ok(true) = is_logged_in { TERMINATE } else { b"" }).await;
        is_logged_in.and(outcome)?;
        Ok(rows.finish()?.into_observation())
    }

    async fn connect(&self, session: &Session) -> Fetched<Wire> {
        let (mut endpoint, transport) = (self.login.endpoint.clone(), &session.transport);
        // PostgreSQL's own tools name a socket by its folder.
        if let Some(folder) = endpoint.socket.as_mut().filter(|path| Path::new(path).is_dir()) {
            *folder += &format!("/.s.PGSQL.{}", endpoint.address.port);
        }
        let mut wire = Wire::new(transport.connect_plainly(&endpoint).await?, session);
        let Some(tls) = &endpoint.tls else {
            return Ok(wire);
        };
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        wire.send(&request).await;
        if wire.read(1).await? != b"S" {
            return Err(FetchErrorKind::Tls.because("the server does not offer TLS"));
        }
        let secured =
            transport.secure(wire.into_connection(), tls, &endpoint.address, Speech::Other);
        Ok(Wire::new(secured.await?, session))
    }

    /// Returns whether it has logged in. With no password or query, it stops where `pg_isready` does.
    async fn log_in(&self, wire: &mut Wire, session: &Session) -> Fetched<bool> {
        let Login { user, database, password, query, .. } = &self.login;
        let user = user.as_deref().unwrap_or(DEFAULT_USER);
        let parameters = [
            ("user", user),
            ("database", database.as_deref().unwrap_or(user)),
            ("application_name", "probeshim"),
            ("client_encoding", "UTF8"),
        ];
        send(wire, |out| frontend::startup_message(parameters, out)).await?;
        let only_asks = password.is_none() && query.is_none();
        let password = || password.as_deref().ok_or_else(|| declined("it asks for a password"));
        loop {
            match receive(wire).await? {
                Message::ReadyForQuery(_) => return Ok(true),
                Message::AuthenticationOk | Message::BackendKeyData(_) => {}
                // As for pg_isready, a server that turns a user down is still accepting connections.
                Message::ErrorResponse(error) => match describe(&error)? {
                    (code, _) if only_asks && code != CANNOT_CONNECT_NOW => return Ok(false),
                    (_, error) => return Err(error),
                },
                _ if only_asks && wire.held.bytes.starts_with(b"R") => return Ok(false),
                Message::AuthenticationCleartextPassword => {
                    let password = password()?.as_bytes();
                    send(wire, |out| frontend::password_message(password, out)).await?;
                }
                Message::AuthenticationMd5Password(request) => {
                    let hash = md5_hash(user.as_bytes(), password()?.as_bytes(), request.salt());
                    send(wire, |out| frontend::password_message(hash.as_bytes(), out)).await?;
                }
                Message::AuthenticationSasl(_) => {
                    scram::log_in(wire, password()?, &self.keys, &session.transport.worker).await?;
                }
                _ => return Err(malformed("it asks for a kind of login that probeshim lacks")),
            }
        }
    }

    async fn run(
        &self,
        query: &str,
        wire: &mut Wire,
        rows: &mut Rows,
        session: &Session,
    ) -> Fetched<()> {
        // One message is one transaction, so these settings cannot leak into a pooled connection.
        let millis = query_time(session).as_millis().min(i32::MAX as u128);
        let guarded =
            format!("SET TRANSACTION READ ONLY; SET LOCAL statement_timeout = {millis}; {query}");
        let is_console = self.login.database.as_deref() == Some(CONSOLE);
        send(wire, |out| frontend::query(if is_console { query } else { &guarded }, out)).await?;
        loop {
            match receive(wire).await? {
                Message::RowDescription(description) => {
                    let columns = description.fields();
                    let columns = columns.map(|it| Ok((it.name().into(), type_of(it.type_oid()))));
                    rows.describe(columns.collect().map_err(broken)?);
                }
                Message::DataRow(row) => {
                    let values = row.ranges().map(|at| Ok(at.and_then(|at| row.buffer().get(at))));
                    rows.add(&values.collect::<Vec<_>>().map_err(broken)?)?;
                }
                Message::ErrorResponse(error) => {
                    // A goodbye that comes before the server has finished may be lost to a reset.
                    _ = receive(wire).await;
                    return Err(describe(&error)?.1);
                }
                Message::CommandComplete(_) | Message::EmptyQueryResponse => {}
                Message::ReadyForQuery(_) => return Ok(()),
                _ => return Err(malformed("the query gives something other than rows")),
            }
        }
    }
}

async fn send(wire: &mut Wire, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Fetched<()> {
    let mut message = BytesMut::new();
    write(&mut message).map_err(broken)?;
    wire.send(&message).await;
    Ok(())
}

/// The next message, passing over those that the server may send at any time.
async fn receive(wire: &mut Wire) -> Fetched<Message> {
    loop {
        wire.clear();
        let [tag, length @ ..] = wire.read_array::<5>().await?;
        let length = (u32::from_be_bytes(length) as usize).checked_sub(4);
        // Another protocol's text, read as a length, is over 512 MiB.
        let length = length.filter(|length| tag.is_ascii_alphanumeric() && *length < 1 << 29);
        wire.read(length.ok_or_else(|| malformed("it is not PostgreSQL's protocol"))?).await?;
        if !b"NSA".contains(&tag) {
            let message = Message::parse(&mut wire.held.bytes[..].into());
            return message.map_err(broken)?.ok_or_else(cut_short);
        }
    }
}

/// The error's SQLSTATE, and the failure that it is.
fn describe(error: &ErrorResponseBody) -> Fetched<(String, FetchError)> {
    let field = |wanted| {
        let found = error.fields().find(|field| Ok(field.type_() == wanted)).map_err(broken)?;
        let found = found.ok_or_else(|| malformed("an error with no code or message"))?;
        Fetched::Ok(String::from_utf8_lossy(found.value_bytes()).into_owned())
    };
    let (code, message) = (field(b'C')?, field(b'M')?);
    let failure = declined(format!("{code} {message}"));
    Ok((code, failure))
}

/// By the type's number in `pg_type`.
fn type_of(oid: u32) -> ColumnType {
    match oid {
        16 => ColumnType::Boolean,
        20 | 21 | 23 | 26 | 700 | 701 | 1700 => ColumnType::Number,
        _ => ColumnType::Text,
    }
}
