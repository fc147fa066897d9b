//! The nodes that a pod requires or prefers.

use super::key;
use super::selector::holds_for;
use super::view::{List, texts, view};

view! {
    /// The `nodeAffinity` of a pod.
    NodeAffinity
}

impl<'a> NodeAffinity<'a> {
    /// The conditions of each required term. A node must meet all those of any one term.
    pub(crate) fn required(self) -> impl Iterator<Item = List<'a, NodeCondition<'a>>> {
        let terms = self.0.at(&[key::REQUIRED_DURING_SCHEDULING, key::NODE_SELECTOR_TERMS]);
        terms.items().iter().map(|term| List::under(term, key::MATCH_EXPRESSIONS))
    }

    /// The conditions of each preferred term.
    pub(crate) fn preferred(self) -> impl Iterator<Item = List<'a, NodeCondition<'a>>> {
        let terms = self.0.at(&[key::PREFERRED_DURING_SCHEDULING]).items().iter();
        terms.map(|term| List::under(term.at(&[key::PREFERENCE]), key::MATCH_EXPRESSIONS))
    }
}

view! {
    /// A condition on one label of a node.
    NodeCondition
}

impl<'a> NodeCondition<'a> {
    pub(crate) fn label(self) -> &'a str {
        self.0.text(key::KEY).unwrap_or_default()
    }

    /// Whether a node meets it if its label has this value, or with `None` if it lacks the label.
    pub(crate) fn holds_for(self, value: Option<&str>) -> bool {
        holds_for(self.0, value)
    }

    /// Whether it names this value of the label.
    pub(crate) fn lists(self, value: &str) -> bool {
        texts(self.0, key::VALUES).contains(&value)
    }
}
