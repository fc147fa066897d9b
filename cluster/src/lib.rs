//! probeshim's programs for a whole cluster. They leave all wiring to `probeshim::api::wiring`.

#![forbid(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod injector;
pub mod plugin;
pub mod settings;

use std::process::ExitCode;

use probeshim::api::terminal::{Error, output};
use probeshim::api::wiring::{
    CONFIG_FROM_ANNOTATION, DIGEST_ANNOTATION, NOT_WIRED_ANNOTATION, WARNINGS_ANNOTATION,
};

/// Runs a program, and gives probeshim's exit statuses: 1 for a failure, and 2 for bad usage.
fn run(program: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    probeshim::api::service::use_only_built_in_name_services();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let result = runtime.block_on(program);
        // A stuck name lookup must not hold up the exit.
        runtime.shutdown_background();
        result
    });
    let Err(error) = result else { return ExitCode::SUCCESS };
    describe(&error).lines().for_each(output::error);
    ExitCode::from(if matches!(error.downcast_ref(), Some(Error::Usage(_))) { 2 } else { 1 })
}

/// An error that makes the program exit with 2, for bad usage or a bad config.
fn usage(why: impl ToString) -> anyhow::Error {
    Error::Usage(why.to_string()).into()
}

/// An error and its causes, each said once. Of the API server's refusal it keeps just the message.
fn describe(error: &anyhow::Error) -> String {
    let mut parts: Vec<String> = Vec::new();
    for cause in error.chain() {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            parts.push(probeshim::api::terminal::one_line(
                &status.message.trim().replace('\n', "; "),
                1000,
            ));
            break;
        }
        let text = cause.to_string();
        if !parts.iter().any(|part| part.contains(&text)) {
            parts.push(text);
        }
    }
    parts.join(": ")
}

/// The status that the API server refused with, if that is the error.
fn api_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}
