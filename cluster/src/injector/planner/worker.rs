//! The inside of a worker process: it limits itself, and then plans one pod after another.
//!
//! It reads each [`Task`] from stdin, and writes the [`Decision`] to stdout. A message is its
//! length, as four big-endian bytes, and then JSON. An empty message says that the worker is ready.

use std::io::{self, BufWriter, Read, Write};
use std::os::unix::process::parent_id;
use std::time::Duration;

use probeshim::api::config::ConfigText;
use probeshim::api::wiring::{self, Options};
use rlimit::Resource;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::injector::decision::Decision;
use crate::injector::review::AnnotationSummary;

/// The flag that makes the injector's program a worker. Its value is the memory limit, in bytes.
pub const WORKER_FLAG: &str = "worker-with-memory";
const STACK_LIMIT: u64 = 2 << 20;

/// All that a worker is told about one pod.
#[derive(Serialize, Deserialize)]
pub struct Task<'a> {
    #[serde(borrow)]
    pub pod: &'a RawValue,
    pub annotations: AnnotationSummary,
    /// The pod's Namespace, and the LimitRanges in it.
    pub surroundings: Vec<Value>,
    pub rule: Option<Rule>,
}

/// A config from `--rule`, for the pods that have none of their own.
#[derive(Clone, Hash, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub config: String,
}

/// Serves the injector until that hangs up.
pub fn run(memory_limit: u64, options: &Options) -> io::Result<()> {
    exit_when_orphaned();
    lower_limit(Resource::DATA, memory_limit)?;
    lower_limit(Resource::STACK, STACK_LIMIT)?;
    // A core dump would be slow, and could hold a pod's credentials.
    lower_limit(Resource::CORE, 0)?;

    let mut input = io::stdin().lock();
    let mut output = BufWriter::new(io::stdout().lock());
    let mut reply = Vec::new();
    loop {
        output.write_all(&with_length(&reply))?;
        output.flush()?;
        let mut length = [0; 4];
        input.read_exact(&mut length)?;
        let mut message = vec![0; u32::from_be_bytes(length) as usize];
        input.read_exact(&mut message)?;
        reply = serde_json::to_vec(&plan(serde_json::from_slice(&message)?, options))?;
    }
}

/// Puts a message's length in front of it.
pub fn with_length(message: &[u8]) -> Vec<u8> {
    [&(message.len() as u32).to_be_bytes(), message].concat()
}

fn plan(task: Task, options: &Options) -> Decision {
    let pod = match serde_json::from_str(task.pod.get()) {
        Ok(pod) => pod,
        Err(error) => return Decision::not_wired(&error.to_string(), &task.annotations),
    };
    let fallback =
        task.rule.map(|rule| ConfigText::named(format!("the rule {}", rule.name), &rule.config));
    let plan = wiring::plan_pod(&pod, &task.surroundings, fallback.as_ref(), options);
    Decision::from_plan(plan, &task.annotations)
}

/// Sets a limit on this process, unless it has a lower one already.
fn lower_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let (current, _) = resource.get()?;
    resource.set(limit.min(current), limit.min(current))
}

/// Ends this process if the injector dies, since nobody else would end an endless plan.
fn exit_when_orphaned() {
    let injector = parent_id();
    // Without the thread, a worker still ends with its container, or at its next read.
    _ = std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        while parent_id() == injector {
            std::thread::sleep(Duration::from_secs(1));
        }
        std::process::exit(1);
    });
}
