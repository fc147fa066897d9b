//! One fetch and its judging, with no memory of earlier ones.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use http::header::RETRY_AFTER;

use crate::config::Check;
use crate::net::worker::Worker;
use crate::rules::observation::Observation;
use crate::rules::time::Moment;
use crate::rules::verdict::{Probe, Verdicts};
use crate::source::{Fetcher, Shared};
use crate::support::failure::{FetchErrorKind, Fetched};
use crate::support::memory;

/// A body up to this size leaves no memory worth giving back.
const SMALL_BODY: usize = 16 << 10;
/// A check whose rules once took longer than this is always handed over.
const QUICK: Duration = Duration::from_millis(5);
/// So that an answer that came just in time is still judged.
const JUDGING_GRACE: Duration = Duration::from_millis(100);

pub struct Inspector {
    check: Arc<Check>,
    fetcher: Fetcher,
    judge: Worker,
    has_slow_rules: bool,
}

#[derive(Clone)]
pub struct Inspection {
    pub verdicts: Verdicts,
    pub failure: Option<FetchErrorKind>,
    /// Set if a server that the whole fleet shares is overloaded or away.
    pub outage: Option<Outage>,
    pub started: Instant,
    pub took: Duration,
}

#[derive(Clone, Copy, Default)]
pub struct Outage {
    pub retry_after: Option<Duration>,
}

impl Inspector {
    pub fn new(check: Arc<Check>, shared: Shared) -> Self {
        let fetcher = Fetcher::new(check.source.clone(), check.limits(), shared);
        Self { fetcher, check, judge: Worker::default(), has_slow_rules: false }
    }

    /// Also returns what was seen, for those who show it.
    pub async fn inspect(&mut self) -> (Inspection, Fetched<Observation>) {
        let started = Instant::now();
        // A search that has run away still holds its body. Do not add another.
        let is_judge_busy = self.judge.is_busy();
        self.fetcher.limits_mut().reads_body = self.check.rules.reads_body() && !is_judge_busy;
        let (mut verdicts, seen) = match self.fetcher.fetch().await {
            Ok(observation) if is_judge_busy => {
                self.judge_head(&observation, "the rules are still at work on an earlier body")
            }
            Ok(observation) => self.judge(observation, started).await,
            Err(error) => self.judge_here(Err(match &self.check.hint {
                Some(hint) => error.advising(hint),
                None => error,
            })),
        };
        if !seen.as_ref().is_ok_and(|seen| seen.fault.is_none() && seen.size() <= SMALL_BODY) {
            memory::release_memory_soon();
        }
        let failure = seen.as_ref().map_or_else(Some, |seen| seen.fault.as_ref()).map(|it| it.kind);
        let outage = outage(&seen, failure).filter(|_| self.check.source.kind.is_shared);
        if outage.is_some() && self.check.fail_after.is_none() {
            // A restart cannot mend the API server, however long it is away.
            self.check.rules.excuse_liveness(&mut verdicts);
        }
        (Inspection { verdicts, failure, outage, started, took: started.elapsed() }, seen)
    }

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
            self.has_slow_rules = before.elapsed() > QUICK;
            return judged;
        }
        let head = seen.head(FetchErrorKind::Exhausted.because(""));
        let (check, liveness) = (self.check.clone(), Arc::new(OnceLock::new()));
        let early = liveness.clone();
        let job = self.judge.run(move || {
            let mut scratch = seen.claim.budget().empty_claim();
            scratch.set(check.weight.scratch)?;
            let keep = |verdict: &_| _ = early.set(Clone::clone(verdict));
            Ok((check.rules.judge_liveness_first(Ok(&seen), SystemTime::now(), keep), Ok(seen)))
        });
        let deadline = started + self.check.timeout + JUDGING_GRACE;
        let (mut verdicts, seen) = match tokio::time::timeout_at(deadline.into(), job).await {
            Ok(Ok(judged)) => return judged,
            Ok(Err(error)) => self.judge_head(&head, &error.detail),
            Err(_) => self.judge_head(&head, "the rules took too long on this body"),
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

    fn judge_here(&self, seen: Fetched<Observation>) -> (Verdicts, Fetched<Observation>) {
        (self.check.rules.judge(seen.as_ref(), SystemTime::now()), seen)
    }
}

/// What an overloaded or absent server looks like. Trouble in this pod is no outage.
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

/// Inspects side by side, and returns the results in order.
pub async fn inspect_all(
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
