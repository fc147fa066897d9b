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
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tracing::{info, warn};

use super::decision::{Decision, Outcome};
use super::metrics::Metrics;
use super::planner::pool::{Pool, SMALL_POD};
use super::planner::worker::Rule;
use super::review::{NewPod, Review};

/// How long a body may take to arrive.
pub const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long after its request a pod is given up on. It leaves time to answer within 2 s.
const TIME_TO_DECIDE: Duration = Duration::from_millis(1700);
/// The API server takes no object over 3 MiB.
const MAX_BODY: usize = 4 << 20;
/// How many bytes of small requests are held at once, and how many of large ones.
const MAX_BYTES_HELD: usize = 16 << 20;

/// What every call of `/mutate` shares.
struct Webhook {
    pool: Arc<Pool>,
    /// By name.
    rules: BTreeMap<String, Arc<Rule>>,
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

/// `/mutate` and `/mutate/RULE`
pub fn webhook(pool: Arc<Pool>, rules: Vec<Rule>, metrics: Arc<Metrics>) -> Router {
    let webhook = Webhook {
        pool,
        rules: rules.into_iter().map(|rule| (rule.name.clone(), Arc::new(rule))).collect(),
        metrics,
        memory_for_small: Semaphore::new(MAX_BYTES_HELD),
        memory_for_large: Semaphore::new(MAX_BYTES_HELD),
        large_parser: Arc::new(Semaphore::new(1)),
    };
    Router::new()
        .route("/mutate", post(mutate))
        .route("/mutate/{rule}", post(mutate))
        .with_state(Arc::new(webhook))
}

/// `/healthz` and `/metrics`
pub fn monitoring(metrics: Arc<Metrics>) -> Router {
    let page =
        move || async move { ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render()) };
    Router::new().route("/healthz", get("ok")).route("/metrics", get(page))
}

/// Answers one call of the API server, and counts it.
async fn mutate(
    State(webhook): State<Arc<Webhook>>,
    rule: Option<Path<String>>,
    body: Body,
) -> Response {
    let began = Instant::now();
    let rule = rule.as_ref().map(|Path(name)| name.as_str());
    match webhook.admit(body, rule, began + TIME_TO_DECIDE).await {
        Ok((uid, decision)) => {
            webhook.metrics.count(Some(decision.outcome), began.elapsed());
            let review = decision.into_review(&uid).to_string();
            ([(CONTENT_TYPE, "application/json")], review).into_response()
        }
        Err((status, why)) => {
            webhook.metrics.count(None, began.elapsed());
            warn!(%why, "refused a request");
            (status, why + "\n").into_response()
        }
    }
}

impl Webhook {
    /// Reads a request, and decides on its pod. Returns the request's `uid` too.
    async fn admit(
        &self,
        body: Body,
        rule: Option<&str>,
        deadline: Instant,
    ) -> Result<(String, Decision), HttpError> {
        let length = body.size_hint().upper().unwrap_or(MAX_BODY as u64);
        if length > MAX_BODY as u64 {
            return Err(too_large());
        }
        let is_small = length <= SMALL_POD as u64;
        let memory = if is_small { &self.memory_for_small } else { &self.memory_for_large };
        let _held = memory.acquire_many(length as u32).await.map_err(internal_error)?;
        let Review { uid, pod } = self.parse(read_body(body).await?).await?;
        let Some(pod) = pod else { return Ok((uid, Decision::skipped())) };
        let name = pod.printable_name.clone();
        let decision = self.decide(pod, rule, deadline).await;
        log(&name, &decision);
        Ok((uid, decision))
    }

    /// Parses a request. A large one goes to another thread, so that this one keeps serving.
    async fn parse(&self, body: Bytes) -> Result<Review, HttpError> {
        let review = if body.len() <= SMALL_POD {
            Review::parse(&body)
        } else {
            // The thread keeps the permit, because it runs on when its caller hangs up.
            let permit = self.large_parser.clone().acquire_owned().await;
            let parsing = tokio::task::spawn_blocking(move || {
                let _permit = permit;
                Review::parse(&body)
            });
            parsing.await.map_err(internal_error)?
        };
        review.map_err(|why| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {why}")))
    }

    async fn decide(&self, pod: NewPod, rule: Option<&str>, deadline: Instant) -> Decision {
        let Some(name) = rule else { return self.pool.decide(pod, None, deadline).await };
        match self.rules.get(name) {
            Some(rule) => self.pool.decide(pod, Some(rule.clone()), deadline).await,
            None => {
                let why = format!("this replica has no rule {name}, as in an upgrade");
                Decision::not_wired(&why, &pod.annotations)
            }
        }
    }
}

async fn read_body(body: Body) -> Result<Bytes, HttpError> {
    match timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err((StatusCode::BAD_REQUEST, error.to_string())),
        Err(_) => Err((StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into())),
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
