//! The client with which `status`, `drain` and `resume` call the running sidecar's admin port.

use std::net::SocketAddr;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method};
use serde::de::DeserializeOwned;

use super::config_args::ConfigFile;
use super::{Error, output};
use crate::config;
use crate::config::load::ConfigText;
use crate::rules::observation::Observation;
use crate::server::request::ADMIN_HEADER;
use crate::source::http::call_plainly;
use crate::support::text;
use crate::yaml::{self, Dialect, Node};

/// The timeout of a call that the sidecar answers at once.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// How many characters of a refusal are shown.
const REFUSAL_WIDTH: usize = 400;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// The address or port of the sidecar's admin port. Overrides the config's `admin`
    #[arg(long, value_name = "ADDRESS", env = "PROBESHIM_ADMIN", value_parser = config::parse_admin)]
    admin: Option<SocketAddr>,
}

/// A client for one admin port.
pub(crate) struct Admin {
    address: SocketAddr,
}

impl Admin {
    /// Finds the admin port: from the flag, or else from the config, or else at its default
    /// address.
    pub(crate) fn new(args: &Args, file: &ConfigFile) -> Result<Self, Error> {
        let address = match (args.admin, file.path()) {
            (Some(address), _) => address,
            (None, Some(path)) if path.exists() => address_in(ConfigText::read(&path).ok()),
            // Reading gives the error that names a missing file.
            (None, _) => file.find()?.map_or(config::DEFAULT_ADMIN, |text| address_in(Some(text))),
        };
        Ok(Self { address })
    }

    /// Makes one request, and returns the body. Any status other than 200 is an error.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
        timeout: Duration,
    ) -> Result<Vec<u8>, Error> {
        let headers = HeaderMap::from_iter([(ADMIN_HEADER, HeaderValue::from_static("1"))]);
        let call = call_plainly(self.address, method, path, headers);
        let why = match tokio::time::timeout(timeout, call).await {
            Ok(Ok(Observation { status: Some(200), body: Some(body), .. })) => return Ok(body),
            // The sidecar has refused, and says why.
            Ok(Ok(Observation { status: Some(409), body: Some(why), .. })) => {
                let why = String::from_utf8_lossy(&why);
                return Err(Error::Failed(text::one_line(why.trim_end(), REFUSAL_WIDTH)));
            }
            Ok(Ok(answer)) => format!("status {}", answer.status.unwrap_or_default()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "timed out".into(),
        };
        Err(Error::Failed(format!(
            "no answer from a sidecar's admin port at {}: {why}; run this where the sidecar runs, or give its admin port with --admin",
            self.address
        )))
    }

    /// Makes one request, and reads its body as JSON.
    pub(crate) async fn json<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        timeout: Duration,
    ) -> Result<T, Error> {
        serde_json::from_slice(&self.call(method, path, timeout).await?).map_err(|_| {
            Error::Failed(format!(
                "{} is not the admin port of this version of probeshim; run the sidecar's own binary, or correct --admin",
                self.address
            ))
        })
    }
}

/// Returns the admin port's address in a config. It reads no other key, since a preStop hook must
/// work while the file holds an edit that was rejected.
pub fn address_in(text: Option<ConfigText>) -> SocketAddr {
    text.and_then(|config| read_admin_key(&config.text)).unwrap_or_else(|| {
        output::warning(&format!(
            "the config does not load, so trying the default admin port, {}",
            config::DEFAULT_ADMIN
        ));
        config::DEFAULT_ADMIN
    })
}

/// Returns the config's `admin`, or its default. Returns `None` if the text does not show which.
fn read_admin_key(text: &str) -> Option<SocketAddr> {
    let root = match yaml::read(text, Dialect::Manifest) {
        Ok(root) => root,
        // The key's own line may be sound although the rest is not.
        Err(_) => {
            let line = text.lines().find(|line| line.starts_with("admin:"))?;
            yaml::read(line, Dialect::Manifest).ok()?
        }
    };
    match root.get("admin").and_then(Node::as_text) {
        Some(address) => config::parse_admin(address).ok(),
        None => Some(config::DEFAULT_ADMIN),
    }
}
