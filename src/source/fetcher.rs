//! Fetches one [`Observation`] from a source, and decides whose fault it is when there is none.

use std::sync::Arc;
use std::time::Duration;

use super::buffer::PartialBody;
use super::client::Client;
use super::configured::Source;
use super::context::{FetchContext, Limits};
use super::file::read_input_file;
use super::form::Form;
use super::reader::FileContents;
use super::shared::Shared;
use crate::net::connect;
use crate::net::worker::Worker;
use crate::rules::observation::Observation;
use crate::support::deadline::{timeout_while_running, timeout_with_countdown};
use crate::support::failure::{Evidence, FetchError, FetchErrorKind, Fetched};
use crate::support::text;

/// How long to spend on finding out whether a server that gave no answer is alive. With the default
/// `timeout`, this still ends within the kubelet's one second.
const LIFE_CHECK_TIMEOUT: Duration = Duration::from_millis(150);
/// After a stall of the sidecar this long, a server may have hung up because no request came.
const LONG_STALL: Duration = Duration::from_millis(500);
/// How many characters of an error's detail are shown.
const DETAIL_WIDTH: usize = 400;

/// Fetches one source again and again, and holds what is kept from one fetch to the next.
pub(crate) struct Fetcher {
    source: Arc<Source>,
    shared: Shared,
    context: FetchContext,
    /// The source's client, as built from `file_contents`.
    client: Arc<dyn Client>,
    /// What the source's input files held when they were last read.
    file_contents: FileContents,
    /// How long the sidecar was stalled during the last fetch.
    pub stalled: Duration,
}

/// Why a call failed, in words that are safe to print.
pub(crate) enum CallError {
    /// No connection could be made, so the call has had no effect.
    NotSent(String),
    /// The server may have had the call, or another try would fail in the same way.
    Failed(String),
}

impl Fetcher {
    pub(crate) fn new(source: Arc<Source>, limits: Limits, shared: Shared) -> Self {
        let context = FetchContext::new(limits, shared.budget.clone());
        let client = source.client.clone();
        Self {
            source,
            shared,
            context,
            client,
            file_contents: FileContents::new(),
            stalled: Duration::ZERO,
        }
    }

    /// The limits of the next fetch, which the caller may change.
    pub(crate) fn limits_mut(&mut self) -> &mut Limits {
        &mut self.context.limits
    }

    /// Fetches once. Errors have their secrets hidden, so they are safe to print.
    pub(crate) async fn fetch(&mut self) -> Fetched<Observation> {
        let timeout = self.context.limits.timeout;
        let countdown = self.context.countdown.clone();
        let attempt = timeout_with_countdown(timeout, &countdown, self.attempt()).await;
        self.stalled = attempt.stalled;
        let fetched = match attempt.output.unwrap_or_else(|| Err(self.timeout_error())) {
            Ok(observation) => Ok(observation),
            // Boxed, so that only a fetch that fails pays for the size of this future.
            Err(error) => Box::pin(self.diagnose(error, attempt.stalled)).await,
        };
        let secrets = self.shared.secrets();
        let hide =
            |error: FetchError| error.kind.because(secrets.show(&error.detail, DETAIL_WIDTH));
        let observation = fetched.map_err(hide)?;
        Ok(Observation { fault: observation.fault.map(hide), secrets, ..observation })
    }

    /// Calls a source for its effect, such as `drain.notify`.
    pub(crate) async fn call(
        source: Arc<Source>,
        timeout: Duration,
        shared: Shared,
    ) -> Result<(), CallError> {
        use FetchErrorKind::{Connect, Exhausted, Lookup, Refused};
        let limits = Limits { timeout, max_body: 1 << 20, reads_body: false, reads_headers: false };
        let mut fetcher = Self::new(source, limits, shared);
        fetcher.context.ignores_reply = true;
        let why = match fetcher.fetch().await {
            Ok(Observation { status: Some(200..300), .. }) => return Ok(()),
            Ok(Observation { status: Some(status), .. }) => text::status(status),
            Ok(Observation { fault: Some(fault), .. }) => fault.to_string(),
            Ok(Observation { .. }) => return Ok(()),
            Err(error) => {
                let may_pass = matches!(error.kind, Refused | Connect | Lookup | Exhausted);
                // A redirect's target may refuse after the first server has had the call.
                if may_pass && !fetcher.context.transport.has_connected() {
                    return Err(CallError::NotSent(error.to_string()));
                }
                error.to_string()
            }
        };
        Err(CallError::Failed(why))
    }

    /// Fetches once, for people to read. An answer that is too long, too slow or cut short is
    /// returned with the part of its body that arrived, and with that as its fault.
    pub(crate) async fn fetch_what_arrives(mut self) -> Fetched<Observation> {
        let partial_body = PartialBody::default();
        // A database's reply is in its protocol, and means nothing until it is whole.
        if !matches!(self.source.form, Form::Json { .. }) {
            self.context.partial_body = Some(partial_body.clone());
        }
        let fetched = self.fetch().await;
        let body = std::mem::take(&mut *partial_body.lock());
        match fetched {
            Ok(head) if head.body.is_none() && !body.is_empty() => {
                Ok(Observation { body: Some(body), ..head })
            }
            Err(error) if !body.is_empty() => Ok(Observation {
                fault: Some(error),
                secrets: self.shared.secrets(),
                ..Observation::of_body(body)
            }),
            fetched => fetched,
        }
    }

    /// The fetch itself, with no deadline.
    async fn attempt(&mut self) -> Fetched<Observation> {
        self.context.head = None;
        self.context.transport.take_has_received();
        if !self.source.input_files.is_empty() {
            Box::pin(self.refresh_client()).await?;
        }
        self.client.fetch(&mut self.context).await
    }

