//! The load balancers that have been checking this pod. Pure.

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::time::{Duration, Instant};

const MAX_PEERS: usize = 1024;
const RECENT_GAPS: usize = 16;
/// A little over the longest check interval that the clouds allow.
const FORGET_AFTER: Duration = Duration::from_secs(330);
/// Checks closer together than this are one round, from several checkers behind one address.
const ROUND: Duration = Duration::from_millis(100);
/// The most checkers at one address whose turns are looked for.
const MOST_CHECKERS: usize = 5;
/// So many addresses that each called once are a balancer that checks from a new one each time.
const FEWEST_ONE_OFFS: usize = 3;

#[derive(Default)]
pub struct Balancers(BTreeMap<IpAddr, Peer>);

#[derive(Clone)]
pub struct Peer {
    pub last_seen: Instant,
    /// 503s since the drain began.
    pub refusals: u32,
    /// When the first of them was, and its interval then. Faster checks later do not lower that.
    first_refusal: Option<(Instant, Duration)>,
    has_returned: bool,
    checks_in_rounds: bool,
    last_round: Instant,
    /// Between rounds, newest first.
    gaps_ms: VecDeque<u32>,
}

impl Peer {
    fn new(was_refused: bool, now: Instant) -> Self {
        Self {
            last_seen: now,
            refusals: was_refused.into(),
            first_refusal: was_refused.then_some((now, Duration::ZERO)),
            has_returned: false,
            checks_in_rounds: false,
            last_round: now,
            gaps_ms: VecDeque::new(),
        }
    }

    fn returned(&mut self, was_refused: bool, now: Instant) {
        let gap = now.duration_since(self.last_round);
        if gap < ROUND {
            self.checks_in_rounds = true;
        } else {
            self.gaps_ms.truncate(RECENT_GAPS - 1);
            self.gaps_ms.push_front(gap.as_millis() as u32);
            self.last_round = now;
        }
        (self.last_seen, self.has_returned) = (now, true);
        if was_refused {
            self.refusals = self.refusals.saturating_add(1);
            self.first_refusal = self.first_refusal.or_else(|| Some((now, self.interval())));
        }
    }

    pub fn longest_gap(&self) -> Duration {
        millis(self.gaps_ms.iter().max().copied())
    }

    /// How often each of the checkers at this address calls. Where several take turns, the gaps
    /// differ, but every run of as many gaps as there are checkers adds up to the same time.
    fn interval(&self) -> Duration {
        let mut gaps = Vec::from_iter(self.gaps_ms.iter().copied());
        let tolerance = gaps.iter().sum::<u32>() / (gaps.len().max(1) as u32 * 10);
        let of_turns = (1..=MOST_CHECKERS.min(gaps.len() / 2)).find_map(|checkers| {
            let runs = gaps.windows(checkers).map(|run| run.iter().sum::<u32>());
            let (shortest, longest) = (runs.clone().min()?, runs.max()?);
            (longest - shortest <= tolerance).then_some(longest)
        });
        // With no such pattern, take the longest gap. In a long record, skip one as a missed check.
        gaps.sort_unstable();
        let longest = gaps.iter().rev().nth(usize::from(gaps.len() >= RECENT_GAPS / 2)).copied();
        let before_the_drain = self.first_refusal.map_or(Duration::ZERO, |(_, interval)| interval);
        millis(of_turns.or(longest)).max(before_the_drain)
    }

    /// Whether it knows of the drain, or has stopped checking.
    pub fn has_let_go(&self, refusals: u32, now: Instant) -> bool {
        let interval = self.interval();
        let shortest_gap =
            millis(self.gaps_ms.iter().min().copied().filter(|_| !self.checks_in_rounds));
        // Of several checkers, the one that called just before the first refusal lets go last.
        let needed = interval.saturating_mul(refusals).saturating_sub(shortest_gap);
        let refused_for = self.first_refusal.map_or(Duration::ZERO, |(first, _)| now - first);
        (self.refusals >= refusals && refused_for >= needed) || now - self.last_seen >= interval * 2
    }

    fn is_recent(&self, now: Instant) -> bool {
        now.duration_since(self.last_seen) <= FORGET_AFTER
    }

