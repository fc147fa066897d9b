//! The wiring that an earlier run, a chart or a person left on a workload.

use super::facts::DEFAULT_DELAY;
use super::record::Record;
use super::{Options, Request};
use crate::config::load::{CONFIG_TEXT, ConfigText};
use crate::config::{parse_admin, parse_listen};
use crate::wiring::Result;
use crate::wiring::contract::conventions::{
    CONFIG_KEY, CONFIG_VOLUME, SIDECAR, WIRED_LABEL, probe_port,
};
use crate::wiring::contract::resources::Resources;
use crate::wiring::contract::variables;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::{Workload, is_native_sidecar};
use crate::yaml::Node;

pub struct Earlier<'a> {
    /// As the input has it.
    pub workload: Workload<'a>,
    pub sidecar: &'a Node,
    /// `None` if it was wired by hand or by a chart.
    pub record: Option<Record>,
}

fn sidecar_of<'a>(workload: &Workload<'a>) -> Option<&'a Node> {
    named(workload.pod().at(&["initContainers"]), SIDECAR).filter(|own| is_native_sidecar(own))
}

pub fn has_sidecar(workload: &Workload) -> bool {
    sidecar_of(workload).is_some()
}

/// Whether `inject` or the library chart wired it.
pub fn is_wired(workload: &Workload) -> bool {
    has_sidecar(workload)
        && (workload.labels().text(WIRED_LABEL) == Some("true") || Record::is_on(workload))
}

impl<'a> Earlier<'a> {
    pub fn of(workload: Workload<'a>) -> Result<Option<Self>> {
        match sidecar_of(&workload) {
            Some(sidecar) => Ok(Some(Self { workload, sidecar, record: Record::of(&workload)? })),
            None if workload.all_containers().any(|container| name_of(container) == SIDECAR) => {
                Err(workload.object.refusal("it has a container called probeshim that is not a native sidecar; remove or rename it"))
            }
            None => Ok(None),
        }
    }

    pub fn variable(&self, name: &str) -> Option<&'a str> {
        named(self.sidecar.at(&["env"]), name)?.text("value")
    }

    /// What follows `flag` in the sidecar's first argument that starts with it.
    pub fn argument(&self, flag: &str) -> Option<&'a str> {
        let mut arguments = self.sidecar.at(&["args"]).items().iter().filter_map(Node::as_text);
        arguments.find_map(|argument| argument.strip_prefix(flag))
    }

    pub fn port(&self) -> u64 {
        probe_port(self.sidecar)
    }

    pub fn is_from_0_1(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.is_from_0_1)
    }

    /// Whether it was wired with `--balancer`, which 0.1 left no sign of.
    pub fn has_balancer(&self) -> bool {
        self.argument(DEFAULT_DELAY).is_some()
    }

    /// Whether a probe or hook of `container` goes to this sidecar.
    pub fn is_called_by(&self, handler: &Node, container: &Node) -> bool {
        let port = handler.at(&["httpGet", "port"]);
        let declares = |container: &Node, name| named(container.at(&["ports"]), name).is_some();
        match (port.as_count(), port.as_text()) {
            (Some(number), _) => number == self.port(),
            (None, Some(name)) => {
                name == SIDECAR || (declares(self.sidecar, name) && !declares(container, name))
            }
            (None, None) => false,
        }
    }

    /// The request's options, with this wiring's where the request says nothing.
    pub fn fill_in(&self, request: &Request) -> Options {
        let mut options = request.options.clone();
        let containers = self.workload.pod().at(&["containers"]);
        let container = self.record.as_ref().and_then(|record| record.container.clone());
        options.container =
            options.container.or(container.filter(|name| named(containers, name).is_some()));
        options.namespace = options.namespace.or_else(|| self.record.as_ref()?.namespace.clone());
        options.image = options.image.or(self.sidecar.text("image").map(String::from));
        options.resources.get_or_insert_with(|| match &self.record {
            Some(record) => record.resources.clone(),
            None => Resources::of(self.sidecar),
        });
        // A new config may name its own ports.
        if request.config.is_none() {
            options.listen =
                options.listen.or_else(|| parse_listen(self.argument("--listen=")?).ok());
            options.admin =
                options.admin.or_else(|| parse_admin(self.variable("PROBESHIM_ADMIN")?).ok());
        }
        options
    }

    /// From the sidecar's variable, or from the ConfigMap that 0.1 made.
    pub fn config(&self, catalog: &Catalog) -> Result<ConfigText> {
        let object = self.workload.object;
        if let Some(value) = self.variable(CONFIG_TEXT) {
            return Ok(ConfigText::named(
                format!("{object}: {CONFIG_TEXT}"),
                &variables::unescape(value),
            ));
        }
        let volume = named(self.workload.pod().at(&["volumes"]), CONFIG_VOLUME);
        let name = volume.map(|volume| name_of(volume.at(&["configMap"])));
        let stored = |name| {
            let config_map = catalog.find("ConfigMap", object.namespace, name)?;
            Some(ConfigText::named(
                config_map.to_string(),
                config_map.node.at(&["data"]).text(CONFIG_KEY)?,
            ))
        };
        name.and_then(stored).ok_or_else(|| match name {
            Some(name) => object.refusal(format_args!("its config is in the ConfigMap {name}; add that to the input, or give the config with -c")),
            None => object.refusal("its sidecar's config is not in the input; give it with -c"),
        })
    }
}
