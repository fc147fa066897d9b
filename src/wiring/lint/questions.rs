//! Tells from a probe's handler what its answer depends on.

use super::calls::{Call, CallKind};

/// The last words of paths that apps commonly answer without asking anything else.
const SHALLOW_PATH_WORDS: [&str; 13] = [
    "alive",
    "health",
    "healthcheck",
    "healthy",
    "healthz",
    "info",
    "live",
    "liveness",
    "livez",
    "ok",
    "ping",
    "stats",
    "version",
];
/// Words that, anywhere in a path, mark a static file or a page about the process itself.
const LOCAL_PAGE_WORDS: [&str; 9] =
    ["assets", "css", "debug", "html", "ico", "metrics", "png", "static", "txt"];
/// The words of commands that only ask a database whether it runs.
const PING_WORDS: [&str; 4] = ["ping", "pg_isready", "mysqladmin", "mariadb-admin"];
/// Programs that look at a file, a process or a port, and so end at once.
const INSTANT_PROGRAMS: [&str; 10] =
    ["[", "cat", "ls", "nc", "pgrep", "pidof", "stat", "test", "touch", "true"];

/// The words of an HTTP path in lower case, without its query.
fn words_of(target: &str) -> impl Iterator<Item = String> {
    let path = target.split('?').next().unwrap_or_default();
    let words = path.split(|letter: char| !letter.is_ascii_alphabetic());
    words.filter(|word| !word.is_empty()).map(str::to_ascii_lowercase)
}

/// Whether a call commonly passes for as long as the app's process answers at all.
pub(crate) fn is_shallow_call(call: &Call) -> bool {
    let is_shallow_word = |word: String| SHALLOW_PATH_WORDS.contains(&word.as_str());
    call.kind != CallKind::HttpGet
        || words_of(&call.path).last().is_none_or(is_shallow_word)
        || words_of(&call.path).any(|word| LOCAL_PAGE_WORDS.contains(&word.as_str()))
}

/// Whether a command passes for as long as the app's process answers at all. `program` is the name
/// of the program that decides the command.
pub(crate) fn is_shallow_command(command: &[&str], program: &str) -> bool {
    is_instant(program) || PING_WORDS.iter().any(|word| has_word(command, word))
}

/// Whether a program ends at once, so that a short timeout is enough.
pub(crate) fn is_instant(program: &str) -> bool {
    INSTANT_PROGRAMS.contains(&program)
}

/// Whether a command, or a script in it, has this word in any case. Quotes and brackets end a word,
/// as in `db.adminCommand('ping')`.
pub(crate) fn has_word(command: &[&str], wanted: &str) -> bool {
    let ends_a_word = |c: char| c.is_whitespace() || "'\"(){}:;".contains(c);
    let mut words = command.iter().flat_map(|part| part.split(ends_a_word));
    words.any(|word| word.eq_ignore_ascii_case(wanted))
}

/// If an HTTP path is known to report on more than the app's own process, says on what.
pub(crate) fn known_dependency_of(target: &str) -> Option<&'static str> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let path = path.trim_end_matches('/').to_ascii_lowercase();
    if words_of(&path).any(|word| matches!(&*word, "ready" | "readyz" | "readiness" | "isready")) {
        Some("is a readiness path")
    } else if path.ends_with("/actuator/health") {
        Some("includes Spring's databases and brokers, unlike /actuator/health/liveness")
    } else if path.ends_with("/_cluster/health") && !query.contains("local=true") {
        Some("needs the cluster's master")
    } else {
        None
    }
}
