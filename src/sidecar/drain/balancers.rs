//! Learns from their health checks which load balancers send to this pod, how often each checks,
//! and when each has taken the pod out of service. Pure.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use crate::sidecar::status::BalancerStatus;

/// The most addresses that are remembered.
const MAX_PEERS: usize = 1024;
/// How many gaps between checks are remembered for each address.
const RECENT_GAPS: usize = 16;
/// An address is forgotten after this long, a little over the longest interval that clouds allow.
const FORGET_AFTER: Duration = Duration::from_secs(330);
/// Checks closer together than this are one round, from several checkers behind one address.
const ROUND: Duration = Duration::from_millis(100);
/// The most checkers that are recognised when they take turns behind one address.
const MOST_CHECKERS: usize = 5;
/// This many addresses that each called once count as one balancer that changes its address.
const FEWEST_SINGLE_USE_ADDRESSES: usize = 3;

/// The addresses that have lately called a health check path.
#[derive(Default)]
pub(crate) struct Balancers(BTreeMap<IpAddr, Peer>);

/// Names a load balancer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum BalancerId {
    Address(IpAddr),
    /// One that makes each check from a new address.
    ChangingAddresses,
}

impl fmt::Display for BalancerId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::ChangingAddresses => f.write_str("at changing addresses"),
        }
    }
}

/// The record of the health checks from one address.
#[derive(Clone)]
pub(crate) struct Peer {
    last_check: Instant,
    /// How many 503s it has had since the drain began.
    pub refusals: u32,
    first_refusal: Option<FirstRefusal>,
    /// Whether it has called more than once, as a balancer does.
    has_returned: bool,
    /// Whether several of its checks have come within one [`ROUND`].
    checks_in_rounds: bool,
    /// When its latest round began.
    last_round: Instant,
    /// The times between its rounds, newest first.
    gaps_ms: VecDeque<u32>,
}

/// The first 503 that a peer got in this drain.
#[derive(Clone, Copy)]
struct FirstRefusal {
    at: Instant,
    /// The peer's interval at that time. Faster checks later on do not shorten the drain.
    interval: Duration,
}

impl Peer {
    /// Starts a record with the address's first check.
    fn new(was_refused: bool, now: Instant) -> Self {
        Self {
            last_check: now,
            refusals: was_refused.into(),
            first_refusal: was_refused
                .then_some(FirstRefusal { at: now, interval: Duration::ZERO }),
            has_returned: false,
            checks_in_rounds: false,
            last_round: now,
            gaps_ms: VecDeque::new(),
        }
    }

    /// Adds a later check.
    fn record_check(&mut self, was_refused: bool, now: Instant) {
        let gap = now.duration_since(self.last_round);
        if gap < ROUND {
            self.checks_in_rounds = true;
        } else {
            self.gaps_ms.truncate(RECENT_GAPS - 1);
            self.gaps_ms.push_front(gap.as_millis() as u32);
            self.last_round = now;
        }
        self.last_check = now;
        self.has_returned = true;
        if was_refused {
            self.refusals = self.refusals.saturating_add(1);
            if self.first_refusal.is_none() {
                self.first_refusal = Some(FirstRefusal { at: now, interval: self.interval() });
            }
        }
    }

    /// Whether it has been refused often and long enough to stop sending requests, or has stopped
    /// checking.
    pub(crate) fn has_stopped_sending(&self, needed_refusals: u32, now: Instant) -> bool {
        let interval = self.interval();
        if now - self.last_check >= interval * 2 {
            return true;
        }
        // Of several checkers, the one that called just before the first refusal is the last to
        // stop. It called at least the shortest gap earlier, or at the same time if in one round.
        let shortest_gap = millis(self.gaps_ms.iter().min().copied());
        let head_start = if self.checks_in_rounds { Duration::ZERO } else { shortest_gap };
        let needed_time = interval.saturating_mul(needed_refusals).saturating_sub(head_start);
        let refused_for = self.first_refusal.map_or(Duration::ZERO, |first| now - first.at);
        self.refusals >= needed_refusals && refused_for >= needed_time
    }

