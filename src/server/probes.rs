//! Answers the probe port: probes, load balancers, preStop hooks and `/metrics`. Anything that can
//! reach the pod can call it, so it reveals nothing that the app said, and cannot start a drain.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Response, StatusCode};
use hyper::body::Bytes;
use tracing::debug;

use super::connections::{Caller, Priority, SLOT_SIZE};
use super::grpc::{self, Code, HealthCall};
use super::handler::Handler;
use super::metrics;
use super::request::{Request, starts_with};
use super::response::{not_found, of_type, plain, wrong_method};
use crate::config::route::{NO_EVIDENCE, Route};
use crate::rules::verdict::Probe;
use crate::sidecar::drain::NotifyRequest;
use crate::sidecar::{ActiveConfig, Answer, Reply, Sidecar};
use crate::support::text;

/// Slots for waiting on a drain that only the kubelet's hooks may take, so that other callers
/// cannot shut them out.
const DRAIN_SLOTS_FOR_KUBELET: usize = 16;

/// How often a hook that tells the app to finish is looked at, to see whether it has ended.
const HOOK_POLL: Duration = Duration::from_millis(100);

/// The handler of the probe port.
pub(crate) struct ProbePort(pub Arc<Sidecar>);

/// What one request asks and who asks it, whether it came as HTTP or as gRPC.
struct Call<'a> {
    path: &'a str,
    caller: &'a Caller,
    /// Whether it has the `User-Agent` of the kubelet's probes or hooks.
    is_kubelet: bool,
}

impl Handler for ProbePort {
    async fn handle(&self, request: Request, caller: &Caller) -> Response<Bytes> {
        let agent = &request.user_agent;
        let is_kubelet = starts_with(agent, "kube-probe/") || starts_with(agent, "kube-lifecycle/");
        if is_kubelet {
            self.0.drainer.record_kubelet_address(caller.address);
        }
        let call = Call { path: request.uri.path(), caller, is_kubelet };
        if grpc::is_call(&request) {
            // Boxed, so that a plain HTTP probe does not carry its state.
            return Box::pin(self.answer_grpc(&request, call))
                .await
                .unwrap_or_else(grpc::error_response);
        }
        let active = self.0.active();
        let Some(route) = Route::of(call.path, &active.config.paths) else {
            // The path could hold anything, so it is left out.
            debug!(from = %caller.address, is_kubelet, "a request is for an unknown path");
            return not_found();
        };
        if !matches!(request.method, Method::GET | Method::HEAD | Method::OPTIONS) {
            return wrong_method("GET, HEAD, OPTIONS");
        }
        match route {
            Route::Own => plain(StatusCode::OK, "ok"),
            Route::Metrics => {
                // The page stays in memory until the caller has read it, so a long one takes slots.
                let size = active.config.checks.len() * metrics::SIZE_PER_CHECK;
                caller.grow_to(size.div_ceil(SLOT_SIZE)).await;
                of_type("text/plain; version=0.0.4; charset=utf-8", metrics::render(&self.0))
            }
            Route::Drained => {
                // A long wait must not keep a config alive that a reload has replaced.
                drop(active);
                self.wait_for_drain(&call, request.uri.query()).await
            }
            Route::Balancer | Route::Probe(..) => {
                let mut query = request.uri.query().unwrap_or_default().split('&');
                let is_verbose = query.any(|pair| pair.split('=').next() == Some("verbose"));
                let answer = self.probe(&active, route, &call).await;
                answer.map_or_else(not_found, |answer| verdict(&answer, is_verbose))
            }
        }
    }
}

impl ProbePort {
    /// Answers a gRPC health check as its HTTP path would be answered.
    async fn answer_grpc(
        &self,
        request: &Request,
        call: Call<'_>,
    ) -> Result<Response<Bytes>, Code> {
        let health_call = HealthCall::read(request)?;
        let active = self.0.active();
        let route = Route::of(&health_call.path, &active.config.paths).ok_or(Code::NotFound)?;
        let call = Call { path: &health_call.path, ..call };
        let answer = self.probe(&active, route, &call).await.ok_or(Code::NotFound)?;
        Ok(health_call.answer(answer.reply == Reply::Passing))
    }

