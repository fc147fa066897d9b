//! What a namespace allows its pods: LimitRanges and ResourceQuotas.

use super::key;
use super::resources::Quantities;
use super::selector::holds_for;
use super::view::{List, texts, view};
use crate::yaml::Node;

view! {
    /// One entry of a LimitRange's `limits`.
    LimitRangeItem
}

impl<'a> LimitRangeItem<'a> {
    /// The entries in the `spec` of a LimitRange.
    pub(crate) fn all_in(spec: &'a Node) -> List<'a, Self> {
        List::under(spec, key::LIMITS)
    }

    pub(crate) fn is_for_container(self) -> bool {
        self.0.text(key::TYPE) == Some("Container")
    }

    pub(crate) fn is_for_pod(self) -> bool {
        self.0.text(key::TYPE) == Some("Pod")
    }

    /// The amounts under one of its keys, such as [`key::MAX`].
    pub(crate) fn amounts(self, field: &str) -> Quantities<'a> {
        Quantities::new(self.0.at(&[field]))
    }
}

view! {
    /// A whole ResourceQuota object.
    ResourceQuota
}

impl<'a> ResourceQuota<'a> {
    pub(crate) fn hard(self) -> Quantities<'a> {
        Quantities::new(self.0.at(&[key::SPEC, key::HARD]))
    }

    /// What the namespace uses. Only a live quota says.
    pub(crate) fn used(self) -> Quantities<'a> {
        Quantities::new(self.0.at(&[key::STATUS, key::USED]))
    }

    /// Whether it counts a pod. `value_of` gives the pod's value for each scope that the pod is in.
    pub(crate) fn counts<'v>(self, value_of: impl Fn(&str) -> Option<&'v str>) -> bool {
        let spec = self.0.at(&[key::SPEC]);
        let expressions = spec.at(&[key::SCOPE_SELECTOR, key::MATCH_EXPRESSIONS]).items();
        texts(spec, key::SCOPES).into_iter().all(|scope| value_of(scope).is_some())
            && expressions
                .iter()
                .all(|it| holds_for(it, it.text(key::SCOPE_NAME).and_then(&value_of)))
    }
}
