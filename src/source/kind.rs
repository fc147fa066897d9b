//! Describes one kind of source, such as `http` or `redis`. Pure.

use std::time::Duration;

use super::client::Client;
use super::reader::Reader;
use crate::yaml::field::Read;
use crate::yaml::settings::Setting;

/// One kind of source: its keys, and how to read them.
pub struct Kind {
    /// The key that names it in a check.
    pub key: &'static str,
    /// Its description in the schema.
    pub about: &'static str,
    /// Its own keys. The first one has a short form: `http: URL` is `http: {url: URL}`.
    pub settings: &'static [Setting],
    /// Whether every pod calls the same server, which is then asked rarely, and whose outages
    /// take no pod out.
    pub is_shared: bool,
    /// Reads its keys, and builds its client.
    pub(super) read: fn(&mut Reader) -> Read<Box<dyn Client>>,
}

impl Kind {
    /// The key whose value the short form gives.
    pub(crate) fn short_key(&self) -> &'static str {
        self.settings.first().map_or("", |setting| setting.key)
    }

    /// The `timeout` of a check that sets none. In the pod, it ends before the kubelet's one
    /// second.
    pub(crate) fn default_timeout(&self) -> Duration {
        if self.is_shared { Duration::from_secs(10) } else { Duration::from_millis(800) }
    }

    /// The `interval` of a check that sets none. Zero means a fetch for each probe.
    pub(crate) fn default_interval(&self) -> Duration {
        if self.is_shared { Duration::from_secs(60) } else { Duration::ZERO }
    }
}
