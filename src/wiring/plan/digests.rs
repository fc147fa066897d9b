//! Makes the digests that show whether an adopted config is out of date.

use crate::rules::verdict::Probe;
use crate::wiring::objects::views::{Container, Handler, PodSpec, ProbeSpec};
use crate::wiring::record::sidecar;
use crate::wiring::record::stored::AdoptionDigests;

/// The digests to record for a config that was adopted from `pod`, which is now `wired`.
pub(crate) fn of_adoption(config: &str, pod: PodSpec, wired: PodSpec) -> AdoptionDigests {
    AdoptionDigests {
        config: of_text(config),
        variables: of_variables(pod),
        own_probes: Some(of_own_probes(wired)),
    }
}

/// Whether something that went into an adopted config has been edited in the `wired` pod.
pub(crate) fn is_outdated(recorded: &AdoptionDigests, wired: PodSpec) -> bool {
    recorded.variables != of_variables(wired)
        || recorded.own_probes.as_ref().is_some_and(|digest| *digest != of_own_probes(wired))
}

/// A digest of the probes that do not call the sidecar, which the user can still edit.
fn of_own_probes(wired: PodSpec) -> String {
    let sidecar = sidecar::find(wired);
    let mut all = String::new();
    for container in wired.containers().iter() {
        for kind in Probe::ALL {
            let probe = container.probe(kind);
            let is_moved =
                sidecar.is_some_and(|it| sidecar::is_called_by(it, probe.http_get(), container));
            if !probe.is_empty() && !is_moved {
                let what = describe_probe(container, probe);
                all.push_str(&format!("{} {} {what}\0", container.name(), kind.name()));
            }
        }
    }
    of_text(&all)
}

/// All of a probe that goes into its check. The API server's defaults make no difference to it.
fn describe_probe(container: Container, probe: ProbeSpec) -> String {
    let mut parts = vec![probe.timing().timeout.to_string()];
    for handler in probe.handlers() {
        let port = handler.port().and_then(|port| container.resolve_port(port));
        let host = handler.host().unwrap_or_default();
        parts.push(format!("{} {host}:{}", handler.key(), port.unwrap_or_default()));
        match handler {
            Handler::Exec => parts.extend(probe.command().into_iter().map(String::from)),
            Handler::HttpGet(get) => {
                parts.push(format!("{} {} {}", get.scheme(), get.protocol(), get.path()));
                parts
                    .extend(get.headers().iter().map(|it| format!("{}:{}", it.name(), it.value())));
            }
            Handler::Grpc(grpc) => {
                parts.push(format!("{} {}", grpc.mode(), grpc.service().unwrap_or_default()));
            }
            Handler::TcpSocket(_) | Handler::Sleep => {}
        }
    }
    parts.join("\0")
}

/// A digest of the values that the pod's containers spell out in `env`.
fn of_variables(pod: PodSpec) -> String {
    let mut all = String::new();
    for variable in pod.containers().iter().flat_map(Container::env) {
        // The API server drops an empty value.
        if let Some(value) = variable.value().filter(|value| !value.is_empty()) {
            all.push_str(&format!("{}={value}\0", variable.name()));
        }
    }
    of_text(&all)
}

/// The first eight bytes of a text's SHA-256, in hexadecimal.
pub(crate) fn of_text(text: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    digest.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
