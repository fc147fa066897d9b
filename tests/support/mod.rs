//! Runs the real binary beside stand-in apps on loopback.
// Each test program uses a part of this.
#![allow(dead_code, unused_imports)]

mod app;
mod client;
mod folder;
mod shim;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use app::{App, gzip, read_request, response};
pub use client::{Reply, exchange, get, request};
pub use folder::Folder;
pub use shim::Shim;

/// How long a test waits for something that should happen. It is generous, because it only bounds
/// how long a failing test takes.
pub const MAX_WAIT: Duration = Duration::from_secs(20);

/// The binary, with none of its variables inherited. `PROBESHIM_BIN` names another build.
pub fn probeshim() -> Command {
    let built = env!("CARGO_BIN_EXE_probeshim");
    let mut command = Command::new(std::env::var_os("PROBESHIM_BIN").unwrap_or(built.into()));
    for name in [
        "PROBESHIM_CONFIG",
        "PROBESHIM_CONFIG_TEXT",
        "PROBESHIM_TIMEOUTS",
        "PROBESHIM_ADMIN",
        "PROBESHIM_POD",
        "PROBESHIM_LOG",
        "PROBESHIM_LOG_FORMAT",
        "CLICOLOR_FORCE",
    ] {
        command.env_remove(name);
    }
    command
}

/// Returns the full path of one of the project's files.
pub fn in_project(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn project_file(path: impl AsRef<Path>) -> String {
    let path = in_project(path);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"))
}

/// What a command that has ended left behind.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// Runs probeshim with these arguments, to its end.
pub fn run(args: &[&str]) -> Ran {
    finish(probeshim().args(args), b"")
}

/// Runs a verb with `-c` naming a file that holds `config`.
pub fn run_with_config(config: impl AsRef<[u8]>, args: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("probeshim.yaml");
    std::fs::write(&path, config).unwrap();
    finish(probeshim().args(args).arg("-c").arg(path), b"")
}

/// Runs any command to its end, with `stdin` as its input.
pub fn finish(command: &mut Command, stdin: &[u8]) -> Ran {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let mut pipe = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // A command may exit without reading.
        scope.spawn(move || _ = pipe.write_all(stdin));
        child.wait_with_output().unwrap()
    });
    Ran {
        code: output.status.code().unwrap_or_else(|| panic!("{command:?}: {}", output.status)),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn output_of(command: &mut Command, stdin: &str) -> String {
    let ran = finish(command, stdin.as_bytes());
    assert_eq!(ran.code, 0, "{command:?}:\n{}", ran.output());
    ran.stdout
}

/// Sends a signal such as `TERM`, and returns whether it was delivered. `target` is the id of a
/// process that the test started, or of such a group with a minus sign.
pub fn signal(name: &str, target: impl std::fmt::Display) -> bool {
    let kill = format!("kill -s {name} -- {target}");
    Command::new("sh").args(["-c", &kill]).output().unwrap().status.success()
}

/// Polls until `holds` is true. `what` completes the message "gave up waiting until".
#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    assert!(within(MAX_WAIT, holds), "gave up waiting until {what}");
}

/// Whether `holds` comes true in time. Do not use it to show that something does not happen: on a
/// stalled machine, nothing does.
pub fn within(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(25));
    }
    true
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} should not be in:\n{text}");
}
