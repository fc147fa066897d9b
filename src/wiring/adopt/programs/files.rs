//! cat, ls and stat, and the tests on files.

use super::flags::{Flags, Style};
use super::{Call, Exit};
use crate::wiring::adopt::Understood;
use crate::wiring::adopt::container::Access;
use crate::wiring::adopt::text::{Symbol, escape};
use crate::wiring::adopt::trial::{Fact, Target, Trial};
use crate::yaml::node;

pub const REGULAR: &str = "file";
pub const FOLDER: &str = "folder";

pub fn cat(call: &mut Call) -> Understood<Exit> {
    let flags = Flags::parse(call, Style::Getopt, "")?;
    let [path] = flags.operands(call)?;
    Ok(content(path, call.trial)?.map_or(Exit::FAILURE, Exit::success))
}

pub fn look(call: &mut Call) -> Understood<Exit> {
    let flags = Flags::parse(call, Style::Getopt, "")?;
    let [path] = flags.operands(call)?;
    Ok(if exists(path, None, call.trial)? {
        Exit::success(call.unmodelled_output())
    } else {
        Exit::FAILURE
    })
}

/// `kind` is [`REGULAR`] or [`FOLDER`], or none for either.
pub fn exists(path: &str, kind: Option<&str>, trial: &mut Trial) -> Understood<bool> {
    Ok(find(path, kind, trial)?.is_some())
}

/// `None` if there is no such file on this path.
pub fn content(path: &str, trial: &mut Trial) -> Understood<Option<String>> {
    Ok(find(path, Some(REGULAR), trial)?.map(|content| trial.symbols.text_for(content)))
}

fn find(path: &str, kind: Option<&str>, trial: &mut Trial) -> Understood<Option<Symbol>> {
    let path = trial.symbols.literal(path)?;
    if path.is_empty() {
        return Ok(None);
    }
    if path.contains('?') || path.ends_with('/') && kind != Some(FOLDER) {
        return Err(format!("{path} is not the plain name of a file"));
    }
    // Anyone may see that a mount is there.
    if kind == Some(REGULAR) || !trial.container.is_mount(&path) {
        trial.container.check_shared(&path, Access::Read)?;
    }
    // Scripts look for a password's file only to learn how the chart was set up.
    if let Some(file) = trial.container.projected_file(&path).filter(|file| file.is_secret) {
        return match file.exists && kind != Some(FOLDER) {
            true => Ok(Some(Symbol::SecretFile(path))),
            false => Err(format!("{path} is not a key of its Secret")),
        };
    }
    let mut source = node!({"path": (escape(&path))});
    if let Some(kind) = kind {
        source.set("type", kind);
    }
    let target = Target::new(("file", source), trial.timeout);
    // To the sidecar, a missing folder is a failed fetch.
    let target = if trial.container.is_at_top_of_volume(&path) {
        Some(trial.add(target))
    } else {
        trial.ask(target)
    };
    Ok(target
        .filter(|target| trial.decide(*target, Fact::Holds(node!({"exists": true}))))
        .map(Symbol::Body))
}
