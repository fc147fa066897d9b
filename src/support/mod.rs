//! General plumbing that knows nothing of checks or manifests. Each file does one small job.

pub mod counters;
pub mod credentials;
pub mod deadline;
pub mod failure;
pub mod log;
pub mod log_queue;
pub mod memory;
pub mod memory_budget;
pub mod name_services;
pub mod poll;
pub mod prometheus;
pub mod secrets;
pub mod spelling;
pub mod text;
pub mod threads;
pub mod throttle;
pub mod url_passwords;
pub mod user_file;
pub mod variables;
