//! Builds the sidecar's `env` and `envFrom`: a value for each variable that it needs, and no others.
//!
//! Each of the app's containers has its own variables, but the sidecar has one set for them all. A
//! copy whose name would collide there is renamed to `PROBESHIM_FROM_<container>_<NAME>`, along with
//! each `$(NAME)` that refers to it. Only a name that the sidecar itself reads, and that would need
//! two values, is refused.

use std::collections::{BTreeMap, BTreeSet};

use super::copied_env::CopiedEnv;
use super::input::Input;
use crate::config::PodFacts;
use crate::config::load::{CONFIG_TEXT, TIMEOUTS};
use crate::wiring::contract::conventions::ADMIN_VARIABLE;
use crate::wiring::contract::{needs, variables};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::{Container, EnvFrom, EnvVar, key};
use crate::wiring::{Refusal, Result};
use crate::yaml::{self, Dialect, Node};

/// The variables that wiring can take from the pod's own fields, if the app does not have them.
const POD_FIELDS: [(&str, &str); 5] = [
    ("POD_NAME", "metadata.name"),
    ("POD_NAMESPACE", "metadata.namespace"),
    ("POD_IP", "status.podIP"),
    ("POD_UID", "metadata.uid"),
    ("NODE_NAME", "spec.nodeName"),
];
/// The settings that a user may add to a wired sidecar, and that a later run keeps.
const KEPT_SETTINGS: [&str; 2] = ["PROBESHIM_LOG", "PROBESHIM_LOG_FORMAT"];

/// The sidecar's variables, while they are being gathered.
pub(crate) struct SidecarEnv<'a> {
    input: &'a Input<'a>,
    /// What is copied from each of the app's containers, in the pod's order.
    copies: Vec<CopiedEnv<'a>>,
    /// The variables that come from no container, by name.
    own: BTreeMap<String, Node>,
}

impl<'a> SidecarEnv<'a> {
    /// Gathers the sidecar's settings, and the variables that its config uses.
    pub(crate) fn new(input: &'a Input<'a>, facts: &PodFacts, plan: &mut Plan) -> Result<Self> {
        let namespace = input.workload.object.namespace;
        let copy_of = |container| CopiedEnv::new(container, input.request.catalog, namespace);
        let copies = input.pod().containers().iter().map(copy_of).collect();
        let mut env = Self { input, copies, own: BTreeMap::new() };
        env.add_settings(facts);
        let checks = texts_of_checks(input);
        for name in needs::variables(input.config) {
            if !env.own.contains_key(name) {
                let owner = env.owner_of(name, &checks)?;
                env.provide(name, owner, plan)?;
            }
        }
        Ok(env)
    }

    fn add_settings(&mut self, facts: &PodFacts) {
        let input = self.input;
        for variable in KEPT_SETTINGS.into_iter().filter_map(|name| old_variable(input, name)) {
            self.set(variable.node().clone());
        }
        for (name, value) in &input.options.env {
            self.set(text_variable(name, value));
        }
        self.set(text_variable(PodFacts::VARIABLE, &facts.to_json()));
        if let Some(admin) = input.options.admin {
            self.set(text_variable(ADMIN_VARIABLE, &admin.to_string()));
        }
        if !input.timeouts.is_empty() {
            self.set(text_variable(TIMEOUTS, input.timeouts));
        }
        if input.config.events {
            for variable in ["POD_NAME", "POD_UID"].into_iter().filter_map(pod_field_variable) {
                self.set(variable);
            }
        }
    }

    fn set(&mut self, variable: Node) {
        self.own.insert(EnvVar::new(&variable).name().into(), variable);
    }

    /// The index in `copies` of one of the app's containers.
    fn index_of(&self, container: Container) -> usize {
        self.copies.iter().position(|copied| copied.container.is(container)).unwrap_or_default()
    }

    /// The index of the container that a variable of the config is taken from. That is the container
    /// of the checks that use it, and they must agree on its value.
    fn owner_of(&self, name: &str, checks: &[(Container, String)]) -> Result<usize> {
        let references = [format!("${{{name}}}"), format!("${{trim:{name}}}")];
        let using = checks.iter().filter(|(_, text)| references.iter().any(|it| text.contains(it)));
        let users: BTreeSet<_> = using.map(|(container, _)| self.index_of(*container)).collect();
        let defines_it = |index: &usize| {
            let copied = &self.copies[*index];
            copied.has(name) || (pod_field_variable(name).is_none() && copied.may_have(name))
        };
        let mut defining = users.iter().copied().filter(defines_it);
        let Some(first) = defining.next() else {
            return Ok(users.first().copied().unwrap_or(self.index_of(self.input.placement.main)));
        };
        defining.try_for_each(|other| self.refuse_two_values(name, first, other))?;
        Ok(first)
    }

