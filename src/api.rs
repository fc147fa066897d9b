//! All that this library exports: what the injector, the kubectl plugin and the tests use.
//!
//! Every folder is private, so whatever is not named here can change without a look outside.

/// Reading a config.
pub mod config {
    pub use crate::cli::admin::address_in as admin_address_in;
    pub use crate::cli::config_args::ConfigFile;
    pub use crate::config::load::{CONFIG_TEXT, ConfigText};
    pub use crate::config::{
        Config, DEFAULT_ADMIN, Drain, Env, parse, parse_admin, parse_listen, recipes, schema,
    };
    pub use crate::source::{KINDS, Kind};
}

/// What a check's rules are given, and what they decide.
pub mod rules {
    pub use crate::rules::observation::Observation;
    pub use crate::rules::verdict::{Probe, Verdict, Verdicts};
    pub use crate::support::failure::FetchErrorKind;
}

/// Wiring manifests and pods.
#[cfg(feature = "manifests")]
pub mod wiring {
    pub use crate::cli::manifests::adopt::report as print_adoptions;
    pub use crate::cli::manifests::wiring_flags::WiringFlags;
    pub use crate::wiring::lint::rule_names as lint_rule_names;
    pub use crate::wiring::{
        Adoption, CONFIG_ANNOTATION, Documents, INJECT_LABEL, Options, PROBES_ANNOTATION, Plan,
        PodPlan, Probes, RECIPE_ANNOTATION, Refusal, Resources, SIDECAR, plan, plan_pod,
    };
    pub use crate::wiring::{
        CONFIG_FROM_ANNOTATION, DIGEST_ANNOTATION, EditFaults, Fleet, Holder, NOT_WIRED_ANNOTATION,
        Rule, WARNINGS_ANNOTATION, check_edit, digest_of_settings, parse_image,
    };
    pub use crate::wiring::{NeededRight, Wiring, inspect, plan_removal};
    pub use crate::wiring::{PodChange, quota_shortfalls};
}

/// The YAML tree that wiring reads and edits.
pub mod yaml {
    pub use crate::yaml::{Dialect, Node, Piece, read, split, write};
}

/// What a sidecar's admin port answers, and the tables that show it.
pub mod status {
    pub use crate::cli::evidence::{find_evidence, print_evidence};
    pub use crate::cli::snooze::{print_snooze, snooze_path};
    pub use crate::cli::status::{print_as_one, print_verdicts};
    pub use crate::server::request::ADMIN_HEADER;
    pub use crate::sidecar::badge::{Badge, Tone};
    pub use crate::sidecar::snooze::parse_snooze;
    pub use crate::sidecar::status::{DrainStatus, Overall, Standing, Status, Time};
    pub use crate::sidecar::tables::{Cell, Table, seconds};
}

/// Printing, in the same words and colours as the `probeshim` command.
pub mod terminal {
    pub use crate::cli::{Error, output};
    pub use crate::support::text::{duration, listed, one_line, size};
}

/// What a long-running program sets up in the same way as the sidecar.
pub mod service {
    pub use crate::net::tls::PROVIDER;
    pub use crate::server::listener::bind;
    pub use crate::support::log::{Log, LogFormat};
    pub use crate::support::name_services::use_only_built_in_name_services;
    pub use crate::support::prometheus::{Histogram, MetricsPage};
}
