//! The result type of adoption, whose error is a sentence for the user.

/// A value, or the reason why the probe is left as it is. The reason is only ever shown.
pub(crate) type OrReason<T> = Result<T, String>;