    /// Refuses a variable that the sidecar reads for two containers, if it differs between them.
    fn refuse_two_values(&self, name: &str, one: usize, other: usize) -> Result<()> {
        let [one, other] = [&self.copies[one], &self.copies[other]];
        if one.digest_of(name) == other.digest_of(name) {
            return Ok(());
        }
        Err(self.refusal(format!(
            "the sidecar needs variables of the containers {} and {}, and ${{{name}}} differs between them; give one of them another name",
            one.container.name(),
            other.container.name()
        )))
    }

    fn refusal(&self, why: String) -> Refusal {
        self.input.workload.object.refusal(why)
    }

    /// Gives the sidecar a variable of the config, from the container at `owner` if that has it.
    fn provide(&mut self, name: &str, owner: usize, plan: &mut Plan) -> Result<()> {
        let container = self.copies[owner].container.name();
        // The old sidecar has the values that an earlier run was given with `--env`.
        let old = old_variable(self.input, name)
            .filter(|old| variables::references(old.value().unwrap_or_default()).next().is_none());
        let fallback = old.map(|old| old.node().clone()).or_else(|| pod_field_variable(name));
        if self.copies[owner].has(name) {
            self.copies[owner].copy(name);
        } else if let Some(variable) = fallback {
            self.set(variable);
        } else if self.copies[owner].may_have(name) {
            self.copies[owner].copy(name);
            plan.warnings.push(format!(
                "${{{name}}} is taken to come from the envFrom of {container}, which is not in the input; without it the pod will not start"
            ));
        } else {
            return Err(self.refusal(format!(
                "the config uses ${{{name}}}, which the container {container} does not have; add it to that container's env, from a Secret if it is a credential"
            )));
        }
        Ok(())
    }

    /// Gives the sidecar each variable that a `subPathExpr` of `container` refers to.
    pub(crate) fn provide_for_sub_path(
        &mut self,
        expression: &str,
        container: Container,
    ) -> Result<()> {
        let index = self.index_of(container);
        for name in variables::references(expression) {
            if self.input.options.env.iter().any(|(given, _)| given == name) {
                return Err(self.refusal(format!(
                    "a subPathExpr of the container {} uses $({name}), which --env would change; give that another name",
                    container.name()
                )));
            }
            match self.copies.iter().position(|copied| copied.used_directly.contains(name)) {
                Some(owner) => self.refuse_two_values(name, owner, index)?,
                None => self.copies[index].copy(name),
            }
        }
        Ok(())
    }

    /// Digests of what each `$(NAME)` in `text` refers to in `container`, to compare with another's.
    pub(crate) fn digests_of_references(&self, text: &str, container: Container) -> Vec<u64> {
        let copied = &self.copies[self.index_of(container)];
        variables::references(text).map(|name| copied.digest_of(name)).collect()
    }

    /// The sidecar's `env`.
    pub(crate) fn variables(&self) -> Node {
        let mut own = self.own.clone();
        let mut list = Vec::new();
        for names in self.namings() {
            for (index, variable) in names.copied.variables() {
                let copy = names.renamed_copy(index, variable);
                if own.get(variable.name()) == Some(&copy) {
                    own.remove(variable.name());
                }
                list.push(copy);
            }
            // A renamed variable that the sidecar reads gets its name back after all the copies,
            // where no reference of another container's can see it.
            for name in &names.copied.used_directly {
                let alias = names.name_seen_from(name, usize::MAX);
                if alias != *name && !own.contains_key(name) {
                    own.insert(name.clone(), EnvVar::build(name, &format!("$({alias})")));
                }
            }
        }
        list.extend(own.into_values());
        list.push(text_variable(CONFIG_TEXT, &self.input.chosen.text.text));
        Node::list(list)
    }

    /// The sidecar's `envFrom`.
    pub(crate) fn env_from(&self) -> Node {
        let mut lists: Vec<Vec<Node>> = self.namings().iter().map(Naming::sources).collect();
        lists.dedup();
        Node::list(lists.concat())
    }

