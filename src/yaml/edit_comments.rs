//! Adds comments to a tree, and keeps those of a manifest from being lost when it is edited.

use std::collections::{HashMap, HashSet};

use super::comment::Comment;
use super::tree::{Node, Value};
use super::write::is_printable;

impl Node {
    /// Adds a line of comment above this value. No character in `text` can end the comment.
    pub(crate) fn add_comment(&mut self, text: &str) {
        let printable = text.chars().map(|c| if is_printable(c) { c } else { ' ' });
        let text = std::iter::once(' ').chain(printable).collect();
        self.add_above(vec![Comment { line: 0, text }]);
    }

    /// Takes over each comment of `original` that edits have lost, as near its place as can be.
    pub(crate) fn keep_comments_of(&mut self, original: &Node) {
        let mut lost = HashSet::new();
        original.each_comment(&mut |comment| _ = lost.insert(comment));
        if lost.is_empty() {
            return;
        }
        self.each_comment(&mut |comment| _ = lost.remove(comment));
        self.restore(original, &mut lost);
    }

    /// Puts every comment of a value that is gone above this one.
    pub(crate) fn keep_comments_in(&mut self, removed: &Node) {
        removed.each_comment(&mut |comment| self.add_above(vec![comment.clone()]));
    }

    /// Walks this tree beside `original`, and puts each `lost` comment back on its value. The
    /// comments of a value that is gone go above its parent.
    fn restore<'a>(&mut self, original: &'a Node, lost: &mut HashSet<&'a Comment>) {
        if lost.is_empty() {
            return;
        }
        if let Some(own) = &original.comments {
            let mut only_lost = |all: &'a [Comment]| -> Vec<Comment> {
                all.iter().filter(|comment| lost.remove(comment)).cloned().collect()
            };
            self.add_above(only_lost(&own.above));
            self.add_beside(only_lost(own.beside.as_slice()).pop());
            self.add_below(only_lost(&own.below));
        }
        let mut of_removed_values = Vec::new();
        let mut follow = |old: &'a Node, new: Option<&mut Node>| match new {
            Some(new) => new.restore(old, lost),
            None => old
                .each_comment(&mut |comment| of_removed_values.extend(lost.take(comment).cloned())),
        };
        match (&original.value, &mut self.value) {
            (Value::Map(old), Value::Map(new)) => {
                old.iter().for_each(|(key, node)| follow(node, new.get_mut(key)));
            }
            (Value::List(old), Value::List(new)) => {
                // An item keeps its line when others are put before it.
                let indices: HashMap<_, _> = new.iter().map(|item| item.line).zip(0..).collect();
                for item in old {
                    follow(item, indices.get(&item.line).map(|&index: &usize| &mut new[index]));
                }
            }
            _ => original.children().for_each(|child| follow(child, None)),
        }
        self.add_above(of_removed_values);
    }

    pub(super) fn add_above(&mut self, comments: Vec<Comment>) {
        if !comments.is_empty() {
            self.comments.get_or_insert_default().above.extend(comments);
        }
    }

    /// Puts `comment` at the end of this value's line. A comment that is already there moves above.
    pub(super) fn add_beside(&mut self, comment: Option<Comment>) {
        if let Some(comment) = comment {
            let comments = self.comments.get_or_insert_default();
            comments.above.extend(comments.beside.replace(comment));
        }
    }

    pub(super) fn add_below(&mut self, comments: Vec<Comment>) {
        if !comments.is_empty() {
            self.comments.get_or_insert_default().below.extend(comments);
        }
    }

    /// Calls `visit` with each comment of this value and of all below it.
    pub(super) fn each_comment<'a>(&'a self, visit: &mut dyn FnMut(&'a Comment)) {
        self.comments.iter().flat_map(|comments| comments.iter()).for_each(&mut *visit);
        self.children().for_each(|child| child.each_comment(visit));
    }

    /// Drops every comment but those that tools read. It is for the copy that an alias makes, in
    /// which a marked value has to be updated along with the first.
    pub(super) fn keep_only_markers(&mut self) {
        let beside = self.comments.take().and_then(|comments| comments.beside);
        self.add_beside(beside.filter(Comment::is_marker));
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(Node::keep_only_markers),
            Value::Map(map) => map.values_mut().for_each(Node::keep_only_markers),
            Value::Scalar(_) => {}
        }
    }
}
