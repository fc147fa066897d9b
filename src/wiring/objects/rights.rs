//! The rights that a wired pod needs, where wiring cannot grant them.

/// What a pod's service account must be allowed to do.
pub struct NeededRights {
    /// The one of the plan's warnings that lists them.
    pub warning: String,
    pub all: Vec<NeededRight>,
}

pub struct NeededRight {
    /// As in `get deployments.apps web in its namespace`.
    pub words: String,
    /// The `spec` of a SubjectAccessReview that asks for it, without the user.
    pub review: serde_json::Value,
    /// Whether only Events need it, so that no check fails without it.
    pub is_for_events: bool,
}
