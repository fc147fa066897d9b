//! Reads the command lines with which a manifest runs probeshim.

use std::net::SocketAddr;

use crate::config::PodFacts;
use crate::wiring::contract::conventions::SIDECAR;
use crate::wiring::objects::views::Container;

/// The program's own parser, which the CLI passes in. It takes the words after the program's
/// name, and its error is one line.
pub(crate) type ParseCommand<'a> = &'a dyn Fn(&[&str]) -> Result<CommandLine, String>;

/// The parts of a command line that bear on the wiring.
#[derive(Default)]
pub(crate) struct CommandLine {
    /// What its flags say about the pod. `None` unless its verb is `serve`.
    pub pod: Option<PodFacts>,
    /// The path that `-c` gives.
    pub config: Option<String>,
    pub listen: Option<SocketAddr>,
    pub admin: Option<SocketAddr>,
    /// If flags describe a check, the config that they stand for, or why they make no config.
    pub check: Option<Result<String, String>>,
}

impl CommandLine {
    /// Parses words that may start with the program.
    pub(super) fn of_words(words: &[&str], parse: ParseCommand) -> Result<Self, String> {
        let arguments: Vec<_> =
            words.iter().copied().skip_while(|word| is_probeshim(word)).collect();
        parse(&arguments)
    }

    /// Parses what a container runs. Returns `None` if the input does not show all of that.
    pub(super) fn of_container(
        container: Container,
        parse: ParseCommand,
    ) -> Option<Result<Self, String>> {
        let words = command_and_args(container);
        if words.is_empty() {
            // This is the image's default.
            return Some(parse(&["serve"]));
        }
        if container.command().first().is_some_and(|program| !is_probeshim(program)) {
            return None;
        }
        let parsed = Self::of_words(&words, parse);
        // The kubelet fills in each `$(NAME)` first, and the words may well parse after that.
        if parsed.is_err() && words.iter().any(|word| word.contains("$(")) {
            return None;
        }
        Some(parsed)
    }
}

/// Whether a word is probeshim's program, with or without its folder.
pub(crate) fn is_probeshim(word: &str) -> bool {
    last_segment(word) == SIDECAR
}

/// Whether a container is the sidecar. It is known by its name or by its image.
pub(crate) fn is_sidecar(container: Container) -> bool {
    let image = last_segment(container.image().unwrap_or_default());
    let image_without_tag = image.split([':', '@']).next();
    if container.name() != SIDECAR && image_without_tag != Some(SIDECAR) {
        return false;
    }
    // The same image may run another verb, in an init container for example, or only show that it starts.
    let words = command_and_args(container);
    let has_other_verb =
        ["wait", "check", "validate", "--version"].iter().any(|verb| words.contains(verb));
    words.contains(&"serve") || !has_other_verb
}

fn command_and_args(container: Container<'_>) -> Vec<&str> {
    [container.command(), container.args()].concat()
}

/// What follows the last slash.
fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}
