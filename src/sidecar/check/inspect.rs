//! Fetches a check's source once, and evaluates its rules on the answer. That is an inspection. It
//! knows nothing of earlier verdicts.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use http::header::RETRY_AFTER;

use crate::config::Check;
use crate::net::worker::Worker;
use crate::rules::LastValues;
use crate::rules::observation::Observation;
use crate::rules::time::Moment;
use crate::rules::verdict::{Probe, Verdict, Verdicts};
use crate::source::{Fetcher, Shared};
use crate::support::deadline::timeout_while_running;
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::memory;

/// A body up to this size leaves no memory worth giving back.
const SMALL_BODY: usize = 16 << 10;
/// Once its rules have taken longer than this, a check is always judged on a worker thread.
const LONGEST_INLINE_JUDGING: Duration = Duration::from_millis(5);
/// How long the rules may run past the check's timeout, so that an answer that came just in time is
/// still judged.
const JUDGING_GRACE: Duration = Duration::from_millis(100);

/// Inspects one check, again and again.
pub(crate) struct Inspector {
    check: Arc<Check>,
    fetcher: Fetcher,
    /// Runs the rules on another thread, when they would hold up the probes.
    judge: Worker,
    has_slow_rules: bool,
    /// What the `changed` rules are to compare with. Until it is set, each fetch is a first sight.
    pub last_values: LastValues,
}

/// The result of one fetch.
#[derive(Clone)]
pub(crate) struct Inspection {
    pub verdicts: Verdicts,
    /// Why the fetch got no complete answer, if it did not.
    pub failure: Option<FetchErrorKind>,
    /// Set if a server that the whole fleet shares is overloaded or away.
    pub outage: Option<Outage>,
    pub started: Instant,
    pub took: Duration,
}

/// An outage of a server that the whole fleet shares, such as the API server.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outage {
    /// How long the server has asked not to be called.
    pub retry_after: Option<Duration>,
}

impl Inspector {
    pub(crate) fn new(check: Arc<Check>, shared: Shared) -> Self {
        let fetcher = Fetcher::new(check.source.clone(), check.limits(), shared);
        Self {
            fetcher,
            check,
            judge: Worker::default(),
            has_slow_rules: false,
            last_values: LastValues::default(),
        }
    }

    /// Fetches and judges once. It also returns the answer itself, for verbs that show it.
    pub(crate) async fn inspect(&mut self) -> (Inspection, Fetched<Observation>) {
        let started = Instant::now();
        // Rules that are still running on an earlier body hold its memory, so no other is read.
        let is_judge_busy = self.judge.is_busy();
        self.fetcher.limits_mut().reads_body = self.check.rules.reads_body() && !is_judge_busy;
        let (mut verdicts, seen) = match self.fetcher.fetch().await {
            Ok(observation) if is_judge_busy => {
                self.judge_head(&observation, "the rules are still running on an earlier body")
            }
            Ok(observation) => self.judge(observation, started).await,
            Err(error) => self.judge_here(Err(match &self.check.hint {
                Some(hint) => error.advising(hint),
                None => error,
            })),
        };
        let failure = match &seen {
            Ok(observation) => observation.fault.as_ref().map(|fault| fault.kind),
            Err(error) => Some(error.kind),
        };
        // A fetch that failed may have read a large part of a body first.
        if failure.is_some() || seen.as_ref().is_ok_and(|seen| seen.size() > SMALL_BODY) {
            memory::release_memory_soon();
        }
        let outage = outage(&seen, failure).filter(|_| self.check.source.kind.is_shared);
        if outage.is_some() && self.check.fail_after.is_none() {
            // A restart cannot mend the API server, however long it is away.
            self.check.rules.excuse_liveness(&mut verdicts);
        }
        (Inspection { verdicts, failure, outage, started, took: started.elapsed() }, seen)
    }

