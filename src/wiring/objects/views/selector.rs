//! A label selector, as workloads and NetworkPolicies have.

use super::key;
use super::metadata::StringMap;
use super::view::{texts, view};
use crate::yaml::Node;

view! {
    /// Conditions on labels, in `matchLabels` and `matchExpressions`.
    LabelSelector
}

impl<'a> LabelSelector<'a> {
    /// Reads the `selector` in a workload's `spec`, if that has `matchLabels`.
    pub(crate) fn of_workload(spec: &'a Node) -> Option<Self> {
        let selector = spec.get(key::SELECTOR)?;
        selector.get(key::MATCH_LABELS).map(|_| Self(selector))
    }

    /// Makes a selector for whatever has all of these labels.
    pub(crate) fn build(labels: StringMap) -> Node {
        Node::map([(key::MATCH_LABELS, labels.node().clone())])
    }

    pub(crate) fn match_labels(self) -> StringMap<'a> {
        StringMap::new(self.0.at(&[key::MATCH_LABELS]))
    }

    /// Whether an object with these labels meets every condition.
    pub(crate) fn matches(self, labels: StringMap) -> bool {
        let expressions = self.0.at(&[key::MATCH_EXPRESSIONS]).items();
        labels.includes(self.match_labels())
            && expressions.iter().all(|expression| holds(expression, labels))
    }
}

/// Whether one entry of `matchExpressions` holds for these labels.
fn holds(expression: &Node, labels: StringMap) -> bool {
    holds_for(expression, expression.text(key::KEY).and_then(|name| labels.get(name)))
}

/// Whether an entry of `matchExpressions` holds, given the value of what it asks about.
pub(super) fn holds_for(expression: &Node, value: Option<&str>) -> bool {
    let is_listed = value.is_some_and(|value| texts(expression, key::VALUES).contains(&value));
    match expression.text(key::OPERATOR) {
        Some("In") => is_listed,
        Some("NotIn") => !is_listed,
        Some("Exists") => value.is_some(),
        // The only other operator is `DoesNotExist`.
        _ => value.is_none(),
    }
}
