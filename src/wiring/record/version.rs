//! Versions of probeshim, as a record or an image's tag gives them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version {
    major: u64,
    minor: u64,
    patch: u64,
}

impl Version {
    pub(crate) const fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self { major, minor, patch }
    }

    /// The version of this program.
    pub(crate) fn current() -> Self {
        Self::parse(env!("CARGO_PKG_VERSION")).unwrap_or(Self::new(0, 0, 0))
    }

    /// Reads `1.2.3`, with or without a `v` before it and a suffix such as `-arm64` after it.
    /// `1.2` stands for the newest patch of that release, as it does in an image's tag.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix('v').unwrap_or(text).split(['-', '+', '_']).next()?;
        let numbers: Option<Vec<u64>> = numbers.split('.').map(|part| part.parse().ok()).collect();
        match numbers?[..] {
            [major, minor] => Some(Self::new(major, minor, u64::MAX)),
            [major, minor, patch] => Some(Self::new(major, minor, patch)),
            _ => None,
        }
    }

    /// The version in an image's tag. `None` for a tag such as `latest`, or a bare digest.
    pub(crate) fn of_image(image: &str) -> Option<Self> {
        let without_digest = image.split('@').next()?;
        // A colon before the last slash is that of a registry's port.
        let (_, tag) = without_digest.rsplit('/').next()?.split_once(':')?;
        Self::parse(tag)
    }

    /// Whether it is of a later release than `other`. Patches do not change what is stored.
    pub(crate) fn is_of_later_release_than(self, other: Self) -> bool {
        (self.major, self.minor) > (other.major, other.minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}
