//! Rules for the probes and hooks of a pod that has no sidecar.

use std::net::IpAddr;

use super::calls::{self, Call};
use super::{Field, Report};
use crate::rules::verdict::Probe;
use crate::wiring::adopt::flaws::{ProbeFlaw, flaw_of};
use crate::wiring::balancer::is_load_balancer;
use crate::wiring::contract::conventions::{DEFAULT_PORT, SIDECAR, probe_field};
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::{Object, name_of};
use crate::wiring::objects::workload::{Timing, Workload, resolve_port, tcp_ports};
use crate::yaml::Node;

/// An initial delay from this on stands in for a startup probe.
const LONG_DELAY_SECONDS: u64 = 60;
/// Kubernetes' own docs allow liveness to share a handler if it tolerates much more failure.
const MUCH_MORE_PATIENT: u64 = 3;
const ASK_THE_PROCESS: &str =
    "point liveness at something that fails only when the process is stuck, or remove it";

pub struct PlainPod<'a> {
    catalog: &'a Catalog<'a>,
    workload: Workload<'a>,
    containers: Vec<Field<'a>>,
    calls: Vec<Call<'a>>,
    /// Those that send it traffic once it is ready.
    services: Vec<&'a Object<'a>>,
}

impl<'a> PlainPod<'a> {
    pub fn of(workload: Workload<'a>, catalog: &'a Catalog<'a>) -> Self {
        // A controller's copy is skipped, since the fields to correct are in its original.
        let containers: Vec<_> =
            calls::containers(workload).filter(|_| !workload.is_derived()).collect();
        let calls =
            containers.iter().flat_map(|container| calls::of(container, workload)).collect();
        let mut services = catalog.selecting("Service", &workload);
        // A headless Service is mostly how peers find each other, which must not wait for readiness.
        services.retain(|service| {
            service.spec().text("clusterIP") != Some("None")
                && service.spec().at(&["publishNotReadyAddresses"]).as_flag() != Some(true)
                && !workload.is_job()
                && !workload.is_helm_hook()
        });
        Self { catalog, workload, containers, calls, services }
    }

    /// Every probe that is set.
    fn probes(&self) -> impl Iterator<Item = (Probe, &Field<'a>, Field<'a>)> {
        let all = self.containers.iter().flat_map(|container| {
            Probe::ALL.map(|probe| (probe, container, container.at(&[probe_field(probe)])))
        });
        all.filter(|(_, _, field)| !field.node.is_empty())
    }

    fn liveness_probes(&self) -> impl Iterator<Item = (&Field<'a>, Field<'a>)> {
        let live = self.probes().filter(|(probe, ..)| *probe == Probe::Live);
        live.map(|(_, container, field)| (container, field))
    }

    /// The containers that get a Service's traffic. A scrape of metrics can be lost without harm.
    fn serving(&self, service: &Object) -> impl Iterator<Item = &Field<'a>> {
        let ports = service.spec().at(&["ports"]).items().iter();
        ports.filter(|port| !name_of(port).contains("metrics")).filter_map(|port| {
            let target = port.get("targetPort").or(port.get("port"))?;
            let declares = |container: &&Field| {
                let number = resolve_port(target, container.node);
                let mut own = container.node.at(&["ports"]).items().iter();
                number.is_some() && own.any(|own| own.at(&["containerPort"]).as_count() == number)
            };
            let first = || self.containers.get(self.workload.init_containers().len());
            self.containers.iter().find(declares).or_else(first)
        })
    }

    fn flaw(&self, container: &Field<'a>, probe: &Field) -> Option<ProbeFlaw> {
        use crate::wiring::objects::views::{Container, ProbeSpec};
        flaw_of(
            self.workload,
            self.catalog,
            Container::new(container.node),
            ProbeSpec::new(probe.node),
        )
    }

    fn has_any(&self, keys: &[&str]) -> bool {
        self.containers.iter().any(|container| !container.node.at(keys).is_empty())
    }
}

fn has_word(probe: &Node, wanted: &str) -> bool {
    let command = probe.at(&["exec", "command"]).items().iter().filter_map(Node::as_text);
    command.flat_map(str::split_whitespace).any(|word| word.eq_ignore_ascii_case(wanted))
}

