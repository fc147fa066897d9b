//! Prints what the verbs have to say, in colour on a terminal. Unlike `println!`, nothing here
//! panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};

use super::{Error, VerbResult};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// The spaces between two columns of a table.
const COLUMN_GAP: usize = 2;

/// Wraps `text` in colour codes. Printing removes them again unless it goes to a terminal.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Returns `passing` or `failing`, in its colour.
pub fn verdict(passes: bool) -> String {
    if passes { paint(GOOD.bold(), "passing") } else { paint(BAD.bold(), "failing") }
}

/// Prints a line on stdout.
pub fn line(text: impl Display) {
    _ = writeln!(anstream::stdout(), "{text}");
}

/// Prints a line on stderr, so that stdout holds only the result.
pub fn note(text: impl Display) {
    _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warning(text: &str) {
    note(format_args!("{}: {text}", paint(DOUBTFUL.bold(), "warning")));
}

pub fn error(text: &str) {
    note(format_args!("{}: {text}", paint(BAD.bold(), "error")));
}

/// Writes a verb's whole result to stdout, byte for byte. It fails if that cannot be written.
pub fn data(bytes: &[u8]) -> VerbResult {
    let mut stdout = io::stdout();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(true),
    }
}

/// Prints rows in aligned columns, with the first row as headings. Cells may have colours.
pub fn table(rows: &[Vec<String>]) {
    table_lines(rows).into_iter().for_each(line);
}

/// Lays out the lines that [`table`] prints.
pub fn table_lines(rows: &[Vec<String>]) -> Vec<String> {
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = visible_width(cell).max(*width);
        }
    }
    let mut lines = Vec::new();
    for row in rows {
        let mut text = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            text += cell;
            text += &" ".repeat(width - visible_width(cell) + COLUMN_GAP);
        }
        let style = if lines.is_empty() { STRONG } else { Style::new() };
        lines.push(paint(style, text.trim_end()));
    }
    lines
}

/// Counts the characters of `text`, without its colour codes.
fn visible_width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(|part| part.chars().count()).sum()
}