    /// Evaluates the rules on an answer: at once if that is quick, and else on the worker thread.
    async fn judge(
        &mut self,
        seen: Observation,
        started: Instant,
    ) -> (Verdicts, Fetched<Observation>) {
        // Quick work stays on the serving thread, which is cheaper than handing it over.
        let size = seen.size().max(seen.header_size());
        if self.check.weight.is_quick_on(size) && !self.has_slow_rules {
            let before = Instant::now();
            let judged = self.judge_here(Ok(seen));
            self.has_slow_rules = before.elapsed() > LONGEST_INLINE_JUDGING;
            return judged;
        }
        // If the job runs out of time or memory, the status and headers are judged without it.
        let head = seen.head(FetchErrorKind::Exhausted.because(""));
        let check = self.check.clone();
        let last_values = self.last_values.clone();
        // The job hands over the liveness verdict first, so that a slow `ready` rule cannot hide it.
        let liveness = Arc::new(OnceLock::new());
        let early = liveness.clone();
        let job = self.judge.run(move || {
            let mut scratch = seen.claim.budget().empty_claim();
            scratch.set(check.weight.scratch)?;
            let hand_over = |verdict: &Verdict| _ = early.set(verdict.clone());
            Ok((
                check.rules.judge_after(&last_values, Ok(&seen), SystemTime::now(), hand_over),
                Ok(seen),
            ))
        });
        // The rules get the time that the fetch left. Time in which the sidecar was stalled is free.
        let fetch_took = started.elapsed().saturating_sub(self.fetcher.stalled);
        let allowed = self.check.timeout.saturating_sub(fetch_took) + JUDGING_GRACE;
        let (mut verdicts, seen) = match timeout_while_running(allowed, job).await.output {
            Some(Ok(judged)) => return judged,
            Some(Err(error)) => self.judge_head(&head, &error.detail),
            None => self.judge_head(&head, "the rules took too long on this body"),
        };
        for probe in Probe::ALL.into_iter().filter(|probe| self.check.rules.is_liveness(*probe)) {
            if let (Some(verdict), Some(early)) = (&mut verdicts.lists[probe], liveness.get()) {
                verdict.clone_from(early);
            }
        }
        (verdicts, seen)
    }

    /// Judges the status and headers alone, since `why` keeps the body from being judged.
    fn judge_head(&self, seen: &Observation, why: &str) -> (Verdicts, Fetched<Observation>) {
        let fault = FetchErrorKind::Exhausted.because(why);
        let has_light_head =
            seen.status.is_some() && self.check.weight.is_quick_on(seen.header_size());
        self.judge_here(if has_light_head { Ok(seen.head(fault)) } else { Err(fault) })
    }

    /// Evaluates the rules on the calling thread.
    fn judge_here(&self, seen: Fetched<Observation>) -> (Verdicts, Fetched<Observation>) {
        (
            self.check.rules.judge_after(
                &self.last_values,
                seen.as_ref(),
                SystemTime::now(),
                |_| {},
            ),
            seen,
        )
    }
}

/// Returns an outage if the fetch shows a server that is overloaded or away. Trouble in this pod is
/// no outage.
fn outage(seen: &Fetched<Observation>, failure: Option<FetchErrorKind>) -> Option<Outage> {
    use FetchErrorKind::{Closed, Connect, Protocol, Refused, Timeout};
    match seen {
        Ok(Observation { status: Some(429 | 500..), headers, .. }) => {
            let asked = headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok());
            let retry_after = asked.and_then(|text| match text.parse() {
                Ok(seconds) => Some(Duration::from_secs(seconds)),
                Err(_) => Moment::parse(text)?.time_after(SystemTime::now()),
            });
            Some(Outage { retry_after })
        }
        _ => matches!(failure?, Refused | Connect | Timeout | Closed | Protocol)
            .then(Outage::default),
    }
}

/// Inspects the checks side by side, and returns the results in their order.
pub(crate) async fn inspect_all(
    checks: impl IntoIterator<Item = Arc<Check>>,
    shared: &Shared,
) -> Vec<(Arc<Check>, Inspection, Fetched<Observation>)> {
    let mut tasks = tokio::task::JoinSet::new();
    for (position, check) in checks.into_iter().enumerate() {
        let mut inspector = Inspector::new(check.clone(), shared.clone());
        tasks.spawn(async move {
            let (inspection, seen) = inspector.inspect().await;
            (position, (check, inspection, seen))
        });
    }
    let by_position: std::collections::BTreeMap<_, _> =
        tasks.join_all().await.into_iter().collect();
    by_position.into_values().collect()
}
