//! A stream of manifests that writes back, byte for byte, each document that was not changed.

use std::collections::BTreeMap;

use super::objects::changes::Changes;
use super::objects::object::{InputIndex, Object};
use super::{Refusal, Result};
use crate::yaml::{self, Dialect, Node, Piece};

/// The YAML or JSON documents of one or more files, in order.
#[derive(Default)]
pub struct Documents<'a> {
    all: Vec<Document<'a>>,
}

/// One document, both as its text and as a tree.
struct Document<'a> {
    file: &'a str,
    /// The text as it was read.
    piece: Piece<'a>,
    /// What to add to a line number in the tree to get the line in the file.
    line_offset: usize,
    /// The tree, which is null for an empty document or a removed one.
    root: Node,
    is_changed: bool,
}

impl<'a> Documents<'a> {
    /// Appends the documents of one file.
    pub fn read(&mut self, file: &'a str, text: &'a str) -> Result<()> {
        let mut number = 0;
        for piece in yaml::split(text) {
            let (head, body) = piece.head_and_body();
            let line_offset = piece.first_line - 1 + head.matches('\n').count();
            // Comments before the first `---` are no document.
            if piece.has_marker() || !body.is_empty() {
                number += 1;
            }
            let refuse = |line: usize, why: &str| {
                Refusal::new(format!(
                    "{file}: document {number}, line {}: {why}",
                    line_offset + line
                ))
            };
            let body = body.trim_start_matches('\u{feff}');
            let root = if matches!(body.trim(), "" | "...") {
                Node::NULL
            } else {
                let tree = yaml::read(body, Dialect::Manifest);
                tree.map_err(|error| refuse(error.line, &error.message))?
            };
            if !root.is_null() && root.as_map().is_none() {
                return Err(refuse(1, "expected a Kubernetes object, with apiVersion and kind"));
            }
            self.all.push(Document { file, piece, line_offset, root, is_changed: false });
        }
        Ok(())
    }

    /// The objects of all documents in order, with each List replaced by its items.
    pub fn objects(&self) -> Vec<Object<'_>> {
        let mut objects = Vec::new();
        for (index, Document { file, line_offset, root, .. }) in self.all.iter().enumerate() {
            let input_index = InputIndex { document: index, items: Vec::new() };
            Object::new(root, input_index, file, *line_offset).flatten_into(&mut objects);
        }
        objects
    }

    /// The `functionConfig`, if this is the input of a KRM function. It is null if the function has
    /// no settings.
    pub(crate) fn function_config(&self) -> Option<&Node> {
        let mut roots = self.all.iter().map(|document| &document.root).filter(|it| !it.is_null());
        let list = roots.next().filter(|root| root.text("kind") == Some("ResourceList"))?;
        roots.next().is_none().then(|| list.at(&["functionConfig"]))
    }

    /// Makes a plan's changes to the documents.
    pub(crate) fn apply(&mut self, changes: Changes) {
        // This goes from the end, so that removing an item moves none that is still to come.
        for (input_index, node) in changes.edited.into_iter().rev() {
            let document = &mut self.all[input_index.document];
            document.is_changed |= replace(&mut document.root, &input_index.items, node);
        }
        let mut added = BTreeMap::<usize, Vec<Node>>::new();
        for (user, objects) in changes.added {
            added.entry(user.document).or_default().extend(objects);
        }
        if self.function_config().is_some() {
            // A KRM function must print one document, so new objects join its items.
            for (index, objects) in added {
                self.all[index].root.entry(&["items"]).list_mut().splice(..0, objects);
                self.all[index].is_changed = true;
            }
        } else if !added.is_empty() {
            self.insert(added);
        }
    }

    /// Inserts new objects as documents. `added` has them by the index of the document that they go before.
    fn insert(&mut self, mut added: BTreeMap<usize, Vec<Node>>) {
        // An output that loses its leading `---` merges with whatever it is appended to.
        let is_marked = self.all.first().is_some_and(|first| first.piece.has_marker());
        for (index, document) in std::mem::take(&mut self.all).into_iter().enumerate() {
            self.all.extend(added.remove(&index).into_iter().flatten().map(|root| Document {
                file: "",
                piece: Piece { text: if is_marked { "---\n" } else { "" }, first_line: 1 },
                line_offset: 0,
                root,
                is_changed: true,
            }));
            self.all.push(document);
        }
    }

    /// Returns the text of the whole stream.
    pub(crate) fn write(&self) -> String {
        let mut out = String::new();
        for Document { piece, root, is_changed, .. } in &self.all {
            let (head, body) = piece.head_and_body();
            let is_removed = *is_changed && root.is_null();
            if is_removed && !head.contains('#') {
                continue;
            }
            let is_json = body.trim_start().starts_with('{');
            if !out.is_empty() && !out.ends_with('\n') {
                out.push('\n');
            }
            // kubectl takes a stream that starts with a brace for JSON throughout.
            let starts_with_brace = is_json && !is_changed;
            if !piece.has_marker() && (!out.is_empty() || starts_with_brace) {
                out.push_str("---\n");
            }
            // kubectl's YAML reader lacks these escapes of JSON, so such a document is written anew.
            let has_json_escapes =
                || ["\\ud", "\\uD", "\\/"].iter().any(|escape| body.contains(escape));
            if is_removed {
                out.push_str(head);
            } else if *is_changed || (is_json && has_json_escapes()) {
                out.push_str(head);
                out.push_str(if body.starts_with("---") && head.is_empty() { "---\n" } else { "" });
                out.push_str(&yaml::write_with_comments(root));
            } else {
                out.push_str(piece.text);
            }
        }
        out
    }
}

/// Replaces an object with `node`, or removes it if that is null. `items` leads from `target` through
/// nested Lists to the object. Returns whether that made a difference.
fn replace(target: &mut Node, items: &[usize], mut node: Node) -> bool {
    match *items {
        [] => {
            let differs = *target != node;
            node.keep_comments_of(target);
            *target = node;
            differs
        }
        [index] if node.is_null() => {
            let items = target.entry(&["items"]);
            let removed = items.list_mut().remove(index);
            items.keep_comments_in(&removed);
            true
        }
        [index, ref rest @ ..] => {
            replace(&mut target.entry(&["items"]).list_mut()[index], rest, node)
        }
    }
}
