//! The `mysql` source, which also speaks to MariaDB.

mod login;
mod packet;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::database::{DATABASE, Login, PASSWORD, QUERY, USER, declined, query_time};
use super::read_server::{ADDRESS, SOCKET, USE_TLS};
use super::reply_json::{ColumnType, Rows};
use super::wire::Wire;
use super::{Fetch, Kind, Pending, Reader, Session};
use crate::net::errors::malformed;
use crate::rules::observation::Observation;
use crate::support::failure::Fetched;
use crate::support::text;
use crate::yaml::field::Read;
use login::Greeting;
use packet::{OK, Packets};

const QUIT: &[u8] = b"\x01\0\0\0\x01";
const COMMAND_QUERY: u8 = 0x03;
const COMMAND_PING: u8 = 0x0e;
/// MySQL's own limit.
const MAX_COLUMNS: usize = 4096;
/// How long a login is given when its result does not matter.
const COURTESY: Duration = Duration::from_millis(200);
/// How a refused login names a client that the server never blocks.
const LOCAL_CLIENTS: [&str; 3] = ["@'localhost'", "@'127.0.0.1'", "@'::1'"];

pub const KIND: Kind = Kind {
    key: "mysql",
    about: "Ask MySQL or MariaDB: for its greeting, or with a login and a query.",
    settings: &[ADDRESS, USER, DATABASE, PASSWORD, QUERY, USE_TLS, SOCKET],
    is_shared: false,
    read,
};

struct Mysql {
    login: Login,
    /// The server has refused a login in words that show the client to be on its own machine.
    is_seen_as_local: AtomicBool,
}

fn read(reader: &mut Reader) -> Read<Box<dyn Fetch>> {
    let login = Login::read(reader, 3306)?;
    let values = [(PASSWORD, &login.password), (DATABASE, &login.database), (QUERY, &login.query)];
    let needs_user = values.iter().find(|(_, value)| value.is_some() && login.user.is_none());
    match needs_user {
        Some((setting, _)) => reader.field.require(setting.key)?.refuse("needs a user"),
        None => Ok(Box::new(Mysql { login, is_seen_as_local: false.into() })),
    }
}

impl Fetch for Mysql {
    fn fetch<'a>(&'a self, session: &'a mut Session) -> Pending<'a> {
        Box::pin(self.converse(session))
    }
}

impl Mysql {
    async fn converse(&self, session: &mut Session) -> Fetched<Observation> {
        let (login, mut rows) = (&self.login, Rows::new(session)?);
        let connection = session.transport.connect_plainly(&login.endpoint).await?;
        let mut packets = Packets { wire: Wire::new(connection, session), sequence: 0 };
        let greeting = Greeting::parse(packets.receive().await?)?;
        let mut packets = login::secure(packets, &greeting, login, session).await?;
        let (is_logged_in, outcome) = if login.user.is_some() {
            login::log_in(&mut packets, &greeting, login).await?;
            (true, self.ask(&mut packets, &greeting, &mut rows, session).await)
        } else {
            let leaving = self.leave_without_a_user(&mut packets, &greeting);
            (timeout(COURTESY.min(query_time(session)), leaving).await == Ok(true), Ok(()))
        };
        packets.wire.close(if is_logged_in { QUIT } else { b"" }).await;
        outcome?;
        Ok(rows.finish()?.into_observation())
    }

    /// Hanging up counts towards blocking the client's host, and a refused login may be logged. So
    /// this hangs up only where the server sees a local client, which it never blocks. Only the
    /// server's word proves that, since localhost may be a proxy. Returns whether it was let in.
    async fn leave_without_a_user(&self, packets: &mut Packets, greeting: &Greeting) -> bool {
        if self.is_seen_as_local.load(Relaxed) {
            // MariaDB logs a hang-up after its greeting, but not one in mid-login. MySQL may log
            // any login of an unknown user, for whom it picks a deprecated method by chance.
            if greeting.is_mariadb {
                login::begin_only(packets, &self.login).await;
            }
            return false;
        }
        let attempt = login::log_in(packets, greeting, &self.login).await;
        if let Err(refusal) = &attempt {
            let is_local = LOCAL_CLIENTS.iter().any(|host| refusal.detail.contains(host));
            self.is_seen_as_local.store(is_local, Relaxed);
        }
        attempt.is_ok()
    }

    async fn ask(
        &self,
        packets: &mut Packets,
        greeting: &Greeting,
        rows: &mut Rows,
        session: &Session,
    ) -> Fetched<()> {
        let Some(query) = &self.login.query else {
            packets.command(COMMAND_PING, "").await;
            return read_result(packets, rows).await;
        };
        let allowed = Duration::from_millis(query_time(session).as_millis() as u64);
        let limit = match greeting.is_mariadb {
            true => format!("SET SESSION max_statement_time = {}", allowed.as_secs_f64()),
            false => format!("SET SESSION max_execution_time = {}", allowed.as_millis()),
        };
        let mut started = Instant::now();
        for statement in ["SET SESSION TRANSACTION READ ONLY", &limit, query] {
            started = Instant::now();
            packets.command(COMMAND_QUERY, statement).await;
            read_result(packets, rows).await?;
        }
        // MySQL reports no error for some statements that it has stopped, such as SLEEP.
        match started.elapsed() >= allowed {
            true => Err(declined(format!("the query took over {}", text::duration(allowed)))),
            false => Ok(()),
        }
    }
}

async fn read_result(packets: &mut Packets, rows: &mut Rows) -> Fetched<()> {
    let mut first = packets.receive().await?;
    if first.0.first() == Some(&OK) {
        return Ok(());
    }
    let count = first.count()?.filter(|count| *count <= MAX_COLUMNS);
    let count = count.ok_or_else(|| malformed("the query gives something other than rows"))?;
    let mut columns = Vec::new();
    for _ in 0..count {
        let mut fields = packets.receive().await?;
        // The catalog, database, table and its real name come first, and the column's real name last.
        let names = (0..6).map(|_| fields.value()).collect::<Fetched<Vec<_>>>()?;
        let name = names[4].unwrap_or_default();
        let name = String::from_utf8_lossy(&name[..name.len().min(1024)]).into_owned();
        columns.push((name, type_of(fields.take(8)?[7])));
    }
    rows.describe(columns);
    if !packets.receive().await?.is_end() {
        return Err(malformed("the columns do not end"));
    }
    loop {
        let mut fields = packets.receive().await?;
        if fields.is_end() {
            return Ok(());
        }
        rows.add(&(0..count).map(|_| fields.value()).collect::<Fetched<Vec<_>>>()?)?;
    }
}

/// By the type's number in the protocol. MySQL has no booleans.
fn type_of(code: u8) -> ColumnType {
    match code {
        0..=5 | 8 | 9 | 13 | 246 => ColumnType::Number,
        _ => ColumnType::Text,
    }
}
