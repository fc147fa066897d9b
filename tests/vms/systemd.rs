//! The page's units, under systemd.

use crate::host::{example, sh, try_sh, wait_for_boot, write};
use crate::promises::{self, RUNNING, Setup, expect_drain_first, expect_in_service};
use crate::support::eventually;

/// An app that is not root, takes a moment to start, and dies at once on SIGTERM.
const APP_UNIT: &str = "\
[Service]
User=nobody
ExecStartPre=/bin/sleep 0.5
ExecStart=/bin/busybox httpd -f -p 8080 -h /run/www
Restart=always
";

/// The running units, which are stopped when this is dropped.
struct Units;

impl Units {
    fn start() -> Self {
        wait_for_boot();
        write("/etc/probeshim/probeshim.yaml", example("probeshim.yaml"));
        write("/etc/systemd/system/app.service", APP_UNIT);
        for unit in ["probeshim.service", "app.service.d/probeshim.conf"] {
            let path = format!("/etc/systemd/system/{unit}");
            write(&path, example(&path));
        }
        let units = Self;
        units.set_status(RUNNING);
        sh("systemctl daemon-reload; systemctl reset-failed; systemctl start app");
        expect_in_service();
        units
    }
}

fn main_pid(unit: &str) -> u32 {
    sh(&format!("systemctl show --value -p MainPID {unit}")).parse().unwrap()
}

impl Setup for Units {
    fn app(&self) -> u32 {
        main_pid("app")
    }

    fn sidecar(&self) -> u32 {
        main_pid("probeshim")
    }

    fn set_status(&self, body: &str) {
        write("/run/www/status", body);
    }

    fn run_verb(&self, verb: &str) {
        sh(&format!("probeshim {verb}"));
    }
}

impl Drop for Units {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", try_sh("journalctl -n 50").output());
        }
        // The sidecar goes first, so that there is no drain to wait for.
        try_sh("systemctl stop probeshim; systemctl stop app");
    }
}

#[test]
#[ignore = "needs systemd; run .ci/vms"]
fn a_restart_and_a_stop_drain_first() {
    let units = Units::start();
    expect_drain_first(&units, "systemctl restart app");
    expect_drain_first(&units, "systemctl stop app");
    sh("systemctl start app");
    expect_in_service();
}

#[test]
#[ignore = "needs systemd; run .ci/vms"]
fn the_check_is_right_after_crashes() {
    promises::the_check_is_right_after_crashes(&Units::start());
}

#[test]
#[ignore = "needs systemd; run .ci/vms"]
fn a_manual_drain_outlives_crashes() {
    let settle = || eventually("the app is active", || try_sh("systemctl is-active app").code == 0);
    promises::a_manual_drain_outlives_crashes(&Units::start(), settle);
}

#[test]
#[ignore = "needs systemd; run .ci/vms"]
fn a_restart_of_either_unit_ends_a_manual_drain() {
    let units = Units::start();
    for unit in ["app", "probeshim"] {
        units.run_verb("drain");
        sh(&format!("systemctl restart {unit}"));
        expect_in_service();
    }
}

#[test]
#[ignore = "needs systemd; run .ci/vms"]
fn an_edit_to_the_config_needs_no_restart() {
    let units = Units::start();
    let sidecar = units.sidecar();
    sh("sed -i s/RUNNING/STARTING/ /etc/probeshim/probeshim.yaml");
    units.set_status(promises::STARTING);
    expect_in_service();
    assert_eq!(units.sidecar(), sidecar);
}
