//! What the steps of wiring read.

use std::net::SocketAddr;

use super::Options;
use super::config::Chosen;
use super::earlier::Earlier;
use crate::config::Config;
use crate::config::load::ConfigText;
use crate::wiring::contract::placement::Placement;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::name_of;
use crate::wiring::objects::workload::{CONTAINER_LISTS, Workload};
use crate::yaml::Node;

/// What is the same for every workload of a run.
pub struct Request<'a> {
    pub catalog: &'a Catalog<'a>,
    pub config: Option<&'a ConfigText>,
    pub options: &'a Options,
    /// Whether the caller can make other objects. A webhook cannot.
    pub can_create: bool,
}

pub struct Input<'a> {
    pub request: &'a Request<'a>,
    /// Without any earlier wiring.
    pub workload: Workload<'a>,
    pub earlier: Option<&'a Earlier<'a>>,
    /// The request's, with those that an earlier run keeps.
    pub options: &'a Options,
    pub chosen: &'a Chosen,
    pub config: &'a Config,
    /// The value of `PROBESHIM_TIMEOUTS`, which `config` already reflects.
    pub timeouts: &'a str,
    /// The `min` and `max` for a container of its namespace.
    pub limit_range: Option<&'a Node>,
    pub placement: Placement<'a>,
}

impl<'a> Input<'a> {
    pub fn listen(&self) -> SocketAddr {
        self.options.listen.unwrap_or(self.config.listen)
    }

    pub fn admin(&self) -> SocketAddr {
        self.options.admin.unwrap_or(self.config.admin)
    }

    pub fn port(&self) -> u64 {
        self.listen().port().into()
    }

    pub fn old_sidecar(&self) -> Option<&'a Node> {
        self.earlier.map(|earlier| earlier.sidecar)
    }

    pub fn pod<'p>(&self, plan: &'p mut Plan) -> &'p mut Node {
        plan.changes.edit_template(&self.workload).entry(&["spec"])
    }

    /// Changes the plan's copy of one of the workload's containers.
    pub fn edit(&self, container: &Node, plan: &mut Plan, change: impl FnOnce(&mut Node)) {
        let lists = self.pod(plan).map_mut().iter_mut();
        let lists =
            lists.filter(|(key, list)| CONTAINER_LISTS.contains(&key.as_str()) && !list.is_null());
        let mut copies = lists.flat_map(|(_, list)| list.list_mut());
        if let Some(copy) = copies.find(|copy| name_of(copy) == name_of(container)) {
            change(copy);
        }
    }
}
