//! `probeshim snooze`, which passes liveness for a while.

use crate::kit::*;

const END: &str = "probeshim_snooze_end_timestamp_seconds";

#[test]
fn liveness_alone_passes_until_resume() {
    let app = App::saying("ERROR");
    let shim = Shim::start(&(watching(&app, STATE_RULES) + "paths: {/alive: live}"));
    assert_eq!(probes(&shim), [503, 503, 503]);
    assert_has(&shim.verb(&["snooze", "24h"]).stdout, "snoozed until 2");
    assert_eq!(probes(&shim), [503, 200, 503]);
    assert_eq!(
        ["/livez/app", "/alive", "/livez/other"].map(|path| shim.probe(path)),
        [200, 200, 404]
    );

    let until = humantime::parse_rfc3339(shim.status()["snoozedUntil"].as_str().unwrap()).unwrap();
    assert_eq!(
        shim.metric(END) as u64,
        until.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs()
    );
    let shown = format!("until {}", humantime::format_rfc3339_seconds(until));
    assert_has(&shim.verb(&["status"]).stdout, &shown);
    assert_has(&get(shim.admin, "/").unwrap().body, &shown);
    shim.expect_log(&shown);

    assert_passes(&shim.verb(&["resume"]));
    assert_eq!((shim.probe("/livez"), shim.metric(END)), (503, 0.0));
}

#[test]
fn the_newest_snooze_counts_and_ends_by_itself() {
    let app = App::saying("ERROR");
    let shim = Shim::start(&watching(&app, STATE_RULES));
    assert_passes(&shim.verb(&["snooze", "1h"]));
    assert_passes(&shim.verb(&["snooze", "300ms"]));
    shim.expect_log("the snooze has ended");
    assert_eq!(shim.probe("/livez"), 503);
}

#[test]
fn a_snoozed_probe_does_not_wait_for_a_halted_app() {
    let app = App::saying("");
    let gate = Gate::before(&app, "RUNNING");
    let shim = Shim::start(&watching(&app, STATE_RULES));
    assert_passes(&shim.verb(&["snooze", "1h"]));
    assert_eq!(Asked::send(shim.probes, "/livez").status(), 200);
    eventually("the app is still asked", || gate.is_holding());
}

#[test]
fn a_snooze_that_is_too_long_or_could_not_work_is_refused() {
    let app = App::saying("ERROR");
    let shim = Shim::start_with(&watching(&app, STATE_RULES), |serve| {
        serve.env("PROBESHIM_POD", r#"{"livenessCallsSidecar": false}"#);
    });
    for (length, why) in [("25h", "24h at most"), ("0s", "resume"), ("soon", "not a duration")] {
        assert_refused(&shim.verb(&["snooze", length]), why);
    }
    assert_fails(&shim.verb(&["snooze", "1h"]), "no liveness probe of this pod calls the sidecar");
    assert_eq!(shim.probe("/livez"), 503);
}

#[test]
fn a_snooze_outlives_a_crash_of_the_sidecar_but_not_resume_or_a_stop() {
    let (app, folder) = (App::saying("ERROR"), Folder::new());
    let config = folder.write("probeshim.yaml", watching(&app, STATE_RULES));
    let start = || Shim::spawn(serve_command(&config), tempfile::tempdir().unwrap());
    let restart = |mut shim: Shim, signal: &str, exit_code| {
        shim.signal(signal);
        shim.expect_exit(exit_code);
        start()
    };
    let shim = start();
    assert_passes(&shim.verb(&["snooze", "1h"]));
    let end = shim.metric(END);
    let shim = restart(restart(shim, "KILL", -1), "KILL", -1);
    assert_eq!(shim.probe("/livez"), 200);
    assert!((shim.metric(END) - end).abs() <= 1.0, "a restart does not lengthen the snooze");

    assert_passes(&shim.verb(&["resume"]));
    let shim = restart(shim, "KILL", -1);
    assert_eq!(shim.probe("/livez"), 503);

    assert_passes(&shim.verb(&["snooze", "1h"]));
    assert_eq!(restart(shim, "INT", 0).probe("/livez"), 503);
}
