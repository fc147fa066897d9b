//! The monitor and its machine on a paused clock, beside an app that needs no socket.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::inspect::{Inspection, Outage};
use super::machine::Freshness;
use super::monitor::{Inspect, Monitor};
use crate::config::{self, Check, Env};
use crate::rules::LastValues;
use crate::rules::observation::Observation;
use crate::rules::verdict::Probe;
use crate::support::failure::FetchErrorKind::{self, Closed, Refused};

/// What the stand-in app answers.
#[derive(Clone, Copy)]
enum Says {
    Body(&'static str),
    Nothing(FetchErrorKind),
    /// A 429, with `Retry-After` in seconds.
    Later(u64),
}

#[derive(Clone)]
struct App {
    check: Arc<Check>,
    /// What it says now, and how often it has been asked.
    state: Arc<Mutex<(Says, usize)>>,
}

impl Inspect for App {
    async fn inspect_once(&mut self, last_values: LastValues) -> Inspection {
        let mut state = self.state.lock();
        state.1 += 1;
        let answer = |status, body: &str| {
            Ok(Observation { status: Some(status), ..Observation::of_body(body.into()) })
        };
        let (seen, retry_after) = match state.0 {
            Says::Body(body) => (answer(200, body), None),
            Says::Nothing(kind) => (Err(kind.because("")), None),
            Says::Later(seconds) => (answer(429, ""), Some(Duration::from_secs(seconds))),
        };
        Inspection {
            verdicts: self.check.rules.judge_after(
                &last_values,
                seen.as_ref(),
                SystemTime::now(),
                |_| {},
            ),
            failure: seen.err().map(|error| error.kind),
            outage: retry_after.map(|_| Outage { retry_after }),
            started: Instant::now().into_std(),
            took: Duration::ZERO,
        }
    }
}

impl App {
    /// Starts a monitor for a check with these keys, and an app for it that says `UP`.
    fn watched(keys: &str) -> (Self, Monitor) {
        Self::judged_by("{equals: UP}", keys)
    }

    /// Does [`Self::watched`] for a check whose `ready` list is this rule.
    fn judged_by(rule: &str, keys: &str) -> (Self, Monitor) {
        let text = format!("checks: {{app: {{ready: [{rule}], {keys}}}}}");
        let check = config::parse(&text, Env::LeaveUnresolved).ok().unwrap().checks.remove(0);
        let app = Self { check: check.clone(), state: Arc::new((Says::Body("UP"), 0).into()) };
        (app.clone(), Monitor::start(check, app, None, None, None))
    }

    fn say(&self, says: Says) {
        self.state.lock().0 = says;
    }

