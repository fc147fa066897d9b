//! The inside of a worker process: it limits itself, and then plans one pod after another.
//!
//! It reads each [`Task`] from stdin, and writes the [`Decision`] to stdout. A message is its
//! length, as four big-endian bytes, and then JSON. An empty message says that the worker is ready.

use std::io::{self, BufWriter, Read, Write};
use std::os::unix::process::parent_id;
use std::time::Duration;

use probeshim::api::wiring::{self, Holder};
use rlimit::Resource;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::injector::decision::Decision;
use crate::injector::edit::Edit;
use crate::injector::review::AnnotationSummary;
use crate::settings::Settings;

/// The flag that makes the injector's program a worker. Its value is the memory limit, in bytes.
pub const WORKER_FLAG: &str = "worker-with-memory";
const STACK_LIMIT: u64 = 2 << 20;

/// What a worker is asked to decide.
#[derive(Serialize, Deserialize)]
pub enum Task<'a> {
    #[serde(borrow)]
    Pod(Box<PodTask<'a>>),
    Edit(Edit),
}

/// All that a worker is told about one pod.
#[derive(Serialize, Deserialize)]
pub struct PodTask<'a> {
    #[serde(borrow)]
    pub pod: &'a RawValue,
    pub annotations: AnnotationSummary,
    /// The pod's Namespace, the LimitRanges in it, and the pod's owners.
    pub surroundings: Vec<Value>,
    /// The injector's settings, with no rule but the one that selected the pod.
    pub settings: Settings,
}

/// Serves the injector until that hangs up.
pub fn run(memory_limit: u64, deny_bad_config: bool) -> io::Result<()> {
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
        let decision = match serde_json::from_slice(&message)? {
            Task::Pod(task) => plan(&task, deny_bad_config),
            Task::Edit(edit) => check(&edit)?,
        };
        reply = serde_json::to_vec(&decision)?;
    }
}

/// Puts a message's length in front of it.
pub fn with_length(message: &[u8]) -> Vec<u8> {
    [&(message.len() as u32).to_be_bytes(), message].concat()
}

fn plan(task: &PodTask, deny_bad_config: bool) -> Decision {
    let pod = match serde_json::from_str(task.pod.get()) {
        Ok(pod) => pod,
        Err(error) => return Decision::not_wired(&error.to_string(), &task.annotations),
    };
    let rule = task.settings.rules.first().map(|rule| rule.name.as_str());
    match task.settings.plan(&pod, &task.surroundings, rule) {
        Err(refusal) if deny_bad_config && refusal.is_of_config && has_own_mistake(&pod) => {
            Decision::denied(refusal.to_string())
        }
        plan => Decision::from_plan(plan, &task.annotations),
    }
}

/// Whether a pod's annotations are wrong in themselves, and not just together with a rule.
fn has_own_mistake(pod: &Value) -> bool {
    let annotations = &pod["metadata"]["annotations"];
    !wiring::check_edit(&Value::Null, annotations, Holder::Pod).mistakes.is_empty()
}

fn check(edit: &Edit) -> serde_json::Result<Decision> {
    let old = serde_json::to_value(&edit.old)?;
    let new = serde_json::to_value(&edit.new)?;
    Ok(Decision::from_edit(wiring::check_edit(&old, &new, edit.holder)))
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
