//! What each step of a drain does: it watches the sockets, calls the app, or asks the checks.
//! While the pod serves, nothing here runs.

use std::future::pending;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;
use tracing::warn;

use super::driver::{DETAIL, Drainer};
use super::machine::{Connections, Step};
use super::sockets;
use super::traffic::{Activity, Surroundings, Traffic};
use crate::net::diagnostics::Diagnostics;
use crate::net::own;
use crate::sidecar::Sidecar;
use crate::source::Fetcher;
use crate::support::threads;

const TICK: Duration = Duration::from_millis(100);
/// A reading walks the whole node's socket table, so on a busy node it is taken less often.
const LONGEST_TICK: Duration = Duration::from_secs(1);
/// `idleWhen` is asked no faster than this, to spare an app that is busy.
const IDLE_TICK: Duration = Duration::from_millis(250);

pub async fn run(sidecar: Arc<Sidecar>) {
    let drainer = &sidecar.drainer;
    let mut stages = drainer.stage.subscribe();
    loop {
        let step = stages.borrow_and_update().step;
        let work = async {
            match step {
                Step::Serving | Step::Over => pending().await,
                Step::Traffic => tokio::join!(watch_traffic(drainer), keep_deadline(drainer)),
                Step::Notify => tokio::join!(notify(&sidecar), keep_deadline(drainer)),
                Step::Work => tokio::join!(watch_work(&sidecar), keep_deadline(drainer)),
            }
        };
        tokio::select! {
            biased;
            _ = stages.wait_for(|stage| stage.step != step) => {}
            _ = Box::pin(work) => {}
        }
    }
}

async fn keep_deadline(drainer: &Drainer) {
    loop {
        sleep(TICK).await;
        drainer.change(|drain| drain.end_if_late(Instant::now()));
    }
}

async fn watch_traffic(drainer: &Drainer) {
    let mut watch = None;
    loop {
        let (settings, now) = (drainer.settings(), Instant::now());
        let mut activity = Ok(Activity::default());
        if !settings.quiet.is_zero() && !settings.app_ports.is_empty() {
            let kubelet = *drainer.kubelet.lock();
            let around =
                Surroundings { ports: settings.app_ports, kubelet, is_own: own::used_port, now };
            let read = match watch.take().transpose() {
                Ok(so_far) => blocking(move || read_traffic(so_far, &around)).await.inspect_err(|why| {
                    warn!("the drain cannot watch the traffic, so its other conditions decide: {why}");
                }),
                Err(why) => Err(why),
            };
            activity = read.as_ref().map(|(_, traffic)| traffic.activity).map_err(String::clone);
            watch = Some(read);
        }
        let connections = count_connections(settings.ports).await;
        drainer.change(|drain| drain.saw_traffic(activity, connections, now));
        sleep((now.elapsed() * 10).clamp(TICK, LONGEST_TICK)).await;
    }
}

type Watch = (Diagnostics, Traffic);

fn read_traffic(so_far: Option<Watch>, around: &Surroundings) -> io::Result<Watch> {
    let (mut diagnostics, mut traffic) = match so_far {
        Some(watch) => watch,
        None => (Diagnostics::start()?, Traffic::default()),
    };
    if !diagnostics.read(|connection| traffic.saw(connection, around))? {
        traffic.missed_some(around.now);
    }
    Ok((diagnostics, traffic))
}

async fn notify(sidecar: &Sidecar) {
    // An endpoint may answer only when the app has finished, so the drain's deadline bounds it.
    let patience = sidecar.drainer.settings().timeout;
    let result = match sidecar.running().config.drain.notify.clone() {
        Some(source) => Fetcher::call(source, patience, sidecar.shared.clone()).await,
        None => Err("a reload has removed it".into()),
    };
    sidecar.drainer.change(|drain| drain.notify_ended(result));
}

async fn watch_work(sidecar: &Sidecar) {
    loop {
        let settings = sidecar.drainer.settings();
        let busy = sidecar.busy_checks().await.into_iter();
        let busy = busy.map(|(check, why)| format!("idleWhen of {check}{DETAIL}{why}")).collect();
        let counting = Instant::now();
        let connections = count_connections(settings.ports).await;
        sidecar.drainer.change(|drain| drain.saw_work(busy, connections, Instant::now()));
        let least = if settings.waits_until_idle { IDLE_TICK } else { TICK };
        sleep((counting.elapsed() * 10).clamp(least, LONGEST_TICK)).await;
    }
}

async fn count_connections(ports: Vec<u16>) -> Connections {
    if ports.is_empty() {
        return Ok(0);
    }
    let count = blocking(move || sockets::open_connections(&ports)).await;
    count.map_err(|why| format!("cannot count them: {why}"))
}

async fn blocking<T: Send + 'static>(
    job: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, String> {
    let result = threads::run_brief(job).await.unwrap_or_else(Err);
    result.map_err(|error| error.to_string())
}
