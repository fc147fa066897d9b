//! Stands in for the verbs that read manifests, in the sidecar's image. Each says where to get it.

use std::ffi::OsString;

use super::config_args::ConfigFile;
use super::{Error, VerbResult};

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    #[command(hide = true)]
    Inject(AnyArguments),
    #[command(hide = true)]
    Uninject(AnyArguments),
    #[command(hide = true)]
    Adopt(AnyArguments),
    #[command(hide = true)]
    Lint(AnyArguments),
}

// Takes whatever follows the verb, so that the user sees our message and not one about a flag.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct AnyArguments {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    _arguments: Vec<OsString>,
}

pub(crate) fn run(_: Verb, _: &ConfigFile) -> VerbResult {
    Err(Error::Usage(
        "the sidecar's image does not have inject, uninject, adopt or lint. To get them, download \
         probeshim from a release, or run `cargo install --locked --path .` in its source"
            .into(),
    ))
}
