//! Keeps a fixed number of warm workers, has them plan the pods that wait, and replaces any that ends.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use probeshim::api::terminal::{duration, size};
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout_at};
use tracing::warn;

use super::process::{Failure, WorkerProcess};
use super::queue::{Lane, Queue, Waiting};
use super::worker::{PodTask, Task};
use crate::injector::decision::Decision;
use crate::injector::edit::Edit;
use crate::injector::metrics::Metrics;
use crate::injector::namespaces::Namespaces;
use crate::injector::review::NewPod;
use crate::settings::Settings;

/// What the workers of one lane may use.
struct Limits {
    workers: usize,
    /// For each worker, in bytes.
    memory: usize,
    /// For each pod.
    cpu_time: Duration,
}

// Together the workers may take 192 MiB, which is half of the chart's memory limit.
const QUICK: Limits = Limits { workers: 2, memory: 16 << 20, cpu_time: Duration::from_millis(30) };
const SLOW: Limits = Limits { workers: 2, memory: 80 << 20, cpu_time: Duration::from_millis(500) };

/// A larger pod goes straight to the slow lane.
pub const SMALL_POD: usize = 128 << 10;
/// A larger pod is not planned, since planning can take a hundred times a pod's size in memory.
const MAX_POD: usize = 1 << 20;
/// How many bytes of small pods may wait in the slow lane. Each keeps its part of the memory for
/// small requests, so more of them would keep ordinary pods from being read.
const MAX_SMALL_BYTES_IN_SLOW_LANE: usize = 8 << 20;
/// How long to wait after a worker could not be started.
const START_RETRY: Duration = Duration::from_millis(500);

/// Why a pod got no plan.
#[derive(Clone, Copy)]
enum Unplanned {
    TooLarge,
    Failed(Failure),
    /// No worker became free in time.
    Busy,
}

/// What an admission is about. The queue treats an edit as it does a pod.
enum Subject {
    /// A new pod, and the settings that hold for it.
    Pod(NewPod, Arc<Settings>),
    Edit(Edit),
}

/// One admission that waits for its decision.
struct Job {
    subject: Subject,
    deadline: Instant,
    reply: oneshot::Sender<Result<Decision, Unplanned>>,
}

/// The workers, and the pods that wait for them.
pub struct Pool {
    queue: Mutex<Queue<Job>>,
    /// Each wakes a worker of its lane when a pod joins that lane.
    quick_arrival: Notify,
    slow_arrival: Notify,
    namespaces: Arc<Namespaces>,
    metrics: Arc<Metrics>,
}

impl Pool {
    /// Starts every worker. If one does not start, neither does the injector, so that a bad
    /// upgrade leaves the old replicas serving.
    pub async fn start(namespaces: Arc<Namespaces>, metrics: Arc<Metrics>) -> Result<Arc<Self>> {
        let pool = Arc::new(Self {
            queue: Mutex::new(Queue::new()),
            quick_arrival: Notify::new(),
            slow_arrival: Notify::new(),
            namespaces,
            metrics,
        });
        for lane in [Lane::Quick, Lane::Slow] {
            for _ in 0..limits(lane).workers {
                let worker = WorkerProcess::start(limits(lane).memory).await;
                let worker = worker.context("cannot start a worker process")?;
                tokio::spawn(pool.clone().keep_one_worker(lane, worker));
            }
        }
        Ok(pool)
    }

    /// Decides what becomes of a pod. It returns by `deadline`, whatever the workers do.
    pub async fn decide(
        &self,
        pod: NewPod,
        settings: Arc<Settings>,
        deadline: Instant,
    ) -> Decision {
        let annotations = pod.annotations.clone();
        let decision = self.wait_for_worker(Subject::Pod(pod, settings), deadline).await;
        decision.unwrap_or_else(|why| Decision::not_wired(&why.reason(), &annotations))
    }

    /// The same for an edit, which is allowed if no worker can check it.
    pub async fn check(&self, edit: Edit, deadline: Instant) -> Decision {
        let warning = "the injector could not check the probeshim annotations within its limits; check them with `probeshim lint`";
        let decision = self.wait_for_worker(Subject::Edit(edit), deadline).await;
        decision.unwrap_or_else(|_| Decision::allowed_edit(vec![warning.into()]))
    }

