//! Caps open connections. At the cap, the one that has been idle longest makes room.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use crate::counters::EVICTED_CONNECTIONS;
use crate::sys;

/// A connection this young may be a probe whose request is on its way.
const MIN_IDLE: Duration = Duration::from_millis(20);
/// More than probes and balancers keep open.
const CROWD: usize = 16;

pub struct Connections {
    capacity: usize,
    open: Mutex<BTreeMap<u64, Connection>>,
}

struct Connection {
    task: Option<AbortHandle>,
    /// `None` while a request is being answered. Such a connection is never evicted.
    idle_since: Option<Instant>,
}

/// One connection's place in the table, given up on drop.
pub struct Slot {
    connections: Arc<Connections>,
    id: u64,
}

impl Connections {
    pub fn new(capacity: usize) -> Arc<Self> {
        Arc::new(Self { capacity, open: Mutex::default() })
    }

    /// Returns once another connection fits.
    pub async fn make_room(&self) {
        while self.open.lock().len() >= self.capacity {
            match self.take_longest_idle() {
                Some(task) => {
                    task.abort();
                    EVICTED_CONNECTIONS.add_one();
                    // Its socket closes when the runtime next gets to it.
                    tokio::task::yield_now().await;
                }
                None => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        }
    }

    /// `id` must be unique.
    pub fn spawn<F: Future<Output = ()> + Send + 'static>(
        self: &Arc<Self>,
        id: u64,
        serve: impl FnOnce(Slot) -> F,
    ) {
        self.open.lock().insert(id, Connection { task: None, idle_since: Some(Instant::now()) });
        let task = tokio::spawn(serve(Slot { connections: self.clone(), id }));
        if let Some(connection) = self.open.lock().get_mut(&id) {
            connection.task = Some(task.abort_handle());
        }
    }

    fn take_longest_idle(&self) -> Option<AbortHandle> {
        let mut open = self.open.lock();
        let (since, id) =
            open.iter().filter_map(|(id, connection)| Some((connection.idle_since?, *id))).min()?;
        (since.elapsed() >= MIN_IDLE).then(|| open.remove(&id))??.task
    }
}

impl Slot {
    pub fn set_busy(&self, is_busy: bool) {
        if let Some(connection) = self.connections.open.lock().get_mut(&self.id) {
            connection.idle_since = (!is_busy).then(Instant::now);
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut open = self.connections.open.lock();
        open.remove(&self.id);
        if open.len() > CROWD {
            sys::release_memory_soon();
        }
    }
}
