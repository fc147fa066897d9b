//! Chooses the sidecar's image, and refuses one that is older than this program.
//!
//! An older sidecar would ignore some of what wiring tells it, and the pod would drain wrongly.

use super::earlier::Earlier;
use super::request::Options;
use crate::wiring::record::stored::WiredBy;
use crate::wiring::record::version::Version;
use crate::wiring::{Refusal, Result};

const DEFAULT_IMAGE: &str = concat!("probeshim:", env!("CARGO_PKG_VERSION"));

/// Refuses the image that the options name, if its tag is an older version. `how` tells the
/// user where to name another.
pub(crate) fn refuse_older_tag(options: &Options, how: &str) -> Result<()> {
    match options.image.as_deref().filter(|image| has_older_tag(image)) {
        Some(image) => Err(Refusal::new(format!(
            "the sidecar's image {image} is older than this wiring; name one of {} or later with {how}",
            Version::current()
        ))),
        None => Ok(()),
    }
}

pub(super) fn has_older_tag(image: &str) -> bool {
    Version::of_image(image).is_some_and(|version| version < Version::current())
}

/// The image that the options name, or else the one that the workload has, or else the default.
pub(crate) fn choose<'a>(options: &'a Options, earlier: Option<&Earlier<'a>>) -> Result<&'a str> {
    if let Some(image) = &options.image {
        return Ok(image);
    }
    let Some(earlier) = earlier else { return Ok(DEFAULT_IMAGE) };
    let Some(kept) = earlier.sidecar.image() else { return Ok(DEFAULT_IMAGE) };
    // A tag such as `latest` does not say which version it is, but the wiring beside it does.
    let is_of_earlier_wiring = match earlier.record.wired_by {
        WiredBy::Inject(version) | WiredBy::Chart(version) => version < Version::current(),
        WiredBy::Hand => false,
    };
    if is_of_earlier_wiring || has_older_tag(kept) {
        return Err(earlier.workload.object.refusal(format_args!(
            "its sidecar's image {kept} is kept from an earlier release; name one of {} or later with --image",
            Version::current()
        )));
    }
    Ok(kept)
}

/// The warning for a run that gave a workload the default image.
pub(crate) fn no_image_warning() -> String {
    format!(
        "no image is published, so {DEFAULT_IMAGE} works only where it is preloaded; build and push one, and name it with --image"
    )
}