fn is_for_sidecar(call: &Call) -> bool {
    call.port.map_or(call.handler.text("port") == Some(SIDECAR), |port| port == DEFAULT_PORT)
}

pub fn expects_no_sidecar(pod: &PlainPod, report: &mut Report) {
    if pod.workload.all_containers().flat_map(tcp_ports).any(|port| port == DEFAULT_PORT) {
        return;
    }
    let containers = calls::containers(pod.workload);
    for call in containers.flat_map(|own| calls::of(&own, pod.workload)).filter(is_for_sidecar) {
        report.mistake(
            &call.at("port"),
            format!("the pod has no sidecar to answer there, so {}", call.on_failure()),
            "add it with probeshim inject",
        );
    }
}

pub fn probes_have_one_handler(pod: &PlainPod, report: &mut Report) {
    for (field, consequence) in calls::with_wrong_handlers(pod.workload) {
        report.note(&field, consequence, calls::KEEP_ONE_HANDLER);
    }
}

pub fn ports_are_declared(pod: &PlainPod, report: &mut Report) {
    for call in pod.calls.iter().filter(|call| call.port.is_none() && !is_for_sidecar(call)) {
        report.note(&call.at("port"), call.never_made(), "use the port's number");
    }
}

pub fn liveness_differs_from_readiness(pod: &PlainPod, report: &mut Report) {
    for (container, live) in pod.liveness_probes() {
        let ready = container.node.at(&[probe_field(Probe::Ready)]);
        let call = |probe| {
            let is_it = |call: &&Call| call.probe == Some(probe) && call.is_from(container.node);
            let call = pod.calls.iter().find(is_it)?;
            let rest = ["host", "service", "httpHeaders"].map(|key| call.handler.at(&[key]));
            Some((call.kind, call.port, &call.path, rest.map(Node::to_json)))
        };
        let command = |probe: &Node| probe.at(&["exec", "command"]).to_json();
        let is_same = match call(Probe::Live) {
            None => !command(ready).is_null() && command(ready) == command(live.node),
            asked => asked == call(Probe::Ready),
        };
        let (own, readys) = (Timing::of(live.node), Timing::of(ready));
        let is_patient = own.failures > readys.failures
            && own.window() >= readys.window().saturating_mul(MUCH_MORE_PATIENT);
        if is_same && !is_patient {
            report.note(
                &live,
                "it asks the same as the readiness probe, so whatever makes the pod unready, such as overload or a dependency, also restarts it",
                "let readiness ask whether the app can serve, and liveness only whether it is stuck",
            );
        }
    }
}

pub fn liveness_asks_about_the_app(pod: &PlainPod, report: &mut Report) {
    for call in pod.calls.iter().filter(|call| call.probe == Some(Probe::Live)) {
        let is_local = |host: &str| {
            matches!(host, "" | "localhost")
                || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified())
        };
        let (key, what) = match call.handler.text("host").filter(|host| !is_local(host)) {
            Some(host) => ("host", format!("it calls {host}, which is not this container")),
            None => match beyond_the_process(&call.path) {
                Some(what) => ("path", format!("{} {what}", call.path)),
                None => continue,
            },
        };
        report.note(
            &call.at(key),
            format!("{what}, so a failing dependency restarts every pod at once"),
            ASK_THE_PROCESS,
        );
    }
}

/// What an HTTP path is known to report on, if that is more than the process.
fn beyond_the_process(target: &str) -> Option<&'static str> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path = path.trim_end_matches('/').to_ascii_lowercase();
    let mut words = path.split(|letter: char| !letter.is_ascii_alphabetic());
    if words.any(|word| matches!(word, "ready" | "readyz" | "readiness" | "isready")) {
        Some("is a readiness path")
    } else if path.ends_with("/actuator/health") {
        Some("includes Spring's databases and brokers, unlike /actuator/health/liveness")
    } else if path.ends_with("/_cluster/health") && !query.contains("local=true") {
        Some("needs the cluster's master")
    } else {
        None
    }
}

