//! The `postgres` source, which also speaks to PgBouncer and Pgpool.

mod message;
mod query;
mod scram;

use std::path::Path;

use bytes::BytesMut;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::buffered_stream::BufferedStream;
use super::client::{Client, FetchFuture};
use super::connection_keys::{ADDRESS, SOCKET, USE_TLS};
use super::context::FetchContext;
use super::database::{DATABASE, Login, PASSWORD, QUERY, USER, declined, query_time};
use super::kind::Kind;
use super::optional_login::{LoginError, LoginPolicy, OPTIONAL_LOGIN};
use super::reply_json::Rows;
use crate::net::errors::malformed;
use crate::net::transport::Alpn;
use crate::rules::observation::Observation;
use crate::support::failure::{FetchErrorKind, Fetched};
use message::{ServerError, is_login_request, receive, send};

const DEFAULT_USER: &str = "postgres";
/// The name of PgBouncer's own database, which has no transactions or settings.
const PGBOUNCER_CONSOLE: &str = "pgbouncer";
/// The SQLSTATE of a server that is starting, stopping or recovering.
const CANNOT_CONNECT_NOW: &str = "57P03";
/// The whole message that ends a session.
const TERMINATE: &[u8] = b"X\0\0\0\x04";

pub(crate) const KIND: Kind = Kind {
    key: "postgres",
    about: "Ask PostgreSQL or PgBouncer, as pg_isready does or with a query.",
    settings: &[
        ADDRESS,
        USER.or(r#""postgres""#),
        DATABASE,
        PASSWORD,
        OPTIONAL_LOGIN,
        QUERY,
        USE_TLS,
        SOCKET,
    ],
    is_shared: false,
    read: |reader| {
        let login = Login::read(reader, 5432)?;
        let policy = LoginPolicy::read(reader, &login)?;
        Ok(Box::new(Postgres { login, policy, keys: scram::Cache::default() }))
    },
};

/// The client of the `postgres` source.
struct Postgres {
    login: Login,
    policy: LoginPolicy,
    keys: scram::Cache,
}

impl Client for Postgres {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        Box::pin(self.exchange(context))
    }
}

impl Postgres {
    /// One whole session: it connects, logs in, runs the query if there is one, and says goodbye.
    async fn exchange(&self, context: &mut FetchContext) -> Fetched<Observation> {
        let mut stream = self.connect(context).await?;
        let mut rows = Rows::new(context)?;
        let is_logged_in = self.policy.judge(self.log_in(&mut stream, context).await);
        let mut outcome = Ok(());
        if let (Ok(true), Some(query)) = (&is_logged_in, &self.login.query) {
            outcome = if self.login.database.as_deref() == Some(PGBOUNCER_CONSOLE) {
                query::run_as_written(query, &mut stream, &mut rows).await
            } else {
                query::run_guarded(query, &mut stream, &mut rows, query_time(context)).await
            };
        }
        // Before the login is over, the server logs a goodbye as an error.
        stream.close(if let Ok(true) = is_logged_in { TERMINATE } else { b"" }).await;
        is_logged_in?;
        outcome?;
        Ok(rows.finish()?.into_observation())
    }

    /// Connects, and starts TLS if the source asks for it.
    async fn connect(&self, context: &FetchContext) -> Fetched<BufferedStream> {
        let mut endpoint = self.login.endpoint.clone();
        let transport = &context.transport;
        // PostgreSQL's own tools name a socket by its folder.
        if let Some(folder) = endpoint.socket.as_mut().filter(|path| Path::new(path).is_dir()) {
            *folder += &format!("/.s.PGSQL.{}", endpoint.address.port);
        }
        let mut stream =
            BufferedStream::new(transport.connect_without_tls(&endpoint).await?, context);
        let Some(tls) = &endpoint.tls else {
            return Ok(stream);
        };
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        stream.send(&request).await;
        if stream.read(1).await? != b"S" {
            return Err(FetchErrorKind::Tls.because("the server does not offer TLS"));
        }
        let secured =
            transport.start_tls(stream.into_connection(), tls, &endpoint.address, Alpn::None);
        Ok(BufferedStream::new(secured.await?, context))
    }

    /// Logs in, and returns whether it did. With no password and no query, it stops where
    /// `pg_isready` does, and returns `false`.
    async fn log_in(
        &self,
        stream: &mut BufferedStream,
        context: &FetchContext,
    ) -> Result<bool, LoginError> {
        let Login { user, database, password, query, .. } = &self.login;
        let user = user.as_deref().unwrap_or(DEFAULT_USER);
        let parameters = [
            ("user", user),
            ("database", database.as_deref().unwrap_or(user)),
            ("application_name", "probeshim"),
            ("client_encoding", "UTF8"),
        ];
        send(stream, |out| frontend::startup_message(parameters, out)).await?;
        let password = password.as_deref().filter(|_| !self.policy.is_paused());
        let acts_as_pg_isready = password.is_none() && query.is_none();
        let password = || password.ok_or_else(|| declined("it asks for a password"));
        loop {
            match receive(stream).await? {
                Message::ReadyForQuery(_) => return Ok(true),
                Message::AuthenticationOk | Message::BackendKeyData(_) => {}
                // As for pg_isready, a server that turns a user down is still accepting connections.
                Message::ErrorResponse(body) => {
                    let error = ServerError::parse(body)?;
                    let is_accepting = acts_as_pg_isready && error.sqlstate != CANNOT_CONNECT_NOW;
                    return if is_accepting { Ok(false) } else { Err(error.into()) };
                }
                request if acts_as_pg_isready && is_login_request(&request) => return Ok(false),
                Message::AuthenticationCleartextPassword => {
                    let password = password()?.as_bytes();
                    send(stream, |out| frontend::password_message(password, out)).await?;
                }
                Message::AuthenticationMd5Password(request) => {
                    let hash = md5_hash(user.as_bytes(), password()?.as_bytes(), request.salt());
                    send(stream, |out| frontend::password_message(hash.as_bytes(), out)).await?;
                }
                Message::AuthenticationSasl(methods) => {
                    drop(methods);
                    scram::log_in(stream, password()?, &self.keys, &context.transport.worker)
                        .await?;
                }
                other => {
                    let error = malformed(
                        "the server asks for a login method that probeshim does not support",
                    );
                    let is_request = is_login_request(&other);
                    return Err(if is_request { LoginError::Refused(error) } else { error.into() });
                }
            }
        }
    }
}
