//! Applies the annotations of a workload's own pod template to the options that it is wired with.

use super::image;
use super::request::{Options, Request};
use crate::wiring::Result;
use crate::wiring::contract::annotations::{self, Choices, Holder};
use crate::wiring::contract::conventions::IMAGE_ANNOTATION;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::workload::Workload;

/// What a pod's annotations choose. It is refused if any of them is wrong.
pub(super) fn choices(workload: &Workload) -> Result<Choices> {
    let (mut choices, mistakes) = Choices::read(workload.pod_template().annotations(), Holder::Pod);
    if let Some(mistake) = mistakes.first() {
        return Err(workload.object.refusal(&mistake.why).of_config());
    }
    // As in any refusal, only an object from a file is named. A pod in admission may have no name.
    if workload.object.is_from_file() {
        choices.config = choices.config.map(|config| config.within(workload.object));
        choices.recipe = choices.recipe.map(|config| config.within(workload.object));
    }
    Ok(choices)
}

/// A warning for each of a pod's annotations that looks like probeshim's, but is not.
pub(super) fn unknown<'a>(workload: &Workload<'a>) -> impl Iterator<Item = String> + use<'a> {
    let unknown = annotations::unknown(workload.pod_template().annotations(), Holder::Pod);
    unknown.take(annotations::MOST_WARNINGS).map(|it| it.why)
}

/// Puts the pod's image and resources into `options`. They give way to this run's flags, and win
/// over what an earlier run left.
pub(super) fn apply(
    request: &Request,
    workload: &Workload,
    options: &mut Options,
    plan: &mut Plan,
) -> Result<()> {
    let own = choices(workload)?;
    if let Some(image) = own.image {
        if *options.image.get_or_insert_with(|| image.clone()) != image {
            plan.warnings.push(format!("--image wins over its annotation {IMAGE_ANNOTATION}"));
        }
        let how = format!("--image or {IMAGE_ANNOTATION}");
        image::refuse_older_tag(options, &how)
            .map_err(|why| workload.object.refusal(why).of_config())?;
    }
    if let Some(resources) = own.resources {
        let flags = request.options.resources.clone().unwrap_or_default();
        let remembered = options.resources.take().unwrap_or_default();
        options.resources = Some(flags.or(&resources).or(&remembered));
    }
    Ok(())
}
