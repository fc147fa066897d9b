//! Posts Kubernetes Events on the pod, in the background. Nothing waits for it.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tracing::warn;

use super::status::Time;
use crate::rules::verdict::Probe;
use crate::source::kubernetes::Api;
use crate::support::counters::DROPPED_EVENTS;
use crate::support::text::one_line;
use crate::support::throttle::Throttle;

/// Events beyond this many that wait to be posted are dropped.
const QUEUE_LENGTH: usize = 32;
const POST_TIMEOUT: Duration = Duration::from_secs(5);
/// After a first burst, one Event is posted in this much time.
const STEADY_INTERVAL: Duration = Duration::from_secs(10);

/// One Kubernetes Event that is yet to be posted.
pub(crate) struct Event {
    is_warning: bool,
    reason: &'static str,
    message: String,
    at: Time,
}

impl Event {
    /// Makes an Event. `reason` is one CamelCase word, and `message` must not quote the app.
    pub(crate) fn new(is_warning: bool, reason: &'static str, message: &str) -> Self {
        Self { is_warning, reason, message: one_line(message, 900), at: Time(SystemTime::now()) }
    }

    /// Makes the Event for a list that has changed. `cause` names the rule that fails, and is
    /// `None` for a pass.
    pub(crate) fn of_verdict(check: &str, probe: Probe, cause: Option<&str>) -> Self {
        let probe = probe.name();
        match cause {
            Some(cause) => Self::new(
                true,
                "CheckFailing",
                &format!("check {check}: {probe} is failing: {cause}"),
            ),
            None => Self::new(false, "CheckPassing", &format!("check {check}: {probe} is passing")),
        }
    }
}

/// A handle through which any part of the sidecar posts Events.
#[derive(Clone, Default)]
pub(crate) struct Events(Arc<State>);

#[derive(Default)]
struct State {
    /// The config's `events`, which a reload may change.
    enabled: AtomicBool,
    /// Leads to the task that posts. That task is started on first use.
    queue: OnceLock<mpsc::Sender<Event>>,
}

impl Events {
    pub(crate) fn enable(&self, enabled: bool) {
        self.0.enabled.store(enabled, Ordering::Relaxed);
    }

    pub(crate) fn are_enabled(&self) -> bool {
        self.0.enabled.load(Ordering::Relaxed)
    }

    /// Queues an Event, if Events are enabled. It never waits.
    pub(crate) fn post(&self, event: Event) {
        let start = || {
            let (queue, events) = mpsc::channel(QUEUE_LENGTH);
            tokio::spawn(post_all(events));
            queue
        };
        if self.are_enabled() && self.0.queue.get_or_init(start).try_send(event).is_err() {
            DROPPED_EVENTS.add_one();
        }
    }
}

/// Posts the queued Events one at a time, at a bounded rate.
async fn post_all(mut events: mpsc::Receiver<Event>) {
    let mut poster = Poster::default();
    let mut rate = Throttle::new(25, STEADY_INTERVAL);
    let mut warnings = Throttle::new(1, Duration::from_secs(300));
    while let Some(event) = events.recv().await {
        while !rate.allow(Instant::now()) {
            tokio::time::sleep(STEADY_INTERVAL).await;
        }
        let posted = tokio::time::timeout(POST_TIMEOUT, poster.post(&event)).await;
        if let Err(error) = posted.unwrap_or_else(|_| Err("the API server did not answer".into())) {
            DROPPED_EVENTS.add_one();
            if warnings.allow(Instant::now()) {
                warn!(error = %one_line(&error, 300), "cannot post an Event; verdicts are not affected");
            }
        }
    }
}

/// The client that creates Events on the API server.
#[derive(Default)]
struct Poster {
    api: Api,
    /// The pod's UID, once it is known.
    uid: Option<String>,
}

impl Poster {
    async fn post(&mut self, event: &Event) -> Result<(), String> {
        let namespace = self.api.namespace().await.map_err(|error| error.to_string())?;
        let pod = env::var("POD_NAME")
            .or_else(|_| env::var("HOSTNAME"))
            .map_err(|_| "POD_NAME is not set")?;
        if self.uid.is_none() {
            self.uid = self.find_uid(&namespace, &pod).await;
        }
        let at = event.at.to_string();
        let body = json!({
            "metadata": {"generateName": format!("{pod}-"), "namespace": namespace},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": pod, "uid": self.uid},
            "type": if event.is_warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": event.message,
            "source": {"component": "probeshim"},
            "firstTimestamp": at,
            "lastTimestamp": at,
            "count": 1,
        });
        let path = format!("/api/v1/namespaces/{namespace}/events");
        let answer = self.api.call(&path, Some(body.to_string())).await;
        match answer.map_err(|error| error.to_string())?.status {
            Some(200..300) => Ok(()),
            status => Err(format!(
                "status {}; the service account needs to create events",
                status.unwrap_or_default()
            )),
        }
    }

    /// Gets the pod's UID from its variable, or else from the API server. `kubectl describe pod`
    /// shows only the Events that carry it.
    async fn find_uid(&mut self, namespace: &str, pod: &str) -> Option<String> {
        if let Ok(uid) = env::var("POD_UID") {
            return Some(uid);
        }
        let answer = self
            .api
            .call(&format!("/api/v1/namespaces/{namespace}/pods/{pod}"), None)
            .await
            .ok()?;
        let pod: Value = serde_json::from_slice(&answer.body?).ok()?;
        Some(pod.get("metadata")?.get("uid")?.as_str()?.into())
    }
}
