//! Where an app answers in its pod, as a recipe or one of its probes has it.

use super::conventions::{is_sidecars_header, probe_field};
use crate::rules::verdict::Probe;
use crate::wiring::objects::object::name_of;
use crate::wiring::objects::workload::{handler_host, http_path, resolve_port};
use crate::yaml::Node;

pub const LOCALHOST: &str = "localhost";
pub const POD_IP: &str = "${POD_IP}";

#[derive(Clone, PartialEq)]
pub struct Endpoint<'a> {
    /// `None` if it does not speak HTTP.
    pub scheme: Option<&'a str>,
    pub host: &'static str,
    pub port: u64,
    /// With its query.
    pub path: String,
    pub headers: Vec<(&'a str, &'a str)>,
}

impl<'a> Endpoint<'a> {
    /// From a URL or an address on localhost.
    pub fn parse(target: &'a str) -> Option<Self> {
        let (scheme, rest) = target.split_once("://").map_or((None, target), |(a, b)| (Some(a), b));
        let rest = rest.strip_prefix(LOCALHOST).or(rest.strip_prefix("127.0.0.1"))?;
        let rest = rest.strip_prefix(':')?;
        let (port, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        Some(Self {
            scheme,
            host: LOCALHOST,
            port: port.parse().ok()?,
            path: path.into(),
            headers: Vec::new(),
        })
    }

    /// What a container's own HTTP probes call, readiness first.
    pub fn probed(container: &'a Node) -> Vec<Self> {
        let all = [Probe::Ready, Probe::Startup, Probe::Live];
        all.into_iter().filter_map(|probe| Self::of_probe(container, probe)).collect()
    }

    pub fn of_probe(container: &'a Node, probe: Probe) -> Option<Self> {
        let get = container.at(&[probe_field(probe)]).get("httpGet")?;
        let headers = (get.at(&["httpHeaders"]).items().iter())
            .filter_map(|header| Some((name_of(header), header.text("value")?)))
            .filter(|(name, value)| !value.is_empty() && !is_sidecars_header(name));
        Some(Self {
            scheme: Some(if get.text("scheme") == Some("HTTPS") { "https" } else { "http" }),
            // A probe that names a host is that of a pod on the node's network, calling loopback.
            host: if handler_host(get).is_none() { POD_IP } else { LOCALHOST },
            port: resolve_port(get.at(&["port"]), container)?,
            path: http_path(get),
            headers: headers.collect(),
        })
    }

    /// What comes before `other`'s path in this one's, if it is there at all.
    pub fn prefix_of(&self, other: &Self) -> Option<&str> {
        let wanted = other.path.split('?').next().filter(|path| path.len() > 1)?;
        let ends_a_segment = |at: &usize| {
            matches!(self.path[at + wanted.len()..].chars().next(), None | Some('/' | '?'))
        };
        self.path
            .match_indices(wanted)
            .map(|(at, _)| at)
            .find(ends_a_segment)
            .map(|at| &self.path[..at])
    }

    pub fn target(&self) -> String {
        let scheme = self.scheme.map(|scheme| format!("{scheme}://")).unwrap_or_default();
        format!("{scheme}{}:{}{}", self.host, self.port, self.path)
    }
}
