//! Finds a value for each variable that the sidecar needs, and passes on no others.

use std::collections::BTreeSet;

use super::Input;
use crate::config::load::{CONFIG_TEXT, TIMEOUTS};
use crate::wiring::contract::{needs, variables};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::{Refusal, Result};
use crate::yaml::{self, Dialect, Node, node};

const POD_FIELDS: [(&str, &str); 5] = [
    ("POD_NAME", "metadata.name"),
    ("POD_NAMESPACE", "metadata.namespace"),
    ("POD_IP", "status.podIP"),
    ("POD_UID", "metadata.uid"),
    ("NODE_NAME", "spec.nodeName"),
];

/// A place in `env` from which each of a container's variables can be referred to.
const AFTER_ALL: usize = usize::MAX;

pub struct Env<'a> {
    input: &'a Input<'a>,
    /// What is taken from each of the app's containers.
    copies: Vec<Copies<'a>>,
    own: Vec<Node>,
}

struct Copies<'a> {
    input: &'a Input<'a>,
    container: &'a Node,
    /// Indexes into the container's `env` and `envFrom`, whose order decides what a name means.
    variables: BTreeSet<usize>,
    sources: BTreeSet<usize>,
}

impl<'a> Env<'a> {
    pub fn for_config(input: &'a Input<'a>, plan: &mut Plan) -> Result<Self> {
        let mut env = Self { input, copies: Vec::new(), own: Vec::new() };
        let earlier = |name| named(input.old_sidecar()?.at(&["env"]), name).cloned();
        env.own.extend(earlier("PROBESHIM_LOG_FORMAT"));
        for (name, value) in &input.options.env {
            env.set_text(name, value);
        }
        if let Some(admin) = input.options.admin {
            env.set_text("PROBESHIM_ADMIN", &admin.to_string());
        }
        if !input.timeouts.is_empty() {
            env.set_text(TIMEOUTS, input.timeouts);
        }
        if input.config.events {
            ["POD_NAME", "POD_UID"]
                .into_iter()
                .filter_map(pod_field)
                .for_each(|field| env.set(field));
        }
        let tree = yaml::read(&input.chosen.text.text, Dialect::Config).unwrap_or(Node::NULL);
        let mut owners = Vec::new();
        for name in needs::variables(input.config) {
            if env.own.iter().any(|own| name_of(own) == name) {
                continue;
            }
            let app = owner_of(name, &tree, input)?;
            owners.push((name, app));
            if env.copies_of(app).copy(name, AFTER_ALL) {
                continue;
            }
            let earlier = earlier(name)
                .filter(|old| references(old.text("value").unwrap_or_default()).next().is_none());
            if let Some(variable) = earlier.or_else(|| pod_field(name)) {
                env.set(variable);
            } else if env.copies_of(app).copy_sources(name, None) {
                plan.warnings.push(format!(
                    "${{{name}}} is taken to come from the envFrom of {}, which is not in the input; without it the pod will not start",
                    name_of(app)
                ));
            } else {
                return Err(input.workload.object.refusal(format_args!(
                    "the config uses ${{{name}}}, which the container {} does not have; add it to that container's env, from a Secret if it is a credential",
                    name_of(app)
                )));
            }
        }
        owners.into_iter().try_for_each(|(name, app)| env.refuse_override(name, app))?;
        Ok(env)
    }

    /// An `envFrom` that is copied for one variable brings all of its others along.
    fn refuse_override(&self, name: &str, owner: &Node) -> Result<()> {
        if named(&self.variables(), name).is_some() {
            return Ok(());
        }
        let Input { request, workload, .. } = self.input;
        let overrides = |source: &Node| {
            needs::defines(source, name, request.catalog, workload.object.namespace) == Some(true)
                && !owner.at(&["envFrom"]).items().contains(source)
        };
        let other = self.copies.iter().find(|copies| copies.sources().any(overrides));
        other.map_or(Ok(()), |other| Err(clash(name, owner, other.container, self.input)))
    }

    fn set(&mut self, variable: Node) {
        self.own.retain(|own| name_of(own) != name_of(&variable));
        self.own.push(variable);
    }

    fn set_text(&mut self, name: &str, text: &str) {
        self.set(text_variable(name, text));
    }

