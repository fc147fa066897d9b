//! The task that does the work of each step of a drain: it watches the sockets, calls `notify`, or
//! evaluates `idleWhen`, and hands the results to the drain. While the pod serves, it sleeps.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::drain::socket_watch::{TrafficWatch, count_connections};
use super::drain::{Drainer, Step};
use super::state::Sidecar;
use crate::config::Notify;
use crate::source::{CallError, Fetcher};

/// The usual time between two readings, and between two looks at the timeout.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// The least time between two evaluations of `idleWhen`, which spares an app that is busy.
const SHORTEST_IDLE_WHEN_PAUSE: Duration = Duration::from_millis(250);
/// The time between two tries of a `notify` that cannot connect.
const NOTIFY_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Works on the drain's current step, and drops that work when the step changes. It never returns.
pub(crate) async fn run(sidecar: Arc<Sidecar>) {
    let drainer = &sidecar.drainer;
    let mut progress = drainer.watch_progress();
    loop {
        let step = progress.borrow_and_update().step;
        let work = async {
            match step {
                Step::Serving | Step::Over => pending().await,
                Step::Traffic => tokio::join!(watch_traffic(drainer), enforce_timeout(drainer)),
                Step::Notify => tokio::join!(call_notify(&sidecar), enforce_timeout(drainer)),
                Step::Work => tokio::join!(watch_work(&sidecar), enforce_timeout(drainer)),
            }
        };
        tokio::select! {
            biased;
            _ = progress.wait_for(|progress| progress.step != step) => {}
            _ = Box::pin(work) => {}
        }
    }
}

async fn enforce_timeout(drainer: &Drainer) {
    loop {
        sleep(SHORTEST_PAUSE).await;
        drainer.end_if_late();
    }
}

async fn watch_traffic(drainer: &Drainer) {
    let mut traffic = TrafficWatch::default();
    loop {
        let began = Instant::now();
        let settings = drainer.settings();
        let activity = traffic.read(&settings, drainer.kubelet_address(), began).await;
        let connections = count_connections(settings.ports).await;
        drainer.record_traffic(activity, connections, began);
        sleep(pause_after_reading(began.elapsed(), SHORTEST_PAUSE)).await;
    }
}

/// Calls `notify` until it has connected.
async fn call_notify(sidecar: &Sidecar) {
    let drainer = &sidecar.drainer;
    let result = loop {
        let source = match drainer.settings().notify {
            Some(Notify::Call(source)) => source,
            // The containers run their own hooks, and the step ends when those have.
            Some(Notify::Hook) => return,
            None => break Err("a reload has removed it".into()),
        };
        // An endpoint may answer only when the app has finished, so it gets the drain's whole timeout.
        let timeout = drainer.settings().timeout;
        match Fetcher::call(source, timeout, sidecar.shared.clone()).await {
            Ok(()) => break Ok(()),
            Err(CallError::Failed(why)) => break Err(why),
            Err(CallError::NotSent(why)) => drainer.record_notify_not_sent(why),
        }
        sleep(NOTIFY_PAUSE).await;
    };
    drainer.record_notify(result);
}

async fn watch_work(sidecar: &Sidecar) {
    loop {
        let began = Instant::now();
        let settings = sidecar.drainer.settings();
        let busy_checks = sidecar.busy_checks().await;
        let counting_began = Instant::now();
        let connections = count_connections(settings.ports).await;
        sidecar.drainer.record_work(busy_checks, connections, began);
        let shortest =
            if settings.has_idle_when { SHORTEST_IDLE_WHEN_PAUSE } else { SHORTEST_PAUSE };
        sleep(pause_after_reading(counting_began.elapsed(), shortest)).await;
    }
}

/// Returns how long to sleep after a reading of the sockets. A reading walks the whole node's
/// socket table, so on a busy node the pause grows to ten times what the reading `took`.
fn pause_after_reading(took: Duration, shortest: Duration) -> Duration {
    (took * 10).clamp(shortest, LONGEST_PAUSE)
}
