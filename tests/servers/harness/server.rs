//! A server process and its files.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use tempfile::NamedTempFile;

use super::command;
use crate::support::{Folder, MAX_WAIT, output_of, signal, within};

const NOBODY: u32 = 65534;
const SHOWN_LOG_LINES: usize = 40;

/// Ended with its process group when it is dropped. Prints its log if the test is failing.
pub struct Server {
    command: Command,
    child: Option<Child>,
    stop_signal: &'static str,
    log: NamedTempFile,
}

impl Server {
    pub fn start(command: Command) -> Self {
        Self::start_stopped_by("KILL", command)
    }

    /// For a server whose children leave its process group, so that it must end them itself.
    pub fn start_stopped_by(stop_signal: &'static str, mut command: Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.process_group(0).stdin(Stdio::piped());
        command
            .stdout(log.as_file().try_clone().unwrap())
            .stderr(log.as_file().try_clone().unwrap());
        let mut server = Self { command, child: None, stop_signal, log };
        server.restart();
        server
    }

    pub fn restart(&mut self) {
        self.stop();
        let child = self.command.spawn();
        self.child = Some(child.unwrap_or_else(|error| panic!("{:?}: {error}", self.command)));
    }

    pub fn stop(&mut self) {
        let Some(mut child) = self.child.take() else { return };
        let group = format!("-{}", child.id());
        signal("CONT", &group);
        signal(self.stop_signal, &group);
        if !within(MAX_WAIT, || child.try_wait().unwrap().is_some()) {
            signal("KILL", &group);
        }
        _ = child.wait();
    }

    /// To the server alone, not to its children.
    pub fn signal(&self, name: &str) {
        assert!(signal(name, self.child.as_ref().unwrap().id().to_string()));
    }

    /// Writes a line to its standard input.
    pub fn tell(&self, line: &str) {
        writeln!(self.child.as_ref().unwrap().stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into()
    }

    /// What it prints while `action` runs.
    pub fn log_during(&self, action: impl FnOnce()) -> String {
        let before = self.log().len();
        action();
        self.log().split_off(before)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(SHOWN_LOG_LINES)..].join("\n");
            eprintln!("--- the log of {:?}\n{tail}", self.command);
        }
    }
}

/// Writes `cert.pem` and `key.pem` for localhost, as the user that servers run as.
pub fn write_certificate(folder: &Folder) {
    let openssl = command(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
    );
    output_of(&mut unprivileged(openssl, folder), "");
}

pub fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

/// For a program that refuses to run as root.
pub fn unprivileged(mut command: Command, home: &Folder) -> Command {
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command.current_dir(home.to_string()).env("HOME", home.to_string());
    command
}
