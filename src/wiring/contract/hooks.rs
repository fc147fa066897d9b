//! A container's own preStop hook, and the wrapper that runs it after the drain.

use crate::yaml::Node;

pub const PRE_STOP: [&str; 2] = ["lifecycle", "preStop"];
pub const VOLUME: &str = "probeshim-hook";
pub const FOLDER: &str = "/probeshim-hook";
/// Where the sidecar puts a copy of itself, which runs in any image since it is static.
pub const WRAPPER: &str = "/probeshim-hook/probeshim";

pub enum Hook<'a> {
    /// There is none, or it is of a kind that the kubelet does not run.
    None,
    /// It does nothing but wait this many seconds.
    Sleep(u64),
    /// It waits for the drain already.
    Waits,
    Command(&'a [Node]),
    Get(&'a Node),
}

impl<'a> Hook<'a> {
    /// `port` is the sidecar's.
    pub fn of(container: &'a Node, port: u64) -> Self {
        let hook = container.at(&PRE_STOP);
        let command = hook.at(&["exec", "command"]).items();
        let words: Vec<_> = command.iter().filter_map(Node::as_text).collect();
        if let Some(seconds) =
            hook.at(&["sleep", "seconds"]).as_count().or_else(|| seconds_slept(&words))
        {
            return Self::Sleep(seconds);
        }
        match hook.get("httpGet").filter(|get| !get.is_null()) {
            Some(get) => Self::Get(get),
            None if words.is_empty() => Self::None,
            None if is_wrapped(hook) || words.iter().any(|word| calls_drained(word, port)) => {
                Self::Waits
            }
            None => Self::Command(command),
        }
    }

    pub fn seconds_slept(&self) -> u64 {
        if let Self::Sleep(seconds) = self { *seconds } else { 0 }
    }
}

pub fn is_wrapped(hook: &Node) -> bool {
    hook.at(&["exec", "command"]).items().first().and_then(Node::as_text) == Some(WRAPPER)
}

/// Whether a script holds a URL such as `localhost:18503/drained`. The port is part of the test,
/// since an app may have a `/drained` of its own.
pub fn calls_drained(script: &str, port: u64) -> bool {
    script.contains(&format!(":{port}/drained"))
}

fn seconds_slept(words: &[&str]) -> Option<u64> {
    let program = words.first()?.rsplit('/').next()?;
    match (program, &words[1..]) {
        ("sleep", [time]) => {
            let (number, unit) = time
                .strip_suffix('m')
                .map_or((time.trim_end_matches('s'), 1.0), |minutes| (minutes, 60.0));
            let seconds = number.parse::<f64>().ok()? * unit;
            (0.0..1e6).contains(&seconds).then(|| seconds.ceil() as u64)
        }
        ("exec", rest @ [_, _]) => seconds_slept(rest),
        ("sh" | "bash" | "ash" | "dash", ["-c" | "-ec" | "-ce", script]) => {
            let script = script.trim().trim_end_matches(';');
            let is_one_command =
                script.chars().all(|c| c.is_ascii_alphanumeric() || " /.".contains(c));
            seconds_slept(&script.split_whitespace().take(4).collect::<Vec<_>>())
                .filter(|_| is_one_command)
        }
        _ => None,
    }
}