    /// Estimates how often each of the checkers at this address calls.
    fn interval(&self) -> Duration {
        let gaps = Vec::from_iter(self.gaps_ms.iter().copied());
        let estimate = length_of_repeating_cycle(&gaps).or_else(|| longest_usual_gap(gaps));
        let before_the_drain = self.first_refusal.map_or(Duration::ZERO, |first| first.interval);
        millis(estimate).max(before_the_drain)
    }

    fn is_recent(&self, now: Instant) -> bool {
        now.duration_since(self.last_check) <= FORGET_AFTER
    }

    fn is_balancer(&self, now: Instant) -> bool {
        self.has_returned && self.is_recent(now)
    }
}

/// Finds the interval of checkers that take turns. Their gaps differ, but every run of as many gaps
/// as there are checkers adds up to the same time. Returns `None` if there is no such pattern.
/// Checkers that call at even gaps look like one fast checker, but their traffic still holds a drain.
fn length_of_repeating_cycle(gaps: &[u32]) -> Option<u32> {
    let mean_gap = gaps.iter().sum::<u32>() / gaps.len().max(1) as u32;
    let tolerance = mean_gap / 10;
    // A pattern must show at least twice.
    let most_checkers = MOST_CHECKERS.min(gaps.len() / 2);
    (1..=most_checkers).find_map(|checkers| {
        let cycles = gaps.windows(checkers).map(|run| run.iter().sum::<u32>());
        let shortest = cycles.clone().min()?;
        let longest = cycles.max()?;
        (longest - shortest <= tolerance).then_some(longest)
    })
}

/// Returns the longest gap. In a long record, one gap is first left out as a missed check.
fn longest_usual_gap(mut gaps: Vec<u32>) -> Option<u32> {
    gaps.sort_unstable();
    if gaps.len() >= RECENT_GAPS / 2 {
        gaps.pop();
    }
    gaps.pop()
}

/// Turns milliseconds into a duration, and `None` into zero.
fn millis(count: Option<u32>) -> Duration {
    Duration::from_millis(count.unwrap_or(0).into())
}

impl Balancers {
    /// Notes a health check from `address`, and whether the drain refused it.
    pub(crate) fn record_check(&mut self, address: IpAddr, was_refused: bool, now: Instant) {
        if let Some(peer) = self.0.get_mut(&address).filter(|peer| peer.is_recent(now)) {
            return peer.record_check(was_refused, now);
        }
        if self.0.len() >= MAX_PEERS {
            // Single-use addresses go first, so that a scan cannot push out the real balancers.
            let least_important =
                self.0.iter().min_by_key(|(_, peer)| (peer.is_balancer(now), peer.last_check));
            if let Some((&address, _)) = least_important {
                self.0.remove(&address);
            }
        }
        self.0.insert(address, Peer::new(was_refused, now));
    }

    /// Starts every count of refusals again, for a new drain.
    pub(crate) fn forget_refusals(&mut self) {
        for peer in self.0.values_mut() {
            peer.refusals = 0;
            peer.first_refusal = None;
        }
    }

    /// Returns each load balancer that has checked lately, with its record.
    pub(crate) fn list(&self, now: Instant) -> Vec<(BalancerId, Peer)> {
        let returning = self.0.iter().filter(|(_, peer)| peer.is_balancer(now));
        let mut balancers: Vec<_> = returning
            .map(|(address, peer)| (BalancerId::Address(*address), peer.clone()))
            .collect();
        if let Some(merged) = self.merge_single_use_addresses(now) {
            balancers.push((BalancerId::ChangingAddresses, merged));
        }
        balancers
    }

    /// Describes each load balancer for the admin port.
    pub(crate) fn status(&self, is_draining: bool, now: Instant) -> Vec<BalancerStatus> {
        let describe = |(id, peer): (BalancerId, Peer)| BalancerStatus {
            address: id.to_string(),
            silent_seconds: now.duration_since(peer.last_check).as_secs_f64(),
            longest_gap_seconds: millis(peer.gaps_ms.iter().max().copied()).as_secs_f64(),
            refusals: if is_draining { peer.refusals } else { 0 },
        };
        self.list(now).into_iter().map(describe).collect()
    }

