//! Runs a query in a session that has logged in.

use std::time::Duration;

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;

use super::message::{ServerError, receive, send};
use crate::net::errors::{malformed, protocol_error};
use crate::source::buffered_stream::BufferedStream;
use crate::source::query_kind::QueryKind;
use crate::source::reply_json::{ColumnType, Rows};
use crate::support::failure::Fetched;

/// A statement's error, after which the server takes another query.
struct Failure {
    error: ServerError,
    /// How many statements before it succeeded.
    completed: usize,
}

/// Runs `query` with a time limit, and read-only unless it is one `SELECT` or `SHOW`. Adds its
/// result to `rows`.
///
/// The settings go in the query's own message. One message is one transaction, so they cannot leak
/// into a pooled connection.
pub(crate) async fn run_guarded(
    query: &str,
    stream: &mut BufferedStream,
    rows: &mut Rows,
    allowed: Duration,
) -> Fetched<()> {
    let without_limit = match QueryKind::of(query) {
        // A `SHOW` takes no time, and Pgpool knows its own only in a message that has nothing else.
        QueryKind::Show => return run_as_written(query, stream, rows).await,
        QueryKind::Select => query.into(),
        QueryKind::Other => format!("SET TRANSACTION READ ONLY; {query}"),
    };
    let millis = allowed.as_millis().min(i32::MAX as u128);
    let with_limit = format!("SET LOCAL statement_timeout = {millis}; {without_limit}");
    match run(&with_limit, stream, rows).await? {
        Ok(()) => Ok(()),
        // Nothing has run, so it may be the limit that the server refuses.
        Err(Failure { completed: 0, .. }) => run_as_written(&without_limit, stream, rows).await,
        Err(Failure { error, .. }) => Err(error.into()),
    }
}

/// Runs `query` with no settings, and adds its result to `rows`.
pub(crate) async fn run_as_written(
    query: &str,
    stream: &mut BufferedStream,
    rows: &mut Rows,
) -> Fetched<()> {
    run(query, stream, rows).await?.map_err(|failure| failure.error.into())
}

/// Sends `statements` in one message, and reads until the server is ready for another.
async fn run(
    statements: &str,
    stream: &mut BufferedStream,
    rows: &mut Rows,
) -> Fetched<Result<(), Failure>> {
    send(stream, |out| frontend::query(statements, out)).await?;
    let mut completed = 0;
    loop {
        match receive(stream).await? {
            Message::RowDescription(description) => {
                rows.begin_result();
                let mut columns = description.fields();
                while let Some(column) = columns.next().map_err(protocol_error)? {
                    rows.add_column(column.name().as_bytes(), type_of(column.type_oid()))?;
                }
            }
            Message::DataRow(row) => {
                let values = row.ranges().map(|at| Ok(at.and_then(|at| row.buffer().get(at))));
                rows.add_row(&values.collect::<Vec<_>>().map_err(protocol_error)?)?;
            }
            Message::ErrorResponse(body) => {
                let error = ServerError::parse(body)?;
                // A fatal error ends the session instead.
                return match receive(stream).await {
                    Ok(Message::ReadyForQuery(_)) => Ok(Err(Failure { error, completed })),
                    _ => Err(error.into()),
                };
            }
            Message::CommandComplete(_) | Message::EmptyQueryResponse => completed += 1,
            Message::ReadyForQuery(_) => return Ok(Ok(())),
            _ => return Err(malformed("the query gives something other than rows")),
        }
    }
}

/// The JSON type for a column, by its type's number in `pg_type`.
fn type_of(oid: u32) -> ColumnType {
    match oid {
        16 => ColumnType::Boolean,
        20 | 21 | 23 | 26 | 700 | 701 | 1700 => ColumnType::Number,
        _ => ColumnType::Text,
    }
}
