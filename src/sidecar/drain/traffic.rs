//! Tells the app's traffic from the other connections in the pod: the kubelet's probes, the
//! sidecar's own fetches, exec probes, and calls between containers. Pure.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};

use crate::net::connection::{ObservedConnection, TcpState};

/// A connection this young that has sent nothing is left for the next reading, since a probe is
/// recognised by the size of its request.
const TOO_YOUNG: Duration = Duration::from_millis(50);
/// By how many seconds the gap between two probes may differ from a whole number.
const PROBE_TIMING_TOLERANCE: f64 = 0.2;
/// A probe sends its whole request within this long. A connection that sends later is a client's.
const LONGEST_PROBE_REQUEST: Duration = Duration::from_secs(1);
/// The most kinds of request that are remembered for one sender.
const MOST_REQUEST_KINDS: usize = 64;

/// When the pod was last called.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Activity {
    /// The calls that clients have made to the app's ports.
    pub from_clients: Calls,
    /// The calls that the pod's own containers have made to the app's ports.
    pub from_containers: Calls,
    /// When a client last called any other port of the pod, such as that of a mesh's proxy.
    pub to_other_ports: Option<Instant>,
    /// When the latest call came from the kubelet's address, which may have been a first probe.
    pub from_the_node: Option<Instant>,
    /// When connections closed too fast to be read, so that any of them may have been traffic.
    pub overflow: Option<Instant>,
}

/// The latest calls from one kind of sender.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Calls {
    /// When the latest new connection came, and to which port.
    pub connection: Option<(Instant, u16)>,
    /// For each port, when data last came on a connection that was open already.
    pub requests: BTreeMap<u16, Instant>,
}

impl Activity {
    /// Returns when the latest traffic came, and to which port. `requests_count` says for which
    /// ports a request on an open connection is traffic.
    pub(crate) fn latest_traffic(
        &self,
        requests_count: impl Fn(u16) -> bool,
    ) -> Option<(Instant, u16)> {
        // A proxy in the pod looks like any other container, but it has calls to pass on only while
        // clients call it. That holds for every mesh, even one that was added after the wiring.
        let passed_on = (self.from_containers.latest(&requests_count))
            .zip(self.to_other_ports)
            .map(|((time, port), proxy_called)| (time.min(proxy_called), port));
        self.from_clients.latest(&requests_count).max(passed_on)
    }
}

impl Calls {
    fn latest(&self, requests_count: impl Fn(u16) -> bool) -> Option<(Instant, u16)> {
        let counted = self.requests.iter().filter(|(port, _)| requests_count(**port));
        counted.map(|(port, time)| (*time, *port)).max().max(self.connection)
    }

    fn record(&mut self, connection: &ObservedConnection, is_new: bool) {
        let (time, port) = (connection.last_heard, connection.local.port());
        if is_new {
            self.connection = self.connection.max(Some((time, port)));
        } else {
            let latest = self.requests.entry(port).or_insert(time);
            *latest = time.max(*latest);
        }
    }
}

/// What must be known, besides a connection itself, to say whether it is traffic.
pub(crate) struct Context {
    /// The app's ports.
    pub ports: BTreeSet<u16>,
    /// The probe port and the admin port.
    pub sidecar_ports: [u16; 2],
    /// Whether every program in this network is known to belong to the pod.
    pub has_own_network: bool,
    /// The kubelet's address, if it has called the sidecar.
    pub kubelet: Option<IpAddr>,
    /// Says whether the sidecar made the connection from this port that sent data at this time.
    pub is_own_fetch: fn(u16, Option<Instant>) -> bool,
    /// When the reading began.
    pub now: Instant,
}

/// What a connection to one of the pod's ports is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A client is using the app.
    Traffic,
    /// A container is calling the app: an exec probe, a helper, or a proxy.
    FromContainer,
    /// A client is calling a port that is not the app's, which may be a proxy's.
    ToOtherPort,
    KubeletProbe,
    /// The sidecar is fetching a check.
    OwnFetch,
}

/// Sorts connections into traffic and the rest, and keeps the times of the latest traffic.
pub(crate) struct Traffic {
    pub activity: Activity,
    /// The ports on which anything in the pod listens.
    listening: BTreeSet<u16>,
    /// Each open connection that has been sorted, by its ID, with the time of its first data.
    sorted: HashMap<u64, (Purpose, Instant)>,
    from_the_node: RecentRequests,
    from_the_pod: RecentRequests,
}

