//! Reads the wiring of version 0.2, so that its pods run with only their image changed.

use std::time::Duration;

use crate::config::PodFacts;
use crate::config::load::CONFIG_TEXT;
use crate::yaml::field::parse_duration;

// The hidden flags of `serve` that 0.2 wrote. Each stands for the fact of the same name.
// (clap would show a doc comment here as the help of `serve`.)
#[derive(clap::Args)]
pub(crate) struct PodFlags {
    #[arg(long, hide = true, value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..))]
    app_ports: Vec<u16>,
    #[arg(long, hide = true, value_parser = parse_duration)]
    least_delay: Option<Duration>,
    #[arg(long, hide = true, value_parser = parse_duration)]
    default_delay: Option<Duration>,
    #[arg(long, hide = true, value_parser = parse_duration)]
    default_timeout: Option<Duration>,
    #[arg(long, hide = true)]
    ready_while_terminating: bool,
}

impl From<PodFlags> for PodFacts {
    fn from(flags: PodFlags) -> Self {
        Self {
            app_ports: flags.app_ports,
            least_delay: flags.least_delay,
            default_delay: flags.default_delay,
            default_timeout: flags.default_timeout,
            ready_while_terminating: flags.ready_while_terminating,
            ..Self::default()
        }
    }
}

/// Whether 0.2 may have wired this sidecar. Its wiring always put the config in a variable, but a
/// user may do that too, so nothing that could stop the app depends on this.
pub(crate) fn may_be_in_use() -> bool {
    std::env::var_os(CONFIG_TEXT).is_some()
}
