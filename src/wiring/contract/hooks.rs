//! Tells what a container's own preStop hook does, and names the wrapper that runs it after the drain.

use crate::wiring::objects::views::{Container, Exec, Hook, HttpGet, Sleep};

/// The emptyDir that holds the wrapper, and where containers mount it.
pub(crate) const VOLUME: &str = "probeshim-hook";
pub(crate) const FOLDER: &str = "/probeshim-hook";
/// Where the sidecar puts a copy of itself, which runs in any image since it is static.
pub(crate) const WRAPPER: &str = "/probeshim-hook/probeshim";
/// The wrapper's flag that makes the own hook the drain's `notify`.
pub(crate) const NOTIFY_FLAG: &str = "--notify";
/// The flag of the sidecar's own hook in a pod that has hooks only for `onRestart`.
pub(crate) const SKIP_FLAG: &str = "--skip";
/// The word between the wrapper's flags and the hook's own command.
pub(crate) const SEPARATOR: &str = "--";

/// A sleep of this many seconds or more is not taken for a plain wait.
const LONGEST_SLEEP_SECONDS: f64 = 1e6;

/// What a container's preStop hook does, as far as that matters to the drain.
pub(crate) enum PreStop<'a> {
    /// There is no hook, or it is of a kind that the kubelet does not run.
    None,
    /// It does nothing but wait this many seconds.
    Sleep(u64),
    /// It waits for the drain already.
    WaitsForDrain,
    /// It runs some other command.
    Command(Exec<'a>),
    /// It calls a URL.
    Get(HttpGet<'a>),
}

impl<'a> PreStop<'a> {
    /// Reads the hook of `container`, in a pod whose sidecar has the probe port `port`.
    pub(crate) fn of(container: Container<'a>, port: u64) -> Self {
        let hook = container.pre_stop();
        let words = hook.command();
        let slept = hook.sleep().and_then(Sleep::seconds).or_else(|| seconds_slept_by(&words));
        if let Some(seconds) = slept {
            return Self::Sleep(seconds);
        }
        if let Some(get) = hook.http_get() {
            return Self::Get(get);
        }
        if is_wrapped(hook) || words.iter().any(|word| calls_drained(word, port)) {
            return Self::WaitsForDrain;
        }
        hook.exec().filter(|_| !words.is_empty()).map_or(Self::None, Self::Command)
    }

    /// The length of its sleep, or zero for any other hook.
    pub(crate) fn seconds_slept(&self) -> u64 {
        if let Self::Sleep(seconds) = self { *seconds } else { 0 }
    }
}

/// Whether a hook runs the wrapper.
pub(crate) fn is_wrapped(hook: Hook) -> bool {
    hook.command().first() == Some(&WRAPPER)
}

/// Whether a hook runs the wrapper, and has it run the own hook as the drain's `notify`.
pub(crate) fn notifies(hook: Hook) -> bool {
    let mut flags = hook.command().into_iter().take_while(|word| *word != SEPARATOR);
    is_wrapped(hook) && flags.any(|flag| flag == NOTIFY_FLAG)
}

/// Whether a script holds a URL such as `localhost:18503/drained`. The port is part of the test,
/// since an app may have a `/drained` of its own.
pub(crate) fn calls_drained(script: &str, port: u64) -> bool {
    script.contains(&format!(":{port}/drained"))
}

/// How long a command sleeps, if that is all that it does.
fn seconds_slept_by(words: &[&str]) -> Option<u64> {
    let (path, arguments) = words.split_first()?;
    match (path.rsplit('/').next()?, arguments) {
        ("sleep", [time]) => {
            let seconds = match time.strip_suffix('m') {
                Some(minutes) => minutes.parse::<f64>().ok()? * 60.0,
                None => time.trim_end_matches('s').parse().ok()?,
            };
            (0.0..LONGEST_SLEEP_SECONDS).contains(&seconds).then(|| seconds.ceil() as u64)
        }
        ("exec", [_, _]) => seconds_slept_by(arguments),
        ("sh" | "bash" | "ash" | "dash", ["-c" | "-ec" | "-ce", script]) => {
            let script = script.trim().trim_end_matches(';');
            // Any other character could start a second command, or an expansion.
            if !script.chars().all(|c| c.is_ascii_alphanumeric() || " /.".contains(c)) {
                return None;
            }
            // A sleep has at most three words, so a fourth is enough to tell that this is none.
            seconds_slept_by(&script.split_whitespace().take(4).collect::<Vec<_>>())
        }
        _ => None,
    }
}
