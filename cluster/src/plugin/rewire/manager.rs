//! Tells whether Helm, Argo CD or Flux manages an object. Pure.

use std::fmt;

use serde_json::Value;

use crate::plugin::printable::printable;

/// A label or an annotation that a tool puts on the objects that it manages.
struct Mark {
    tool: &'static str,
    /// `label` or `annotation`.
    place: &'static str,
    key: &'static str,
    /// The value that it must have, if other tools use the same key.
    value: Option<&'static str>,
}

/// Helm comes last, because Argo CD and Flux also install charts.
const MARKS: [Mark; 6] = [
    Mark { tool: "Argo CD", place: "label", key: "argocd.argoproj.io/instance", value: None },
    Mark {
        tool: "Argo CD",
        place: "annotation",
        key: "argocd.argoproj.io/tracking-id",
        value: None,
    },
    Mark { tool: "Flux", place: "label", key: "helm.toolkit.fluxcd.io/name", value: None },
    Mark { tool: "Flux", place: "label", key: "kustomize.toolkit.fluxcd.io/name", value: None },
    Mark { tool: "Helm", place: "label", key: "app.kubernetes.io/managed-by", value: Some("Helm") },
    Mark { tool: "Helm", place: "annotation", key: "meta.helm.sh/release-name", value: None },
];

/// The tool that manages an object. It displays with the label or annotation that shows so.
pub struct Manager<'a> {
    mark: &'static Mark,
    value: &'a str,
}

impl<'a> Manager<'a> {
    pub fn of(object: &'a Value) -> Option<Self> {
        MARKS.iter().find_map(|mark| {
            let value = object["metadata"][format!("{}s", mark.place)][mark.key].as_str()?;
            mark.value.is_none_or(|wanted| wanted == value).then_some(Self { mark, value })
        })
    }
}

impl fmt::Display for Manager<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Mark { tool, place, key, .. } = self.mark;
        write!(f, "{tool} (it has the {place} {key}={})", printable(self.value))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_outermost_tool_is_named() {
        let helm = "app.kubernetes.io/managed-by";
        for (metadata, expected) in [
            (json!({"labels": {helm: "Helm"}}), Some("Helm (it has the label app.k")),
            (json!({"annotations": {"meta.helm.sh/release-name": "a"}}), Some("Helm")),
            (json!({"labels": {helm: "Helm", "helm.toolkit.fluxcd.io/name": "a"}}), Some("Flux")),
            (json!({"labels": {"kustomize.toolkit.fluxcd.io/name": "a"}}), Some("Flux")),
            (json!({"labels": {"argocd.argoproj.io/instance": "a"}}), Some("Argo CD")),
            (json!({"annotations": {"argocd.argoproj.io/tracking-id": "a"}}), Some("Argo CD")),
            (json!({"labels": {helm: "kustomize", "app.kubernetes.io/instance": "a"}}), None),
            (json!({}), None),
        ] {
            let found = Manager::of(&json!({"metadata": metadata})).map(|it| it.to_string());
            match (&found, expected) {
                (Some(found), Some(expected)) => assert!(found.starts_with(expected), "{found}"),
                _ => assert_eq!(found.as_deref(), expected, "{metadata}"),
            }
        }
    }
}