    fn calls(&self) -> usize {
        self.state.lock().1
    }
}

/// Lets this many seconds pass, and then makes a readiness probe.
async fn is_ready_after(seconds: u64, monitor: &Monitor) -> bool {
    sleep(Duration::from_secs(seconds) + Duration::from_millis(1)).await;
    if let Some(fetch) = monitor.refresh(Freshness::Usual) {
        fetch.done().await;
    }
    monitor.passes(Probe::Ready)
}

#[tokio::test(start_paused = true)]
async fn an_interval_serves_the_last_result_and_retries_a_failure_early() {
    let (app, monitor) = App::watched("http: 'http://localhost', interval: 60s");
    assert!(is_ready_after(0, &monitor).await);
    app.say(Says::Body("DOWN"));
    assert!(is_ready_after(59, &monitor).await);
    assert!(!is_ready_after(1, &monitor).await);
    app.say(Says::Body("UP"));
    assert!(is_ready_after(2, &monitor).await);
    assert_eq!(app.calls(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_new_process_inherits_no_pass() {
    let (app, monitor) = App::watched("http: 'http://localhost', interval: 1h, failAfter: 1h");
    assert!(is_ready_after(0, &monitor).await);
    app.say(Says::Body("STARTING"));
    monitor.note_app_start();
    assert!(!is_ready_after(0, &monitor).await);

    let (app, monitor) = App::watched("http: 'http://localhost', failAfter: 1h");
    for (says, is_ready) in [
        (Says::Body("UP"), true),
        (Says::Nothing(Refused), true),
        (Says::Nothing(Closed), true),
        (Says::Body("STARTING"), false),
    ] {
        app.say(says);
        assert_eq!(is_ready_after(1, &monitor).await, is_ready);
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_outage_keeps_a_pass_for_five_minutes_and_is_not_made_worse() {
    for interval in ["0s", "10s"] {
        let (app, monitor) = App::watched(&format!("kubernetes: /api, interval: {interval}"));
        assert!(is_ready_after(0, &monitor).await);
        app.say(Says::Later(100));
        for _ in 0..29 {
            assert!(is_ready_after(10, &monitor).await);
        }
        assert_eq!(app.calls(), 4, "with an interval of {interval}");
        assert!(!is_ready_after(21, &monitor).await);
    }
}

#[tokio::test(start_paused = true)]
async fn pass_after_runs_out_with_no_fetch() {
    let (app, monitor) = App::watched("http: 'http://localhost', interval: 1h, passAfter: 30s");
    app.say(Says::Nothing(Refused));
    assert!(!is_ready_after(0, &monitor).await);
    app.say(Says::Body("UP"));
    assert!(!is_ready_after(31, &monitor).await);
    assert!(is_ready_after(1, &monitor).await);
    assert_eq!(app.calls(), 2);
}

#[tokio::test(start_paused = true)]
async fn one_bad_fetch_never_fails_an_app_that_has_recovered() {
    for interval in ["0s", "10s"] {
        let keys = format!("interval: {interval}, failAfter: 1s, passAfter: 30s");
        let (app, monitor) = App::watched(&format!("http: 'http://localhost', {keys}"));
        assert!(is_ready_after(0, &monitor).await);
        app.say(Says::Body("DOWN"));
        assert!(is_ready_after(10, &monitor).await);
        app.say(Says::Body("UP"));
        assert!(is_ready_after(5, &monitor).await, "with an interval of {interval}");

        app.say(Says::Body("DOWN"));
        assert!(is_ready_after(6, &monitor).await);
        assert!(!is_ready_after(1, &monitor).await, "two bad fetches, {interval}");
    }
}

#[tokio::test(start_paused = true)]
async fn one_good_fetch_never_passes_an_app_that_has_failed_again() {
    let (app, monitor) = App::watched("http: 'http://localhost', failAfter: 1h, passAfter: 1s");
    for (body, is_ready) in
        [("DOWN", false), ("UP", false), ("DOWN", false), ("UP", false), ("UP", true)]
    {
        app.say(Says::Body(body));
        assert_eq!(is_ready_after(10, &monitor).await, is_ready, "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn only_work_that_waits_for_all_of_fail_after_is_taken_for_a_hang() {
    let rule = r"{any: [{regex: 'queued=(\d+)', equals: 0}, {regex: 'done=(\d+)', changed: true}]}";
    let (app, monitor) = App::judged_by(rule, "http: 'http://localhost', failAfter: 5m");
    for (seconds, says, passes) in [
        (0, Says::Body("queued=0 done=7"), true),
        (9000, Says::Body("queued=0 done=7"), true),
        (9000, Says::Body("queued=3 done=7"), true),
        (299, Says::Body("queued=3 done=7"), true),
        (10, Says::Body("queued=2 done=8"), true),
        (10, Says::Body("queued=2 done=8"), true),
        // An answer with no value, or none at all, does not make the next one a change.
        (100, Says::Body("queued=2"), true),
        (100, Says::Nothing(Closed), true),
        (100, Says::Body("queued=2 done=8"), false),
        // A new process has the whole time again, even if it shows the same values.
        (10, Says::Nothing(Refused), false),
        (10, Says::Body("queued=2 done=8"), true),
        (10, Says::Body("queued=2 done=8"), true),
        (300, Says::Body("queued=2 done=8"), false),
    ] {
        app.say(says);
        assert_eq!(is_ready_after(seconds, &monitor).await, passes, "fetch {}", app.calls());
    }
    monitor.note_app_start();
    assert!(is_ready_after(10, &monitor).await);
}

#[tokio::test(start_paused = true)]
async fn an_uncalled_check_keeps_its_period_while_it_fails_and_a_caller_gets_a_new_fetch() {
    let (app, monitor) = App::watched("http: 'http://localhost/'");
    app.say(Says::Body("DOWN"));
    monitor.fetch_uncalled(Duration::from_secs(30));
    sleep(Duration::from_secs(100)).await;
    assert_eq!(app.calls(), 4);
    app.say(Says::Body("UP"));
    assert!(is_ready_after(0, &monitor).await);
    sleep(Duration::from_secs(29)).await;
    assert_eq!(app.calls(), 5);
    sleep(Duration::from_secs(2)).await;
    assert_eq!(app.calls(), 6);
}
