//! The page's Dockerfile and Compose file, under Docker.

use std::sync::Once;

use crate::host::{example, sh, try_sh, wait_for_boot, write};
use crate::promises::{self, RUNNING, STARTING, Setup, expect_drain_first, expect_in_service};
use crate::support::{assert_has, eventually};

/// The project's own Dockerfile, whose last stage makes the sidecar's image.
const PROJECT_DOCKERFILE: &str = include_str!("../../Dockerfile");

/// An app that has no shell, is not root, and dies at once when it is stopped.
const APP_IMAGE: &str = r#"
FROM scratch
COPY busybox /httpd
COPY status /www/
USER 1000
STOPSIGNAL SIGKILL
CMD ["/httpd", "-f", "-p", "8080", "-h", "/www"]
"#;

/// Starts Docker and builds the images, the first time. The page's files go in the current folder.
fn prepare() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        wait_for_boot();
        sh("systemd-run -p Delegate=yes dockerd --exec-opt native.cgroupdriver=cgroupfs");
        sh("install -D -t /root/.docker/cli-plugins /usr/local/bin/docker-compose");
        eventually("Docker is up", || try_sh("docker info").code == 0);

        // The binary is already built, so a stage that only holds it stands in for the compiler's.
        let last_stage = &PROJECT_DOCKERFILE[PROJECT_DOCKERFILE.rfind("FROM ").unwrap()..];
        write(
            "/opt/images/sidecar",
            &format!("FROM scratch AS build\nCOPY probeshim /out/\n{last_stage}"),
        );
        write("/opt/images/app", APP_IMAGE);
        write("/opt/images/status", RUNNING);
        sh(&format!(
            "cd /opt/images; cp /usr/local/bin/probeshim /bin/busybox .
             docker build -f sidecar -t probeshim:{} .
             docker build -f app -t my-app-base .",
            env!("CARGO_PKG_VERSION")
        ));
        for file in ["probeshim.yaml", "Dockerfile", "compose.yaml"] {
            write(&format!("/opt/demo/{file}"), example(file));
        }
        std::env::set_current_dir("/opt/demo").unwrap();
        sh("docker build -t my-app .");
    });
}

fn inspect(container: &str, template: &str) -> String {
    try_sh(&format!("docker inspect -f '{{{{{template}}}}}' {container}")).stdout.trim().into()
}

fn pid(container: &str) -> u32 {
    inspect(container, ".State.Pid").parse().unwrap_or(0)
}

fn set_status(container: &str, body: &str) {
    write(&format!("/proc/{}/root/www/status", pid(container)), body);
}

#[track_caller]
fn expect_health(container: &str, health: &str) {
    eventually(&format!("{container} is {health}"), || {
        inspect(container, ".State.Health.Status") == health
    });
}

/// The running Compose project, which is removed when this is dropped.
struct Project;

impl Project {
    fn start() -> Self {
        prepare();
        let project = Self;
        sh("docker compose up -d");
        expect_in_service();
        project
    }
}

impl Setup for Project {
    fn app(&self) -> u32 {
        pid("demo-app-1")
    }

    fn sidecar(&self) -> u32 {
        pid("demo-probeshim-1")
    }

    fn set_status(&self, body: &str) {
        set_status("demo-app-1", body);
    }

    fn run_verb(&self, verb: &str) {
        sh(&format!("docker compose exec probeshim probeshim {verb}"));
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", try_sh("docker ps -a; docker compose logs -t -n 30").output());
        }
        try_sh("docker compose kill; docker compose down");
    }
}

#[test]
#[ignore = "needs Docker; run .ci/vms"]
fn a_restart_drains_first() {
    let project = Project::start();
    expect_drain_first(&project, "docker compose restart app");
    expect_drain_first(&project, "docker compose restart");
    expect_in_service();
}

#[test]
#[ignore = "needs Docker; run .ci/vms"]
fn a_stop_drains_first() {
    let project = Project::start();
    for (stop, start) in [("stop app", "start app"), ("stop app", "up -d"), ("stop", "up -d")] {
        expect_drain_first(&project, &format!("docker compose {stop}"));
        sh(&format!("docker compose {start}"));
    }
    expect_drain_first(&project, "docker compose down");
}

#[test]
#[ignore = "needs Docker; run .ci/vms"]
fn an_update_drains_first() {
    let project = Project::start();
    let image = sh("docker build -q --label release=2 -t my-app .");
    expect_drain_first(&project, "docker compose up -d");
    expect_in_service();
    assert_eq!(inspect("demo-app-1", ".Image"), image);
}

#[test]
#[ignore = "needs Docker; run .ci/vms"]
fn the_check_is_right_after_crashes() {
    promises::the_check_is_right_after_crashes(&Project::start());
}

#[test]
#[ignore = "needs Docker; run .ci/vms"]
fn a_manual_drain_outlives_crashes() {
    promises::a_manual_drain_outlives_crashes(&Project::start(), || {});
}

#[test]
#[ignore = "needs Docker; run .ci/vms"]
fn a_restart_of_the_sidecar_ends_a_manual_drain() {
    let project = Project::start();
    project.run_verb("drain");
    sh("docker compose restart probeshim");
    expect_in_service();
}

#[test]
#[ignore = "needs Docker; run .ci/vms"]
fn the_health_check_needs_no_shell() {
    prepare();
    // One failure is enough here, to save the wait for three.
    sh("docker run -d --name alone --health-retries 1 my-app");
    assert_ne!(try_sh("docker exec alone /bin/sh -c :").code, 0);
    expect_health("alone", "healthy");
    set_status("alone", STARTING);
    expect_health("alone", "unhealthy");
    let log = inspect("alone", "json .State.Health.Log");
    assert_has(&log, r#""ExitCode":1"#);
    assert_has(&log, "$.state");
    sh("docker rm -f alone");
}

#[test]
#[ignore = "needs Docker; run .ci/vms"]
fn a_bad_config_fails_the_build_or_else_the_health_check() {
    prepare();
    write("/opt/bad/Dockerfile", example("Dockerfile"));
    write("/opt/bad/probeshim.yaml", &example("probeshim.yaml").replace("equals", "eqauls"));
    let build = try_sh("docker build --force-rm /opt/bad");
    assert_ne!(build.code, 0);
    assert_has(&build.output(), "eqauls");

    sh("docker run -d --name bad --health-retries 1 -v /opt/bad:/etc/probeshim my-app");
    expect_health("bad", "unhealthy");
    assert_has(&inspect("bad", "json .State.Health.Log"), r#""ExitCode":2"#);
    sh("docker rm -f bad");
}
