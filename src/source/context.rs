//! The limits and the state of one fetch, which a client works with.

use std::sync::Arc;
use std::time::Duration;

use super::buffer::{Buffer, PartialBody};
use crate::net::head::HeadLimits;
use crate::net::transport::Transport;
use crate::rules::observation::Observation;
use crate::support::deadline::Countdown;
use crate::support::memory_budget::MemoryBudget;

/// How long a fetch may take, and how much of the answer it keeps.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub timeout: Duration,
    pub max_body: usize,
    /// Whether any rule looks at the body.
    pub reads_body: bool,
    /// Whether any rule looks at a header.
    pub reads_headers: bool,
}

/// What a client has to work with during a fetch, and where it notes how far it has come.
pub(crate) struct FetchContext {
    pub transport: Transport,
    pub limits: Limits,
    /// How much of the fetch's timeout is left.
    pub countdown: Arc<Countdown>,
    pub budget: MemoryBudget,
    /// The status and headers, once they have arrived. They are judged even if the body fails.
    pub head: Option<Observation>,
    /// Whether the server has answered only once `head` is set. An HTTP/2 server sends its settings
    /// even while the app behind it hangs, so there other bytes prove nothing.
    pub awaits_head: bool,
    /// Whether the request is sent only for its effect, as for `drain.notify`.
    pub ignores_reply: bool,
    /// Set if the start of a body is wanted even when the rest does not arrive.
    pub(super) partial_body: Option<PartialBody>,
}

impl Limits {
    /// For a request of probeshim's own, whose caller reads the body and sets the deadline.
    pub(super) fn for_own_request(max_body: usize) -> Self {
        Self { timeout: Duration::MAX, max_body, reads_body: true, reads_headers: false }
    }
}

impl FetchContext {
    pub(crate) fn new(limits: Limits, budget: MemoryBudget) -> Self {
        Self {
            transport: Transport::default(),
            limits,
            countdown: Arc::default(),
            budget,
            head: None,
            awaits_head: false,
            ignores_reply: false,
            partial_body: None,
        }
    }

    /// An empty buffer that is held to this fetch's limits.
    pub(crate) fn buffer(&self) -> Buffer {
        let mut buffer = Buffer::new(self.limits.max_body, &self.budget);
        buffer.partial_body.clone_from(&self.partial_body);
        buffer
    }

    /// The limits for the head of an HTTP answer.
    pub(crate) fn head_limits(&self) -> HeadLimits<'_> {
        HeadLimits { budget: &self.budget, keeps_all_headers: self.limits.reads_headers }
    }
}
