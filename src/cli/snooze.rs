//! `probeshim snooze`: has the running sidecar pass liveness for a while.

use std::time::Duration;

use http::Method;

use super::admin::{self, Admin, CALL_TIMEOUT};
use super::config_args::ConfigFile;
use super::{VerbResult, output};
use crate::sidecar::snooze::parse_snooze;
use crate::sidecar::status::Status;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How long liveness probes pass, such as 30m. The longest is 24h
    #[arg(value_parser = parse_snooze)]
    duration: Duration,
    #[command(flatten)]
    admin: admin::Args,
}

pub(crate) async fn run(args: Args, file: &ConfigFile) -> VerbResult {
    let admin = Admin::new(&args.admin, file)?;
    print_snooze(&admin.json(Method::POST, &snooze_path(args.duration), CALL_TIMEOUT).await?);
    Ok(true)
}

/// The path on the admin port that starts a snooze of this length.
pub fn snooze_path(length: Duration) -> String {
    format!("/snooze?for={}", length.as_secs_f64())
}

/// Prints until when liveness is snoozed, if it is.
pub fn print_snooze(status: &Status) {
    if let Some(snooze) = status.describe_snooze() {
        output::line(output::paint(output::DOUBTFUL, snooze));
    }
}
