//! Reads typed values out of the YAML tree, and names the place when one does not fit.

use std::time::Duration;

pub(crate) use super::duration::parse_duration;
use super::problem::Problem;
use super::settings::Setting;
use super::tree::{Kind, Node};
use crate::support::spelling::nearest;
use crate::support::text::one_line;

/// The result of reading a part of a config.
pub(crate) type Read<T> = Result<T, Problem>;

/// A node and the keys that lead to it, so that an error can name its place.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub node: &'a Node,
    key: String,
}

impl<'a> Field<'a> {
    pub(crate) fn root(node: &'a Node) -> Self {
        Self { node, key: String::new() }
    }

    /// A field at the same place that holds another value, such as a default.
    pub(crate) fn holding<'b>(&self, node: &'b Node) -> Field<'b> {
        Field { node, key: self.key.clone() }
    }

    /// A problem at this field's line and key.
    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { line: self.node.line, key: self.key.clone(), message: message.into() }
    }

    /// Fails with a problem at this field.
    pub(crate) fn refuse<T>(&self, message: impl Into<String>) -> Read<T> {
        Err(self.problem(message))
    }

    pub(crate) fn get(&self, key: &str) -> Option<Self> {
        self.node.get(key).map(|node| self.child(key, node))
    }

    /// The field under `key`, which must be there.
    pub(crate) fn require(&self, key: &str) -> Read<Self> {
        self.get(key).ok_or_else(|| self.problem(format!("{key} is missing")))
    }

    /// Reads `key` if it is there.
    pub(crate) fn read<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Self) -> Read<T>,
    ) -> Read<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }

    /// The keys of a map, each with its field. Anything but a map is refused.
    pub(crate) fn entries(&self) -> Read<impl Iterator<Item = (&'a str, Self)>> {
        let map =
            self.node.as_map().ok_or_else(|| self.problem("expected a map of keys and values"))?;
        let mut previous: Option<&Node> = None;
        Ok(map.iter().map(move |(key, node)| {
            // Between braces a comma ends a value, and the rest of it becomes a key that has none.
            // That key may be part of a secret, so errors must not name it.
            let follows_a_scalar =
                previous.is_some_and(|it| it.line == node.line && it.as_scalar().is_some());
            previous = Some(node);
            let shown = if follows_a_scalar && is_blank(node) {
                "(the text after a comma)"
            } else {
                key.as_str()
            };
            (key.as_str(), self.child(shown, node))
        }))
    }

    /// Refuses all but a map of these keys: a misspelt rule must not become one that always passes.
    pub(crate) fn allow_only(&self, known: &[Setting]) -> Read<()> {
        let is_known = |key: &str| known.iter().any(|setting| setting.key == key);
        match self.entries()?.find(|(key, _)| !is_known(key)) {
            Some((key, field)) => Err(field.unknown_key(key, known)),
            None => Ok(()),
        }
    }

    /// The problem that this field's `key` is none of the `known` ones. It suggests the nearest.
    pub(crate) fn unknown_key(&self, key: &str, known: &[Setting]) -> Problem {
        let known: Vec<_> = known.iter().map(|setting| setting.key).collect();
        match nearest(key, known.iter().copied()).first() {
            Some(meant) => self.problem(format!("unknown key; did you mean {meant}?")),
            None => self.problem(format!("unknown key; the keys here are {}", known.join(", "))),
        }
    }

    /// The fields of a list's items. Anything but a list is refused.
    pub(crate) fn items(&self) -> Read<impl Iterator<Item = Self>> {
        let items = self.node.as_list().ok_or_else(|| self.problem("expected a list"))?;
        let item = |(index, node)| Self { node, key: format!("{}[{index}]", self.key) };
        Ok(items.iter().enumerate().map(item))
    }

    /// A list's items, or a lone value as a list of one.
    pub(crate) fn one_or_more(&self) -> Read<Vec<Self>> {
        match self.node.as_list() {
            Some([]) => self.refuse("must not be empty"),
            Some(_) => Ok(self.items()?.collect()),
            None => Ok(vec![self.clone()]),
        }
    }

    /// The text of any scalar but null.
    pub(crate) fn text(&self) -> Read<&'a str> {
        match self.node.as_text() {
            Some(text) => Ok(text),
            None if self.node.is_null() => self.refuse("has no value"),
            None => self.refuse("expected text; quote a value that starts with [ or {"),
        }
    }

    /// Text that must not be empty.
    pub(crate) fn filled_text(&self) -> Read<&'a str> {
        match self.text()? {
            "" => self.refuse("must not be empty"),
            text => Ok(text),
        }
    }

    /// Runs `parse` on the field's text, and places its error at this field.
    pub(crate) fn parse<T>(&self, parse: impl FnOnce(&'a str) -> Result<T, String>) -> Read<T> {
        parse(self.text()?).map_err(|message| self.problem(message))
    }

    pub(crate) fn boolean(&self) -> Read<bool> {
        let text = self.node.as_text().unwrap_or_default().to_ascii_lowercase();
        text.parse().map_err(|_| self.problem("expected true or false"))
    }

    /// Reads a whole number of type `T`. The error says that `what` was expected.
    pub(crate) fn whole_number<T: std::str::FromStr>(&self, what: &str) -> Read<T> {
        let text = self.node.as_text().unwrap_or_default();
        text.parse().map_err(|_| self.problem(format!("expected {what}")))
    }

    pub(crate) fn duration(&self) -> Read<Duration> {
        self.parse(parse_duration)
    }

    pub(crate) fn positive_duration(&self) -> Read<Duration> {
        match self.duration()? {
            Duration::ZERO => self.refuse("must be longer than 0s"),
            duration => Ok(duration),
        }
    }

    /// Whether nothing at all follows the key, as opposed to a written `null`.
    pub(crate) fn is_blank(&self) -> bool {
        is_blank(self.node)
    }

    /// The field of `node`, which is under `key` in this one.
    fn child(&self, key: &str, node: &'a Node) -> Self {
        let dot = if self.key.is_empty() { "" } else { "." };
        // Without its space or quotes, `url:VALUE` or `token=VALUE` is read as one key. The value
        // may be a secret, so it is left out.
        let shown = match key.find([':', '=']) {
            Some(at) => &format!("{}…", &key[..=at]),
            None => key,
        };
        Self { node, key: [&*self.key, dot, &one_line(shown, 64)].concat() }
    }
}

fn is_blank(node: &Node) -> bool {
    node.as_scalar().is_some_and(|scalar| scalar.kind == Kind::Null && scalar.text.is_empty())
}
