//! `probeshim evidence`: prints what `onRestart` fetched before the app's last restart.

use http::Method;

use super::admin::{self, Admin, CALL_TIMEOUT};
use super::config_args::ConfigFile;
use super::{Error, VerbResult, output};
use crate::sidecar::status::{Evidence, Status};
use crate::support::text;

pub(crate) async fn run(args: admin::Args, file: &ConfigFile) -> VerbResult {
    let admin = Admin::new(&args, file)?;
    let status: Status = admin.json(Method::GET, "/status", CALL_TIMEOUT).await?;
    let evidence = find_evidence(&status)?;
    print_evidence(evidence, &admin.call(Method::GET, "/evidence", CALL_TIMEOUT).await?)?;
    Ok(true)
}

/// Returns the evidence that a sidecar has, or says why it has none. It warns if the last restart
/// left none, since that of an earlier one could mislead.
pub fn find_evidence(status: &Status) -> Result<&Evidence, Error> {
    let unanswered = status.restart.as_ref().filter(|restart| restart.fetch_error.is_some());
    match (&status.evidence, unanswered) {
        (Some(evidence), None) => Ok(evidence),
        (Some(evidence), Some(restart)) => {
            output::warning(&format!("this evidence is from an earlier restart, because the last one left none: {restart}"));
            Ok(evidence)
        }
        (None, Some(restart)) => Err(Error::Failed(format!("there is no evidence: {restart}"))),
        (None, None) => Err(Error::Failed(
            "there is no evidence: the config has no onRestart, or the kubelet has not restarted the app since the sidecar started".into(),
        )),
    }
}

/// Prints `answer` on stdout, and on stderr when it was taken.
pub fn print_evidence(evidence: &Evidence, answer: &[u8]) -> Result<(), Error> {
    output::note(evidence);
    // Any pod can name a container `probeshim`, so its answer is not trusted with the terminal.
    output::data(text::printable_lines(&String::from_utf8_lossy(answer)).as_bytes()).map(drop)
}
