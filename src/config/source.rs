//! Where a check gets its answer from.

use std::fmt;

use http::{HeaderMap, Method};
use url::Url;

use crate::rules::pattern::Weight;

pub const SOURCE_KEYS: [&str; 5] = ["http", "tcp", "grpc", "file", "kubernetes"];

/// Where the kubelet puts the token that the `kubernetes` source uses.
pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Source {
    pub kind: SourceKind,
    /// The target as written, without credentials or query. Safe to print.
    pub shown: String,
}

pub enum SourceKind {
    Http(Box<Http>),
    Tcp(Box<Tcp>),
    Grpc(Box<Grpc>),
    /// The path.
    File(String),
    Kubernetes(Kubernetes),
}

pub struct Http {
    /// Its `user:password@` has moved to `headers`.
    pub url: Url,
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Option<String>,
    pub auth: Option<Auth>,
    /// Set exactly when the URL is `https`.
    pub tls: Option<Tls>,
    pub socket: Option<String>,
    /// `alivePath`, on the same server.
    pub alive_url: Option<Url>,
}

pub struct Tcp {
    pub alive_if_connects: bool,
    pub address: Address,
    pub send: Option<String>,
    pub until: Option<(regex::bytes::Regex, Weight)>,
    pub tls: Option<Tls>,
}

pub struct Grpc {
    pub address: Address,
    pub service: String,
    pub headers: HeaderMap,
    pub tls: Option<Tls>,
}

pub struct Kubernetes {
    /// With its query.
    pub path: String,
    pub headers: HeaderMap,
}

#[derive(Clone)]
pub enum Auth {
    Bearer { file: String },
    Basic { username: String, password_file: String },
}

#[derive(Clone, Default)]
pub struct Tls {
    pub ca_file: Option<String>,
    /// The certificate's file and the key's.
    pub identity: Option<(String, String)>,
    pub server_name: Option<String>,
    pub insecure: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn of_url(url: &Url) -> Option<Self> {
        let host = url.host_str()?.trim_matches(['[', ']']).into();
        Some(Self { host, port: url.port_or_known_default()? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl SourceKind {
    pub fn key(&self) -> &'static str {
        match self {
            Self::Http(_) => "http",
            Self::Tcp(_) => "tcp",
            Self::Grpc(_) => "grpc",
            Self::File(_) => "file",
            Self::Kubernetes(_) => "kubernetes",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            SourceKind::Http(_) => f.write_str(&self.shown),
            _ => write!(f, "{} {}", self.kind.key(), self.shown),
        }
    }
}

impl Source {
    /// Whether answers have a status and headers.
    pub fn is_http(&self) -> bool {
        matches!(self.kind, SourceKind::Http(_) | SourceKind::Kubernetes(_))
    }

    pub fn has_body(&self) -> bool {
        match &self.kind {
            SourceKind::Http(http) => http.method != Method::HEAD,
            SourceKind::Grpc(_) => false,
            SourceKind::Tcp(_) | SourceKind::File(_) | SourceKind::Kubernetes(_) => true,
        }
    }

    /// The host and port that the config names, if it names one.
    pub fn address(&self) -> Option<Address> {
        match &self.kind {
            SourceKind::Http(http) if http.socket.is_none() => Address::of_url(&http.url),
            SourceKind::Tcp(tcp) => Some(tcp.address.clone()),
            SourceKind::Grpc(grpc) => Some(grpc.address.clone()),
            _ => None,
        }
    }

    pub fn socket(&self) -> Option<&str> {
        match &self.kind {
            SourceKind::Http(http) => http.socket.as_deref(),
            _ => None,
        }
    }

    /// Every path that the sidecar opens for this source, the service account's aside.
    pub fn files(&self) -> Vec<&str> {
        let (tls, auth) = match &self.kind {
            SourceKind::Http(http) => (&http.tls, http.auth.as_ref()),
            SourceKind::Tcp(tcp) => (&tcp.tls, None),
            SourceKind::Grpc(grpc) => (&grpc.tls, None),
            SourceKind::File(path) => return vec![path],
            SourceKind::Kubernetes(_) => return Vec::new(),
        };
        let tls = tls.iter().flat_map(Tls::files);
        tls.chain(auth.map(Auth::file)).chain(self.socket()).collect()
    }
}

impl Auth {
    pub fn file(&self) -> &str {
        match self {
            Self::Bearer { file } | Self::Basic { password_file: file, .. } => file,
        }
    }
}

impl Tls {
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let identity = self.identity.iter().flat_map(|(cert, key)| [cert, key]);
        self.ca_file.iter().chain(identity).map(String::as_str)
    }
}

/// The value of an `Authorization` header.
pub fn basic_auth(username: &str, password: &str) -> String {
    use base64::prelude::{BASE64_STANDARD, Engine};
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}
