//! One Kubernetes object of the input: what it is, and where it was read.

use std::fmt;

use super::templates::{self, Step};
use super::views::{IngressSpec, Metadata, ServiceSpec, key};
use crate::wiring::Refusal;
use crate::yaml::Node;

/// Which object of the input is meant. These sort in the order of the input.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputIndex {
    /// The index of its YAML document.
    pub document: usize,
    /// Its index in the `items` of each List that it is inside, from the outermost List in.
    pub items: Vec<usize>,
}

/// An object's tree, with the fields that identify it read out.
#[derive(Clone)]
pub struct Object<'a> {
    pub node: &'a Node,
    pub input_index: InputIndex,
    /// The API group, which is empty for the core one.
    pub group: &'a str,
    pub kind: &'a str,
    /// Its `name`, or else the stem in its `generateName`.
    pub name: &'a str,
    /// Empty if the manifest leaves it to kubectl.
    pub namespace: &'a str,
    /// The path to each pod template that it holds. A Pod is its own template.
    pub templates: Vec<Vec<Step<'a>>>,
    /// Empty if it was not read from a file.
    file: &'a str,
    /// How many lines of the file come before its document.
    line_offset: usize,
}

impl<'a> Object<'a> {
    pub(crate) fn new(
        node: &'a Node,
        input_index: InputIndex,
        file: &'a str,
        line_offset: usize,
    ) -> Self {
        let metadata = Metadata::of(node);
        let name_stem = metadata.generate_name().map(|stem| stem.trim_end_matches(['-', '.']));
        let api_version = node.text(key::API_VERSION).unwrap_or_default();
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let kind = node.text(key::KIND).unwrap_or_default();
        Self {
            node,
            input_index,
            group,
            kind,
            name: metadata.name().or(name_stem).unwrap_or_default(),
            namespace: metadata.namespace().unwrap_or_default(),
            templates: templates::paths_in(node, group, kind),
            file,
            line_offset,
        }
    }

    /// Makes an object that is in no file, such as the pod of an admission request.
    pub(crate) fn alone(node: &'a Node) -> Self {
        Self::new(node, InputIndex { document: 0, items: Vec::new() }, "", 0)
    }

    /// The same object with another tree, such as its own without the wiring.
    pub(crate) fn holding(&self, node: &'a Node) -> Self {
        Self { node, ..self.clone() }
    }

    /// Appends this object to `objects`, or its items if it is a List. An empty document is skipped.
    pub(crate) fn flatten_into(self, objects: &mut Vec<Self>) {
        let items = self.node.get(key::ITEMS).and_then(Node::as_list);
        let (Some(item_kind), Some(items)) = (self.kind.strip_suffix("List"), items) else {
            if !self.node.is_null() {
                objects.push(self);
            }
            return;
        };
        for (index, node) in items.iter().enumerate() {
            let mut input_index = self.input_index.clone();
            input_index.items.push(index);
            let mut item = Self::new(node, input_index, self.file, self.line_offset);
            // The API server leaves the kind and the version out of a DeploymentList's items.
            if item.kind.is_empty() {
                item.group = self.group;
                item.kind = item_kind;
                item.templates = templates::paths_in(node, item.group, item.kind);
            }
            item.flatten_into(objects);
        }
    }

    pub(crate) fn api_version(&self) -> Option<&'a str> {
        self.node.text(key::API_VERSION)
    }

    pub(crate) fn metadata(&self) -> Metadata<'a> {
        Metadata::of(self.node)
    }

    pub(crate) fn annotation(&self, name: &str) -> Option<&'a str> {
        self.metadata().annotations().get(name)
    }

    /// Whether the name of any of its annotations starts with `prefix`.
    pub(crate) fn has_annotation_under(&self, prefix: &str) -> bool {
        self.metadata().annotations().iter().any(|(name, _)| name.starts_with(prefix))
    }

    /// Its `spec`, for the view that fits its kind to read.
    pub(crate) fn spec(&self) -> &'a Node {
        self.node.at(&[key::SPEC])
    }

    /// Reads its `spec` as that of a Service.
    pub(crate) fn as_service(&self) -> ServiceSpec<'a> {
        ServiceSpec::new(self.spec())
    }

    /// Reads its `spec` as that of an Ingress.
    pub(crate) fn as_ingress(&self) -> IngressSpec<'a> {
        IngressSpec::new(self.spec())
    }

    /// Where a node of this object was read. A node that wiring made gets the object's line.
    pub(crate) fn file_and_line(&self, node: &Node) -> (&'a str, usize) {
        let line = if node.line == 0 { self.node.line } else { node.line };
        (self.file, self.line_offset + line)
    }

    pub(crate) fn is_from_file(&self) -> bool {
        !self.file.is_empty()
    }

    /// Makes an error about this object, which names it and its line if it came from a file.
    pub(crate) fn refusal(&self, why: impl fmt::Display) -> Refusal {
        if !self.is_from_file() {
            return Refusal::new(why.to_string());
        }
        let (file, line) = self.file_and_line(self.node);
        Refusal::new(format!("{file}:{line}: {self}: {why}"))
    }
}

/// Shows it as `Deployment/web`, or as `Deployment/web in shop` if it names a namespace.
impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)?;
        match self.namespace {
            "" => Ok(()),
            namespace => write!(f, " in {namespace}"),
        }
    }
}
