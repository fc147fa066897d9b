//! Caps open connections, and so the memory that callers can take. At the cap, the connection that
//! matters least makes room.

use std::collections::BTreeMap;
use std::io;
use std::mem::MaybeUninit;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use socket2::Socket;
use tokio::task::AbortHandle;

use crate::support::counters::EVICTED_CONNECTIONS;
use crate::support::memory;

/// A connection this young may be a probe whose request is on its way.
const MIN_AGE: Duration = Duration::from_millis(20);
/// Past this, callers that wait for a slow check are cut too, so that other probes get in.
const LONGEST_WAIT: Duration = Duration::from_millis(600);
/// Congestion is forgotten after this long with room to spare.
const CALM: Duration = Duration::from_secs(1);
/// Probes and balancers keep fewer connections open than this. More leave memory worth freeing.
const CROWD: usize = 16;

pub struct Connections {
    capacity: usize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    open: BTreeMap<u64, Connection>,
    places_taken: usize,
    /// How long new callers have lately been kept waiting, and when the last one was.
    waited: Duration,
    last_full: Option<Instant>,
}

struct Connection {
    socket: Arc<Socket>,
    task: Option<AbortHandle>,
    places: usize,
    opened: Instant,
    used_as: Use,
    since: Instant,
}

/// In the order of eviction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Idle,
    Answering,
    /// The kubelet's readiness probe.
    Needed,
    /// A probe whose loss restarts the app.
    Vital,
    /// It waits for a drain, and is never evicted while its caller is there.
    Held,
}

/// One connection's entry in the table, which is given up on drop.
pub struct Caller {
    pub address: IpAddr,
    connections: Arc<Connections>,
    id: u64,
}

impl Connections {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, table: Mutex::default() })
    }

    /// Returns once so many more places are free.
    pub async fn free_up(&self, places: usize) {
        let is_full = || self.table.lock().places_taken + places > self.capacity;
        while is_full() {
            // The newest connection reads its request, and the last one evicted closes its socket.
            tokio::task::yield_now().await;
            if is_full() && !self.table.lock().evict_least_needed(Instant::now()) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
    }

    /// `id` must be unique.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        id: u64,
        socket: Arc<Socket>,
        address: IpAddr,
        serve: impl FnOnce(Caller) -> F,
    ) {
        let (opened, used_as) = (Instant::now(), Use::Idle);
        let mut table = self.table.lock();
        table.open.insert(
            id,
            Connection { socket, task: None, places: 1, opened, used_as, since: opened },
        );
        table.places_taken += 1;
        drop(table);
        let task = tokio::spawn(serve(Caller { address, connections: self.clone(), id }));
        if let Some(connection) = self.table.lock().open.get_mut(&id) {
            connection.task = Some(task.abort_handle());
        }
    }
}

impl Table {
    /// Whether there was one that may be cut yet.
    fn evict_least_needed(&mut self, now: Instant) -> bool {
        let last_full = self.last_full.replace(now).filter(|last| now - *last <= CALM);
        if last_full.is_none() {
            self.waited = Duration::ZERO;
        }
        let may_cut = match self.open.values().map(|it| it.used_as).min() {
            // The kubelet's probes are spared while any other caller is there, however young.
            Some(least) if self.waited >= LONGEST_WAIT => least.clamp(Use::Answering, Use::Vital),
            _ => Use::Idle,
        };
        let candidates = (self.open.iter())
            .filter(|(_, it)| it.used_as <= may_cut && now - it.opened >= MIN_AGE);
        match candidates.min_by_key(|(_, it)| (it.used_as, it.since)) {
            Some((&id, _)) => {
                self.evict(id);
                true
            }
            None => {
                self.waited += last_full.map_or(Duration::ZERO, |last| (now - last).min(MIN_AGE));
                false
            }
        }
    }

    fn evict(&mut self, id: u64) {
        if let Some(task) = self.remove(id).and_then(|connection| connection.task) {
            task.abort();
            EVICTED_CONNECTIONS.add_one();
        }
    }

