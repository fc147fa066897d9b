//! The `mysql` source, which also speaks to MariaDB.

mod ed25519;
mod login;
mod packet;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use memchr::memmem;
use tokio::time::{Instant, timeout};

use super::buffered_stream::BufferedStream;
use super::client::{Client, FetchFuture};
use super::connection_keys::{ADDRESS, SOCKET, USE_TLS};
use super::context::FetchContext;
use super::database::{DATABASE, Login, PASSWORD, QUERY, USER, declined, query_time};
use super::kind::Kind;
use super::optional_login::{LoginPolicy, OPTIONAL_LOGIN};
use super::query_kind::QueryKind;
use super::reader::Reader;
use super::reply_json::{ColumnType, Rows};
use crate::net::errors::malformed;
use crate::rules::observation::Observation;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::text;
use crate::yaml::field::Read;
use login::Greeting;
use packet::{OK, Packets};

/// The whole packet that ends a session.
const QUIT: &[u8] = b"\x01\0\0\0\x01";
const COMMAND_QUERY: u8 = 0x03;
const COMMAND_PING: u8 = 0x0e;
/// How long to spend on the login of a check that has no user, whose result does not matter.
const ANONYMOUS_LOGIN_TIMEOUT: Duration = Duration::from_millis(200);
/// How the server's refusal of a login names a client on its own machine, which it never blocks.
const LOCAL_CLIENTS: [&str; 3] = ["@'localhost'", "@'127.0.0.1'", "@'::1'"];

pub(crate) const KIND: Kind = Kind {
    key: "mysql",
    about: "Ask MySQL or MariaDB: for its greeting, or with a login and a query.",
    settings: &[ADDRESS, USER, DATABASE, PASSWORD, OPTIONAL_LOGIN, QUERY, USE_TLS, SOCKET],
    is_shared: false,
    read,
};

/// The client of the `mysql` source.
struct Mysql {
    login: Login,
    policy: LoginPolicy,
    /// Whether the server's last refusal named the client as one of [`LOCAL_CLIENTS`].
    is_seen_as_local: AtomicBool,
}

/// Reads the source's keys, and builds its client.
fn read(reader: &mut Reader) -> Read<Box<dyn Client>> {
    let login = Login::read(reader, 3306)?;
    let policy = LoginPolicy::read(reader, &login)?;
    let values = [(PASSWORD, &login.password), (DATABASE, &login.database), (QUERY, &login.query)];
    let needs_user = values.iter().find(|(_, value)| value.is_some() && login.user.is_none());
    match needs_user {
        Some((setting, _)) => reader.field.require(setting.key)?.refuse("needs a user"),
        None => Ok(Box::new(Mysql { login, policy, is_seen_as_local: false.into() })),
    }
}

impl Client for Mysql {
    fn fetch<'a>(&'a self, context: &'a mut FetchContext) -> FetchFuture<'a> {
        Box::pin(self.exchange(context))
    }
}

impl Mysql {
    /// One whole session. With no user, the greeting alone makes it a success.
    async fn exchange(&self, context: &mut FetchContext) -> Fetched<Observation> {
        let anonymous = self.policy.is_paused().then(|| self.login.anonymous());
        let login = anonymous.as_ref().unwrap_or(&self.login);
        let mut rows = Rows::new(context)?;
        let connection = context.transport.connect_without_tls(&login.endpoint).await?;
        let mut packets = Packets { stream: BufferedStream::new(connection, context), sequence: 0 };
        let greeting = Greeting::parse(packets.receive().await?)?;
        let mut packets = login::start_tls(packets, &greeting, login, context).await?;
        let (is_logged_in, outcome) = if login.user.is_some() {
            let attempt = login::log_in(&mut packets, &greeting, login).await;
            if self.policy.judge(attempt.map(|()| true))? {
                (true, self.run_query_or_ping(&mut packets, &greeting, &mut rows, context).await)
            } else {
                (false, Ok(()))
            }
        } else {
            let leaving = self.leave_without_a_user(&mut packets, &greeting, login);
            let allowed = ANONYMOUS_LOGIN_TIMEOUT.min(query_time(context));
            let was_let_in = timeout(allowed, leaving).await == Ok(true);
            (was_let_in, Ok(()))
        };
        packets.stream.close(if is_logged_in { QUIT } else { b"" }).await;
        outcome?;
        Ok(rows.finish()?.into_observation())
    }