    /// Reads the input files anew, and rebuilds the client if they have changed, so that a rotated
    /// credential or certificate takes effect at once.
    async fn refresh_client(&mut self) -> Fetched<()> {
        let source = self.source.clone();
        let contents = self.context.transport.worker.run(move || source.read_input_files()).await?;
        if contents != self.file_contents {
            self.client = self.source.build_client(&contents, &self.shared)?;
            self.file_contents = contents;
        }
        Ok(())
    }

    /// The error for a fetch that ran out of time, which may have been waiting for the sidecar's
    /// own work and not for the server.
    fn timeout_error(&self) -> FetchError {
        let allowed = text::duration(self.context.limits.timeout);
        if self.context.transport.worker.is_busy() {
            FetchErrorKind::Exhausted.because(format!(
                "reading a file, looking up a name or other work in the sidecar took over {allowed}"
            ))
        } else {
            FetchErrorKind::Timeout.because(format!("no complete answer within {allowed}"))
        }
    }

    /// Works out what a failure shows: an app that is silent, one that is alive, or only
    /// probeshim's own trouble. If an HTTP head had arrived, it is returned with the error as its
    /// fault, so that rules can still judge it.
    async fn diagnose(&mut self, error: FetchError, stalled: Duration) -> Fetched<Observation> {
        let has_received = self.context.transport.take_has_received();
        let head = self.context.head.take();
        let has_answered = head.is_some() || (has_received && !self.context.awaits_head);
        let error = match error.kind {
            FetchErrorKind::Timeout if has_answered => FetchErrorKind::Protocol
                .because(format!("it timed out midway, with {}", error.detail)),
            FetchErrorKind::Closed if has_received => {
                FetchErrorKind::Protocol.because("it is cut short").advising(&error.detail)
            }
            FetchErrorKind::Protocol if !has_received => {
                FetchErrorKind::Closed.because(error.detail)
            }
            _ => error,
        };
        if let Some(head) = head {
            return Ok(Observation { fault: Some(error), ..head });
        }
        if error.kind == FetchErrorKind::Closed && stalled >= LONG_STALL {
            let why = "the server hung up while the sidecar was stalled";
            return Err(FetchErrorKind::Exhausted.because(why));
        }
        let life_check = self.check_for_life(&error, has_received);
        let finding = timeout_while_running(LIFE_CHECK_TIMEOUT, life_check).await.output;
        Err(finding.flatten().unwrap_or(error))
    }

    /// Asks the server once more, cheaply. Returns a better error if that contradicts `error`.
    async fn check_for_life(
        &mut self,
        error: &FetchError,
        has_received: bool,
    ) -> Option<FetchError> {
        if matches!(error.kind, FetchErrorKind::Timeout | FetchErrorKind::Closed) {
            let is_alive = self.client.shows_life(&mut self.context, error).await.ok()?;
            is_alive.then(|| FetchErrorKind::Slow.because(&error.detail))
        } else if error.kind.evidence() == Evidence::CannotTell && !has_received {
            // Trouble before the request, such as a missing token, must not hide a dead app.
            let failure = self.source.try_to_connect().await?.err()?;
            (failure.kind == FetchErrorKind::Refused).then_some(failure)
        } else {
            None
        }
    }
}

impl Source {
    /// Whether the server's port is closed. `None` for a source that is no server inside the pod.
    pub(crate) async fn refuses_connections(&self) -> Option<bool> {
        if !self.is_inside_pod() {
            return None;
        }
        match timeout_while_running(LIFE_CHECK_TIMEOUT, self.try_to_connect()).await.output {
            Some(attempt) => {
                Some(attempt?.is_err_and(|error| error.kind == FetchErrorKind::Refused))
            }
            None => Some(false),
        }
    }

    /// Has `shared` hide the secrets in the source's files, even before its first fetch. Blocks.
    pub(crate) fn learn_secrets(&self, shared: &Shared) {
        if !self.input_files.is_empty() {
            _ = self.read_input_files().and_then(|contents| self.build_client(&contents, shared));
        }
    }

    /// Connects and hangs up. `None` for a source that takes no connections, or whose name would
    /// have to be looked up.
    async fn try_to_connect(&self) -> Option<Fetched<()>> {
        if let Some(path) = &self.needs.socket {
            return Some(connect::to_unix_socket(path).await.map(drop));
        }
        let address = self.needs.address.as_ref()?;
        if self.needs.is_udp || connect::needs_lookup(address) {
            return None;
        }
        Some(connect::to_address(address, &Worker::default()).await.map(drop))
    }

    /// Reads every file whose content goes into the request. Blocks.
    fn read_input_files(&self) -> Fetched<FileContents> {
        let mut contents = FileContents::new();
        for (path, advice) in &self.input_files {
            let advise = |error: FetchError| error.advising(advice.unwrap_or_default());
            contents.insert(path.clone(), read_input_file(path).map_err(advise)?);
        }
        Ok(contents)
    }

    /// Builds a client from the files' `contents`, and has `shared` hide the secrets in them.
    fn build_client(&self, contents: &FileContents, shared: &Shared) -> Fetched<Arc<dyn Client>> {
        let paths = contents.keys().cloned().collect::<Vec<_>>().join(", ");
        let (client, secrets) = self.with_file_contents(contents).map_err(|problem| {
            FetchErrorKind::File.because(format!("{paths}: {}: {}", problem.key, problem.message))
        })?;
        shared.learn(&format!("{self} {paths}"), secrets);
        Ok(client)
    }
}