    /// Decides, for each container that is copied from, which of its copies must be renamed.
    fn namings(&self) -> Vec<Naming<'_, 'a>> {
        let used: Vec<_> = self.copies.iter().filter(|copied| copied.is_used()).collect();
        let mut namings = Vec::new();
        for copied in &used {
            let others: Vec<_> =
                used.iter().filter(|it| !it.container.is(copied.container)).collect();
            let collides = |variable: &EnvVar| {
                let name = variable.name();
                // Another container's `$(name)` must not find this container's variable.
                let would_be_found = others.iter().any(|other| other.not_in_env.contains(name));
                let is_taken = others.iter().any(|other| other.copies_variable(name))
                    || self.is_sidecars_own(*variable);
                would_be_found || (is_taken && !copied.used_directly.contains(name))
            };
            let variables = copied.variables().map(|(_, variable)| variable);
            let renamed = variables.filter(collides).map(EnvVar::name).collect();
            // An `envFrom` entry brings all of its keys along, whichever one it was copied for.
            let could_override = |other: &CopiedEnv| {
                !copied.sources().map(EnvFrom::node).eq(other.sources().map(EnvFrom::node))
                    && other.not_in_env.iter().any(|name| copied.copied_source_may_define(name))
            };
            let renames_sources = others.iter().any(|other| could_override(other));
            namings.push(Naming { copied, renamed, renames_sources });
        }
        namings
    }

    /// Whether the sidecar needs this variable's name for another value, or would take it for a setting.
    fn is_sidecars_own(&self, variable: EnvVar) -> bool {
        let name = variable.name();
        self.own.get(name).is_some_and(|own| own != variable.node())
            || needs::GIVEN_VARIABLES.contains(&name)
            || name.starts_with("PROBESHIM_")
    }
}

/// The names that one container's copies have in the sidecar.
struct Naming<'e, 'a> {
    copied: &'e CopiedEnv<'a>,
    /// The names of the entries of `env` that get the container's prefix.
    renamed: BTreeSet<&'a str>,
    /// Whether the entries of `envFrom` get it too.
    renames_sources: bool,
}

impl Naming<'_, '_> {
    fn prefixed(&self, name: &str) -> String {
        format!("PROBESHIM_FROM_{}_{name}", self.copied.container.name())
    }

    /// The name in the sidecar of what `$(name)` refers to at `position` in the container's `env`.
    fn name_seen_from(&self, name: &str, position: usize) -> String {
        let is_renamed = if self.copied.definition_before(name, position).is_some() {
            self.renamed.contains(name)
        } else {
            // The kubelet gives every container these for each Service, without a prefix.
            let is_of_a_service = name.ends_with("_SERVICE_HOST") || name.contains("_SERVICE_PORT");
            let is_from_a_source = self.copied.copied_source_may_define(name)
                && (self.copied.has(name) || !is_of_a_service);
            self.renames_sources && is_from_a_source
        };
        if is_renamed { self.prefixed(name) } else { name.into() }
    }

    /// The sidecar's copy of the entry at `index` in the container's `env`.
    fn renamed_copy(&self, index: usize, variable: EnvVar) -> Node {
        let mut copy = variable.copy_from_container(self.copied.container.name());
        if self.renamed.contains(variable.name()) {
            copy.set(key::NAME, self.prefixed(variable.name()));
        }
        let value = variable.value().unwrap_or_default();
        let renamed = variables::rename_references(value, |name| self.name_seen_from(name, index));
        if renamed != value {
            copy.set(key::VALUE, renamed);
        }
        copy
    }

    /// The sidecar's copies of the container's `envFrom` entries.
    fn sources(&self) -> Vec<Node> {
        let copy = |source: EnvFrom| {
            let mut copy = source.node().clone();
            if self.renames_sources {
                copy.set(key::PREFIX, self.prefixed(source.prefix()));
            }
            copy
        };
        self.copied.sources().map(copy).collect()
    }
}

/// The container and the YAML of each check. A pod with one container needs none of them.
fn texts_of_checks<'a>(input: &Input<'a>) -> Vec<(Container<'a>, String)> {
    if input.pod().containers().len() == 1 {
        return Vec::new();
    }
    let tree = yaml::read(&input.chosen.text.text, Dialect::Config).unwrap_or(Node::NULL);
    let checks = tree.at(&["checks"]).entries();
    checks.map(|(name, check)| (input.placement.container_of(name), yaml::write(check))).collect()
}

/// A variable of the sidecar that the workload had.
fn old_variable<'a>(input: &Input<'a>, name: &str) -> Option<EnvVar<'a>> {
    input.old_sidecar()?.env().named(name)
}

/// A variable whose value is exactly `text`, with nothing in it expanded.
fn text_variable(name: &str, text: &str) -> Node {
    EnvVar::build(name, &variables::escape(text))
}

/// The variable of this name that takes its value from a field of the pod, if there is one.
fn pod_field_variable(name: &str) -> Option<Node> {
    let (_, field) = POD_FIELDS.into_iter().find(|(known, _)| *known == name)?;
    Some(EnvVar::build_from_pod_field(name, field))
}
