//! The injector's handle on one worker process: it starts it, talks to it, watches it and kills it.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::time::{sleep, timeout, timeout_at};

use super::worker::{Task, WORKER_FLAG, with_length};
use crate::injector::decision::Decision;

const START_TIMEOUT: Duration = Duration::from_secs(30);
/// The largest decision that is read. A patch holds parts of a pod at most twice, in base64.
const MAX_REPLY: usize = 4 << 20;
/// How often a busy worker's CPU time is read. An ordinary pod is planned before the first reading.
const CPU_POLL: Duration = Duration::from_millis(5);
/// The unit of CPU time in `/proc`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

/// Why a worker gave no decision. It must be stopped after any of these.
#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    /// It used up its CPU time.
    TooSlow,
    /// It ran out of memory or stack, panicked, or was killed.
    Died,
    /// The admission had to be answered first.
    Deadline,
}

/// A running worker. Dropping it kills the process.
pub struct WorkerProcess {
    child: Child,
    /// The other end is the worker's stdin and stdout.
    socket: UnixStream,
}

impl WorkerProcess {
    /// Starts this same program as a worker, with the same flags, and waits until it is ready.
    pub async fn start(memory_limit: usize) -> io::Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let socket = UnixStream::from_std(ours)?;
        let child = Command::new(own_program()?)
            .arg0("probeshim-injector")
            .arg(format!("--{WORKER_FLAG}={memory_limit}"))
            .args(std::env::args_os().skip(1))
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            // A panic's message may quote the pod, and so a credential.
            .stderr(Stdio::null())
            .spawn()?;
        let mut worker = Self { child, socket };
        let error = match timeout(START_TIMEOUT, worker.read_message()).await {
            Ok(Ok(_)) => return Ok(worker),
            Ok(Err(_)) => io::Error::other("it ended before it was ready"),
            Err(elapsed) => elapsed.into(),
        };
        worker.stop().await;
        Err(error)
    }

    /// Has the worker plan one pod, for at most `cpu_limit` of CPU time and until `deadline`.
    ///
    /// The limit is on CPU time so that a busy node does not make an ordinary pod look like a bad one.
    pub async fn plan(
        &mut self,
        task: Task<'_>,
        cpu_limit: Duration,
        deadline: Instant,
    ) -> Result<Decision, Failure> {
        let pid = self.child.id();
        tokio::select! {
            biased;
            reply = timeout_at(deadline.into(), self.exchange(task)) => match reply {
                Ok(Ok(decision)) => Ok(decision),
                Ok(Err(_)) => Err(Failure::Died),
                Err(_) => Err(Failure::Deadline),
            },
            () = until_cpu_is_used(pid, cpu_limit) => Err(Failure::TooSlow),
        }
    }

    async fn exchange(&mut self, task: Task<'_>) -> io::Result<Decision> {
        self.socket.write_all(&with_length(&serde_json::to_vec(&task)?)).await?;
        Ok(serde_json::from_slice(&self.read_message().await?)?)
    }

    async fn read_message(&mut self) -> io::Result<Vec<u8>> {
        let length = self.socket.read_u32().await? as usize;
        if length > MAX_REPLY {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut message = vec![0; length];
        self.socket.read_exact(&mut message).await?;
        Ok(message)
    }

    /// Returns when an idle worker ends. It sends nothing unasked, so any read means that.
    pub async fn ended(&mut self) {
        _ = self.socket.read(&mut [0]).await;
    }

    /// Kills the process, and waits until it is gone and its memory is free.
    pub async fn stop(mut self) {
        _ = self.child.kill();
        while let Ok(None) = self.child.try_wait() {
            sleep(Duration::from_millis(1)).await;
        }
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}

/// The path of the running program. On Linux it works even if an upgrade has replaced the file.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Returns once the process has used `limit` of CPU time from about now. Never, without `/proc`.
async fn until_cpu_is_used(pid: u32, limit: Duration) {
    let mut first_reading = None;
    loop {
        sleep(CPU_POLL).await;
        let Some(used) = cpu_time(pid) else { continue };
        if used >= *first_reading.get_or_insert(used) + limit {
            return;
        }
    }
}

/// The CPU time that a process has used, in user mode and in the kernel.
fn cpu_time(pid: u32) -> Option<Duration> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The two times are the 12th and 13th fields after the program's name, which ends with a `)`.
    let (_, after_name) = stat.rsplit_once(')')?;
    let times = after_name.split_whitespace().skip(11).take(2);
    let ticks: Option<u32> = times.map(|ticks| ticks.parse::<u32>().ok()).sum();
    Some(CLOCK_TICK * ticks?)
}