    /// Ends the session of a check that has no user, as quietly as it can. Returns whether the
    /// server let it log in all the same.
    ///
    /// Hanging up counts towards blocking the client's host, and a refused login may be logged. So
    /// this hangs up only where the server sees a local client, which it never blocks. Only the
    /// server's word proves that, since localhost may be a proxy.
    async fn leave_without_a_user(
        &self,
        packets: &mut Packets,
        greeting: &Greeting,
        login: &Login,
    ) -> bool {
        if self.is_seen_as_local.load(Relaxed) {
            // MariaDB logs a hang-up after its greeting, but not one in mid-login. MySQL may log
            // any login of an unknown user, for whom it picks a deprecated method by chance.
            if greeting.is_mariadb {
                login::begin_and_abandon(packets, login).await;
            }
            return false;
        }
        let attempt = login::log_in(packets, greeting, login).await;
        if attempt.is_err() {
            let refusal = packets.last_received();
            let is_local =
                LOCAL_CLIENTS.iter().any(|host| memmem::find(refusal, host.as_bytes()).is_some());
            self.is_seen_as_local.store(is_local, Relaxed);
        }
        attempt.is_ok()
    }

    /// Runs the query with a time limit, and read-only unless it is one `SELECT` or `SHOW`. Adds
    /// its result to `rows`. With no query, it pings.
    async fn run_query_or_ping(
        &self,
        packets: &mut Packets,
        greeting: &Greeting,
        rows: &mut Rows,
        context: &FetchContext,
    ) -> Fetched<()> {
        let Some(query) = &self.login.query else {
            packets.command(COMMAND_PING, "").await;
            return read_result(packets, rows).await;
        };
        let kind = QueryKind::of(query);
        if kind == QueryKind::Other {
            let read_only = run("SET SESSION TRANSACTION READ ONLY", packets, rows).await;
            read_only.map_err(|error| {
                error.advising("only one SELECT or SHOW can run without a read-only session")
            })?;
        }
        loop {
            let allowed = Duration::from_millis(query_time(context).as_millis() as u64);
            if let Some(limit) = time_limit(greeting, kind, allowed) {
                match run(&limit, packets, rows).await {
                    // A server that lacks the setting still gets the query.
                    Err(error) if error.kind == FetchErrorKind::Declined => {}
                    result => result?,
                }
            }
            let started = Instant::now();
            let left_at_start = context.countdown.left();
            run(query, packets, rows).await?;
            // MySQL reports no error for some statements that it has stopped, such as SLEEP. So only
            // a result that came within the limit is known to be whole.
            if started.elapsed() < allowed {
                return Ok(());
            }
            let time_used = left_at_start.saturating_sub(context.countdown.left());
            if time_used >= allowed {
                return Err(declined(format!("the query took over {}", text::duration(allowed))));
            }
            // The sidecar was stalled and cannot know how long the query took, so it asks again.
        }
    }
}

/// The statement that has the server stop a query after `allowed`. MySQL cannot stop a `SHOW`.
fn time_limit(greeting: &Greeting, kind: QueryKind, allowed: Duration) -> Option<String> {
    if greeting.is_mariadb {
        Some(format!("SET SESSION max_statement_time = {}", allowed.as_secs_f64()))
    } else if kind == QueryKind::Show {
        None
    } else {
        Some(format!("SET SESSION max_execution_time = {}", allowed.as_millis()))
    }
}

/// Runs one statement, and adds its result, if it has one, to `rows`.
async fn run(statement: &str, packets: &mut Packets, rows: &mut Rows) -> Fetched<()> {
    packets.command(COMMAND_QUERY, statement).await;
    read_result(packets, rows).await
}

/// Reads the answer to one command, and adds its columns and rows, if it has any, to `rows`.
async fn read_result(packets: &mut Packets, rows: &mut Rows) -> Fetched<()> {
    let mut first = packets.receive().await?;
    if first.0.first() == Some(&OK) {
        return Ok(());
    }
    let count = first.encoded_number()?;
    let count = count.ok_or_else(|| malformed("the query gives something other than rows"))?;
    rows.begin_result();
    for _ in 0..count {
        let mut fields = packets.receive().await?;
        let _catalog = fields.encoded_bytes()?;
        let _database = fields.encoded_bytes()?;
        let _table = fields.encoded_bytes()?;
        let _table_without_alias = fields.encoded_bytes()?;
        let name = fields.encoded_bytes()?.unwrap_or_default();
        let _name_without_alias = fields.encoded_bytes()?;
        // The type follows a length, the character set and the column's width.
        let type_code = fields.take(8)?[7];
        rows.add_column(name, type_of(type_code))?;
    }
    if !packets.receive().await?.is_end_marker() {
        return Err(malformed("the columns do not end"));
    }
    loop {
        let mut fields = packets.receive().await?;
        if fields.is_end_marker() {
            return Ok(());
        }
        let values: Vec<_> = (0..count).map(|_| fields.encoded_bytes()).collect::<Fetched<_>>()?;
        rows.add_row(&values)?;
    }
}

/// The JSON type for a column, by its type's number in the protocol. MySQL has no booleans.
fn type_of(code: u8) -> ColumnType {
    match code {
        0..=5 | 8 | 9 | 13 | 246 => ColumnType::Number,
        _ => ColumnType::Text,
    }
}