    fn copies_of(&mut self, container: &'a Node) -> &mut Copies<'a> {
        let known = self.copies.iter().position(|copies| std::ptr::eq(copies.container, container));
        let index = known.unwrap_or_else(|| {
            self.copies.push(Copies::new(self.input, container));
            self.copies.len() - 1
        });
        &mut self.copies[index]
    }

    /// Copies what each `$(NAME)` in `text` refers to in `container`.
    pub fn copy_references(&mut self, text: &str, container: &'a Node) {
        self.copies_of(container).copy_references(text, AFTER_ALL);
    }

    /// Equal for two containers only if each `$(NAME)` in `text` is the same in both.
    pub fn meaning_of(&self, text: &str, container: &'a Node) -> Vec<serde_json::Value> {
        let mut copies = Copies::new(self.input, container);
        copies.copy_references(text, AFTER_ALL);
        copies.meaning()
    }

    pub fn variables(&self) -> Node {
        let copied: Vec<_> = self.copies.iter().flat_map(Copies::variables).collect();
        let mut own: Vec<_> =
            self.own.iter().filter(|own| !copied.contains(own)).cloned().collect();
        own.sort_by(|a, b| name_of(a).cmp(name_of(b)));
        own.push(text_variable(CONFIG_TEXT, &self.input.chosen.text.text));
        Node::list(copied.into_iter().chain(own))
    }

    pub fn sources(&self) -> Node {
        Node::list(self.copies.iter().flat_map(Copies::sources))
    }
}

/// The container whose checks use the variable. The sidecar can hold only one value for a name.
fn owner_of<'a>(name: &str, config: &Node, input: &Input<'a>) -> Result<&'a Node> {
    if input.workload.containers().len() == 1 {
        return Ok(input.placement.main);
    }
    let reference = format!("${{{name}}}");
    let users = config
        .at(&["checks"])
        .entries()
        .filter(|(_, check)| yaml::write(check).contains(&reference));
    let homes: Vec<_> = users.map(|(check, _)| input.placement.home(check)).collect();
    let meaning = |home: &'a Node| {
        let mut copies = Copies::new(input, home);
        if !copies.copy(name, AFTER_ALL) && pod_field(name).is_none() {
            copies.copy_sources(name, None);
        }
        copies.meaning()
    };
    let meanings = homes.iter().map(|home| (*home, meaning(home)));
    let mut defining = meanings.filter(|(_, meaning)| !meaning.is_empty());
    let Some((first, value)) = defining.next() else {
        return Ok(homes.first().unwrap_or(&input.placement.main));
    };
    match defining.find(|(_, other)| *other != value) {
        None => Ok(first),
        Some((other, _)) => Err(clash(name, first, other, input)),
    }
}

fn clash(name: &str, one: &Node, other: &Node, input: &Input) -> Refusal {
    input.workload.object.refusal(format_args!(
        "the sidecar needs variables of the containers {} and {}, and ${{{name}}} differs between them; give one of them another name",
        name_of(one),
        name_of(other)
    ))
}

impl<'a> Copies<'a> {
    fn new(input: &'a Input<'a>, container: &'a Node) -> Self {
        Self { input, container, variables: BTreeSet::new(), sources: BTreeSet::new() }
    }

    /// Equal for two containers only if what was copied has the same values in both.
    fn meaning(&self) -> Vec<serde_json::Value> {
        let variables = self.variables().map(|variable| variable.to_json());
        variables.chain(self.sources().map(Node::to_json)).collect()
    }

    fn sources(&self) -> impl Iterator<Item = &Node> {
        self.sources.iter().map(|&index| &self.container.at(&["envFrom"]).items()[index])
    }

    /// Copies the definition of `name` that the variable at index `before` would see. Returns
    /// whether the input shows one.
    fn copy(&mut self, name: &str, before: usize) -> bool {
        let variables = self.container.at(&["env"]).items();
        let Some(index) =
            variables.iter().take(before).rposition(|variable| name_of(variable) == name)
        else {
            let is_known = self.copy_sources(name, Some(true));
            if is_known {
                // A source that cannot be seen may override the one that can.
                self.copy_sources(name, None);
            }
            return is_known;
        };
        if self.variables.insert(index) {
            self.copy_references(variables[index].text("value").unwrap_or_default(), index);
        }
        true
    }

    fn copy_references(&mut self, text: &str, before: usize) {
        for name in references(text) {
            if !self.copy(name, before) {
                self.copy_sources(name, None);
            }
        }
    }

    /// Copies each `envFrom` entry for which [`needs::defines`] gives `answer`.
    fn copy_sources(&mut self, name: &str, answer: Option<bool>) -> bool {
        let (catalog, namespace) =
            (self.input.request.catalog, self.input.workload.object.namespace);
        let sources = self.container.at(&["envFrom"]).items().iter().enumerate();
        let fitting = sources
            .filter(|(_, source)| needs::defines(source, name, catalog, namespace) == answer);
        let fitting: Vec<_> = fitting.map(|(index, _)| index).collect();
        self.sources.extend(&fitting);
        !fitting.is_empty()
    }

    fn variables(&self) -> impl Iterator<Item = Node> {
        self.variables.iter().map(|&index| {
            let mut variable = self.container.at(&["env"]).items()[index].clone();
            let resource = ["valueFrom", "resourceFieldRef"];
            // With no name it would give the sidecar's own resources.
            if variable.at(&resource).as_map().is_some_and(|map| !map.contains_key("containerName"))
            {
                variable.entry(&resource).set("containerName", name_of(self.container));
            }
            variable
        })
    }
}

/// The name in each `$(NAME)` that the kubelet would expand.
fn references(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.split("$$").flat_map(|part| part.split("$(").skip(1));
    starts.filter_map(|rest| Some(rest.split_once(')')?.0))
}

fn text_variable(name: &str, text: &str) -> Node {
    node!({"name": name, "value": (variables::escape(text))})
}

fn pod_field(name: &str) -> Option<Node> {
    let (_, path) = POD_FIELDS.into_iter().find(|(known, _)| *known == name)?;
    Some(node!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}))
}
