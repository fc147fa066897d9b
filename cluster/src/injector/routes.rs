//! The injector's HTTP paths. They read each request within limits on size, memory and time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use probeshim::api::terminal::size;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;
use tracing::{info, warn};

use super::decision::{Decision, Outcome};
use super::edit::Edit;
use super::metrics::Metrics;
use super::owners::Owners;
use super::planner::pool::{Pool, SMALL_POD};
use super::review::{NewPod, ReadSubject, Review};
use crate::settings::Settings;

/// How long a body may take to arrive.
pub const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long after its request a pod is given up on. It leaves time to answer within 2 s.
const TIME_TO_DECIDE: Duration = Duration::from_millis(1700);
/// The API server takes no object over 3 MiB.
const MAX_BODY: usize = 4 << 20;
/// How many bytes of small requests are held at once, and how many of large ones.
const MAX_BYTES_HELD: usize = 16 << 20;

/// What every call of the API server shares.
struct Webhook {
    pool: Arc<Pool>,
    /// `None` if the injector does not read from the cluster.
    owners: Option<Arc<Owners>>,
    /// The settings for the pods of each rule, by its name, and for those of no rule.
    settings: BTreeMap<Option<String>, Arc<Settings>>,
    metrics: Arc<Metrics>,
    /// These have a permit for each byte that may be held. Large requests wait apart from small
    /// ones, so that they cannot hold up ordinary pods.
    memory_for_small: Semaphore,
    memory_for_large: Semaphore,
    /// Lets one large request be parsed at a time.
    large_parser: Arc<Semaphore>,
}

/// The status and the message for a request that gets no AdmissionReview.
type HttpError = (StatusCode, String);

/// `/mutate`, `/mutate/RULE` and `/validate`
pub fn webhook(
    pool: Arc<Pool>,
    owners: Option<Arc<Owners>>,
    mut settings: Settings,
    metrics: Arc<Metrics>,
) -> Router {
    let rules = std::mem::take(&mut settings.rules).into_iter().map(Some).chain([None]);
    let settings = rules.map(|rule| {
        let name = rule.as_ref().map(|rule| rule.name.clone());
        (name, Arc::new(Settings { rules: Vec::from_iter(rule), ..settings.clone() }))
    });
    let webhook = Webhook {
        pool,
        owners,
        settings: settings.collect(),
        metrics,
        memory_for_small: Semaphore::new(MAX_BYTES_HELD),
        memory_for_large: Semaphore::new(MAX_BYTES_HELD),
        large_parser: Arc::new(Semaphore::new(1)),
    };
    Router::new()
        .route("/mutate", post(mutate))
        .route("/mutate/{rule}", post(mutate))
        .route("/validate", post(validate))
        .with_state(Arc::new(webhook))
}

/// `/healthz` and `/metrics`
pub fn monitoring(metrics: Arc<Metrics>) -> Router {
    let page =
        move || async move { ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render()) };
    Router::new().route("/healthz", get("ok")).route("/metrics", get(page))
}

/// Answers a call about a new pod, and counts it.
async fn mutate(
    State(webhook): State<Arc<Webhook>>,
    rule: Option<Path<String>>,
    body: Body,
) -> Result<Response, HttpError> {
    let began = Instant::now();
    let (review, _held) =
        webhook.read(body, NewPod::of).await.map_err(|error| webhook.refuse(error, began))?;
    let decision = match review.subject {
        Some(pod) => webhook.decide(pod, rule.map(|Path(name)| name), began + TIME_TO_DECIDE).await,
        None => Decision::skipped(),
    };
    webhook.metrics.count(Some(decision.outcome), began.elapsed());
    Ok(answer(decision, &review.uid))
}

