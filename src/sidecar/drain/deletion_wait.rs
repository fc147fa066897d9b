//! Works out how long the app's preStop hook waits to learn that its pod is being deleted.
//!
//! A pod's hooks start together, but the sidecar's has to start a process, and on an overloaded
//! node that takes many seconds. If it never comes, the app is only being restarted, which should
//! not wait long. So the wait grows with the node's load.

use std::fs;
use std::time::Duration;

/// The wait on a node that has a CPU for each runnable task.
pub(crate) const USUAL: Duration = Duration::from_secs(2);

/// Returns the wait for the node's present load.
pub(crate) fn on_this_node() -> Duration {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    under_load(&read("/proc/loadavg"), &read("/proc/stat")).unwrap_or(USUAL)
}

/// Multiplies the usual wait by the runnable tasks per CPU, given the text of `/proc/loadavg` and
/// `/proc/stat`.
fn under_load(loadavg: &str, stat: &str) -> Option<Duration> {
    // There is a `cpu` line for each CPU, and one for their sum.
    let cpus = stat.lines().filter(|line| line.starts_with("cpu")).count().checked_sub(1)?;
    // The fields are three load averages, and then `RUNNABLE/ALL` tasks.
    let fields: Vec<&str> = loadavg.split([' ', '/']).collect();
    let last_minute: f64 = fields.first()?.parse().ok()?;
    let right_now: f64 = fields.get(3)?.parse().ok()?;
    let tasks_per_cpu = (last_minute.max(right_now) / cpus as f64).max(1.0);
    Duration::try_from_secs_f64(USUAL.as_secs_f64() * tasks_per_cpu).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_grows_only_when_tasks_outnumber_cpus() {
        let stat = "cpu  9 9\ncpu0 4 4\ncpu1 5 5\nintr 1\n";
        for (loadavg, seconds) in [
            ("0.30 9.00 9.00 1/400 77\n", Some(2)),
            ("12.00 3.00 1.00 2/400 77\n", Some(12)),
            ("0.50 0.40 0.30 8/400 77\n", Some(8)),
            ("", None),
        ] {
            assert_eq!(under_load(loadavg, stat), seconds.map(Duration::from_secs), "{loadavg}");
        }
    }
}
