//! A pool of threads for work that blocks, which keeps working at the pod's PID limit.
//!
//! Each thread counts against that limit, and the app can use all of it up. tokio's
//! `spawn_blocking` then panics. This pool keeps a few threads from the start, adds more while it
//! can, and otherwise makes do with those that it has.

use std::collections::VecDeque;
use std::time::Duration;
use std::{io, thread};

use parking_lot::{Condvar, Mutex};
use tokio::sync::oneshot;

/// How many threads never exit. With two, one stuck name lookup does not hold up every file read.
const RESERVED_THREADS: usize = 2;
/// How long any further thread waits for a job before it exits. It is longer than the gap between
/// probes, so that each probe does not start a thread of its own.
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);

static POOL: Mutex<Pool> = Mutex::new(Pool { queue: VecDeque::new(), threads: 0, busy: 0 });
/// Wakes an idle thread.
static JOB_QUEUED: Condvar = Condvar::new();

/// Work for a thread. It sends its own result back.
type Job = Box<dyn FnOnce() + Send>;

/// The state that the threads and their callers share.
struct Pool {
    /// The jobs that no thread has taken yet, oldest first.
    queue: VecDeque<Job>,
    /// How many threads exist.
    threads: usize,
    /// How many of them are running a job.
    busy: usize,
}

/// What to do with a job when every thread is busy and no other can start.
#[derive(PartialEq)]
enum WhenFull {
    WaitForAThread,
    RunOnCaller,
}

/// Starts the reserved threads, before the app can take the pod's last PIDs.
pub(crate) fn reserve() {
    let mut pool = POOL.lock();
    while pool.threads < RESERVED_THREADS && pool.start_thread() {}
}

/// Runs a job that may block for long, such as a name lookup, and returns its result.
///
/// At the PID limit the job waits for a thread. Only if the process has never been able to start
/// one does it run on the caller's. The error means that the job panicked.
pub(crate) async fn run<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    submit(job, WhenFull::WaitForAThread).await
}

/// Runs a job that cannot hang, such as reading `/proc`, and returns its result.
///
/// At the PID limit the job runs on the caller's thread, so it never waits behind a stuck one.
pub(crate) async fn run_brief<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    submit(job, WhenFull::RunOnCaller).await
}

/// Hands `job` to the pool, and waits for its result.
async fn submit<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
    when_full: WhenFull,
) -> io::Result<T> {
    let (sender, result) = oneshot::channel();
    queue_or_run(Box::new(move || _ = sender.send(job())), when_full);
    result.await.map_err(|_| io::Error::other("a background job panicked"))
}

/// Queues `job` for a thread, starting one if none is free. If it cannot wait, it is run here.
fn queue_or_run(job: Job, when_full: WhenFull) {
    let mut pool = POOL.lock();
    let has_free_thread = pool.busy + pool.queue.len() < pool.threads || pool.start_thread();
    let can_wait = when_full == WhenFull::WaitForAThread && pool.threads > 0;
    if has_free_thread || can_wait {
        pool.queue.push_back(job);
        JOB_QUEUED.notify_one();
    } else {
        drop(pool);
        job();
    }
}

impl Pool {
    /// Adds a thread, and returns whether the kernel allowed it.
    fn start_thread(&mut self) -> bool {
        let has_started = thread::Builder::new().name("worker".into()).spawn(take_jobs).is_ok();
        if has_started {
            self.threads += 1;
        }
        has_started
    }
}

/// The life of one thread: it runs queued jobs, and exits once it is idle and not reserved.
fn take_jobs() {
    let mut pool = POOL.lock();
    loop {
        if let Some(job) = pool.queue.pop_front() {
            pool.busy += 1;
            drop(pool);
            job();
            pool = POOL.lock();
            pool.busy -= 1;
        } else if pool.threads <= RESERVED_THREADS {
            JOB_QUEUED.wait(&mut pool);
        } else {
            let timed_out = JOB_QUEUED.wait_for(&mut pool, IDLE_TIMEOUT).timed_out();
            if timed_out && pool.queue.is_empty() && pool.threads > RESERVED_THREADS {
                pool.threads -= 1;
                return;
            }
        }
    }
}
