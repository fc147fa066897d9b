//! Describes one kind of source, such as `http` or `redis`. Pure.

use std::time::Duration;

use super::client::Client;
use super::reader::Reader;
use crate::yaml::field::Read;
use crate::yaml::settings::Setting;

pub struct Kind {
    pub key: &'static str,
    pub about: &'static str,
    /// The first one has a short form: `http: URL` is `http: {url: URL}`.
    pub settings: &'static [Setting],
    /// The server is shared by the fleet, so it is asked rarely and its outages are ridden out.
    pub is_shared: bool,
    pub(super) read: fn(&mut Reader) -> Read<Box<dyn Client>>,
}

impl Kind {
    /// The setting that the short form gives.
    pub fn short_key(&self) -> &'static str {
        self.settings.first().map_or("", |setting| setting.key)
    }

    pub fn default_timeout(&self) -> Duration {
        if self.is_shared { Duration::from_secs(10) } else { Duration::from_millis(800) }
    }

    pub fn default_interval(&self) -> Duration {
        if self.is_shared { Duration::from_secs(60) } else { Duration::ZERO }
    }
}
