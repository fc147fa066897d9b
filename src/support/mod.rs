//! General plumbing that knows nothing of checks or manifests. Each file does one small job.

pub(crate) mod counters;
pub(crate) mod credentials;
pub(crate) mod deadline;
pub(crate) mod failure;
pub(crate) mod log;
pub(crate) mod log_queue;
pub(crate) mod memory;
pub(crate) mod memory_budget;
pub(crate) mod name_services;
pub(crate) mod poll;
pub(crate) mod prometheus;
pub(crate) mod secrets;
pub(crate) mod spelling;
pub(crate) mod text;
pub(crate) mod threads;
pub(crate) mod throttle;
pub(crate) mod url_passwords;
pub(crate) mod user_file;
pub(crate) mod variables;
