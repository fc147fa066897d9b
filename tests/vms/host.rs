//! The throwaway host: its shell, its files, and the page whose examples go into them.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Ran, eventually, finish, output_of, signal};

/// The page is compiled in, since the host may not see the project's folder.
const PAGE: &str = include_str!("../../docs/vms.md");

/// Returns a shell command. These change the whole host, so they refuse to run on a real one.
fn shell(script: &str) -> Command {
    assert!(std::env::var_os("THROWAWAY_HOST").is_some(), "run these tests with .ci/vms");
    let mut command = Command::new("sh");
    command.args(["-ec", script]);
    command
}

/// Runs a script that must succeed, and returns its output.
#[track_caller]
pub fn sh(script: &str) -> String {
    output_of(&mut shell(script), "").trim().into()
}

/// Runs a script that may fail.
pub fn try_sh(script: &str) -> Ran {
    finish(&mut shell(script), b"")
}

/// Writes a file, and makes its folder if that is missing.
pub fn write(path: &str, text: &str) {
    sh(&format!("mkdir -p {}", Path::new(path).parent().unwrap().display()));
    fs::write(path, text).unwrap();
}

/// Returns the page's code block whose first line is the comment `# FILE`.
pub fn example(file: &str) -> &'static str {
    let blocks = PAGE.split("```").skip(1).step_by(2);
    let mut texts = blocks.filter_map(|block| Some(block.split_once('\n')?.1));
    let found = texts.find(|text| text.starts_with(&format!("# {file}\n")));
    found.unwrap_or_else(|| panic!("the page has no example for {file}"))
}

/// Waits until systemd takes commands.
pub fn wait_for_boot() {
    eventually("the host is up", || try_sh("systemctl is-active multi-user.target").code == 0);
}

/// Kills the process that `pid` names, and waits until `pid` names its successor.
#[track_caller]
pub fn crash(pid: impl Fn() -> u32) {
    let old = pid();
    assert!(old != 0 && signal("KILL", old), "process {old} is not running");
    eventually("it is restarted", || ![0, old].contains(&pid()));
}
