//! The probe port. Anything that can reach the pod can call it, so it reveals nothing that the
//! app said, and cannot start a drain.

use std::sync::Arc;

use http::{Method, Response, StatusCode};
use hyper::body::Bytes;

use super::connections::{Caller, Use};
use super::grpc::{self, Code, HealthCall};
use super::listener::Handler;
use super::metrics;
use super::request::{Request, starts_with};
use super::response::{not_found, of_type, plain, wrong_method};
use crate::config::route::Route;
use crate::rules::verdict::Probe;
use crate::sidecar::{Answer, Reply, Running, Sidecar};

/// Held requests that only the kubelet may add, so that others cannot take all the places.
const HOLDS_FOR_KUBELET: usize = 16;

pub struct ProbePort(pub Arc<Sidecar>);

/// One request, whatever protocol brought it.
struct Question<'a> {
    path: &'a str,
    caller: &'a Caller,
    is_kubelet: bool,
}

impl Handler for ProbePort {
    async fn handle(&self, request: Request, caller: &Caller) -> Response<Bytes> {
        let agent = &request.user_agent;
        let is_kubelet = starts_with(agent, "kube-probe/") || starts_with(agent, "kube-lifecycle/");
        if is_kubelet {
            self.0.drainer.saw_kubelet(caller.address);
        }
        let question = Question { path: request.uri.path(), caller, is_kubelet };
        if grpc::is_call(&request) {
            return Box::pin(self.answer_grpc(&request, question))
                .await
                .unwrap_or_else(grpc::refusal);
        }
        let running = self.0.running();
        let Some(route) = Route::of(question.path, &running.config.paths) else {
            return not_found();
        };
        if !matches!(request.method, Method::GET | Method::HEAD | Method::OPTIONS) {
            return wrong_method("GET, HEAD, OPTIONS");
        }
        match route {
            Route::Own => plain(StatusCode::OK, "ok"),
            Route::Metrics => {
                of_type("text/plain; version=0.0.4; charset=utf-8", metrics::render(&self.0))
            }
            Route::Drained => {
                drop(running);
                self.hold(&question).await
            }
            Route::Balancer | Route::Probe(..) => {
                let mut query = request.uri.query().unwrap_or_default().split('&');
                let is_verbose = query.any(|pair| pair.split('=').next() == Some("verbose"));
                let answer = self.probe(&running, route, &question).await;
                answer.map_or_else(not_found, |answer| verdict(&answer, is_verbose))
            }
        }
    }
}

impl ProbePort {
    async fn answer_grpc(
        &self,
        request: &Request,
        question: Question<'_>,
    ) -> Result<Response<Bytes>, Code> {
        let (call, running) = (HealthCall::read(request)?, self.0.running());
        let route = Route::of(&call.path, &running.config.paths).ok_or(Code::NotFound)?;
        let answer = self.probe(&running, route, &Question { path: &call.path, ..question }).await;
        Ok(call.answer(answer.ok_or(Code::NotFound)?.reply == Reply::Passing))
    }

    /// `None` if the route is no probe, or names no check that has such a list.
    async fn probe<'a>(
        &self,
        running: &'a Running,
        route: Route<'_>,
        question: &Question<'_>,
    ) -> Option<Answer<'a>> {
        let (probe, name) = match route {
            Route::Balancer => (Probe::Ready, None),
            Route::Probe(probe, name) => (probe, name),
            Route::Own | Route::Drained | Route::Metrics => return None,
        };
        if probe != Probe::Ready {
            question.caller.set(Use::Vital);
        } else if question.is_kubelet {
            question.caller.set(Use::Needed);
        }
        let sidecar = &self.0;
        let is_balancer = route == Route::Balancer && !question.is_kubelet;
        let answer = sidecar.answer(running, probe, name, is_balancer).await?;
        let passes = answer.reply == Reply::Passing;
        (if passes { &sidecar.passed } else { &sidecar.failed })[probe].add_one();
        if probe == Probe::Live {
            sidecar.note_liveness_path(question.path);
        }
        if is_balancer {
            sidecar.drainer.saw_balancer(question.caller.address, !passes);
        }
        Some(answer)
    }

    async fn hold(&self, question: &Question<'_>) -> Response<Bytes> {
        if !question.caller.try_hold(if question.is_kubelet { HOLDS_FOR_KUBELET } else { 0 }) {
            return plain(StatusCode::SERVICE_UNAVAILABLE, "failing");
        }
        self.0.consult_semaphores();
        self.0.drainer.hold_hook(question.is_kubelet).await;
        plain(StatusCode::OK, "ok")
    }
}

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
