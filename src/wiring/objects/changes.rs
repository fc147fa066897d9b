//! A plan: the changes that a run would make to objects, kept apart from the objects that were read.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;

use super::adoption::Adoption;
use super::object::{InputIndex, Object};
use super::rights::NeededRights;
use super::workload::Workload;
use crate::support::text::one_line;
use crate::yaml::Node;

/// What wiring would do.
#[derive(Default)]
pub struct Plan {
    pub changes: Changes,
    /// What the user should know. These are safe to print.
    pub warnings: Vec<String>,
    /// What wiring costs by design. Each is said once, however many workloads it holds for.
    pub notes: IndexSet<String>,
    /// The workloads that it wires, each as its object displays itself.
    pub workloads: IndexSet<String>,
    /// What became of the probes of each workload that was adopted.
    pub adoptions: Vec<Adoption>,
    /// Whether a workload gets the default image, which works only where it is preloaded.
    pub lacks_image: bool,
    /// The rights that a webhook's pod needs, since a webhook cannot grant them.
    pub rights: Option<NeededRights>,
    /// The probe port that this run has pointed each Service's health check at.
    pub(in crate::wiring) checked_ports: BTreeMap<InputIndex, u64>,
    /// What [`Self::is_first_visit`] has been asked about.
    visited: BTreeSet<(InputIndex, Option<InputIndex>)>,
}

impl Plan {
    /// Whether this run has yet to verify a shared object, for one workload or else for them all.
    /// Thousands of objects may lead to the same one, and verifying it reads all of them.
    pub(in crate::wiring) fn is_first_visit(
        &mut self,
        shared: &Object,
        workload: Option<&Workload>,
    ) -> bool {
        let workload = workload.map(|workload| workload.object.input_index.clone());
        self.visited.insert((shared.input_index.clone(), workload))
    }

    /// Makes each warning one line of text, and drops repeated ones.
    pub(in crate::wiring) fn fit_to_print(mut self) -> Self {
        let lines: IndexSet<_> =
            self.warnings.iter().map(|warning| one_line(warning, 1500)).collect();
        self.warnings = lines.into_iter().collect();
        self
    }
}

/// The objects that a plan edits, removes or adds.
#[derive(Default)]
pub struct Changes {
    /// Each object as it should be. Null removes the object.
    pub edited: BTreeMap<InputIndex, Node>,
    /// New objects, by the object that needs them.
    pub added: BTreeMap<InputIndex, Vec<Node>>,
    /// Where each new object is in `added`, by its kind, namespace and name.
    added_at: HashMap<[String; 3], (InputIndex, usize)>,
}

impl Changes {
    /// The plan's copy of an object, which is made on the first call.
    pub(crate) fn edit(&mut self, object: &Object) -> &mut Node {
        self.edited.entry(object.input_index.clone()).or_insert_with(|| object.node.clone())
    }

    /// The pod template in the plan's copy of a workload.
    pub(crate) fn edit_template(&mut self, workload: &Workload) -> &mut Node {
        workload.template_in(self.edit(workload.object))
    }

    /// The object with the changes made so far.
    pub(crate) fn current<'a>(&'a self, object: &Object<'a>) -> &'a Node {
        self.edited.get(&object.input_index).unwrap_or(object.node)
    }

    /// Whether the plan has a copy of the object, or removes it.
    pub(crate) fn is_edited(&self, object: &Object) -> bool {
        self.edited.contains_key(&object.input_index)
    }

    pub(crate) fn remove(&mut self, object: &Object) {
        self.edited.insert(object.input_index.clone(), Node::NULL);
    }

    /// Adds a new object. It goes just before `user`, which needs it, so that it is applied first.
    pub(crate) fn add(&mut self, object: Node, user: &Object) {
        let Object { kind, namespace, name, .. } = Object::alone(&object);
        if self.edit_added(kind, namespace, name).is_some_and(|earlier| *earlier == object) {
            return;
        }
        let added = self.added.entry(user.input_index.clone()).or_default();
        let place = (user.input_index.clone(), added.len());
        self.added_at.insert([kind, namespace, name].map(String::from), place);
        added.push(object);
    }

    /// Finds an object that this run has added, perhaps for another workload.
    pub(crate) fn edit_added(
        &mut self,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Option<&mut Node> {
        let (user, index) = self.added_at.get(&[kind, namespace, name].map(String::from))?;
        self.added.get_mut(user)?.get_mut(*index)
    }
}