/// Answers a call about an edit of a workload or a Namespace.
async fn validate(State(webhook): State<Arc<Webhook>>, body: Body) -> Result<Response, HttpError> {
    let began = Instant::now();
    let (review, _held) =
        webhook.read(body, Edit::of).await.map_err(|error| webhook.refuse(error, began))?;
    let Some(edit) = review.subject else { return Ok(answer(Decision::skipped(), &review.uid)) };
    let object = edit.printable_name.clone();
    let decision = webhook.pool.check(edit, began + TIME_TO_DECIDE).await;
    if decision.outcome == Outcome::Denied {
        webhook.metrics.count_refused_edit();
        warn!(%object, why = ?decision.remarks.join("; "), "refused an edit");
    }
    Ok(answer(decision, &review.uid))
}

fn answer(decision: Decision, uid: &str) -> Response {
    ([(CONTENT_TYPE, "application/json")], decision.into_review(uid).to_string()).into_response()
}

impl Webhook {
    /// Counts and logs a request that gets no AdmissionReview.
    fn refuse(&self, (status, why): HttpError, began: Instant) -> HttpError {
        self.metrics.count(None, began.elapsed());
        warn!(%why, "refused a request");
        (status, why + "\n")
    }

    /// Reads a request. The permit stands for its memory, and is kept until the answer is made.
    async fn read<T: Send + 'static>(
        &self,
        body: Body,
        read_subject: ReadSubject<T>,
    ) -> Result<(Review<T>, SemaphorePermit<'_>), HttpError> {
        let length = body.size_hint().upper().unwrap_or(MAX_BODY as u64);
        if length > MAX_BODY as u64 {
            return Err(too_large());
        }
        let is_small = length <= SMALL_POD as u64;
        let memory = if is_small { &self.memory_for_small } else { &self.memory_for_large };
        let held = memory.acquire_many(length as u32).await.map_err(internal_error)?;
        Ok((self.parse(read_body(body).await?, read_subject).await?, held))
    }

    /// Parses a request. A large one goes to another thread, so that this one keeps serving.
    async fn parse<T: Send + 'static>(
        &self,
        body: Bytes,
        read_subject: ReadSubject<T>,
    ) -> Result<Review<T>, HttpError> {
        let review = if body.len() <= SMALL_POD {
            Review::parse(&body, read_subject)
        } else {
            // The thread keeps the permit, because it runs on when its caller hangs up.
            let permit = self.large_parser.clone().acquire_owned().await;
            let parsing = tokio::task::spawn_blocking(move || {
                let _permit = permit;
                Review::parse(&body, read_subject)
            });
            parsing.await.map_err(internal_error)?
        };
        review.map_err(|why| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {why}")))
    }

    async fn decide(&self, mut pod: NewPod, rule: Option<String>, deadline: Instant) -> Decision {
        let name = pod.printable_name.clone();
        if let (Some(owners), Some(controller)) = (&self.owners, &pod.controller) {
            pod.owners = owners.of(&pod.namespace, controller).await;
        }
        let decision = match self.settings.get(&rule) {
            Some(settings) => self.pool.decide(pod, settings.clone(), deadline).await,
            None => {
                let rule = rule.unwrap_or_default();
                let why = format!(
                    "this replica of the injector has no rule {rule}; if an upgrade is under way, replace the pod afterwards"
                );
                Decision::not_wired(&why, &pod.annotations)
            }
        };
        log(&name, &decision);
        decision
    }
}

async fn read_body(body: Body) -> Result<Bytes, HttpError> {
    match timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err((StatusCode::BAD_REQUEST, error.to_string())),
        Err(_) => {
            Err((StatusCode::REQUEST_TIMEOUT, "the request's body arrived too slowly".into()))
        }
    }
}

fn too_large() -> HttpError {
    (StatusCode::PAYLOAD_TOO_LARGE, format!("the request is over {}", size(MAX_BODY)))
}

fn internal_error(error: impl ToString) -> HttpError {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

fn log(pod: &str, decision: &Decision) {
    let why = decision.remarks.join("; ");
    match decision.outcome {
        Outcome::Wired => info!(%pod, "wired"),
        Outcome::Skipped => {}
        Outcome::NotWired => warn!(%pod, ?why, "admitted with no sidecar"),
        Outcome::Denied => warn!(%pod, ?why, "denied"),
    }
}
