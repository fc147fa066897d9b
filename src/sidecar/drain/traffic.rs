//! Tells the app's traffic from the other connections in the pod. Pure.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use crate::net::connection::{ObservedConnection, TcpState};

/// A connection this young that has sent nothing is judged at the next reading, since a probe is
/// known by the size of its request.
const TOO_YOUNG: Duration = Duration::from_millis(50);
/// How far a probe may be from the kubelet's beat.
const BEAT_TOLERANCE: f64 = 0.2;
const MOST_PROBE_SHAPES: usize = 64;

/// The latest traffic of each kind: when it came, and to which port.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Activity {
    pub connection: Option<(Instant, u16)>,
    /// Data on a connection that was open already.
    pub request: Option<(Instant, u16)>,
    /// When connections closed too fast to be read, so that any of them may have been traffic.
    pub overflow: Option<Instant>,
}

/// What a reading is judged by.
pub struct Surroundings {
    pub ports: BTreeSet<u16>,
    pub kubelet: Option<IpAddr>,
    /// Whether the sidecar made the connection from this port that sent data at this time.
    pub is_own: fn(u16, Option<Instant>) -> bool,
    pub now: Instant,
}

#[derive(Default)]
pub struct Traffic {
    pub activity: Activity,
    /// For each open connection that has been judged, whether it carries traffic.
    known: HashMap<u64, bool>,
    from_the_node: Beats,
    from_the_pod: Beats,
}

/// When one sender last sent a request of this size to this port.
#[derive(Default)]
struct Beats(BTreeMap<(u16, u64), Instant>);

impl Traffic {
    pub fn saw(&mut self, mut it: ObservedConnection, around: &Surroundings) {
        // If a client inside the pod closed first, only its own end lingers in TIME_WAIT.
        if it.state == TcpState::Lingering
            && it.is_internal()
            && around.ports.contains(&it.remote.port())
        {
            (it.local, it.remote) = (it.remote, it.local);
        }
        if !around.ports.contains(&it.local.port()) {
            return;
        }
        let is_open = it.state == TcpState::Open;
        let when = Some((it.last_heard, it.local.port()));
        let known =
            if is_open { self.known.get(&it.id).copied() } else { self.known.remove(&it.id) };
        match known {
            Some(true) => self.activity.request = self.activity.request.max(when),
            Some(false) => {}
            None if is_open && it.bytes_received == 0 && around.now < it.last_heard + TOO_YOUNG => {
            }
            None => {
                let is_own =
                    it.is_internal() && (around.is_own)(it.remote.port(), Some(it.last_heard));
                let is_traffic = !is_own && !self.is_probe(&it, around);
                if is_traffic {
                    self.activity.connection = self.activity.connection.max(when);
                }
                if is_open {
                    self.known.insert(it.id, is_traffic);
                }
            }
        }
    }

    pub fn missed_some(&mut self, now: Instant) {
        self.activity.overflow = Some(now);
        // Those whose closing was missed would otherwise stay for good.
        self.known = HashMap::new();
    }

    /// A node passes on clients' traffic from the kubelet's own address, so that address proves
    /// nothing. But a probe also repeats one request, a whole number of seconds after the last.
    fn is_probe(&mut self, it: &ObservedConnection, around: &Surroundings) -> bool {
        if around.kubelet == Some(it.remote.ip()) {
            return self.from_the_node.is_repeated_by(it);
        }
        // A proxy in the pod passes a probe on, in step with the kubelet.
        let is_in_step = |time: &Instant| beats_between(*time, it.last_heard).is_some();
        it.is_internal()
            && self.from_the_pod.is_repeated_by(it)
            && self.from_the_node.0.values().any(is_in_step)
    }
}

impl Beats {
    /// Records the request. Returns whether one like it came a whole number of seconds before.
    fn is_repeated_by(&mut self, it: &ObservedConnection) -> bool {
        if self.0.len() >= MOST_PROBE_SHAPES {
            self.0.clear();
        }
        let (port, size) = (it.local.port(), it.bytes_received);
        let alike = self.0.range((port, size.saturating_sub(1))..=(port, size + 1));
        let previous = alike.map(|(_, time)| *time).max();
        self.0.insert((port, size), it.last_heard);
        previous
            .filter(|previous| *previous < it.last_heard)
            .and_then(|previous| beats_between(previous, it.last_heard))
            >= Some(1)
    }
}

/// `None` unless the two are a whole number of seconds apart.
fn beats_between(earlier: Instant, later: Instant) -> Option<u64> {
    let gap = (later.max(earlier) - later.min(earlier)).as_secs_f64();
    ((gap - gap.round()).abs() <= BEAT_TOLERANCE).then_some(gap.round() as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NODE: [u8; 4] = [10, 0, 0, 1];

    const LOCAL: [u8; 4] = [127, 0, 0, 1];
    const OTHER: [u8; 4] = [10, 0, 0, 2];

    /// Of connections with these senders, times in milliseconds and sizes, when the last that is
    /// traffic came.
    fn last_traffic(calls: &[([u8; 4], u64, u64)]) -> u128 {
        let (start, mut traffic) = (Instant::now(), Traffic::default());
        for (id, &(peer, ms, bytes_received)) in (0..).zip(calls) {
            let now = start + Duration::from_millis(ms);
            let (local, remote) = (([10, 0, 0, 9], 80).into(), (peer, 40_000).into());
            let around = Surroundings {
                ports: [80].into(),
                kubelet: Some(NODE.into()),
                is_own: |_, _| false,
                now,
            };
            let it = ObservedConnection {
                id,
                local,
                remote,
                state: TcpState::Closed,
                last_heard: now,
                bytes_received,
            };
            traffic.saw(it, &around);
        }
        (traffic.activity.connection.unwrap().0 - start).as_millis()
    }

    #[test]
    fn only_what_keeps_the_kubelets_address_request_and_beat_is_a_probe() {
        let probes = [(0, 110), (1010, 111), (1990, 110), (5000, 110)];
        for (peer, calls, last) in [
            (NODE, &probes[..], 0),
            (OTHER, &probes, 5000),
            (LOCAL, &probes, 5000),
            (NODE, &[(0, 110), (300, 1), (1000, 110), (1300, 1)], 300),
            (NODE, &[(0, 110), (1000, 140), (2000, 170)], 2000),
            (NODE, &[(0, 110), (500, 110), (1000, 110), (2500, 110)], 2500),
        ] {
            let calls = Vec::from_iter(calls.iter().map(|(ms, size)| (peer, *ms, *size)));
            assert_eq!(last_traffic(&calls), last, "{calls:?}");
        }
    }

    #[test]
    fn a_probe_that_a_proxy_in_the_pod_passes_on_is_one_too() {
        let passed_on = |ms| [(NODE, 0, 9), (LOCAL, ms, 9), (LOCAL, ms + 1000, 9), (NODE, 1000, 9)];
        assert_eq!([last_traffic(&passed_on(5)), last_traffic(&passed_on(500))], [5, 1500]);
    }
}
