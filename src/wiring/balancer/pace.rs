//! How long a drain must last for a pod behind a balancer.

/// A drain's `delay` and `timeout` in seconds, for a config that sets neither.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// How long the balancer may go on sending to a deleted pod. The drain waits this long in any
    /// case, since it cannot tell sparse requests from none.
    pub delay: u64,
    /// At least twice the delay, since with `notify` or `idleWhen` the wait for traffic to end
    /// gets only half of it.
    pub timeout: u64,
}

impl Pace {
    /// The longer of the two delays, with the longer of the two timeouts.
    pub(super) fn slower(self, other: Self) -> Self {
        Self { delay: self.delay.max(other.delay), timeout: self.timeout.max(other.timeout) }
    }
}
