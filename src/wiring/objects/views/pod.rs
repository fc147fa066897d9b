//! A pod template, its `spec`, and the service account that the pod runs as.

use super::affinity::NodeAffinity;
use super::container::{Container, ContainerMut};
use super::key;
use super::metadata::{Metadata, StringMap};
use super::resources::ResourceRequirements;
use super::security::SecurityContext;
use super::view::{List, count, flag, is_true, view};
use super::volume::Volume;
use crate::yaml::Node;

/// The grace period of a pod that sets none.
pub(crate) const DEFAULT_GRACE_SECONDS: u64 = 30;

view! {
    /// The `metadata` and `spec` of a pod. A Pod object is its own template.
    PodTemplate
}

impl<'a> PodTemplate<'a> {
    pub(crate) fn metadata(self) -> Metadata<'a> {
        Metadata::of(self.0)
    }

    pub(crate) fn labels(self) -> StringMap<'a> {
        self.metadata().labels()
    }

    pub(crate) fn annotations(self) -> StringMap<'a> {
        self.metadata().annotations()
    }

    pub(crate) fn spec(self) -> PodSpec<'a> {
        PodSpec(self.0.at(&[key::SPEC]))
    }
}

view! {
    /// The `spec` of a pod.
    PodSpec
}

impl<'a> PodSpec<'a> {
    /// The ordinary containers, without the init containers.
    pub(crate) fn containers(self) -> List<'a, Container<'a>> {
        List::under(self.0, key::CONTAINERS)
    }

    pub(crate) fn init_containers(self) -> List<'a, Container<'a>> {
        List::under(self.0, key::INIT_CONTAINERS)
    }

    /// The init containers, and then the ordinary ones.
    pub(crate) fn all_containers(self) -> impl Iterator<Item = Container<'a>> + Clone {
        self.init_containers().iter().chain(self.containers())
    }

    /// The containers that run for as long as the pod does: native sidecars and ordinary ones.
    pub(crate) fn lasting_containers(self) -> impl Iterator<Item = Container<'a>> + Clone {
        let sidecars = self.init_containers().iter().filter(|init| init.is_native_sidecar());
        sidecars.chain(self.containers())
    }

    /// The first ordinary container that declares this TCP port.
    pub(crate) fn container_declaring(self, port: u64) -> Option<Container<'a>> {
        self.containers().iter().find(|container| container.declares_tcp_port(port))
    }

    pub(crate) fn volumes(self) -> List<'a, Volume<'a>> {
        List::under(self.0, key::VOLUMES)
    }

    /// Whether the pod has a volume of this name whose files the kubelet writes.
    pub(crate) fn has_projected_volume(self, name: &str) -> bool {
        self.volumes().named(name).is_some_and(Volume::is_projected)
    }

    /// The resources that all of the pod's containers share, if it sets any at its own level.
    pub(crate) fn resources(self) -> ResourceRequirements<'a> {
        ResourceRequirements::of(self.0)
    }

    pub(crate) fn security_context(self) -> SecurityContext<'a> {
        SecurityContext::of(self.0)
    }

    /// Its own security context, and that of each container.
    pub(crate) fn all_security_contexts(self) -> impl Iterator<Item = SecurityContext<'a>> {
        self.all_containers().map(Container::security_context).chain([self.security_context()])
    }

    /// The user that a container runs as: its own `runAsUser`, or else the pod's.
    pub(crate) fn user_of(self, container: Container) -> Option<u64> {
        container.security_context().run_as_user().or(self.security_context().run_as_user())
    }

    /// The group that a container runs as: its own `runAsGroup`, or else the pod's.
    pub(crate) fn group_of(self, container: Container) -> Option<u64> {
        container.security_context().run_as_group().or(self.security_context().run_as_group())
    }

    /// Whether the manifest rules out that a container runs as root.
    pub(crate) fn is_non_root(self, container: Container) -> bool {
        if let Some(user) = self.user_of(container) {
            return user != 0;
        }
        let own = container.security_context().run_as_non_root();
        own.or(self.security_context().run_as_non_root()) == Some(true)
    }

    /// Whether its restart policy lets containers end for good, as that of a Job's pod does.
    pub(crate) fn runs_to_completion(self) -> bool {
        matches!(self.0.text(key::RESTART_POLICY), Some("Never" | "OnFailure"))
    }

    pub(crate) fn has_host_network(self) -> bool {
        is_true(self.0, key::HOST_NETWORK)
    }

    /// The grace period, if the manifest sets one.
    pub(crate) fn written_grace_seconds(self) -> Option<u64> {
        count(self.0, key::TERMINATION_GRACE_PERIOD_SECONDS)
    }

    /// The grace period that applies.
    pub(crate) fn grace_seconds(self) -> u64 {
        self.written_grace_seconds().unwrap_or(DEFAULT_GRACE_SECONDS)
    }

    /// The service account that the pod names, in the current field or in the deprecated one.
    pub(crate) fn service_account(self) -> Option<&'a str> {
        let name = self.0.text(key::SERVICE_ACCOUNT_NAME).or(self.0.text(key::SERVICE_ACCOUNT));
        name.filter(|name| !name.is_empty())
    }

    /// `automountServiceAccountToken`. With `None`, the service account decides.
    pub(crate) fn automounts_token(self) -> Option<bool> {
        flag(self.0, key::AUTOMOUNT_SERVICE_ACCOUNT_TOKEN)
    }

    pub(crate) fn priority_class(self) -> Option<&'a str> {
        self.0.text(key::PRIORITY_CLASS_NAME).filter(|name| !name.is_empty())
    }

    /// Whether it has `activeDeadlineSeconds`.
    pub(crate) fn has_deadline(self) -> bool {
        count(self.0, key::ACTIVE_DEADLINE_SECONDS).is_some()
    }

    pub(crate) fn os_name(self) -> Option<&'a str> {
        self.0.at(&[key::OS]).text(key::NAME)
    }

    pub(crate) fn node_affinity(self) -> NodeAffinity<'a> {
        NodeAffinity::new(self.0.at(&[key::AFFINITY, key::NODE_AFFINITY]))
    }

    pub(crate) fn node_selector(self) -> StringMap<'a> {
        StringMap::new(self.0.at(&[key::NODE_SELECTOR]))
    }
}