    async fn wait_for_worker(
        &self,
        subject: Subject,
        deadline: Instant,
    ) -> Result<Decision, Unplanned> {
        let mut hasher = DefaultHasher::new();
        let (namespace, size) = match &subject {
            Subject::Pod(pod, settings) => {
                // Copies of a pod are planned alike only under the same rule.
                (pod.fingerprint, settings.rules.first().map(|rule| &rule.name)).hash(&mut hasher);
                (pod.namespace.clone(), pod.json.get().len())
            }
            Subject::Edit(edit) => {
                (&edit.namespace, edit.new.get()).hash(&mut hasher);
                (edit.namespace.clone(), edit.size())
            }
        };
        let (reply, replied) = oneshot::channel();
        let job = Job { subject, deadline, reply };
        self.submit(Waiting { job, fingerprint: hasher.finish(), namespace, size });
        match timeout_at(deadline.into(), replied).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) | Err(_) => Err(Unplanned::Busy),
        }
    }

    /// Puts a pod in the lane that suits it, or gives up on it at once.
    fn submit(&self, waiting: Waiting<Job>) {
        let now = Instant::now();
        let mut queue = self.queue.lock();
        if waiting.size > MAX_POD {
            return waiting.job.give_up(Unplanned::TooLarge);
        }
        if let Some(failure) = queue.known_failure(waiting.fingerprint, now) {
            return waiting.job.give_up(Unplanned::Failed(failure));
        }
        let is_slow = waiting.size > SMALL_POD || queue.is_costly(waiting.fingerprint, now);
        let lane = if is_slow { Lane::Slow } else { Lane::Quick };
        let others = queue.lane(lane);
        others.retain(|other| !other.job.reply.is_closed());
        if is_slow && waiting.size <= SMALL_POD {
            let sizes = others.iter().map(|other| other.size);
            let small_bytes: usize = sizes.filter(|size| *size <= SMALL_POD).sum();
            if small_bytes > MAX_SMALL_BYTES_IN_SLOW_LANE {
                return waiting.job.give_up(Unplanned::Busy);
            }
        }
        others.push(waiting);
        self.arrival(lane).notify_one();
    }

    fn arrival(&self, lane: Lane) -> &Notify {
        match lane {
            Lane::Quick => &self.quick_arrival,
            Lane::Slow => &self.slow_arrival,
        }
    }

    /// Waits for the lane's next pod whose caller still waits.
    async fn next_pod(&self, lane: Lane) -> Waiting<Job> {
        loop {
            let now = Instant::now();
            let next = self.queue.lock().take_next(lane, now);
            match next {
                Some(waiting) if waiting.job.reply.is_closed() || waiting.job.deadline <= now => {}
                Some(waiting) => return waiting,
                None => self.arrival(lane).notified().await,
            }
        }
    }

    /// Gives pods to `worker`, and then to each of its replacements, for ever.
    async fn keep_one_worker(self: Arc<Self>, lane: Lane, mut worker: WorkerProcess) {
        loop {
            self.use_until_it_fails(&mut worker, lane).await;
            // The old worker goes first, so that the memory limits always add up.
            worker.stop().await;
            self.metrics.count_worker_restart();
            worker = start_with_retries(lane).await;
        }
    }

    /// Has `worker` plan one pod after another. Returns when it has died, or must be killed.
    async fn use_until_it_fails(&self, worker: &mut WorkerProcess, lane: Lane) {
        loop {
            let waiting = tokio::select! {
                biased;
                () = worker.ended() => return warn!("an idle worker process ended"),
                waiting = self.next_pod(lane) => waiting,
            };
            let Job { subject, deadline, .. } = &waiting.job;
            let task = match subject {
                Subject::Edit(edit) => Task::Edit(edit.clone()),
                Subject::Pod(pod, settings) => Task::Pod(Box::new(PodTask {
                    pod: &pod.json,
                    annotations: pod.annotations.clone(),
                    surroundings: [self.namespaces.get(&pod.namespace), pod.owners.clone()]
                        .concat(),
                    settings: Settings::clone(settings),
                })),
            };
            match worker.plan(task, limits(lane).cpu_time, *deadline).await {
                Ok(decision) => _ = waiting.job.reply.send(Ok(decision)),
                // That says nothing about the pod, which may have waited for most of its time.
                Err(Failure::Deadline) => return,
                Err(failure) => {
                    let pods = self.queue.lock().overran(waiting, lane, failure, Instant::now());
                    // The queue now knows of the failure, so each moves to the slow lane or ends.
                    pods.into_iter().for_each(|pod| self.submit(pod));
                    return;
                }
            }
        }
    }
}

fn limits(lane: Lane) -> Limits {
    match lane {
        Lane::Quick => QUICK,
        Lane::Slow => SLOW,
    }
}

/// Tries to start a worker until that works. Meanwhile the lane's other worker takes its pods.
async fn start_with_retries(lane: Lane) -> WorkerProcess {
    loop {
        match WorkerProcess::start(limits(lane).memory).await {
            Ok(worker) => return worker,
            Err(error) => warn!(%error, "cannot start a worker process"),
        }
        sleep(START_RETRY).await;
    }
}

impl Job {
    /// Ends the admission's wait, with no plan.
    fn give_up(self, why: Unplanned) {
        _ = self.reply.send(Err(why));
    }
}

impl Unplanned {
    /// The words for the pod's annotation.
    fn reason(self) -> String {
        const HINT: &str = "simplify its config or its probes, or wire it with `probeshim inject`";
        match self {
            Self::TooLarge => format!("the pod is larger than {}; wire it with `probeshim inject`", size(MAX_POD)),
            Self::Failed(Failure::TooSlow) => {
                format!("working out this pod's wiring takes over {} of CPU time; {HINT}", duration(SLOW.cpu_time))
            }
            Self::Failed(Failure::Died) => {
                format!(
                    "working out this pod's wiring crashes, or takes over {} of memory; {HINT}",
                    size(SLOW.memory)
                )
            }
            Self::Failed(Failure::Deadline) | Self::Busy => {
                "the injector was too busy to wire this pod in time; replace the pod, and add replicas of the injector if this happens often".into()
            }
        }
    }
}
