//! Five rolling updates under load, with probeshim and with fixed sleeps, and then a node drain.
//! It prints the figures in docs/benchmarks.md, and needs what the cluster tests need.

#![allow(dead_code, unused_imports)]

#[path = "../tests/cluster/harness/mod.rs"]
mod harness;
#[path = "../tests/support/mod.rs"]
mod support;

use std::fmt::Debug;
use std::thread;

use harness::cases::{Case, Guard};
use harness::ingress::Program::{HaProxy, Nginx, Traefik};
use harness::ingress::Protocol::{Http1, Http2};
use harness::rollout::{Rollout, drain_node, roll};

/// How many updates are made, unless an argument is a number.
const UPDATES: usize = 5;
/// The cases in which the pod has only the injector's label.
const LABELLED: [Case; 8] = [
    Case::Ingress(Nginx, Http1),
    Case::Ingress(Nginx, Http2),
    Case::Ingress(HaProxy, Http1),
    Case::Ingress(HaProxy, Http2),
    Case::Ingress(Traefik, Http1),
    Case::Ingress(Traefik, Http2),
    Case::ExecProbe,
    Case::KeepAliveForGood,
];
/// The cases in which it has a config.
const CONFIGURED: [Case; 7] = [
    Case::ClusterIp,
    Case::HaProxy,
    Case::Lagging(30),
    Case::FrontAndOwnHook,
    Case::KeepAlive,
    Case::Worker,
    Case::Celery,
];

fn measure(case: Case, guard: Guard) {
    let updates = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(UPDATES);
    let Rollout { tally, seconds, update_seconds } = roll(case, guard, updates);
    let median = |sorted: &[f64]| sorted[sorted.len() / 2];
    println!(
        "{case:?}, {guard:?}: {} of {} dropped; {:.0} s a pod, at most {:.0}; {:.0} s an update",
        tally.dropped,
        tally.sent,
        median(&seconds),
        seconds[seconds.len() - 1],
        median(&update_seconds),
    );
}

/// Arguments choose cases and guards by name, such as `Worker Sleep(5)`. The default is all.
fn is_chosen<T: Debug>(item: T, all: &[T]) -> bool {
    let is_named = |item: &T| std::env::args().any(|name| name == format!("{item:?}"));
    is_named(&item) || !all.iter().any(is_named)
}

fn main() {
    let all_cases = [&LABELLED[..], &CONFIGURED].concat();
    let all_guards = [Guard::Label, Guard::Probeshim, Guard::Sleep(5), Guard::Sleep(60)];
    for (wired, cases) in [(Guard::Label, &LABELLED[..]), (Guard::Probeshim, &CONFIGURED)] {
        let cases = Vec::from_iter(cases.iter().filter(|case| is_chosen(**case, &all_cases)));
        let guards = [wired, Guard::Sleep(5), Guard::Sleep(60)];
        for guard in guards.into_iter().filter(|guard| is_chosen(*guard, &all_guards)) {
            // The cases mostly wait, so they run side by side.
            thread::scope(|scope| {
                for &&case in &cases {
                    scope.spawn(move || measure(case, guard));
                }
            });
            if cases.contains(&&Case::KeepAliveForGood) {
                let seconds = drain_node(Case::KeepAliveForGood, guard);
                println!("KeepAliveForGood, {guard:?}: {seconds:.0} s for kubectl drain");
            }
        }
    }
}
