//! Caps a port's open connections, and so the memory that its callers can take.
//!
//! A port has a fixed number of slots. A connection takes one, or more if it needs more memory.
//! When the slots run out, the connection with the lowest priority is closed to admit a new one.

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

/// About the most memory that one slot stands for, in bytes.
pub(crate) const SLOT_SIZE: usize = 44 << 10;
/// A connection younger than this is never evicted. It may be a probe whose request is on its way.
const MIN_AGE: Duration = Duration::from_millis(20);
/// Once new callers have waited this long for a slot, connections that wait for a slow check are
/// evicted too, so that other probes get in.
const LONGEST_WAIT: Duration = Duration::from_millis(600);
/// A port counts as congested until it has had free slots for this long.
const CONGESTION_LASTS: Duration = Duration::from_secs(1);
/// Probes and balancers take fewer slots than this. More leave memory that is worth freeing.
const USUAL_SLOTS: usize = 16;

/// The open connections of one port.
pub(crate) struct Connections {
    /// How many slots the port has.
    capacity: usize,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// The connections by their IDs, which rise with time.
    open: BTreeMap<u64, Entry>,
    slots_taken: usize,
    /// How long new callers have been kept waiting in this spell of congestion.
    waited: Duration,
    /// When a caller last found no free slot.
    last_full: Option<Instant>,
}

/// What the table knows of one open connection.
struct Entry {
    socket: Arc<Socket>,
    /// The task that serves it. Aborting that closes the connection.
    task: Option<AbortHandle>,
    slots: usize,
    opened: Instant,
    priority: Priority,
    /// When its priority was last set. Among equals, the earliest is evicted first.
    since: Instant,
}

/// What a connection is doing. Those that come first here are evicted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// It has no request under way.
    Idle,
    /// It has a request under way that is none of the kinds below.
    Answering,
    /// It is the kubelet's readiness probe.
    KubeletReadiness,
    /// It is a liveness or startup probe, whose loss can restart the app.
    Liveness,
    /// It waits for a drain, and is never evicted while its caller is there.
    WaitingForDrain,
}

/// A handler's view of the connection that a request came on.
#[derive(Clone)]
pub(crate) struct Caller {
    pub address: IpAddr,
    connections: Arc<Connections>,
    id: u64,
}

/// Held by the task that serves a connection. Dropping it frees the connection's slots.
pub(crate) struct SlotGuard {
    pub caller: Caller,
}

impl Connections {
    pub(crate) fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, table: Mutex::default() })
    }

    /// Waits until `slots` slots are free, and evicts other connections if needed.
    pub(crate) async fn wait_for_free_slots(&self, slots: usize) {
        let is_full = || self.table.lock().slots_taken + slots > self.capacity;
        while is_full() {
            // The newest connection reads its request, and the last one evicted closes its socket.
            tokio::task::yield_now().await;
            if is_full() && !self.table.lock().evict_lowest_priority(Instant::now()) {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        }
    }

    /// Gives a new connection a slot, and runs `serve` for it as a task. `id` must be unique.
    pub(crate) fn spawn<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        id: u64,
        socket: Arc<Socket>,
        address: IpAddr,
        serve: impl FnOnce(SlotGuard) -> F,
    ) {
        let now = Instant::now();
        let entry = Entry {
            socket,
            task: None,
            slots: 1,
            opened: now,
            priority: Priority::Idle,
            since: now,
        };
        let mut table = self.table.lock();
        table.open.insert(id, entry);
        table.slots_taken += 1;
        drop(table);
        let caller = Caller { address, connections: self.clone(), id };
        let task = tokio::spawn(serve(SlotGuard { caller }));
        if let Some(entry) = self.table.lock().open.get_mut(&id) {
            entry.task = Some(task.abort_handle());
        }
    }
}

impl Table {
    /// Evicts the connection that matters least. Returns false if none may be evicted yet.
    fn evict_lowest_priority(&mut self, now: Instant) -> bool {
        let last_full = self.last_full.replace(now).filter(|last| now - *last <= CONGESTION_LASTS);
        if last_full.is_none() {
            self.waited = Duration::ZERO;
        }
        let highest_evictable = self.highest_evictable_priority();
        let candidates = self.open.iter().filter(|(_, entry)| {
            entry.priority <= highest_evictable && now - entry.opened >= MIN_AGE
        });
        if let Some((&id, _)) = candidates.min_by_key(|(_, entry)| (entry.priority, entry.since)) {
            self.evict(id);
            return true;
        }
        if let Some(last_full) = last_full {
            // A longer gap between two tries was not spent waiting for a slot.
            self.waited += (now - last_full).min(MIN_AGE);
        }
        false
    }

    /// At first only idle connections may be evicted. After a long wait, so may those with a request
    /// under way, but the kubelet's probes only if no other caller is there, however young.
    fn highest_evictable_priority(&self) -> Priority {
        if self.waited < LONGEST_WAIT {
            return Priority::Idle;
        }
        let lowest = self.open.values().map(|entry| entry.priority).min();
        lowest.unwrap_or(Priority::Idle).clamp(Priority::Answering, Priority::Liveness)
    }

    fn evict(&mut self, id: u64) {
        if let Some(task) = self.remove(id).and_then(|entry| entry.task) {
            task.abort();
            EVICTED_CONNECTIONS.add_one();
        }
    }

