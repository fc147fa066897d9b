//! A running `probeshim serve`.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use regex::Captures;
use tempfile::TempDir;

use super::{MAX_WAIT, Ran, client, eventually, finish, probeshim, signal, within};

/// A running sidecar, which is stopped when this is dropped. It prints its log if the test is
/// failing.
pub struct Shim {
    pub probes: SocketAddr,
    pub admin: SocketAddr,
    child: Child,
    folder: TempDir,
}

impl Shim {
    /// Starts a sidecar on free ports, with `config` in a file.
    pub fn start(config: &str) -> Self {
        Self::start_with(config, |_| {})
    }

    /// Starts a sidecar with its debug log on.
    pub fn start_debugging(config: &str) -> Self {
        Self::start_with(config, |command| _ = command.env("PROBESHIM_LOG", "debug"))
    }

    /// Starts a sidecar whose command `prepare` has given more arguments or variables.
    pub fn start_with(config: &str, prepare: impl FnOnce(&mut Command)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("probeshim.yaml");
        fs::write(&path, config).unwrap();
        let mut command = probeshim();
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--admin", "0"])
            .env("PROBESHIM_CONFIG", path);
        prepare(&mut command);
        Self::spawn(command, folder)
    }

    /// Runs any command that ends up serving. Its log goes into `folder`.
    pub fn spawn(mut command: Command, folder: TempDir) -> Self {
        let log = File::create(folder.path().join("log")).unwrap();
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let unknown = SocketAddr::from(([127, 0, 0, 1], 0));
        let mut shim = Self { probes: unknown, admin: unknown, child, folder };
        let ports = regex::Regex::new(r"listen\W+\S*?:(\d+)\W+admin\W+[\d.]+:(\d+)\W").unwrap();
        eventually("the sidecar serves", || {
            ports.is_match(&shim.log()) || shim.exit_code().is_some()
        });
        let log = shim.log();
        let found = ports.captures(&log).expect("the sidecar did not start");
        shim.probes.set_port(found[1].parse().unwrap());
        shim.admin.set_port(found[2].parse().unwrap());
        shim
    }

    pub fn config_path(&self) -> PathBuf {
        self.folder.path().join("probeshim.yaml")
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap_or_default()
    }

    /// Calls the probe port as the kubelet does, and returns the status.
    #[track_caller]
    pub fn probe(&self, path: &str) -> u16 {
        client::get(self.probes, path).unwrap().status
    }

    /// Calls the probe port as the kubelet does, and returns the body.
    #[track_caller]
    pub fn body(&self, path: &str) -> String {
        client::get(self.probes, path).unwrap().body
    }

    #[track_caller]
    pub fn expect_eventually(&self, path: &str, status: u16) {
        eventually(&format!("{path} answers {status}"), || self.probe(path) == status);
    }

    #[track_caller]
    pub fn expect_log(&self, part: &str) {
        eventually(&format!("the log has {part:?}"), || self.log().contains(part));
    }

    /// Waits until the drain has taken a reading that began over `time` from now, and has decided
    /// to go on. Unlike a sleep, this shows that the sidecar ran. It needs the debug log.
    #[track_caller]
    pub fn expect_drain_to_outlast(&self, time: Duration) {
        eventually("the sidecar drains", || self.status()["drain"]["draining"] == true);
        let elapsed = self.status()["drain"]["elapsedSeconds"].as_f64().unwrap();
        let wanted = Duration::from_secs_f64(elapsed) + time;
        let earlier = self.log().len();
        let reading = regex::Regex::new(r"the drain goes on elapsed_ms=(\d+) ").unwrap();
        eventually("the drain goes on", || {
            let is_late =
                |found: Captures| Duration::from_millis(found[1].parse().unwrap()) > wanted;
            reading.captures_iter(&self.log()[earlier..]).any(is_late)
        });
    }

    /// The admin port's `/status`.
    pub fn status(&self) -> serde_json::Value {
        client::get(self.admin, "/status").unwrap().body.parse().unwrap()
    }

    /// The value of one series of `/metrics`, written out in full.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let page = self.body("/metrics");
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in:\n{page}")).parse().unwrap()
    }

    /// Runs `drain`, `resume` or `status` against this sidecar.
    pub fn verb(&self, args: &[&str]) -> Ran {
        finish(probeshim().args(args).args(["--admin", &self.admin.to_string()]), b"")
    }

    pub fn signal(&self, name: &str) {
        assert!(signal(name, self.pid()));
    }

    /// Returns `None` while it runs, and -1 if a signal killed it.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.try_wait().unwrap().map(|status| status.code().unwrap_or(-1))
    }

    #[track_caller]
    pub fn expect_exit(&mut self, code: i32) {
        within(MAX_WAIT, || self.exit_code().is_some());
        assert_eq!(self.exit_code(), Some(code));
    }

    /// A line of `/proc/PID/status`, such as `VmHWM`, in KiB.
    pub fn memory(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    /// The most memory that it has had, in KiB, less the program's own pages. Those differ between
    /// builds, and the kernel can drop them.
    pub fn peak_memory(&self) -> u64 {
        self.memory("VmHWM") - self.memory("RssFile") - self.memory("RssShmem")
    }
}

impl Drop for Shim {
    fn drop(&mut self) {
        // A sidecar that is killed leaves a drain that was ordered by hand in /dev/shm.
        if self.exit_code().is_none() && signal("INT", self.pid()) {
            within(MAX_WAIT / 10, || self.exit_code().is_some());
        }
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("--- the sidecar's log\n{}", self.log());
        }
    }
}
