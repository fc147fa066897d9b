//! What the database sources share: their keys, the time for a query, and a server's error.

use std::time::Duration;

use tokio::time::Instant;

use super::{Form, Reader, Session};
use crate::net::transport::Endpoint;
use crate::support::failure::{FetchError, FetchErrorKind};
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::Text;
use crate::yaml::settings::{Setting, setting};

pub const USER: Setting = setting("user", Text, "The user to log in as.");
pub const PASSWORD: Setting =
    setting("password", Text, "The password, as ${NAME} or ${file:PATH}.");
pub const DATABASE: Setting = setting("database", Text, "The database to connect to.");
pub const QUERY: Setting = setting("query", Text, "Runs read-only. Rules see its rows at $.rows.");

/// An empty value counts as none, since charts set unused variables to that.
pub struct Login {
    pub endpoint: Endpoint,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    pub query: Option<String>,
}

impl Login {
    pub fn read(reader: &mut Reader, default_port: u16) -> Read<Self> {
        reader.form = Form::Json { ready_when: None };
        reader.default_port = Some(default_port);
        let endpoint = reader.endpoint()?;
        let mut text = |key, read: fn(&mut Reader, &Field) -> Read<String>| match reader
            .optional(key, read)?
            .filter(|text| !text.is_empty())
        {
            Some(text) if text.contains('\0') => reader.field.require(key)?.refuse("holds a NUL"),
            text => Ok(text),
        };
        let shown = |reader: &mut Reader, field: &Field| Ok(reader.expand(field)?.text);
        Ok(Self {
            endpoint,
            user: text(USER.key, shown)?,
            password: text(PASSWORD.key, |reader, field| reader.credential(field))?,
            database: text(DATABASE.key, shown)?,
            query: text(QUERY.key, |reader, field| reader.payload(field, field.text()?, None))?,
        })
    }
}

/// How long the server may take over a query, so that its error still comes before the deadline.
pub fn query_time(session: &Session) -> Duration {
    let left = session.deadline.saturating_duration_since(Instant::now());
    // To a server, zero means no limit.
    (left - (left / 10).min(Duration::from_millis(100))).max(Duration::from_millis(1))
}

pub fn declined(why: impl ToString) -> FetchError {
    FetchErrorKind::Declined.because(why)
}