    fn is_balancer(&self, now: Instant) -> bool {
        self.has_returned && self.is_recent(now)
    }
}

fn millis(count: Option<u32>) -> Duration {
    Duration::from_millis(count.unwrap_or(0).into())
}

impl Balancers {
    pub fn saw(&mut self, address: IpAddr, was_refused: bool, now: Instant) {
        if let Some(peer) = self.0.get_mut(&address).filter(|peer| peer.is_recent(now)) {
            return peer.returned(was_refused, now);
        }
        if self.0.len() >= MAX_PEERS {
            // One-off callers go first, so that a scan cannot push out the real balancers.
            let least =
                self.0.iter().min_by_key(|(_, peer)| (peer.is_balancer(now), peer.last_seen));
            if let Some((&address, _)) = least {
                self.0.remove(&address);
            }
        }
        self.0.insert(address, Peer::new(was_refused, now));
    }

    pub fn forget_refusals(&mut self) {
        self.0.values_mut().for_each(|peer| (peer.refusals, peer.first_refusal) = (0, None));
    }

    /// Each balancer, after the name that messages give it.
    pub fn list(&self, now: Instant) -> Vec<(String, Peer)> {
        let returning = self.0.iter().filter(|(_, peer)| peer.is_balancer(now));
        let named = returning.map(|(address, peer)| (address.to_string(), peer.clone()));
        named.chain(self.one_offs(now).map(|peer| ("at changing addresses".into(), peer))).collect()
    }

    /// The callers that came only once, as if they were one.
    fn one_offs(&self, now: Instant) -> Option<Peer> {
        let mut callers = Vec::from_iter(
            self.0.values().filter(|peer| !peer.has_returned && peer.is_recent(now)),
        );
        callers.sort_by_key(|peer| peer.last_seen);
        let (&first, rest) = callers.split_first().filter(|_| callers.len() >= FEWEST_ONE_OFFS)?;
        let mut all = first.clone();
        rest.iter().for_each(|peer| all.returned(peer.refusals > 0, peer.last_seen));
        Some(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THRESHOLD: u32 = 3;

    /// Checkers with these phases call every `interval`, and a drain begins at `began`. Returns
    /// when the last has had its refusals, and when the table says that all have let go.
    fn simulate(interval: u64, phases: &[u64], rotates: bool, began: u64) -> (u64, u64) {
        let (start, mut balancers) = (Instant::now(), Balancers::default());
        let first_refusal = |phase: &u64| (began - phase).next_multiple_of(interval) + phase;
        let truth =
            phases.iter().map(first_refusal).max().unwrap() + interval * u64::from(THRESHOLD - 1);
        let said = (0..).step_by(10).find(|ms| {
            let now = start + Duration::from_millis(*ms);
            for (checker, _) in (0..).zip(phases).filter(|(_, phase)| ms % interval == **phase) {
                let address = if rotates { *ms as u32 + checker } else { 1 };
                balancers.saw(address.to_be_bytes().into(), *ms >= began, now);
            }
            *ms >= began && balancers.list(now).iter().all(|(_, it)| it.has_let_go(THRESHOLD, now))
        });
        (truth, said.unwrap())
    }

    #[test]
    fn a_balancer_is_waited_for_until_its_last_checker_lets_go_and_little_longer() {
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
            balancers.saw([10, 0, 0, 1].into(), refused, at(ms));
        }
        let has_let_go = |ms| balancers.list(at(ms))[0].1.has_let_go(THRESHOLD, at(ms));
        assert_eq!([has_let_go(24_900), has_let_go(30_000)], [false, true]);
    }

    #[test]
    fn a_scan_neither_grows_the_table_nor_hides_a_balancer() {
        let start = Instant::now();
        let real = IpAddr::from([10, 0, 0, 1]);
        let mut balancers = Balancers::default();
        balancers.saw(real, false, start);
        let now = start + Duration::from_secs(5);
        balancers.saw(real, false, now);
        for n in 0..3000u32 {
            balancers.saw(n.to_be_bytes().into(), false, now + Duration::from_millis(1));
        }
        assert_eq!(balancers.0.len(), MAX_PEERS);
        assert_eq!(balancers.list(now)[0].0, real.to_string());
    }
}
