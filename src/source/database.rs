//! What the database sources share: their keys, the time for a query, and a server's error.

use std::time::Duration;

use super::context::FetchContext;
use super::form::Form;
use super::reader::Reader;
use crate::net::transport::Endpoint;
use crate::support::failure::{FetchError, FetchErrorKind};
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::Text;
use crate::yaml::settings::{Setting, setting};

pub(crate) const USER: Setting = setting("user", Text, "The user to log in as.");
pub(crate) const PASSWORD: Setting =
    setting("password", Text, "The password, as ${NAME} or ${file:PATH}.");
pub(crate) const DATABASE: Setting = setting("database", Text, "The database to connect to.");
pub(crate) const QUERY: Setting =
    setting("query", Text, "The SQL to run. Rules see its rows at $.rows.");

/// The keys of a database source: where to connect, as whom, and what to ask.
pub(crate) struct Login {
    pub endpoint: Endpoint,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    pub query: Option<String>,
}

impl Login {
    /// Reads the keys. `default_port` is for an `address` that has none.
    pub(crate) fn read(reader: &mut Reader, default_port: u16) -> Read<Self> {
        reader.form = Form::Json { ready_when: None };
        reader.default_port = Some(default_port);
        let endpoint = reader.endpoint()?;
        let expand = |reader: &mut Reader, field: &Field| Ok(reader.expand(field)?.text);
        let query = |reader: &mut Reader, field: &Field| reader.payload(field, field.text()?, None);
        Ok(Self {
            endpoint,
            user: read_text(reader, USER.key, expand)?,
            password: read_text(reader, PASSWORD.key, Reader::credential)?,
            database: read_text(reader, DATABASE.key, expand)?,
            query: read_text(reader, QUERY.key, query)?,
        })
    }

    /// The keys for the same server, with no login.
    pub(crate) fn anonymous(&self) -> Self {
        let endpoint = self.endpoint.clone();
        Self { endpoint, user: None, password: None, database: None, query: None }
    }
}

/// Reads `key` with `read`. An empty value counts as none, since charts set unused variables to
/// that. A NUL is refused, since it would end the text early in the server's protocol.
fn read_text<'r, 's>(
    reader: &mut Reader<'r, 's>,
    key: &str,
    read: impl FnOnce(&mut Reader<'r, 's>, &Field) -> Read<String>,
) -> Read<Option<String>> {
    match reader.optional(key, read)? {
        Some(text) if text.is_empty() => Ok(None),
        Some(text) if text.contains('\0') => reader.field.require(key)?.refuse("holds a NUL"),
        text => Ok(text),
    }
}

/// How long the server may take over a query, so that its error still comes before the deadline.
pub(crate) fn query_time(context: &FetchContext) -> Duration {
    let left = context.countdown.left();
    let time_for_the_error = (left / 10).min(Duration::from_millis(100));
    // To a server, zero means no limit.
    (left - time_for_the_error).max(Duration::from_millis(1))
}

/// The error for a server that answers with an error of its own. It fails readiness only.
pub(crate) fn declined(why: impl ToString) -> FetchError {
    FetchErrorKind::Declined.because(why)
}