    fn remove(&mut self, id: u64) -> Option<Entry> {
        let entry = self.open.remove(&id)?;
        self.slots_taken -= entry.slots;
        Some(entry)
    }

    fn waiting_for_drain(&self) -> impl Iterator<Item = (&u64, &Entry)> {
        self.open.iter().filter(|(_, entry)| entry.priority == Priority::WaitingForDrain)
    }
}

impl Entry {
    /// Whether the caller has closed its end. One that has only closed its sending half looks the
    /// same as one that has gone.
    fn may_have_hung_up(&self) -> bool {
        match self.socket.peek(&mut [MaybeUninit::uninit()]) {
            Ok(unread_bytes) => unread_bytes == 0,
            Err(error) => error.kind() != io::ErrorKind::WouldBlock,
        }
    }
}

impl Caller {
    pub(crate) fn set_priority(&self, priority: Priority) {
        if let Some(entry) = self.connections.table.lock().open.get_mut(&self.id) {
            entry.priority = priority;
            entry.since = Instant::now();
        }
    }

    /// Asks to wait for a drain without being evicted, and returns whether that is granted.
    ///
    /// Such connections may take half of the port's slots, and `extra_slots` more. When those are
    /// all taken, callers that may have hung up lose theirs, oldest first.
    pub(crate) fn try_to_wait_for_drain(&self, extra_slots: usize) -> bool {
        let allowed = self.connections.capacity / 2 + extra_slots;
        let own = self.slots();
        let mut table = self.connections.table.lock();
        while table.waiting_for_drain().map(|(_, entry)| entry.slots).sum::<usize>() + own > allowed
        {
            let hung_up = table.waiting_for_drain().find(|(_, entry)| entry.may_have_hung_up());
            let Some((&id, _)) = hung_up else { return false };
            table.evict(id);
        }
        drop(table);
        self.set_priority(Priority::WaitingForDrain);
        true
    }

    /// Whether the caller has closed its end, or only its sending half.
    pub(crate) fn may_have_hung_up(&self) -> bool {
        self.connections.table.lock().open.get(&self.id).is_none_or(Entry::may_have_hung_up)
    }

    /// Whether callers have lately had to wait for a slot.
    pub(crate) fn is_port_congested(&self) -> bool {
        let last_full = self.connections.table.lock().last_full;
        last_full.is_some_and(|last| last.elapsed() <= CONGESTION_LASTS)
    }

    /// Waits until this connection has `slots` slots, for a protocol or an answer that needs more
    /// memory. It gets a quarter of the port at most, so that it cannot shut out the probes.
    pub(crate) async fn grow_to(&self, slots: usize) {
        let more = slots.min(self.connections.capacity / 4).saturating_sub(self.slots());
        if more == 0 {
            return;
        }
        // While it waits, any other caller may have its slot.
        self.set_priority(Priority::Idle);
        self.connections.wait_for_free_slots(more).await;
        let mut table = self.connections.table.lock();
        if let Some(entry) = table.open.get_mut(&self.id) {
            entry.slots += more;
            table.slots_taken += more;
        }
    }

    fn slots(&self) -> usize {
        self.connections.table.lock().open.get(&self.id).map_or(1, |entry| entry.slots)
    }
}

impl Drop for SlotGuard {
    fn drop(&mut self) {
        let mut table = self.caller.connections.table.lock();
        table.remove(self.caller.id);
        if table.slots_taken > USUAL_SLOTS {
            memory::release_memory_soon();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each connection is its priority, and how many milliseconds ago it was opened and last used.
    fn evicted(waited: Duration, connections: &[(Priority, u64, u64)]) -> Option<u64> {
        let socket = Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        let (socket, now) = (Arc::new(socket), Instant::now());
        let ago = |millis| now - Duration::from_millis(millis);
        let open = connections.iter().map(|&(priority, opened, since)| {
            let (socket, opened, since) = (socket.clone(), ago(opened), ago(since));
            Entry { socket, task: None, slots: 0, opened, priority, since }
        });
        let open = (0..).zip(open).collect();
        let mut table = Table { open, slots_taken: 0, waited, last_full: Some(now) };
        table.evict_lowest_priority(now);
        (0..connections.len() as u64).find(|id| !table.open.contains_key(id))
    }

    #[test]
    fn callers_that_keep_their_connections_busy_cannot_keep_others_out() {
        assert_eq!(
            evicted(Duration::ZERO, &[(Priority::Idle, 900, 0), (Priority::Idle, 900, 1)]),
            Some(1)
        );
    }

    #[test]
    fn a_new_connection_is_spared_but_shields_no_caller_that_waits() {
        let crowd = [(Priority::Idle, 1, 1), (Priority::Answering, 500, 500)];
        assert_eq!(evicted(Duration::ZERO, &crowd), None);
        assert_eq!(evicted(LONGEST_WAIT, &crowd), Some(1));
    }

    #[test]
    fn the_kubelets_probes_go_last_and_a_held_hook_never() {
        let old = [Priority::WaitingForDrain, Priority::Liveness, Priority::KubeletReadiness]
            .map(|priority| (priority, 500, 500));
        assert_eq!(
            evicted(LONGEST_WAIT, &[&old[..], &[(Priority::Answering, 1, 1)]].concat()),
            None
        );
        let turns = [3, 2, 1].map(|count| evicted(LONGEST_WAIT, &old[..count]));
        assert_eq!(turns, [Some(2), Some(1), None]);
    }
}
