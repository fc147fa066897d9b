//! The address and path at which an app answers in its pod, as a recipe or one of its probes gives it.

use super::conventions::is_sidecars_header;
use crate::rules::verdict::Probe;
use crate::wiring::objects::views::Container;

pub(crate) const LOCALHOST: &str = "localhost";
/// How a config refers to the pod's address.
pub(crate) const POD_IP: &str = "${POD_IP}";

/// A port of the pod, and for HTTP the request to send there.
#[derive(Clone, PartialEq)]
pub(crate) struct Endpoint<'a> {
    /// `None` if it does not speak HTTP.
    pub scheme: Option<&'a str>,
    pub is_http2: bool,
    /// [`LOCALHOST`] or [`POD_IP`].
    pub host: &'static str,
    pub port: u64,
    /// The path with its query.
    pub path: String,
    pub headers: Vec<(&'a str, &'a str)>,
}

impl<'a> Endpoint<'a> {
    /// Reads a URL or an address. `None` unless it names localhost and a port.
    pub(crate) fn parse(target: &'a str) -> Option<Self> {
        let (scheme, rest) = match target.split_once("://") {
            Some((scheme, rest)) => (Some(scheme), rest),
            None => (None, target),
        };
        let rest = rest.strip_prefix(LOCALHOST).or(rest.strip_prefix("127.0.0.1"))?;
        let rest = rest.strip_prefix(':')?;
        let (port, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        Some(Self {
            scheme,
            is_http2: false,
            host: LOCALHOST,
            port: port.parse().ok()?,
            path: path.into(),
            headers: Vec::new(),
        })
    }

    /// What a container's own HTTP probes call, readiness first.
    pub(crate) fn probed(container: Container<'a>) -> Vec<Self> {
        let all = [Probe::Ready, Probe::Startup, Probe::Live];
        all.into_iter().filter_map(|probe| Self::of_probe(container, probe)).collect()
    }

    /// What one of a container's probes calls, if that is an HTTP probe.
    pub(crate) fn of_probe(container: Container<'a>, probe: Probe) -> Option<Self> {
        let get = container.probe(probe).http_get()?;
        let headers = get.headers().iter().map(|header| (header.name(), header.value()));
        let headers =
            headers.filter(|(name, value)| !value.is_empty() && !is_sidecars_header(name));
        Some(Self {
            scheme: Some(if get.is_https() { "https" } else { "http" }),
            is_http2: get.is_http2(),
            // A probe that names a host is that of a pod on the node's network, calling loopback.
            host: if get.host().is_none() { POD_IP } else { LOCALHOST },
            port: container.resolve_port(get.port())?,
            path: get.path(),
            headers: headers.collect(),
        })
    }

    /// Finds `other`'s path within this one's, and returns what comes before it. For
    /// `/shop/health/ready` and `/health`, that is `/shop`.
    pub(crate) fn prefix_of(&self, other: &Self) -> Option<&str> {
        let wanted = other.path.split('?').next().filter(|path| path.len() > 1)?;
        let ends_a_segment = |start: &usize| {
            matches!(self.path[start + wanted.len()..].chars().next(), None | Some('/' | '?'))
        };
        let start = self.path.match_indices(wanted).map(|(start, _)| start).find(ends_a_segment)?;
        Some(&self.path[..start])
    }

    /// The URL or the address, as a config writes it.
    pub(crate) fn target(&self) -> String {
        let scheme = self.scheme.map(|scheme| format!("{scheme}://")).unwrap_or_default();
        format!("{scheme}{}:{}{}", self.host, self.port, self.path)
    }
}