pub fn slow_start_has_a_probe(pod: &PlainPod, report: &mut Report) {
    for (container, live) in pod.liveness_probes() {
        let delay = Timing::of(live.node).delay;
        if delay >= LONG_DELAY_SECONDS
            && container.node.at(&[probe_field(Probe::Startup)]).is_empty()
        {
            report.note(
                &live.at(&["initialDelaySeconds"]),
                format!("for {delay}s after each start a hang goes unnoticed, and a start that takes much longer is killed again and again"),
                "replace it with a startupProbe whose failureThreshold allows for the slowest start",
            );
        }
    }
}

pub fn commands_have_time(pod: &PlainPod, report: &mut Report) {
    for (probe, _, field) in pod.probes() {
        if !field.node.at(&["exec"]).is_empty() && Timing::of(field.node).timeout == 1 {
            let effect = match probe {
                Probe::Ready => "turns unready",
                Probe::Live | Probe::Startup => "is restarted",
            };
            report.note(
                &field.at(&["timeoutSeconds"]),
                format!("the command has 1s, which starting it can use up on a busy node or at a CPU limit, so a healthy app {effect}"),
                "set it to 5",
            );
        }
    }
}

pub fn commands_fail_on_errors(pod: &PlainPod, report: &mut Report) {
    for (probe, container, field) in pod.probes() {
        let command = field.at(&["exec", "command"]);
        // A database that answers a ping with an error is alive, and a restart would not help it.
        let is_meant = probe != Probe::Ready && has_word(field.node, "ping");
        if !is_meant && pod.flaw(container, &field) == Some(ProbeFlaw::PassesOnErrors) {
            report.note(
                &command,
                "it exits with 0 when the app answers with an error, so a failing app passes",
                "test the answer: give curl -f, compare what redis-cli prints with PONG, or run a query",
            );
        }
    }
}

pub fn liveness_asks_for_an_answer(pod: &PlainPod, report: &mut Report) {
    for (container, live) in pod.liveness_probes() {
        // After `&&`, a script may go on to ask the app, which `flaw` does not follow.
        if !has_word(live.node, "&&")
            && pod.flaw(container, &live) == Some(ProbeFlaw::OnlyLooksForAProcess)
        {
            report.note(
                &live.at(&["exec", "command"]),
                "it only looks for a process, which a hung app still has, and the kubelet restarts a container whose process ends anyway",
                ASK_THE_PROCESS,
            );
        }
    }
}

/// A startup probe may well pair a long timeout with a short period, to pass as early as it can.
pub fn timeouts_fit_their_periods(pod: &PlainPod, report: &mut Report) {
    for (_, _, field) in pod.probes().filter(|(probe, ..)| *probe != Probe::Startup) {
        let Timing { timeout, period, failures, .. } = Timing::of(field.node);
        if timeout > period {
            report.note(
                &field.at(&["timeoutSeconds"]),
                format!(
                    "it is longer than the period of {period}s, so a slow app is probed without a pause, and a hung one is noticed after {}s and not {}s",
                    timeout.saturating_mul(failures),
                    period.saturating_mul(failures)
                ),
                format!("lower it to {period}, or raise periodSeconds to {timeout}"),
            );
        }
    }
}

pub fn services_have_readiness(pod: &PlainPod, report: &mut Report) {
    let key = probe_field(Probe::Ready);
    let mut served = pod.services.iter().filter_map(|own| Some((own, pod.serving(own).next()?)));
    // The pod is ready only when all its containers are, so any one's probe may speak for it.
    if let Some((service, container)) = served.next().filter(|_| !pod.has_any(&[key])) {
        report.note(
            &container.at(&[key]),
            format!("with none, {service} sends requests before the app can answer them, and a rollout replaces working pods with broken ones"),
            "add one that passes when the app can serve",
        );
    }
}

pub fn balancers_have_a_hook(pod: &PlainPod, report: &mut Report) {
    for service in pod.services.iter().filter(|service| is_load_balancer(service)) {
        let hooks = pod.serving(service).map(|container| container.at(&["lifecycle", "preStop"]));
        for hook in hooks.filter(|hook| hook.node.is_empty()) {
            report.note(
                &hook,
                format!("with no hook the app gets SIGTERM while the balancer of {service} still sends to it, so each rollout drops requests unless the app itself waits"),
                "sleep in a preStop hook for as long as the balancer lags, or add a drain with probeshim inject --adopt",
            );
        }
    }
}
