//! Where a check gets its answer from.
//!
//! Each kind of source is one file or folder with its keys, its reader and its fetch, and one row
//! of [`KINDS`]. The other files here are what the kinds share.

mod body;
mod database;
mod dns;
mod fetcher;
mod file;
mod grpc;
pub mod http;
pub mod kubernetes;
mod mongodb;
mod mysql;
mod postgres;
mod read_server;
mod reader;
mod redis;
mod reply_json;
mod scope;
mod shared;
mod tcp;
mod wire;

use std::collections::BTreeMap;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use fetcher::Session;
pub use fetcher::{Fetcher, Limits};
pub use read_server::TLS;
use reader::Reader;
pub use scope::Scope;
pub use shared::Shared;

use crate::net::address::Address;
use crate::rules::observation::Observation;
use crate::support::failure::{FetchError, Fetched};
use crate::yaml::Node;
use crate::yaml::field::Read;
use crate::yaml::settings::Setting;

pub const KINDS: &[&Kind] = &[
    &http::KIND,
    &tcp::KIND,
    &grpc::KIND,
    &file::KIND,
    &kubernetes::KIND,
    &postgres::KIND,
    &mysql::KIND,
    &redis::KIND,
    &mongodb::KIND,
    &dns::KIND,
];

pub struct Kind {
    pub key: &'static str,
    pub about: &'static str,
    /// The first one has a short form: `http: URL` is `http: {url: URL}`.
    pub settings: &'static [Setting],
    /// The server is shared by the fleet, so it is asked rarely and its outages are ridden out.
    pub is_shared: bool,
    read: fn(&mut Reader) -> Read<Box<dyn Fetch>>,
}

impl Kind {
    /// The setting that the short form gives.
    pub fn short_key(&self) -> &'static str {
        self.settings.first().map_or("", |setting| setting.key)
    }
}

/// What the rules can look at in an answer.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// A status, headers and a body.
    Http,
    /// A status and headers.
    HttpHead,
    #[default]
    Body,
    /// JSON that the source makes of its server's reply.
    Json {
        /// A path and the value there, which an empty `ready` list asks for.
        ready_when: Option<(&'static str, &'static str)>,
    },
    /// Content and a modification time, or nothing if there is no such file.
    File,
    /// There is nothing to look at: an answer is a pass.
    Nothing,
}

/// What a source needs from the pod that it runs in.
#[derive(Clone, Default)]
pub struct Needs {
    /// The host and port that it connects to, if they are known away from the pod.
    pub address: Option<Address>,
    /// The server is asked over UDP, so a refused connection says nothing about it.
    pub is_udp: bool,
    /// The Unix socket that it connects to instead.
    pub socket: Option<String>,
    /// Every path that it opens, the socket's too, but not the service account's.
    pub files: Vec<String>,
    /// A path of the Kubernetes API, which the pod needs the right to get.
    pub api_path: Option<String>,
}

pub struct Source {
    pub kind: &'static Kind,
    pub form: Form,
    /// The target as written, without credentials or query. Safe to print.
    shown: String,
    needs: Needs,
    /// Read without the content of `inputs`. If there are any, the fetcher reads the source again.
    fetch: Arc<dyn Fetch>,
    /// The files whose content goes into the request, each with advice for when it is missing.
    inputs: BTreeMap<String, &'static str>,
    /// With these three, the source can be read again when its `inputs` change.
    written: Node,
    recipe: Option<Node>,
    variables: BTreeMap<String, String>,
}

type Pending<'a, T = Observation> = Pin<Box<dyn Future<Output = Fetched<T>> + Send + 'a>>;

/// A source that has been read, and can be asked any number of times.
trait Fetch: Send + Sync {
    fn fetch<'a>(&'a self, session: &'a mut Session) -> Pending<'a>;

    /// Whether a server that gave no answer shows the sign of life that the config names.
    fn shows_life<'a>(&'a self, _: &'a mut Session, _silence: &FetchError) -> Pending<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    /// What a fetch would have made of an answer that a config's test gives.
    fn accept(&self, given: Observation) -> Fetched<Observation> {
        Ok(given)
    }
}

impl Kind {
    pub fn default_timeout(&self) -> Duration {
        if self.is_shared { Duration::from_secs(10) } else { Duration::from_millis(800) }
    }

    pub fn default_interval(&self) -> Duration {
        if self.is_shared { Duration::from_secs(60) } else { Duration::ZERO }
    }
}

impl Form {
    pub fn has_status(self) -> bool {
        matches!(self, Self::Http | Self::HttpHead)
    }

    pub fn has_body(self) -> bool {
        !matches!(self, Self::HttpHead | Self::Nothing)
    }
}

impl Source {
    pub fn needs(&self) -> &Needs {
        &self.needs
    }

    /// Whether a fetch may hold up to `maxBody`. `reads_body` is whether a rule looks at the body.
    pub fn holds_answers(&self, reads_body: bool) -> bool {
        let skips_unread = matches!(self.form, Form::Http | Form::File) && !self.kind.is_shared;
        self.form.has_body() && (reads_body || !skips_unread)
    }

    /// Whether it asks the app itself, and not a dependency.
    pub fn is_inside_pod(&self) -> bool {
        self.needs.address.as_ref().map_or(!self.kind.is_shared, Address::is_in_this_pod)
    }

    /// What a fetch would have made of an answer that a config's test gives.
    pub fn accept(&self, given: Observation) -> Fetched<Observation> {
        self.fetch.accept(given)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.shown.contains("://") {
            true => f.write_str(&self.shown),
            false => write!(f, "{} {}", self.kind.key, self.shown),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        self.kind.key == other.kind.key && self.written == other.written
    }
}
