//! The flags that `probeshim inject` and `kubectl probeshim inject` share.

use std::net::SocketAddr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::cli::Error;
use crate::cli::check_flags::CheckFlags;
use crate::cli::config_args::ConfigFile;
use crate::config::Env;
use crate::config::load::ConfigText;
use crate::wiring::{BALANCERS, Balancer, Options, Probes, Resources};

#[derive(clap::Args)]
pub struct WiringFlags {
    /// Translate each workload's own probes into checks, instead of using a config
    #[arg(long)]
    adopt: bool,
    /// Which probes call the sidecar; later runs remember this [default: all with your own checks, readiness with --adopt, otherwise none]
    #[arg(long, value_name = "WHICH", value_parser = PossibleValuesParser::new(Probes::VALUES.map(Probes::name))
        .try_map(|name| name.parse::<Probes>()))]
    probes: Option<Probes>,
    /// The app's container, if there are several
    #[arg(long, value_name = "NAME")]
    container: Option<String>,
    /// The sidecar's image [default: the sidecar's current image, or probeshim:VERSION]
    #[arg(long, value_name = "REF", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// The sidecar's resources, as in requests.cpu=50m,limits.memory=64Mi; later runs remember them
    #[arg(long, value_name = "LIST")]
    resources: Option<Resources>,
    /// Point this cloud load balancer's health check at the sidecar
    #[arg(long, value_name = "KIND", value_parser = balancer_parser())]
    balancer: Vec<&'static Balancer>,
    /// Give the sidecar a variable that the app does not have; the value is visible in the pod's spec, so do not use this for secrets
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    env: Vec<(String, String)>,
    /// The port on which the sidecar answers probes; overrides `listen` in the config
    #[arg(long, value_name = "ADDRESS", value_parser = crate::config::parse_listen)]
    listen: Option<SocketAddr>,
    /// The sidecar's admin port; overrides `admin` in the config
    #[arg(long, value_name = "ADDRESS", value_parser = crate::config::parse_admin)]
    admin: Option<SocketAddr>,
    #[command(flatten)]
    check: CheckFlags,
}

impl WiringFlags {
    /// Returns the config that the flags give, after checking that it loads. `None` if each workload
    /// is to use its own.
    pub fn config(&self, file: &ConfigFile) -> Result<Option<ConfigText>, Error> {
        // `--adopt` takes no config from a variable or the default file, which may be another app's.
        if self.adopt && file.0.is_none() && !self.has_a_check() {
            return Ok(None);
        }
        let Some(config) = file.find_or(&self.check)? else { return Ok(None) };
        config.parse(Env::LeaveUnresolved)?;
        self.allow(&config).map_err(|why| Error::Usage(why.into()))?;
        Ok(Some(config))
    }

    /// Refuses a config with checks beside `--adopt`.
    pub(super) fn allow(&self, config: &ConfigText) -> Result<(), &'static str> {
        if self.adopt && !config.has_only_settings() {
            return Err("give either --adopt or a config with checks, not both");
        }
        Ok(())
    }

    /// The URL that was given in place of a config.
    pub(super) fn url(&self) -> Option<&str> {
        self.check.url.as_deref()
    }

    /// Whether the flags give one check, in place of a config.
    pub(super) fn has_a_check(&self) -> bool {
        self.check.to_yaml().is_some()
    }

    /// The options for wiring that these flags give.
    pub fn options(&self) -> Options {
        Options {
            resources: self.resources.clone(),
            adopt: self.adopt,
            probes: self.probes,
            container: self.container.clone(),
            image: self.image.clone(),
            balancers: self.balancer.clone(),
            env: self.env.clone(),
            listen: self.listen,
            admin: self.admin,
            ..Options::default()
        }
    }
}

/// Parses `--balancer`, and lists its values in the help.
fn balancer_parser() -> impl TypedValueParser<Value = &'static Balancer> {
    let names = BALANCERS.iter().map(|kind| PossibleValue::new(kind.name).help(kind.about));
    PossibleValuesParser::new(names)
        .try_map(|name| BALANCERS.iter().find(|kind| kind.name == name).ok_or("unknown balancer"))
}

/// Parses the `NAME=VALUE` of `--env`.
fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.into(), value.into())).ok_or("expected NAME=VALUE")
}
