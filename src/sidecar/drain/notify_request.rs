//! The requests with which `probeshim hook --notify` takes part in a drain. Each is for `/drained`,
//! with a query. Pure.

/// What the wrapper of a container's own preStop hook tells the sidecar, under `notify: hook`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NotifyRequest {
    /// The own hook has not ended. The wrapper keeps this request open until it has, so the sidecar
    /// also learns of a hook that ends with its whole container.
    Pending,
    /// It is answered when the own hook is to run.
    Turn,
    /// The own hook has ended. It is answered when the drain is over.
    Ended { passed: bool },
}

impl NotifyRequest {
    const ALL: [Self; 4] =
        [Self::Pending, Self::Turn, Self::Ended { passed: true }, Self::Ended { passed: false }];

    pub(crate) fn query(self) -> &'static str {
        match self {
            Self::Pending => "notify=pending",
            Self::Turn => "notify=turn",
            Self::Ended { passed: true } => "notify=passed",
            Self::Ended { passed: false } => "notify=failed",
        }
    }

    pub(crate) fn from_query(query: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|request| request.query() == query)
    }
}