    /// Answers a probe, counts it, and notes who called. Returns `None` if the route is no probe,
    /// or names a check that has no such list.
    async fn probe<'a>(
        &self,
        active: &'a ActiveConfig,
        route: Route<'_>,
        call: &Call<'_>,
    ) -> Option<Answer<'a>> {
        let (probe, names) = match route {
            Route::Balancer => (Probe::Ready, None),
            Route::Probe(probe, names) => (probe, names),
            Route::Own | Route::Drained | Route::Metrics => return None,
        };
        if probe != Probe::Ready {
            call.caller.set_priority(Priority::Liveness);
        } else if call.is_kubelet {
            call.caller.set_priority(Priority::KubeletReadiness);
        }
        let sidecar = &self.0;
        let is_balancer = route == Route::Balancer && !call.is_kubelet;
        let answer = sidecar.answer(active, probe, names, is_balancer).await?;
        let passes = answer.reply == Reply::Passing;
        let counters = if passes { &sidecar.passed } else { &sidecar.failed };
        counters[probe].add_one();
        debug!(
            path = %text::one_line(call.path, text::VALUE_WIDTH),
            from = %call.caller.address,
            is_kubelet = call.is_kubelet,
            is_balancer,
            reply = ?answer.reply,
            "answered a probe"
        );
        if probe == Probe::Live {
            sidecar.record_liveness_path(call.path, names);
        }
        if is_balancer {
            sidecar.drainer.record_balancer_check(call.caller.address, !passes);
        } else if call.is_kubelet && matches!(route, Route::Probe(Probe::Ready, _)) {
            sidecar.drainer.record_readiness_probe(!passes);
        }
        Some(answer)
    }

    /// Answers `/drained`, which the app's preStop hook calls, once the drain is over.
    async fn wait_for_drain(&self, call: &Call<'_>, query: Option<&str>) -> Response<Bytes> {
        let extra_slots = if call.is_kubelet { DRAIN_SLOTS_FOR_KUBELET } else { 0 };
        if !call.caller.try_to_wait_for_drain(extra_slots) {
            return plain(StatusCode::SERVICE_UNAVAILABLE, "failing");
        }
        self.0.refresh_drain_when();
        // Only `probeshim hook`, inside the pod, may take part in the Notify step.
        let is_local = call.caller.address == Ipv4Addr::LOCALHOST;
        let drainer = &self.0.drainer;
        let parts = || query.unwrap_or_default().split('&');
        let on_restart = async {
            if !parts().any(|part| part == NO_EVIDENCE) {
                self.0.take_evidence().await;
            }
        };
        match parts().find_map(NotifyRequest::from_query).filter(|_| is_local) {
            None => drainer.wait_as_app_hook(call.is_kubelet, on_restart).await,
            Some(NotifyRequest::Pending) => {
                let _hook = drainer.hold_notify_step();
                while !call.caller.may_have_hung_up() {
                    tokio::time::sleep(HOOK_POLL).await;
                }
            }
            Some(NotifyRequest::Turn) => drainer.wait_for_turn_to_notify(on_restart).await,
            Some(NotifyRequest::Ended { passed }) => drainer.wait_after_notifying(passed).await,
        }
        plain(StatusCode::OK, "ok")
    }
}

/// Makes a probe's HTTP response. A verbose one also lists each check.
fn verdict(answer: &Answer, is_verbose: bool) -> Response<Bytes> {
    let (status, word) = match answer.reply {
        Reply::Passing => (StatusCode::OK, "ok"),
        Reply::Failing => (StatusCode::SERVICE_UNAVAILABLE, "failing"),
        Reply::Draining => (StatusCode::SERVICE_UNAVAILABLE, "draining"),
    };
    if !is_verbose {
        return plain(status, word);
    }
    // Balancers match substrings, so the passing word must not appear in a failing answer.
    let line = |(name, passes): &(&str, bool)| {
        format!("{name}: {}\n", if *passes { "passing" } else { "failing" })
    };
    plain(status, format!("{word}\n{}", answer.checks.iter().map(line).collect::<String>()))
}
