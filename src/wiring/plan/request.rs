//! What a caller asks of wiring.

use std::net::SocketAddr;

use crate::config::load::ConfigText;
use crate::wiring::balancer::Balancer;
use crate::wiring::contract::resources::Resources;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::probes::Probes;

/// What is the same for every workload of a run.
pub(crate) struct Request<'a> {
    /// All objects of the input.
    pub catalog: &'a Catalog<'a>,
    /// The config that the caller gave. With none, each workload uses its own.
    pub config: Option<&'a ConfigText>,
    /// The config of the injector's rule for this pod. The pod's own annotations win over it.
    pub fallback: Option<&'a ConfigText>,
    pub options: &'a Options,
    /// Whether the caller can make other objects. A webhook cannot.
    pub can_create: bool,
}

/// The flags of `inject`, apart from the config.
#[derive(Clone, Default)]
pub struct Options {
    /// The workloads to wire, each as `[[NAMESPACE/]KIND/]NAME`.
    pub workloads: Vec<String>,
    /// Whether to wire workloads from their own probes, labelled or not.
    pub adopt: bool,
    /// Which probes call the sidecar. It wins over the pod's annotation, and is remembered.
    pub probes: Option<Probes>,
    /// The same from one of the injector's rules. The pod's annotation wins over it.
    pub rule_probes: Option<Probes>,
    /// The same from a namespace or a fleet. It is the weakest, and applies only to adopted checks,
    /// so that it never turns off checks that a user wrote.
    pub adopted_probes: Option<Probes>,
    /// Configs with no checks from a fleet and a namespace, the weakest first. The workload's own
    /// config wins over them, key by key. The caller has checked that they load.
    pub default_settings: Vec<ConfigText>,
    /// The name of the app's container.
    pub container: Option<String>,
    /// The sidecar's image.
    pub image: Option<String>,
    /// The sidecar's resources, where they are not to be worked out from the pod's.
    pub resources: Option<Resources>,
    /// The cloud load balancers whose health checks are to call the sidecar.
    pub balancers: Vec<&'static Balancer>,
    /// Variables for the sidecar.
    pub env: Vec<(String, String)>,
    /// Where a workload that names no namespace will be applied.
    pub namespace: Option<String>,
    /// The sidecar's two addresses, in place of the config's.
    pub listen: Option<SocketAddr>,
    pub admin: Option<SocketAddr>,
    /// Whether the caller changes a balancer's check only after the rollout. If not, the plan warns
    /// that old pods would fail that check.
    pub waits_for_rollout: bool,
}
