//! One container of a pod.

use std::path::Path;

use super::env::{EnvFrom, EnvVar};
use super::handler::Hook;
use super::key;
use super::port::{ContainerPort, PortRef};
use super::probe::{ProbeSpec, ProbeSpecMut, probe_field};
use super::resources::ResourceRequirements;
use super::security::SecurityContext;
use super::view::{List, name_of, texts, view};
use super::volume::VolumeMount;
use crate::rules::verdict::Probe;
use crate::yaml::Node;

view! {
    /// An ordinary container or an init container.
    Container
}

impl<'a> Container<'a> {
    pub(crate) fn name(self) -> &'a str {
        name_of(self.0)
    }

    pub(crate) fn image(self) -> Option<&'a str> {
        self.0.text(key::IMAGE)
    }

    pub(crate) fn image_pull_policy(self) -> Option<&'a str> {
        self.0.text(key::IMAGE_PULL_POLICY)
    }

    pub(crate) fn command(self) -> Vec<&'a str> {
        texts(self.0, key::COMMAND)
    }

    pub(crate) fn args(self) -> Vec<&'a str> {
        texts(self.0, key::ARGS)
    }

    /// Whether it has `restartPolicy: Always`, which keeps an init container running.
    pub(crate) fn is_native_sidecar(self) -> bool {
        self.0.text(key::RESTART_POLICY) == Some("Always")
    }

    pub(crate) fn env(self) -> List<'a, EnvVar<'a>> {
        List::under(self.0, key::ENV)
    }

    /// The value that `env` spells out for a variable, before the kubelet expands it.
    pub(crate) fn env_value(self, name: &str) -> Option<&'a str> {
        self.env().named(name)?.value()
    }

    pub(crate) fn env_from(self) -> List<'a, EnvFrom<'a>> {
        List::under(self.0, key::ENV_FROM)
    }

    pub(crate) fn ports(self) -> List<'a, ContainerPort<'a>> {
        List::under(self.0, key::PORTS)
    }

    /// The first entry of `ports` that has this number, whatever its protocol.
    pub(crate) fn port_numbered(self, number: u64) -> Option<ContainerPort<'a>> {
        self.ports().iter().find(|port| port.number() == Some(number))
    }

    /// The numbers of the TCP ports that it declares.
    pub(crate) fn tcp_ports(self) -> impl Iterator<Item = u64> + use<'a> {
        self.ports().iter().filter(|port| port.is_tcp()).filter_map(ContainerPort::number)
    }

    pub(crate) fn declares_tcp_port(self, number: u64) -> bool {
        self.tcp_ports().any(|declared| declared == number)
    }

    /// The numbers of the ports that its own probes call.
    pub(crate) fn probed_ports(self) -> impl Iterator<Item = u64> + use<'a> {
        let handlers = Probe::ALL.into_iter().flat_map(move |kind| self.probe(kind).handlers());
        handlers.filter_map(move |handler| self.resolve_port(handler.port()?))
    }

    /// Finds the number that a port stands for, as the kubelet does: it looks a name up in this
    /// container's own ports, and then tries it as a number.
    pub(crate) fn resolve_port(self, port: PortRef) -> Option<u64> {
        if let Some(number) = port.number() {
            return Some(number);
        }
        let name = port.text()?;
        match self.ports().named(name) {
            Some(declared) => declared.number(),
            None => name.parse().ok(),
        }
    }

    /// Its probe of this kind, which is empty if it has none.
    pub(crate) fn probe(self, kind: Probe) -> ProbeSpec<'a> {
        ProbeSpec::new(self.0.at(&[probe_field(kind)]))
    }

    /// Its preStop hook, which is empty if it has none.
    pub(crate) fn pre_stop(self) -> Hook<'a> {
        Hook::new(self.0.at(&key::PRE_STOP_PATH))
    }

    pub(crate) fn volume_mounts(self) -> List<'a, VolumeMount<'a>> {
        List::under(self.0, key::VOLUME_MOUNTS)
    }

    /// The innermost of its mounts that holds `file`.
    pub(crate) fn mount_holding(self, file: &str) -> Option<VolumeMount<'a>> {
        let holding = self.volume_mounts().iter().filter(|mount| {
            !mount.mount_path().is_empty() && Path::new(file).starts_with(mount.mount_path())
        });
        holding.max_by_key(|mount| mount.mount_path().len())
    }

    pub(crate) fn resources(self) -> ResourceRequirements<'a> {
        ResourceRequirements::of(self.0)
    }

    /// Its own security context, without what it inherits from the pod's.
    pub(crate) fn security_context(self) -> SecurityContext<'a> {
        SecurityContext::of(self.0)
    }
}

/// Edits a container.
pub(crate) struct ContainerMut<'a>(&'a mut Node);

impl<'a> ContainerMut<'a> {
    pub(crate) fn new(container: &'a mut Node) -> Self {
        Self(container)
    }

    /// Reads the container with the edits made so far.
    pub(crate) fn view(&self) -> Container<'_> {
        Container(self.0)
    }

    /// The node itself, for an edit that no method here makes.
    pub(crate) fn node(&mut self) -> &mut Node {
        self.0
    }

    /// Edits its probe of this kind, if it has one.
    pub(crate) fn probe(&mut self, kind: Probe) -> Option<ProbeSpecMut<'_>> {
        let has_it = !self.view().probe(kind).is_empty();
        has_it.then(|| ProbeSpecMut::new(self.0.entry(&[probe_field(kind)])))
    }

    pub(crate) fn set_probe(&mut self, kind: Probe, probe: Node) {
        self.0.set(probe_field(kind), probe);
    }

    pub(crate) fn set_pre_stop(&mut self, hook: Node) {
        self.0.entry(&[key::LIFECYCLE]).set(key::PRE_STOP, hook);
    }

    pub(crate) fn add_env(&mut self, variable: Node) {
        self.0.entry(&[key::ENV]).list_mut().push(variable);
    }

    pub(crate) fn add_volume_mount(&mut self, mount: Node) {
        self.0.entry(&[key::VOLUME_MOUNTS]).list_mut().push(mount);
    }
}