/// When one sender last sent each kind of request. A kind is a port and a size in bytes.
#[derive(Default)]
struct RecentRequests(BTreeMap<(u16, u64), Instant>);

impl Traffic {
    pub(crate) fn new(listening: impl IntoIterator<Item = u16>) -> Self {
        Self {
            activity: Activity::default(),
            listening: listening.into_iter().collect(),
            sorted: HashMap::new(),
            from_the_node: RecentRequests::default(),
            from_the_pod: RecentRequests::default(),
        }
    }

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
        if !self.is_watched(&connection, context) {
            return None;
        }
        let is_open = connection.state == TcpState::Open;
        let sorted = if is_open {
            self.sorted.get(&connection.id).copied()
        } else {
            self.sorted.remove(&connection.id)
        };
        let Some((mut purpose, first_heard)) = sorted else {
            return self.record_new(&connection, context);
        };
        // A pooled connection from the node can look like a probe at first, but it is used again.
        let is_used_again = is_open && connection.last_heard > first_heard + LONGEST_PROBE_REQUEST;
        if purpose == Purpose::KubeletProbe && is_used_again {
            purpose = purpose_of_call(&connection, context);
            self.sorted.insert(connection.id, (purpose, first_heard));
        }
        self.note_call(purpose, &connection, context, false);
        None
    }

    /// Notes that the kernel dropped some of its reports of closed connections.
    pub(crate) fn record_overflow(&mut self, now: Instant) {
        self.activity.overflow = Some(now);
        // Those whose closing was missed would otherwise stay for good.
        self.sorted = HashMap::new();
    }

    /// Whether a connection is to the app, or from a client to what may be a proxy for the app.
    fn is_watched(&self, connection: &ObservedConnection, context: &Context) -> bool {
        let port = connection.local.port();
        let may_be_a_proxys =
            self.listening.contains(&port) && !context.sidecar_ports.contains(&port);
        context.ports.contains(&port)
            || (context.has_own_network && may_be_a_proxys && !is_from_container(connection))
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
            purpose_of_call(connection, context)
        };
        self.note_call(purpose, connection, context, true);
        if is_open {
            self.sorted.insert(connection.id, (purpose, connection.last_heard));
        }
        Some(purpose)
    }

    fn note_call(
        &mut self,
        purpose: Purpose,
        connection: &ObservedConnection,
        context: &Context,
        is_new: bool,
    ) {
        let activity = &mut self.activity;
        if purpose == Purpose::Traffic && context.kubelet == Some(connection.remote.ip()) {
            activity.from_the_node = activity.from_the_node.max(Some(connection.last_heard));
        }
        match purpose {
            Purpose::Traffic => activity.from_clients.record(connection, is_new),
            Purpose::FromContainer => activity.from_containers.record(connection, is_new),
            Purpose::ToOtherPort => {
                activity.to_other_ports = activity.to_other_ports.max(Some(connection.last_heard));
            }
            Purpose::KubeletProbe | Purpose::OwnFetch => {}
        }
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

/// Sorts a connection that is neither the kubelet's nor the sidecar's.
fn purpose_of_call(connection: &ObservedConnection, context: &Context) -> Purpose {
    if !context.ports.contains(&connection.local.port()) {
        Purpose::ToOtherPort
    } else if context.has_own_network && is_from_container(connection) {
        Purpose::FromContainer
    } else {
        Purpose::Traffic
    }
}

/// Whether a connection has the address that the kernel gives to a caller in the same network.
/// Istio's proxy calls from 127.0.0.6 instead, so what it passes on counts as a client's.
fn is_from_container(connection: &ObservedConnection) -> bool {
    let (callee, caller) = (connection.local.ip(), connection.remote.ip());
    // A mesh redirects the app's outgoing calls to its proxy on loopback.
    let is_redirected = callee.is_loopback() && !caller.is_loopback();
    caller == callee || caller == Ipv4Addr::LOCALHOST || is_redirected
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
    const POD: [u8; 4] = [10, 0, 0, 9];
    const LOCAL: [u8; 4] = [127, 0, 0, 1];
    const ISTIO: [u8; 4] = [127, 0, 0, 6];
    const OTHER: [u8; 4] = [10, 0, 0, 2];

    const APP: u16 = 80;
    const PROXY: u16 = 4143;
    const SIDECAR: u16 = 18503;

    /// A pod whose connections are played one by one, with times in milliseconds.
    struct Pod {
        start: Instant,
        has_own_network: bool,
        traffic: Traffic,
    }

    impl Pod {
        fn new(has_own_network: bool) -> Self {
            let traffic = Traffic::new([APP, PROXY, SIDECAR]);
            Self { start: Instant::now(), has_own_network, traffic }
        }

        /// Returns a connection that brought one request, and has closed.
        fn call(&self, from: [u8; 4], to: ([u8; 4], u16), ms: u64) -> ObservedConnection {
            ObservedConnection {
                id: 0,
                local: to.into(),
                remote: (from, 40_000).into(),
                state: TcpState::Closed,
                last_heard: self.start + Duration::from_millis(ms),
                bytes_received: 110,
            }
        }

        fn see(&mut self, connection: ObservedConnection) {
            let context = Context {
                ports: [APP].into(),
                sidecar_ports: [SIDECAR, 18504],
                has_own_network: self.has_own_network,
                kubelet: Some(NODE.into()),
                is_own_fetch: |_, _| false,
                now: connection.last_heard,
            };
            self.traffic.record(connection, &context);
        }

        fn last_traffic(&self) -> Option<u128> {
            let (time, _) = self.traffic.activity.latest_traffic(|_| true)?;
            Some((time - self.start).as_millis())
        }
    }

    /// Of calls to the app with these senders, times and sizes, when the last that is traffic came.
    fn last_traffic(calls: &[([u8; 4], u64, u64)]) -> u128 {
        let mut pod = Pod::new(false);
        for &(peer, ms, bytes_received) in calls {
            pod.see(ObservedConnection { bytes_received, ..pod.call(peer, (POD, APP), ms) });
        }
        pod.last_traffic().unwrap()
    }

    #[test]
    fn a_containers_call_is_traffic_only_while_clients_call_a_proxy() {
        let exec_probe = (LOCAL, (LOCAL, APP), 9000);
        for (what, calls, last) in [
            ("an exec probe", &[exec_probe][..], None),
            ("a call to the pod's address", &[(POD, (POD, APP), 9000)], None),
            ("Istio", &[(ISTIO, (POD, APP), 9000)], Some(9000)),
            ("Linkerd", &[(OTHER, (POD, PROXY), 8990), (POD, (POD, APP), 9000)], Some(8990)),
            ("a proxy that fell idle", &[(OTHER, (POD, PROXY), 300), exec_probe], Some(300)),
            ("a scrape of another port", &[(OTHER, (POD, PROXY), 9000)], None),
            ("a scrape of the sidecar", &[(OTHER, (POD, SIDECAR), 9000), exec_probe], None),
            ("the app's own client", &[(OTHER, (POD, 51_000), 9000), exec_probe], None),
            ("an outgoing call in a mesh", &[(POD, (LOCAL, PROXY), 9000), exec_probe], None),
            (
                "the kubelet's probes of a proxy",
                &[(NODE, (POD, PROXY), 0), (NODE, (POD, PROXY), 9000), (POD, (POD, APP), 9500)],
                Some(0),
            ),
        ] {
            let mut pod = Pod::new(true);
            for &(from, to, ms) in calls {
                pod.see(pod.call(from, to, ms));
            }
            assert_eq!(pod.last_traffic(), last, "{what}");
        }
    }

    #[test]
    fn a_pooled_connection_from_the_node_is_traffic_though_it_first_looks_like_a_probe() {
        let mut pod = Pod::new(true);
        for (id, ms) in [(1, 0), (2, 1000), (2, 2300)] {
            let call = pod.call(NODE, (POD, APP), ms);
            pod.see(ObservedConnection { id, state: TcpState::Open, ..call });
        }
        assert_eq!(pod.last_traffic(), Some(2300));
    }

    #[test]
    fn the_first_probe_is_known_to_come_from_the_node() {
        let mut pod = Pod::new(true);
        for (from, ms) in [(NODE, 100), (OTHER, 200), (NODE, 1100)] {
            pod.see(pod.call(from, (POD, APP), ms));
        }
        let first_probe = pod.start + Duration::from_millis(100);
        assert_eq!(pod.traffic.activity.from_the_node, Some(first_probe));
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
