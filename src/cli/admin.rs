//! A client for the running sidecar's admin port.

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
use crate::yaml::{self, Dialect, Node};

pub const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The sidecar's admin port, instead of the config's
    #[arg(long, value_name = "ADDRESS", env = "PROBESHIM_ADMIN", value_parser = config::parse_admin)]
    admin: Option<SocketAddr>,
}

pub struct Admin {
    address: SocketAddr,
}

impl Admin {
    pub fn new(args: &Args, file: &ConfigFile) -> Result<Self, Error> {
        let address = match (args.admin, file.path()) {
            (Some(address), _) => address,
            (None, Some(path)) if path.exists() => address_in(ConfigText::read(&path).ok()),
            // Reading gives the error that names a missing file.
            (None, _) => file.find()?.map_or(config::DEFAULT_ADMIN, |text| address_in(Some(text))),
        };
        Ok(Self { address })
    }

    pub async fn call(
        &self,
        method: Method,
        path: &str,
        patience: Duration,
    ) -> Result<Vec<u8>, Error> {
        let headers = HeaderMap::from_iter([(ADMIN_HEADER, HeaderValue::from_static("1"))]);
        let call = call_plainly(self.address, method, path, headers);
        let why = match tokio::time::timeout(patience, call).await {
            Ok(Ok(Observation { status: Some(200), body: Some(body), .. })) => return Ok(body),
            Ok(Ok(answer)) => format!("status {}", answer.status.unwrap_or_default()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "timed out".into(),
        };
        Err(Error::Failed(format!(
            "no answer from a sidecar's admin port at {}: {why}",
            self.address
        )))
    }

    pub async fn json<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        patience: Duration,
    ) -> Result<T, Error> {
        serde_json::from_slice(&self.call(method, path, patience).await?).map_err(|_| {
            Error::Failed(format!(
                "{} is not the admin port of this version of probeshim",
                self.address
            ))
        })
    }
}

/// Reads only `admin`: a preStop hook must work while the file holds an edit that was rejected.
pub fn address_in(text: Option<ConfigText>) -> SocketAddr {
    let found = text.and_then(|file| {
        let own_line = || file.text.lines().find(|line| line.starts_with("admin:"));
        let root = yaml::read(&file.text, Dialect::Manifest).ok();
        let root = root.or_else(|| yaml::read(own_line()?, Dialect::Manifest).ok())?;
        root.get("admin")
            .and_then(Node::as_text)
            .map_or(Some(config::DEFAULT_ADMIN), |text| config::parse_admin(text).ok())
    });
    found.unwrap_or_else(|| {
        output::warning(&format!("the config does not load; trying {}", config::DEFAULT_ADMIN));
        config::DEFAULT_ADMIN
    })
}
