//! `probeshim status`: prints the running sidecar's verdicts, their history, and the load balancers
//! that it has seen.

use http::Method;

use super::VerbResult;
use super::admin::{self, Admin, CALL_TIMEOUT};
use super::config_args::ConfigFile;
use super::output::{self, BAD, DOUBTFUL, FAINT, GOOD, paint};
use super::snooze::print_snooze;
use crate::sidecar::badge::Tone;
use crate::sidecar::status::{CheckStatus, Status, Time};
use crate::sidecar::tables::{self, Cell, Table};
use crate::support::text;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    admin: admin::Args,
}

pub(crate) async fn run(args: Args, file: &ConfigFile) -> VerbResult {
    let admin = Admin::new(&args.admin, file)?;
    if args.json {
        return output::data(
            &[&admin.call(Method::GET, "/status", CALL_TIMEOUT).await?, &b"\n"[..]].concat(),
        );
    }
    let status: Status = admin.json(Method::GET, "/status", CALL_TIMEOUT).await?;
    print_verdicts(&status);
    print_as_one(table_for_each_check(&status, |check, now| {
        tables::changes(&check.history(), now)
    }));
    print_as_one(vec![(None, tables::balancers(&status.drain))]);
    Ok(true)
}

/// Prints a summary line, and each check's present verdicts.
pub fn print_verdicts(status: &Status) {
    output::line(format_args!(
        "probeshim {}, up {}, {}",
        status.version,
        text::duration(status.now.since(status.started)),
        status.drain
    ));
    if let Some(why) = &status.reloads.rejection {
        output::line(format_args!("{}: {why}", paint(BAD, "the config file was rejected")));
    }
    print_snooze(status);
    if let Some(restart) = &status.restart {
        output::line(restart);
    }
    if let Some(evidence) = &status.evidence {
        output::line(format_args!("{evidence}; probeshim evidence prints it"));
    }
    print_as_one(table_for_each_check(status, tables::verdicts));
}

/// Makes one table for each check, and pairs it with the check's name.
fn table_for_each_check(
    status: &Status,
    table: fn(&CheckStatus, Time) -> Table,
) -> Vec<(Option<&str>, Table)> {
    status.checks.iter().map(|check| (Some(&*check.name), table(check, status.now))).collect()
}

/// Prints tables of one kind as a single table. Where a table comes with a check's name, that is
/// the first column. Prints nothing if there are no rows.
pub fn print_as_one(tables: Vec<(Option<&str>, Table)>) {
    let mut rows = Vec::new();
    for (check, table) in tables {
        if rows.is_empty() {
            let mut headings = Vec::from_iter(check.map(|_| "CHECK".to_owned()));
            headings.extend(table.headings.iter().map(|heading| heading.to_uppercase()));
            rows.push(headings);
        }
        for cells in table.rows {
            let mut row = Vec::from_iter(check.map(String::from));
            row.extend(cells.into_iter().map(painted));
            rows.push(row);
        }
    }
    if rows.len() > 1 {
        output::line("");
        output::table(&rows);
    }
}

/// Returns a cell's text, in the colour of its state if it is one.
fn painted(cell: Cell) -> String {
    match cell {
        Cell::Plain(text) | Cell::Reason(text) => text,
        Cell::State(badge) => {
            let colour = match badge.tone {
                Tone::Good => GOOD,
                Tone::Doubtful => DOUBTFUL,
                Tone::Bad => BAD,
                Tone::Neutral => FAINT,
            };
            paint(colour, badge.word)
        }
    }
}
