//! Tells the app's traffic from the other connections in the pod: the kubelet's probes, and the
//! sidecar's own fetches. Pure.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use crate::net::connection::{ObservedConnection, TcpState};

/// A connection this young that has sent nothing is left for the next reading, since a probe is
/// recognised by the size of its request.
const TOO_YOUNG: Duration = Duration::from_millis(50);
/// By how many seconds the gap between two probes may differ from a whole number.
const PROBE_TIMING_TOLERANCE: f64 = 0.2;
/// The most kinds of request that are remembered for one sender.
const MOST_REQUEST_KINDS: usize = 64;

/// The latest traffic of each kind: when it came, and to which port.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Activity {
    /// A new connection.
    pub connection: Option<(Instant, u16)>,
    /// Data on a connection that was open already.
    pub request: Option<(Instant, u16)>,
    /// When connections closed too fast to be read, so that any of them may have been traffic.
    pub overflow: Option<Instant>,
}

/// What must be known, besides a connection itself, to say whether it is traffic.
pub(crate) struct Context {
    /// The app's ports.
    pub ports: BTreeSet<u16>,
    /// The kubelet's address, if it has called the sidecar.
    pub kubelet: Option<IpAddr>,
    /// Says whether the sidecar made the connection from this port that sent data at this time.
    pub is_own_fetch: fn(u16, Option<Instant>) -> bool,
    /// When the reading began.
    pub now: Instant,
}

/// What a connection to one of the app's ports is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A client is using the app.
    Traffic,
    KubeletProbe,
    /// The sidecar is fetching a check.
    OwnFetch,
}

/// Sorts connections into traffic and the rest, and keeps the times of the latest traffic.
#[derive(Default)]
pub(crate) struct Traffic {
    pub activity: Activity,
    /// For each open connection that has been sorted, by its ID, whether it carries traffic.
    carries_traffic: HashMap<u64, bool>,
    from_the_node: RecentRequests,
    from_the_pod: RecentRequests,
}

/// When one sender last sent each kind of request. A kind is a port and a size in bytes.
#[derive(Default)]
struct RecentRequests(BTreeMap<(u16, u64), Instant>);

impl Traffic {
    /// Takes in one connection from a reading. An open one comes again in each reading. Returns its
    /// purpose if this call has decided that.
    pub(crate) fn record(
        &mut self,
        mut connection: ObservedConnection,
        context: &Context,
    ) -> Option<Purpose> {
        // If a client inside the pod closed first, only its own end lingers in TIME_WAIT.
        if connection.state == TcpState::Lingering
            && connection.is_internal()
            && context.ports.contains(&connection.remote.port())
        {
            std::mem::swap(&mut connection.local, &mut connection.remote);
        }
        if !context.ports.contains(&connection.local.port()) {
            return None;
        }
        let carries_traffic = if connection.state == TcpState::Open {
            self.carries_traffic.get(&connection.id).copied()
        } else {
            self.carries_traffic.remove(&connection.id)
        };
        match carries_traffic {
            Some(true) => note_latest(&mut self.activity.request, &connection),
            Some(false) => {}
            None => return self.record_new(&connection, context),
        }
        None
    }

    /// Notes that the kernel dropped some of its reports of closed connections.
    pub(crate) fn record_overflow(&mut self, now: Instant) {
        self.activity.overflow = Some(now);
        // Those whose closing was missed would otherwise stay for good.
        self.carries_traffic = HashMap::new();
    }

    /// Decides what a new connection is for. Returns `None` if it is too early to tell.
    fn record_new(
        &mut self,
        connection: &ObservedConnection,
        context: &Context,
    ) -> Option<Purpose> {
        let is_open = connection.state == TcpState::Open;
        let is_young = context.now < connection.last_heard + TOO_YOUNG;
        if is_open && is_young && connection.bytes_received == 0 {
            return None;
        }
        let is_own_fetch = connection.is_internal()
            && (context.is_own_fetch)(connection.remote.port(), Some(connection.last_heard));
        let purpose = if is_own_fetch {
            Purpose::OwnFetch
        } else if self.is_probe(connection, context) {
            Purpose::KubeletProbe
        } else {
            Purpose::Traffic
        };
        let is_traffic = purpose == Purpose::Traffic;
        if is_traffic {
            note_latest(&mut self.activity.connection, connection);
        }
        if is_open {
            self.carries_traffic.insert(connection.id, is_traffic);
        }
        Some(purpose)
    }

    /// Whether a connection is one of the kubelet's probes. The kubelet's address alone proves
    /// nothing, since a node passes on clients' traffic from it too. But a probe also repeats one
    /// request, a whole number of seconds after the last.
    fn is_probe(&mut self, connection: &ObservedConnection, context: &Context) -> bool {
        if context.kubelet == Some(connection.remote.ip()) {
            return self.from_the_node.record_and_match(connection);
        }
        // A proxy in the pod passes a probe on, in step with the kubelet.
        connection.is_internal()
            && self.from_the_pod.record_and_match(connection)
            && self.from_the_node.is_in_step_with(connection.last_heard)
    }
}

/// Puts the connection's time and port into `latest`, unless that holds a later time.
fn note_latest(latest: &mut Option<(Instant, u16)>, connection: &ObservedConnection) {
    *latest = (*latest).max(Some((connection.last_heard, connection.local.port())));
}

impl RecentRequests {
    /// Records the request. Returns whether one like it came a whole number of seconds before.
    fn record_and_match(&mut self, connection: &ObservedConnection) -> bool {
        if self.0.len() >= MOST_REQUEST_KINDS {
            self.0.clear();
        }
        let (port, size) = (connection.local.port(), connection.bytes_received);
        // The kernel counts the peer's close as a byte, so the same request may differ by one.
        let alike = self.0.range((port, size.saturating_sub(1))..=(port, size + 1));
        let previous = alike.map(|(_, time)| *time).max();
        let time = connection.last_heard;
        self.0.insert((port, size), time);
        previous.is_some_and(|previous| {
            previous < time && whole_seconds_between(previous, time).is_some_and(|gap| gap >= 1)
        })
    }

    /// Whether `time` is a whole number of seconds from one of the requests.
    fn is_in_step_with(&self, time: Instant) -> bool {
        self.0.values().any(|request| whole_seconds_between(*request, time).is_some())
    }
}

/// Returns the seconds between two times, if that is close to a whole number.
fn whole_seconds_between(one: Instant, other: Instant) -> Option<u64> {
    let gap = (one.max(other) - one.min(other)).as_secs_f64();
    let is_whole = (gap - gap.round()).abs() <= PROBE_TIMING_TOLERANCE;
    is_whole.then_some(gap.round() as u64)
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
            let context = Context {
                ports: [80].into(),
                kubelet: Some(NODE.into()),
                is_own_fetch: |_, _| false,
                now,
            };
            let connection = ObservedConnection {
                id,
                local,
                remote,
                state: TcpState::Closed,
                last_heard: now,
                bytes_received,
            };
            traffic.record(connection, &context);
        }
        (traffic.activity.connection.unwrap().0 - start).as_millis()
    }

    #[test]
    fn only_what_keeps_the_kubelets_address_request_and_timing_is_a_probe() {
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
