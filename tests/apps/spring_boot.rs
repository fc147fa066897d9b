//! The Spring Boot recipe, against a small app on each major release.

use std::fs;

use crate::harness::{Folder, Server, Watcher, command, free_port, http, tool, wait_until};

fn goes_through_its_states(release: u8) {
    let (folder, port) = (Folder::new(), free_port());
    let volume = folder.path("volume");
    fs::create_dir(&volume).unwrap();
    let jar = tool(&format!("spring-boot/{release}/app.jar"));
    let app = Server::start(command(&format!(
        "java -jar {jar} --slow-start --server.port={port} --server.address=127.0.0.1
         --management.health.diskspace.path={volume}"
    )));
    let health = || http(port, "GET", "/actuator/health", "", "").body.parse().unwrap();
    let liveness = |health: serde_json::Value| health["components"]["livenessState"].clone();
    let set = |state: &str| assert_eq!(http(port, "POST", state, "", "").status, 200);
    let watcher = Watcher::http("spring-boot", port);

    for (step, state) in [("filling caches", "DOWN"), ("warming up", "UP")] {
        wait_until(step, || app.log().contains(step));
        assert_eq!(liveness(health())["status"], state);
        watcher.expect_unready("503");
        app.tell("");
    }
    watcher.expect_ready();

    fs::remove_dir(&volume).unwrap();
    watcher.expect_unready("503");
    fs::create_dir(&volume).unwrap();
    watcher.expect_ready();

    set("/readiness/REFUSING_TRAFFIC");
    watcher.expect_unready("503");
    set("/readiness/ACCEPTING_TRAFFIC");
    watcher.expect_ready();

    set("/liveness/BROKEN");
    watcher.expect_restart("503");
    set("/liveness/CORRECT");
    watcher.expect_ready();

    app.signal("STOP");
    watcher.expect_unready("timed out");
    app.signal("CONT");
    watcher.expect_ready();

    app.signal("TERM");
    watcher.expect_restart("refused");
}

#[test]
#[ignore = "needs Spring Boot"]
fn release_3_is_restarted_only_when_broken_or_gone() {
    goes_through_its_states(3);
}

#[test]
#[ignore = "needs Spring Boot"]
fn release_4_is_restarted_only_when_broken_or_gone() {
    goes_through_its_states(4);
}