    /// Makes one record of all the addresses that called only once, if there are enough of them.
    fn merge_single_use_addresses(&self, now: Instant) -> Option<Peer> {
        let is_single_use = |peer: &&Peer| !peer.has_returned && peer.is_recent(now);
        let mut peers = Vec::from_iter(self.0.values().filter(is_single_use));
        if peers.len() < FEWEST_SINGLE_USE_ADDRESSES {
            return None;
        }
        peers.sort_by_key(|peer| peer.last_check);
        let (&first, later) = peers.split_first()?;
        let mut merged = first.clone();
        for peer in later {
            merged.record_check(peer.refusals > 0, peer.last_check);
        }
        Some(merged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THRESHOLD: u32 = 3;

    /// Checkers with these phases call every `interval`, and a drain begins at `began`. Returns
    /// when the last has had its refusals, and when the table says that all have stopped.
    fn simulate(interval: u64, phases: &[u64], rotates: bool, began: u64) -> (u64, u64) {
        let (start, mut balancers) = (Instant::now(), Balancers::default());
        let first_refusal = |phase: &u64| (began - phase).next_multiple_of(interval) + phase;
        let truth =
            phases.iter().map(first_refusal).max().unwrap() + interval * u64::from(THRESHOLD - 1);
        let said = (0..).step_by(10).find(|ms| {
            let now = start + Duration::from_millis(*ms);
            for (checker, _) in (0..).zip(phases).filter(|(_, phase)| ms % interval == **phase) {
                let address = if rotates { *ms as u32 + checker } else { 1 };
                balancers.record_check(address.to_be_bytes().into(), *ms >= began, now);
            }
            *ms >= began
                && balancers.list(now).iter().all(|(_, it)| it.has_stopped_sending(THRESHOLD, now))
        });
        (truth, said.unwrap())
    }

    #[test]
    fn a_balancer_is_waited_for_until_its_last_checker_stops_and_little_longer() {
        let layouts: [&[u64]; 6] =
            [&[0], &[0, 0, 0], &[0, 30, 60], &[0, 200, 400], &[0, 1000, 1800], &[0; 20]];
        let mut rng = fastrand::Rng::with_seed(14);
        for (phases, rotates) in layouts.iter().flat_map(|it| [(it, false), (it, true)]) {
            for _ in 0..4 {
                let began = rng.u64(2000..2300) * 10;
                let (truth, said) = simulate(3000, phases, rotates, began);
                let slack = if phases.len() == 1 { 0 } else { 3000 };
                assert!(
                    (truth..=truth + slack).contains(&said),
                    "{phases:?}, rotating {rotates}, from {began}: {said} for {truth}"
                );
            }
        }
    }

    #[test]
    fn quick_checks_during_a_drain_do_not_shorten_it() {
        let (start, mut balancers) = (Instant::now(), Balancers::default());
        let at = |ms| start + Duration::from_millis(ms);
        let quick = (0..40).map(|n| (15_000 + n * 150, true));
        for (ms, refused) in [(0, false), (5000, false), (10_000, false)].into_iter().chain(quick) {
            balancers.record_check([10, 0, 0, 1].into(), refused, at(ms));
        }
        let has_stopped_sending =
            |ms| balancers.list(at(ms))[0].1.has_stopped_sending(THRESHOLD, at(ms));
        assert_eq!([has_stopped_sending(24_900), has_stopped_sending(30_000)], [false, true]);
    }

    #[test]
    fn a_scan_neither_grows_the_table_nor_hides_a_balancer() {
        let start = Instant::now();
        let real = IpAddr::from([10, 0, 0, 1]);
        let mut balancers = Balancers::default();
        balancers.record_check(real, false, start);
        let now = start + Duration::from_secs(5);
        balancers.record_check(real, false, now);
        for n in 0..3000u32 {
            balancers.record_check(n.to_be_bytes().into(), false, now + Duration::from_millis(1));
        }
        assert_eq!(balancers.0.len(), MAX_PEERS);
        assert_eq!(balancers.list(now)[0].0, BalancerId::Address(real));
    }
}
