//! Fetches one [`Observation`] from a source, and decides whose fault it is when there is none.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout, timeout_at};

use super::body::Buffer;
use super::{Fetch, Shared, Source, file};
use crate::net::connect;
use crate::net::errors::CUT_SHORT;
use crate::net::transport::Transport;
use crate::net::worker::Worker;
use crate::rules::observation::Observation;
use crate::support::failure::{Evidence, FetchError, FetchErrorKind as Kind, Fetched};
use crate::support::memory_budget::MemoryBudget;
use crate::support::text;

/// With the default `timeout`, this still ends within the kubelet's one second.
const SECOND_LOOK: Duration = Duration::from_millis(150);
/// A timer that fires this late shows that the sidecar itself was not running.
const STALL: Duration = Duration::from_secs(1);
const DETAIL_WIDTH: usize = 400;

#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Duration,
    pub max_body: usize,
    /// Whether any rule looks at the body.
    pub reads_body: bool,
}

/// What a source has to work with during a fetch.
pub(super) struct Session {
    pub transport: Transport,
    pub limits: Limits,
    pub deadline: Instant,
    pub budget: MemoryBudget,
    /// The status and headers, once they have arrived. They are judged even if the body fails.
    pub head: Option<Observation>,
    /// Set by sources whose server sends bytes before its answer, which then prove nothing.
    pub awaits_head: bool,
    /// The request is sent for its effect, and nothing judges the reply.
    pub is_call: bool,
}

/// Holds what one source keeps between fetches. Nothing is set up before the first.
pub struct Fetcher {
    source: Arc<Source>,
    shared: Shared,
    session: Session,
    /// The source as it was last read, and the content of its inputs at the time.
    prepared: (Arc<dyn Fetch>, BTreeMap<String, String>),
}

impl Session {
    pub fn new(limits: Limits, budget: MemoryBudget) -> Self {
        let (transport, deadline) = (Transport::default(), Instant::now());
        Self { transport, limits, deadline, budget, head: None, awaits_head: false, is_call: false }
    }

    pub fn buffer(&self) -> Buffer {
        Buffer::new(self.limits.max_body, &self.budget)
    }
}

impl Fetcher {
    pub fn new(source: Arc<Source>, limits: Limits, shared: Shared) -> Self {
        let (session, fetch) = (Session::new(limits, shared.budget.clone()), source.fetch.clone());
        Self { source, shared, session, prepared: (fetch, BTreeMap::new()) }
    }

    pub fn limits_mut(&mut self) -> &mut Limits {
        &mut self.session.limits
    }

    /// Errors are safe to print.
    pub async fn fetch(&mut self) -> Fetched<Observation> {
        let deadline = Instant::now() + self.session.limits.timeout;
        self.session.deadline = deadline;
        let fetched = match timeout_at(deadline, self.attempt()).await {
            Ok(Ok(observation)) => Ok(observation),
            Ok(Err(error)) => Box::pin(self.settle(error)).await,
            Err(_) => Box::pin(self.settle(self.lateness(deadline))).await,
        };
        let secrets = self.shared.secrets();
        let hide =
            |error: FetchError| error.kind.because(secrets.show(&error.detail, DETAIL_WIDTH));
        let observation = fetched.map_err(hide)?;
        Ok(Observation { fault: observation.fault.map(hide), secrets, ..observation })
    }

    /// Calls a source for its effect, such as `drain.notify`. The error is safe to print.
    pub async fn call(
        source: Arc<Source>,
        timeout: Duration,
        shared: Shared,
    ) -> Result<(), String> {
        let limits = Limits { timeout, max_body: 1 << 20, reads_body: false };
        let mut fetcher = Self::new(source, limits, shared);
        fetcher.session.is_call = true;
        match fetcher.fetch().await.map_err(|error| error.to_string())? {
            Observation { status: Some(200..300), .. } => Ok(()),
            Observation { status: Some(status), .. } => Err(text::status(status)),
            Observation { fault, .. } => fault.map_or(Ok(()), |fault| Err(fault.to_string())),
        }
    }

    async fn attempt(&mut self) -> Fetched<Observation> {
        self.session.head = None;
        self.session.transport.take_heard();
        if !self.source.inputs.is_empty() {
            Box::pin(self.read_inputs()).await?;
        }
        self.prepared.0.fetch(&mut self.session).await
    }