    fn remove(&mut self, id: u64) -> Option<Connection> {
        self.open.remove(&id).inspect(|connection| self.places_taken -= connection.places)
    }
}

impl Connection {
    /// A caller that has gone looks the same as one that has only closed its sending half.
    fn may_have_hung_up(&self) -> bool {
        match self.socket.peek(&mut [MaybeUninit::uninit()]) {
            Ok(waiting) => waiting == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        }
    }
}

impl Caller {
    pub fn set(&self, used_as: Use) {
        if let Some(connection) = self.connections.table.lock().open.get_mut(&self.id) {
            (connection.used_as, connection.since) = (used_as, Instant::now());
        }
    }

    /// Whether the request may be held. Half of the port's places are for that, and `reserved`
    /// more. When they are all taken, callers that may have hung up lose theirs, oldest first.
    pub fn try_hold(&self, reserved: usize) -> bool {
        let mut table = self.connections.table.lock();
        let own = table.open.get(&self.id).map_or(1, |connection| connection.places);
        loop {
            let held = || table.open.iter().filter(|(_, it)| it.used_as == Use::Held);
            let taken: usize = held().map(|(_, it)| it.places).sum();
            if taken + own <= self.connections.capacity / 2 + reserved {
                break;
            }
            let Some((&gone, _)) = held().find(|(_, it)| it.may_have_hung_up()) else {
                return false;
            };
            table.evict(gone);
        }
        drop(table);
        self.set(Use::Held);
        true
    }

    /// Whether other callers have lately had to wait for a place.
    pub fn is_in_a_crowd(&self) -> bool {
        self.connections.table.lock().last_full.is_some_and(|last| last.elapsed() <= CALM)
    }

    /// Takes more places, for a protocol that needs more memory.
    pub async fn take_more_places(&self, places: usize) {
        self.connections.free_up(places).await;
        let table = &mut *self.connections.table.lock();
        if let Some(connection) = table.open.get_mut(&self.id) {
            connection.places += places;
            table.places_taken += places;
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        let mut table = self.connections.table.lock();
        table.remove(self.id);
        if table.places_taken > CROWD {
            memory::release_memory_soon();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each connection is its use, and how many milliseconds ago it was opened and last used.
    fn evicted(waited: Duration, connections: &[(Use, u64, u64)]) -> Option<u64> {
        let socket = Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        let (socket, now) = (Arc::new(socket), Instant::now());
        let ago = |millis| now - Duration::from_millis(millis);
        let open = connections.iter().map(|&(used_as, opened, since)| {
            let (socket, opened, since) = (socket.clone(), ago(opened), ago(since));
            Connection { socket, task: None, places: 0, opened, used_as, since }
        });
        let open = (0..).zip(open).collect();
        let mut table = Table { open, places_taken: 0, waited, last_full: Some(now) };
        table.evict_least_needed(now);
        (0..connections.len() as u64).find(|id| !table.open.contains_key(id))
    }

    #[test]
    fn callers_that_keep_their_connections_busy_cannot_keep_others_out() {
        assert_eq!(evicted(Duration::ZERO, &[(Use::Idle, 900, 0), (Use::Idle, 900, 1)]), Some(1));
    }

    #[test]
    fn a_new_connection_is_spared_but_shields_no_caller_that_waits() {
        let crowd = [(Use::Idle, 1, 1), (Use::Answering, 500, 500)];
        assert_eq!(evicted(Duration::ZERO, &crowd), None);
        assert_eq!(evicted(LONGEST_WAIT, &crowd), Some(1));
    }

    #[test]
    fn the_kubelets_probes_go_last_and_a_held_hook_never() {
        let old = [Use::Held, Use::Vital, Use::Needed].map(|used_as| (used_as, 500, 500));
        assert_eq!(evicted(LONGEST_WAIT, &[&old[..], &[(Use::Answering, 1, 1)]].concat()), None);
        let turns = [3, 2, 1].map(|count| evicted(LONGEST_WAIT, &old[..count]));
        assert_eq!(turns, [Some(2), Some(1), None]);
    }
}
