//! The command line: one file for each verb.

pub(crate) mod admin;
mod best_effort;
mod check;
mod check_flags;
pub(crate) mod config_args;
mod drain;
pub(crate) mod evidence;
mod hook;
#[cfg_attr(not(feature = "manifests"), path = "without_manifests.rs")]
pub(crate) mod manifests;
mod old_wiring;
pub mod output;
mod pause;
mod recipes;
mod serve;
pub(crate) mod snooze;
pub(crate) mod status;
mod validate;
mod wait;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::best_effort::BestEffort;
use crate::config::{self, PodFacts, load::LoadError};
use crate::net::connect;
use crate::support::name_services::use_only_built_in_name_services;

/// Turns what an app's status endpoint says into 200 or 503, for Kubernetes probes and load balancers
#[derive(Parser)]
#[command(name = "probeshim", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    /// The config file [env: PROBESHIM_CONFIG] [default: /etc/probeshim/probeshim.yaml]
    #[arg(short, long, global = true, value_name = "FILE", help_heading = None)]
    config: Option<std::path::PathBuf>,
}

const AFTER_HELP: &str = "\
Examples:
  # Try a rule against a running app.
  probeshim check http://localhost:8080/status --json '$.state' --equals RUNNING

  # Answer probes on port 18503, with the built-in rules for Jira.
  probeshim serve --recipe jira

  # Add the sidecar to a workload.
  probeshim inject --recipe jira --image IMAGE < app.yaml | kubectl apply -f -

The exit status is 0 for success, 1 for a failure, and 2 for a bad command line or config.";

#[derive(Subcommand)]
enum Verb {
    /// Run the sidecar, which answers probes and drains the pod
    Serve(serve::Args),
    /// Run the checks once, explain each rule, and exit with 0 if they pass
    Check(check::Args),
    /// Run the checks again and again until they pass
    Wait(wait::Args),
    /// Load the config and run its tests, without calling the app
    Validate,
    /// List the built-in recipes, or print one as a config
    Recipes(recipes::Args),
    /// Take the pod out of service, and wait until its traffic and work have ended
    Drain {
        #[command(flatten)]
        args: drain::Args,
        #[command(flatten)]
        best_effort: BestEffort,
    },
    /// Make liveness probes pass for a while, so that you can debug the app
    Snooze(snooze::Args),
    /// Put the pod back in service after `drain`, and end a `snooze`
    Resume {
        #[command(flatten)]
        args: admin::Args,
        #[command(flatten)]
        best_effort: BestEffort,
    },
    /// Show which checks of the running sidecar pass, why others fail, and their history
    Status(status::Args),
    /// Print what `onRestart` fetched before the app's last restart
    Evidence(admin::Args),
    #[command(flatten)]
    Manifests(manifests::Verb),
    /// Wait for the drain, then run a container's own preStop hook (`inject` sets this up)
    Hook(hook::Args),
    /// Do nothing until stopped, to keep a shared network open under Docker Compose
    Pause,
    /// Print the config's JSON Schema, for editors
    Schema,
    /// Print shell completions
    Completions {
        /// The shell to print them for
        shell: clap_complete::Shell,
    },
}

/// `Ok` holds whether the verb passed.
type VerbResult = Result<bool, Error>;

/// Why a verb did not succeed. The text is safe to print.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Exit status 2.
    #[error("{0}")]
    Usage(String),
    /// Exit status 1.
    #[error("{0}")]
    Failed(String),
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Self {
        Self::Usage(error.0)
    }
}

pub fn main() -> ExitCode {
    use_only_built_in_name_services();
    let (message, code) = match run(Cli::parse()) {
        Ok(passed) => return u8::from(!passed).into(),
        Err(Error::Failed(message)) => (message, 1),
        Err(Error::Usage(message)) => (message, 2),
    };
    message.lines().for_each(output::error);
    code.into()
}

fn run(Cli { verb, config }: Cli) -> VerbResult {
    let file = config_args::ConfigFile(config);
    match verb {
        Verb::Serve(args) => block_on(serve::run(args, &file)),
        Verb::Check(args) => block_on(check::run(args, &file)),
        Verb::Wait(args) => block_on(wait::run(args, &file)),
        Verb::Validate => validate::run(&file),
        Verb::Recipes(args) => recipes::run(&args),
        Verb::Drain { args, best_effort } => best_effort.apply(block_on(drain::drain(args, &file))),
        Verb::Snooze(args) => block_on(snooze::run(args, &file)),
        Verb::Resume { args, best_effort } => {
            best_effort.apply(block_on(drain::resume(args, &file)))
        }
        Verb::Evidence(args) => block_on(evidence::run(args, &file)),
        Verb::Status(args) => block_on(status::run(args, &file)),
        Verb::Manifests(verb) => manifests::run(verb, &file),
        Verb::Hook(args) => block_on(hook::run(args)),
        Verb::Pause => block_on(pause::run()),
        Verb::Schema => output::data(config::schema().as_bytes()),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "probeshim", &mut script);
            output::data(&script)
        }
    }
}

/// Reads what wiring has told this container about its pod, if it has told anything.
fn pod_facts() -> Result<Option<PodFacts>, Error> {
    let json = std::env::var_os(PodFacts::VARIABLE).filter(|json| !json.is_empty());
    json.map(|json| PodFacts::from_json(&json.to_string_lossy())).transpose().map_err(Error::Usage)
}

fn block_on(verb: impl Future<Output = VerbResult>) -> VerbResult {
    // This holds for every verb, so that `check` in the sidecar's container agrees with `serve`.
    if pod_facts().is_ok_and(|facts| facts.is_some_and(|pod| pod.own_network)) {
        connect::widen_localhost_to_the_pod();
    }
    // Each check that is being fetched holds a socket.
    _ = rlimit::increase_nofile_limit(16_384);
    // tokio would set memory aside for 1,024 events at a time, and a sidecar has a few.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_io_events_per_tick(64)
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| Error::Failed(format!("cannot start: {error}")))?;
    let result = runtime.block_on(verb);
    // A stuck name lookup or file read must not hold up the exit.
    runtime.shutdown_background();
    result
}
