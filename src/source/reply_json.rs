//! Writes a database's reply as JSON, straight into a buffer that is held to `maxBody`.

use std::ops::Range;

use serde_json::Value;

use super::buffer::Buffer;
use super::context::FetchContext;
use crate::net::errors::malformed;
use crate::support::failure::Fetched;

/// MySQL's limit. PostgreSQL's is lower.
const MAX_COLUMNS: usize = 4096;

/// Writes `{"rows": [{COLUMN: VALUE}]}`.
pub(crate) struct Rows {
    json: Buffer,
    /// The columns' names, one after the other, each as a JSON string.
    names: Buffer,
    /// Where each column's name is in `names`, and its type.
    columns: Vec<(Range<usize>, ColumnType)>,
}

/// How a column's values, which all arrive as text, are written in JSON.
#[derive(Clone, Copy)]
pub(crate) enum ColumnType {
    Number,
    Boolean,
    Text,
}

impl Rows {
    const START: &[u8] = br#"{"rows":["#;

    pub(crate) fn new(context: &FetchContext) -> Fetched<Self> {
        let mut json = context.buffer();
        json.push(Self::START)?;
        Ok(Self { json, names: context.buffer(), columns: Vec::new() })
    }

    /// Begins a result, and drops any earlier one. So of several statements, the last that has
    /// columns counts.
    pub(crate) fn begin_result(&mut self) {
        self.json.bytes.truncate(Self::START.len());
        self.names.bytes.clear();
        self.columns.clear();
    }

    /// Adds a column to the result that has begun.
    pub(crate) fn add_column(&mut self, name: &[u8], kind: ColumnType) -> Fetched<()> {
        if self.columns.len() == MAX_COLUMNS {
            return Err(malformed(&format!("over {MAX_COLUMNS} columns")));
        }
        let start = self.names.bytes.len();
        push_text(&mut self.names, name)?;
        self.columns.push((start..self.names.bytes.len(), kind));
        Ok(())
    }

    /// Adds a row, with one value for each column. `None` is SQL's NULL.
    pub(crate) fn add_row(&mut self, values: &[Option<&[u8]>]) -> Fetched<()> {
        if values.len() != self.columns.len() {
            return Err(malformed("a row does not fit its columns"));
        }
        self.json.push(b"{")?;
        for ((name, kind), value) in self.columns.iter().zip(values) {
            self.json.push(&self.names.bytes[name.clone()])?;
            self.json.push(b":")?;
            match (kind, value) {
                (_, None) => self.json.push(b"null")?,
                (ColumnType::Boolean, Some(b"t")) => self.json.push(b"true")?,
                (ColumnType::Boolean, Some(b"f")) => self.json.push(b"false")?,
                // As written, so that no digit is lost. `NaN` is no JSON, and stays text.
                (ColumnType::Number, Some(digits)) if is_json_number(digits) => {
                    self.json.push(digits)?
                }
                (_, Some(text)) => push_text(&mut self.json, text)?,
            }
            self.json.push(b",")?;
        }
        push_end(&mut self.json, b"},")
    }

    /// Ends the JSON, and returns it.
    pub(crate) fn finish(mut self) -> Fetched<Buffer> {
        push_end(&mut self.json, b"]}")?;
        Ok(self.json)
    }
}

/// Writes `bytes` as a JSON string, with U+FFFD in place of what is not UTF-8.
pub(crate) fn push_text(json: &mut Buffer, bytes: &[u8]) -> Fetched<()> {
    json.push(b"\"")?;
    // Escaping can make a text six times as long. So it is done in small pieces, each of which is
    // counted before the next.
    for chunk in bytes.utf8_chunks() {
        let mut rest = chunk.valid();
        while !rest.is_empty() {
            let end = (0..=rest.len().min(4096)).rfind(|at| rest.is_char_boundary(*at));
            let (piece, after) = rest.split_at(end.unwrap_or(rest.len()));
            let quoted = Value::from(piece).to_string();
            json.push(&quoted.as_bytes()[1..quoted.len() - 1])?;
            rest = after;
        }
        if !chunk.invalid().is_empty() {
            json.push("\u{fffd}".as_bytes())?;
        }
    }
    json.push(b"\"")
}

/// Ends a JSON list or object whose every item has a comma after it.
pub(crate) fn push_end(json: &mut Buffer, ending: &[u8]) -> Fetched<()> {
    json.bytes.pop_if(|last| *last == b',');
    json.push(ending)
}

fn is_json_number(text: &[u8]) -> bool {
    // For a quoted string, the parser would build an error that holds a copy of it.
    let starts_as_a_number = matches!(text.first(), Some(b'-' | b'0'..=b'9'));
    starts_as_a_number && serde_json::from_slice::<serde_json::Number>(text).is_ok()
}
