//! Writes a plan as a Kustomize component, for tools that run no program.

use super::objects::changes::Changes;
use super::objects::object::Object;
use super::objects::patch::{self, operation, step};
use crate::yaml::{self, Node, node};

/// The text of a `kustomization.yaml` that makes these changes to these objects.
pub(crate) fn component(objects: &[Object], changes: &Changes) -> String {
    let mut generators = Vec::new();
    let mut patches = Vec::new();
    for object in objects {
        let patch = match changes.edited.get(&object.input_index) {
            Some(new) if new.is_null() => {
                let version = object.node.at(&["apiVersion"]);
                node!({"$patch": "delete", "apiVersion": version, "kind": (object.kind), "metadata": {"name": (object.name)}})
            }
            Some(new) if new != object.node => Node::list(patch::between(object.node, new)),
            _ => continue,
        };
        patches.push(patch_entry(object, &patch));
    }
    // A lone kustomization can generate only ConfigMaps and Secrets. So a new object starts as an
    // empty ConfigMap, and a patch then replaces all of its fields.
    for (index, new) in changes.added.values().flatten().enumerate() {
        let name = format!("{}-{index}", Object::alone(new).name);
        generators.push(node!({"name": (&*name), "options": {"disableNameSuffixHash": true}}));
        let blank = node!({"kind": "ConfigMap", "metadata": {"name": name}});
        let fields = new.entries().map(|(key, value)| operation("add", &step("", key), value));
        patches.push(patch_entry(&Object::alone(&blank), &Node::list(fields)));
    }
    let mut root = node!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"});
    if !generators.is_empty() {
        root.set("configMapGenerator", Node::list(generators));
    }
    root.set("patches", Node::list(patches));
    yaml::write(&root)
}

/// The entry of `patches` that applies `patch` to `object`.
fn patch_entry(object: &Object, patch: &Node) -> Node {
    let parts = [
        ("group", object.group),
        ("kind", object.kind),
        ("name", object.name),
        ("namespace", object.namespace),
    ];
    // Kustomize reads each part as a regex.
    let parts = parts.into_iter().filter(|(_, part)| !part.is_empty());
    let target = Node::map(parts.map(|(key, part)| (key, part.replace('.', "\\.").into())));
    let mut text = yaml::write(patch);
    // Kustomize trims a patch's text, which would take the last line break off such a value.
    if last_value_ends_a_line(patch) {
        text.push_str("# end\n");
    }
    node!({"target": target, "patch": text})
}

/// Whether the value that is written last is a text that ends with a line break.
fn last_value_ends_a_line(node: &Node) -> bool {
    let last_entry = node.entries().last().map(|(_, value)| value);
    match last_entry.or(node.items().last()) {
        Some(last) => last_value_ends_a_line(last),
        None => node.as_text().is_some_and(|text| text.ends_with('\n')),
    }
}
