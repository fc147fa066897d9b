//! Judges an edit of a workload's or a Namespace's annotations, for a validating webhook.

use super::image::has_older_tag;
use crate::wiring::contract::annotations::{self, Holder, Mistake};
use crate::wiring::contract::conventions::IMAGE_ANNOTATION;
use crate::wiring::objects::views::StringMap;
use crate::yaml::Node;

/// What is wrong with an edit. Its texts are safe to print.
pub struct EditFaults {
    /// The mistakes that the edit brings in, for which it is refused.
    pub mistakes: Vec<String>,
    /// The unknown annotations that it adds or changes, and the risk of an image that it names.
    pub warnings: Vec<String>,
}

/// Compares the annotations before and after an edit. `old` is null for a new object.
///
/// A mistake that was there before is not this edit's, so it stops no other change.
pub fn check_edit(old: &serde_json::Value, new: &serde_json::Value, holder: Holder) -> EditFaults {
    let nodes = [old, new].map(Node::from);
    let [old, new] = nodes.each_ref().map(StringMap::new);
    let is_changed = |it: &Mistake| old.get(&it.annotation) != new.get(&it.annotation);
    let mut mistakes = annotations::mistakes(new, holder);
    // An edit of one annotation can make another wrong, as a config does a recipe.
    if !mistakes.iter().all(is_changed) {
        let earlier = annotations::mistakes(old, holder);
        mistakes.retain(|it| is_changed(it) || !earlier.contains(it));
    }
    let unknown = annotations::unknown(new, holder).filter(is_changed);
    let unknown = unknown.take(annotations::MOST_WARNINGS).map(|it| it.why);
    let image = new.get(IMAGE_ANNOTATION).filter(|image| old.get(IMAGE_ANNOTATION) != Some(image));
    EditFaults {
        mistakes: mistakes.into_iter().map(|it| it.why).collect(),
        warnings: unknown.chain(image.map(risk_of_image)).collect(),
    }
}

/// What a new image may do to pods. No webhook can test a pull, which needs a node's credentials.
fn risk_of_image(image: &str) -> String {
    let risk = if has_older_tag(image.trim()) {
        "this version is older than the injector, so new pods get no sidecar; name a newer one"
    } else {
        "new pods will not start unless they can pull this image; run `kubectl probeshim precheck` before you restart any"
    };
    format!("{IMAGE_ANNOTATION}: {risk}")
}
