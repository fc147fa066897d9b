//! What the page promises wherever the app and its sidecar run.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use crate::host::{crash, sh};
use crate::support::{eventually, request};

/// The app's status page while it is healthy.
pub const RUNNING: &str = r#"{"state": "RUNNING"}"#;
/// The same page while it is not. The status is still 200.
pub const STARTING: &str = r#"{"state": "STARTING"}"#;

/// How long the model of a balancer goes on sending after its check has begun to fail.
const BALANCER_LAG: Duration = Duration::from_secs(2);

/// An app and its sidecar, set up as the page says.
pub trait Setup {
    /// The app's process, or 0 while there is none.
    fn app(&self) -> u32;
    /// The sidecar's process, or 0 while there is none.
    fn sidecar(&self) -> u32;
    /// Replaces the app's status page.
    fn set_status(&self, body: &str);
    /// Runs a verb as an operator would.
    fn run_verb(&self, verb: &str);
}

/// Returns the body of an answer with the given status.
fn answer(port: u16, path: &str, status: u16) -> Option<String> {
    let reply = request(SocketAddr::from(([127, 0, 0, 1], port)), "GET", path, &[]).ok()?;
    (reply.status == status).then_some(reply.body)
}

fn app_answers() -> bool {
    answer(8080, "/status", 200).is_some()
}

fn check_passes() -> bool {
    answer(18503, "/healthz", 200).is_some()
}

#[track_caller]
pub fn expect_in_service() {
    eventually("the check passes and the app answers", || check_passes() && app_answers());
}

/// Waits until the check fails with this word, while the app answers.
#[track_caller]
fn expect_out_of_service(word: &str) {
    eventually(&format!("the check says {word}"), || {
        app_answers() && answer(18503, "/healthz", 503).is_some_and(|body| body == word)
    });
}

/// Runs `script` behind a model of a balancer, which must lose no request although the app ends.
#[track_caller]
pub fn expect_drain_first(setup: &impl Setup, script: &str) {
    expect_in_service();
    let old_app = setup.app();
    let mut sent_while_failing = 0;
    let mut lost = 0;
    let mut last_pass = Instant::now();
    thread::scope(|scope| {
        let command = scope.spawn(|| sh(script));
        while !command.is_finished() {
            let passes = check_passes();
            if passes {
                last_pass = Instant::now();
            }
            if last_pass.elapsed() < BALANCER_LAG {
                sent_while_failing += u32::from(!passes);
                lost += u32::from(!app_answers());
            }
            thread::sleep(Duration::from_millis(100));
        }
    });
    assert_ne!(setup.app(), old_app, "{script} did not stop the app");
    assert_eq!(lost, 0, "{script} lost requests");
    assert!(sent_while_failing > 0, "{script} never failed the check");
}

pub fn the_check_is_right_after_crashes(setup: &impl Setup) {
    let expect_check_to_follow_app = || {
        expect_in_service();
        setup.set_status(STARTING);
        expect_out_of_service("failing");
        setup.set_status(RUNNING);
        expect_in_service();
    };
    crash(|| setup.app());
    expect_check_to_follow_app();
    crash(|| setup.sidecar());
    expect_check_to_follow_app();
}

/// `settle` returns once the hooks of a start have run.
pub fn a_manual_drain_outlives_crashes(setup: &impl Setup, settle: impl Fn()) {
    setup.run_verb("drain");
    expect_out_of_service("draining");
    crash(|| setup.app());
    settle();
    expect_out_of_service("draining");
    crash(|| setup.sidecar());
    expect_out_of_service("draining");

    setup.run_verb("resume");
    expect_in_service();
    crash(|| setup.sidecar());
    expect_in_service();
}
