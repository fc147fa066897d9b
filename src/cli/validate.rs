//! `probeshim validate`: loads a config and runs its tests. It fetches nothing.

use super::VerbResult;
use super::config_args::ConfigFile;
use super::output::{self, BAD, GOOD, paint};
use crate::config::Env;
use crate::support::text::counted;

/// Prints the config's warnings and unmet expectations, and succeeds if all are met.
pub(crate) fn run(file: &ConfigFile) -> VerbResult {
    let text = file.read()?;
    let config = text.parse(Env::LeaveUnresolved)?;
    text.describe(&config.warnings).lines().for_each(output::warning);
    let failing = config.failing_tests();
    text.describe(&failing).lines().for_each(output::error);
    let tests = config.checks.iter().map(|check| check.tests.len()).sum();
    let verdict = match failing.len() {
        0 => paint(GOOD.bold(), "valid"),
        count => paint(BAD.bold(), format_args!("{} not met", counted(count, "expectation"))),
    };
    output::line(format_args!(
        "{verdict}: {}, {}",
        counted(config.checks.len(), "check"),
        counted(tests, "test")
    ));
    Ok(failing.is_empty())
}
