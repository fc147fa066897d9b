//! The injector's paths, and the limits on what it holds at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use probeshim::support::text::size;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tracing::{info, warn};

use super::admission::{self, Answer, Outcome, Settings};
use super::metrics::Metrics;

/// How long a body may take to arrive.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// The API server takes no object over 3 MiB.
const MAX_BODY: usize = 4 << 20;
const SMALL_BODY: usize = 128 << 10;
/// The bytes of the bodies that are held at once, in each lane.
const BODY_BUDGET: usize = 16 << 20;

struct Webhook {
    settings: Settings,
    metrics: Arc<Metrics>,
    small: Lane,
    large: Lane,
}

/// Large bodies queue apart, so that they cannot hold up ordinary pods.
struct Lane {
    /// One permit for each byte of a body that is held.
    body_budget: Semaphore,
    /// One for each pod that is being planned.
    planners: Arc<Semaphore>,
}

type Refusal = (StatusCode, String);

pub fn webhook(settings: Settings, metrics: Arc<Metrics>) -> Router {
    let lane = |planners| Lane {
        body_budget: Semaphore::new(BODY_BUDGET),
        planners: Semaphore::new(planners).into(),
    };
    Router::new()
        .route("/mutate", post(mutate))
        .route("/mutate/{rule}", post(mutate))
        .with_state(Arc::new(Webhook { settings, metrics, small: lane(2), large: lane(1) }))
}

pub fn monitoring(metrics: Arc<Metrics>) -> Router {
    let page =
        move || async move { ([(CONTENT_TYPE, "text/plain; version=0.0.4")], metrics.render()) };
    Router::new().route("/healthz", get("ok")).route("/metrics", get(page))
}

async fn mutate(
    State(webhook): State<Arc<Webhook>>,
    rule: Option<Path<String>>,
    body: Body,
) -> Response {
    let began = Instant::now();
    let answer = admit(&webhook, rule.map(|rule| rule.0), body).await;
    webhook.metrics.count(answer.as_ref().ok().map(|answer| answer.outcome), began.elapsed());
    match answer {
        Ok(answer) => {
            log(&answer);
            ([(CONTENT_TYPE, "application/json")], answer.review.to_string()).into_response()
        }
        Err((status, why)) => {
            warn!(%why, "refused a request");
            (status, why + "\n").into_response()
        }
    }
}

async fn admit(
    webhook: &Arc<Webhook>,
    rule: Option<String>,
    body: Body,
) -> Result<Answer, Refusal> {
    let too_large =
        || (StatusCode::PAYLOAD_TOO_LARGE, format!("the request is over {}", size(MAX_BODY)));
    let length = body.size_hint().upper().unwrap_or(MAX_BODY as u64);
    if length > MAX_BODY as u64 {
        return Err(too_large());
    }
    let lane = if length <= SMALL_BODY as u64 { &webhook.small } else { &webhook.large };
    let _claim = lane.body_budget.acquire_many(length as u32).await.map_err(broken)?;
    let body = match timeout(PATIENCE, Limited::new(body, MAX_BODY).collect()).await {
        Ok(Ok(body)) => body.to_bytes(),
        Ok(Err(error)) if error.is::<LengthLimitError>() => return Err(too_large()),
        Ok(Err(error)) => return Err((StatusCode::BAD_REQUEST, error.to_string())),
        Err(_) => return Err((StatusCode::REQUEST_TIMEOUT, "the body came too slowly".into())),
    };
    // The job keeps the permit, because it runs on when its caller hangs up.
    let (planner, webhook) = (lane.planners.clone().acquire_owned().await, webhook.clone());
    let job = tokio::task::spawn_blocking(move || {
        let _planner = planner;
        admission::answer(&body, rule.as_deref(), &webhook.settings)
    });
    let malformed = |why| (StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {why}"));
    job.await.map_err(broken)?.map_err(malformed)
}

fn broken(error: impl ToString) -> Refusal {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}

fn log(Answer { outcome, pod, remarks, .. }: &Answer) {
    let why = remarks.join("; ");
    match outcome {
        Outcome::Wired => info!(%pod, "wired"),
        Outcome::Skipped => {}
        Outcome::NotWired => warn!(%pod, ?why, "admitted with no sidecar"),
        Outcome::Denied => warn!(%pod, ?why, "denied"),
    }
}
