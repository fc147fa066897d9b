//! A timeout that counts only the time in which this process was running.
//!
//! The sidecar can be stalled by CPU throttling, a frozen cgroup or a paused VM. A deadline that
//! passes meanwhile says nothing about the app, which may not even have been asked yet. So the wait
//! is cut into slices, and a slice that ends late shows a stall, which is added to the deadline.

use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

/// A timeout has at least this many slices. The work gets a turn in each, however throttled the
/// process is.
const LEAST_SLICES: u32 = 16;
/// A stall that ends within its slice goes unnoticed, so slices are kept short.
const LONGEST_SLICE: Duration = Duration::from_millis(100);
/// A timer may fire this late in a process that was never stalled.
const TIMER_SLACK: Duration = Duration::from_millis(5);

/// How some work ended under [`timeout_while_running`].
pub(crate) struct Timed<T> {
    /// `None` if the time ran out.
    pub output: Option<T>,
    /// How long the process was seen to be stalled meanwhile.
    pub stalled: Duration,
}

/// Shows work that runs under [`timeout_with_countdown`] how much of its time is left.
#[derive(Default)]
pub(crate) struct Countdown(Mutex<Option<Slice>>);

/// The slice of a timeout that is under way.
#[derive(Clone, Copy)]
struct Slice {
    end: Instant,
    left_after: Duration,
}

impl Countdown {
    /// Returns the time that is left, which a stall does not use up.
    pub(crate) fn left(&self) -> Duration {
        self.0.lock().map_or(Duration::ZERO, |slice| {
            slice.end.saturating_duration_since(Instant::now()) + slice.left_after
        })
    }
}

/// Runs `work` until it ends, or until the process has run for `allowed`.
pub(crate) async fn timeout_while_running<F: Future>(
    allowed: Duration,
    work: F,
) -> Timed<F::Output> {
    timeout_with_countdown(allowed, &Countdown::default(), work).await
}

/// Does [`timeout_while_running`], and keeps `countdown` up to date for the work to read.
pub(crate) async fn timeout_with_countdown<F: Future>(
    allowed: Duration,
    countdown: &Countdown,
    work: F,
) -> Timed<F::Output> {
    let mut work = pin!(work);
    let full_slice = (allowed / LEAST_SLICES).clamp(Duration::from_millis(1), LONGEST_SLICE);
    let mut slice_end = Instant::now();
    let mut left = allowed;
    let mut stalled = Duration::ZERO;
    let mut has_had_extra_slice = false;
    loop {
        let slice = left.min(full_slice);
        left -= slice;
        slice_end += slice;
        *countdown.0.lock() = Some(Slice { end: slice_end, left_after: left });
        let output = timeout_at(slice_end, &mut work).await.ok();

        let lateness = slice_end.elapsed();
        if lateness > TIMER_SLACK {
            stalled += lateness;
            slice_end += lateness;
            // After a stall, timers fire before the event loop has looked at the sockets. So an
            // answer that arrived during the last slice needs one more to be seen.
            if left.is_zero() && !has_had_extra_slice {
                left = full_slice;
                has_had_extra_slice = true;
            }
        }
        if output.is_some() || left.is_zero() {
            return Timed { output, stalled };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::{advance, sleep};

    use super::*;

    const ALLOWED: Duration = Duration::from_millis(800);

    #[tokio::test(start_paused = true)]
    async fn with_no_stall_it_ends_on_time() {
        let start = Instant::now();
        let timed = timeout_while_running(ALLOWED, pending::<()>()).await;
        assert_eq!((timed.output, timed.stalled, start.elapsed()), (None, Duration::ZERO, ALLOWED));
    }

    #[tokio::test(start_paused = true)]
    async fn a_stall_of_any_length_at_any_time_is_not_counted() {
        for (before, stall, after) in
            [(0, 790, 700), (0, 1000, 700), (400, 390, 300), (790, 999, 9)]
        {
            let work = async {
                sleep(Duration::from_millis(before)).await;
                advance(Duration::from_millis(stall)).await;
                sleep(Duration::from_millis(after)).await;
            };
            let timed = timeout_while_running(ALLOWED, work).await;
            assert!(timed.output.is_some(), "a stall of {stall} ms after {before} ms");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn it_ends_even_if_every_slice_is_late() {
        let work = async {
            for _ in 0..100 {
                advance(Duration::from_secs(1)).await;
            }
        };
        assert_eq!(timeout_while_running(ALLOWED, work).await.output, None);
    }
}
