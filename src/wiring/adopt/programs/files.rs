//! Models `cat`, `ls`, `stat` and the shell's tests on files, as `file` sources.

use super::call::{Call, Exit};
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::{Fact, Simulation, Target};
use crate::wiring::adopt::symbols::{Symbol, escape};
use crate::yaml::node;

/// The values of a `file` source's `type`.
pub(crate) const REGULAR: &str = "file";
pub(crate) const FOLDER: &str = "folder";

pub(crate) fn cat(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, "")?;
    let [path] = flags.operands(call)?;
    Ok(content(path, call.simulation)
        .map_err(|why| format!("cat: {why}"))?
        .map_or(Exit::FAILURE, Exit::success))
}

pub(crate) fn ls_or_stat(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, "")?;
    let [path] = flags.operands(call)?;
    Ok(if exists(path, None, call.simulation).map_err(|why| format!("{}: {why}", call.name))? {
        Exit::success(call.unmodelled_output())
    } else {
        Exit::FAILURE
    })
}

/// Whether a file exists on the current path. `kind` is [`REGULAR`] or [`FOLDER`], or `None` for
/// either.
pub(crate) fn exists(
    path: &str,
    kind: Option<&str>,
    simulation: &mut Simulation,
) -> OrReason<bool> {
    Ok(find(path, kind, simulation)?.is_some())
}

/// The text that stands for a file's content, or `None` if the file is missing on the current path.
pub(crate) fn content(path: &str, simulation: &mut Simulation) -> OrReason<Option<String>> {
    Ok(find(path, Some(REGULAR), simulation)?.map(|content| simulation.symbols.text_for(content)))
}

/// Registers a file as a target. Returns the symbol for its content, if it exists on the current
/// path.
fn find(path: &str, kind: Option<&str>, simulation: &mut Simulation) -> OrReason<Option<Symbol>> {
    let path = simulation.symbols.literal(path)?;
    if path.is_empty() {
        return Ok(None);
    }
    if path.contains('?') {
        return Err(format!("the ? in {path} may be a wildcard"));
    }
    // Anyone may see that a mount is there.
    if kind == Some(REGULAR) || !simulation.container.is_mount(&path) {
        simulation.container.check_shared(&path)?;
    }
    if path.ends_with('/') && kind != Some(FOLDER) {
        return Err(format!("the final / of {path} is supported only in test -d"));
    }
    // A Secret's file is always there, so it needs no check. Scripts test for one only to learn
    // whether their password comes from a file or a variable.
    if let Some(file) = simulation.container.projected_file(&path).filter(|file| file.is_secret) {
        if !file.exists || kind == Some(FOLDER) {
            return Err(format!("{path} is not a key of its Secret"));
        }
        return Ok(Some(Symbol::SecretFile(path)));
    }
    let mut source = node!({"path": (escape(&path))});
    if let Some(kind) = kind {
        source.set("type", kind);
    }
    let target = Target::new(("file", source), simulation.timeout);
    // To the sidecar, a missing folder is a failed fetch.
    let target = if simulation.container.is_at_top_of_volume(&path) {
        Some(simulation.add(target))
    } else {
        simulation.ask(target)
    };
    Ok(target
        .filter(|target| simulation.decide(*target, Fact::Holds(node!({"exists": true}))))
        .map(Symbol::Body))
}