    /// Reads the files anew, so that a rotated credential or certificate takes effect at once.
    async fn read_inputs(&mut self) -> Fetched<()> {
        let source = self.source.clone();
        let contents = self.session.transport.worker.run(move || source.read_inputs()).await?;
        if contents != self.prepared.1 {
            self.prepared = (self.source.prepare(&contents, &self.shared)?, contents);
        }
        Ok(())
    }

    fn lateness(&self, deadline: Instant) -> FetchError {
        let allowed = text::duration(self.session.limits.timeout);
        if self.session.transport.worker.is_busy() {
            Kind::Exhausted.because(format!(
                "a file, a name lookup or other work of its own took over {allowed}"
            ))
        } else if deadline.elapsed() > STALL {
            Kind::Exhausted.because("the sidecar was stalled during the fetch")
        } else {
            Kind::Timeout.because(format!("no complete answer within {allowed}"))
        }
    }

    /// Tells an app that is silent from one that is alive, and from probeshim's own trouble.
    async fn settle(&mut self, error: FetchError) -> Fetched<Observation> {
        let has_heard = self.session.transport.take_heard();
        let head = self.session.head.take();
        let has_answered = head.is_some() || (has_heard && !self.session.awaits_head);
        let error = match error.kind {
            Kind::Timeout if has_answered => {
                Kind::Protocol.because(format!("it timed out midway, with {}", error.detail))
            }
            Kind::Protocol if !has_heard => Kind::Closed
                .because(error.detail.trim_start_matches(CUT_SHORT).trim_start_matches("; ")),
            _ => error,
        };
        if let Some(head) = head {
            return Ok(head.head(error));
        }
        let second_look = async {
            match error.kind {
                Kind::Timeout | Kind::Closed => {
                    let is_alive = self.prepared.0.shows_life(&mut self.session, &error).await;
                    is_alive.ok()?.then(|| Kind::Slow.because(&error.detail))
                }
                // Trouble before the request must not hide an app that is dead.
                _ if error.kind.evidence() == Evidence::CannotTell && !has_heard => {
                    self.source.try_to_connect().await?.err().filter(|it| it.kind == Kind::Refused)
                }
                _ => None,
            }
        };
        Err(timeout(SECOND_LOOK, second_look).await.ok().flatten().unwrap_or(error))
    }
}

impl Source {
    /// `None` for a source that is no server inside the pod.
    pub async fn refuses_connections(&self) -> Option<bool> {
        self.is_inside_pod().then_some(())?;
        match timeout(SECOND_LOOK, self.try_to_connect()).await {
            Ok(attempt) => Some(attempt?.is_err_and(|error| error.kind == Kind::Refused)),
            Err(_) => Some(false),
        }
    }

    /// Blocks. Has `shared` hide the secrets in the source's files before its first fetch.
    pub fn learn_secrets(&self, shared: &Shared) {
        if !self.inputs.is_empty() {
            _ = self.read_inputs().and_then(|contents| self.prepare(&contents, shared));
        }
    }

    /// `None` for a source that takes no connections, or one whose name would have to be looked up.
    async fn try_to_connect(&self) -> Option<Fetched<()>> {
        let connected = match (&self.needs.socket, &self.needs.address) {
            (Some(path), _) => connect::to_unix_socket(path).await.map(drop),
            (None, address) => {
                let address = address
                    .as_ref()
                    .filter(|it| !self.needs.is_udp && !connect::needs_lookup(it))?;
                connect::to_address(address, &Worker::default()).await.map(drop)
            }
        };
        Some(connected)
    }

    /// Blocks.
    fn read_inputs(&self) -> Fetched<BTreeMap<String, String>> {
        let read = |(path, advice): (&String, &&str)| match file::read_input(path) {
            Ok(content) => Ok((path.clone(), content)),
            Err(error) if advice.is_empty() => Err(error),
            Err(error) => Err(error.advising(advice)),
        };
        self.inputs.iter().map(read).collect()
    }

    fn prepare(
        &self,
        contents: &BTreeMap<String, String>,
        shared: &Shared,
    ) -> Fetched<Arc<dyn Fetch>> {
        let paths = contents.keys().cloned().collect::<Vec<_>>().join(", ");
        let (fetch, secrets) = self.with_inputs(contents).map_err(|problem| {
            Kind::File.because(format!("{paths}: {}: {}", problem.key, problem.message))
        })?;
        shared.learn(&format!("{self} {paths}"), secrets);
        Ok(fetch)
    }
}