/// Edits the `spec` of a pod.
pub(crate) struct PodSpecMut<'a>(&'a mut Node);

impl<'a> PodSpecMut<'a> {
    /// Edits the `spec` of a pod template.
    pub(crate) fn of(template: &'a mut Node) -> Self {
        Self(template.entry(&[key::SPEC]))
    }

    /// The init containers and the ordinary ones, in the order in which the manifest has them.
    pub(crate) fn all_containers(self) -> impl Iterator<Item = ContainerMut<'a>> {
        let lists = self.0.map_mut().iter_mut().filter(|(name, list)| {
            key::CONTAINER_LISTS.contains(&name.as_str()) && list.as_list().is_some()
        });
        lists.flat_map(|(_, list)| list.list_mut()).map(ContainerMut::new)
    }

    /// The init container or ordinary container with this name.
    pub(crate) fn container(self, name: &str) -> Option<ContainerMut<'a>> {
        self.all_containers().find(|container| container.view().name() == name)
    }

    /// Inserts an init container at `index`, or at the end if the list is shorter than that.
    pub(crate) fn insert_init_container(&mut self, index: usize, container: Node) {
        let list = self.0.entry(&[key::INIT_CONTAINERS]).list_mut();
        list.insert(index.min(list.len()), container);
    }

    pub(crate) fn add_volume(&mut self, volume: Node) {
        self.0.entry(&[key::VOLUMES]).list_mut().push(volume);
    }

    /// Adds a Secret to `imagePullSecrets`, unless it is there.
    pub(crate) fn add_image_pull_secret(&mut self, name: &str) {
        let secrets = self.0.entry(&[key::IMAGE_PULL_SECRETS]).list_mut();
        if !secrets.iter().any(|secret| secret.text(key::NAME) == Some(name)) {
            secrets.push(Node::map([(key::NAME, name.into())]));
        }
    }

    pub(crate) fn set_grace_seconds(&mut self, seconds: u64) {
        self.0.set(key::TERMINATION_GRACE_PERIOD_SECONDS, seconds);
    }

    pub(crate) fn set_service_account(&mut self, name: &str) {
        self.0.set(key::SERVICE_ACCOUNT_NAME, name);
    }
}

view! {
    /// A whole ServiceAccount object.
    ServiceAccount
}

impl ServiceAccount<'_> {
    /// `automountServiceAccountToken`, for the pods that do not set it themselves.
    pub(crate) fn automounts_token(self) -> Option<bool> {
        flag(self.0, key::AUTOMOUNT_SERVICE_ACCOUNT_TOKEN)
    }

    pub(crate) fn has_image_pull_secrets(self) -> bool {
        !self.0.at(&[key::IMAGE_PULL_SECRETS]).is_empty()
    }
}
