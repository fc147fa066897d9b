//! Models `find FILE -mmin -N`, with which scripts test the age of a heartbeat's file.
//!
//! It passes whenever the file is there. Only its output shows whether the file is new enough.

use super::call::{Call, Exit};
use super::files;
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Fact;
use crate::wiring::adopt::symbols::Symbol;
use crate::yaml::node;

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let (path, tests) = call.arguments.split_first().ok_or("find is given no file")?;
    call.arguments = tests;
    let flags = Flags::parse(call, Style::Words, "-mmin= -type=")?;
    let [] = flags.operands(call)?;
    if let Some(kind) = flags.all("-type").find(|kind| *kind != "f") {
        return Err(format!("find's -type {kind} is not supported"));
    }
    let [age] = flags.all("-mmin").collect::<Vec<_>>()[..] else {
        return Err("find is supported only with exactly one -mmin".into());
    };
    // GNU's and BusyBox's are a minute apart on `+N`.
    let age = call.literal(age)?;
    let minutes = age.strip_prefix('-').and_then(|minutes| minutes.parse::<u16>().ok());
    let minutes = minutes.filter(|minutes| *minutes > 0);
    let minutes = minutes.ok_or(format!(
        "find's -mmin {age} is not supported; only a maximum age is, such as -mmin -2"
    ))?;

    let path = call.literal(path)?;
    let container = call.simulation.container;
    if container.is_mount(&path) || container.projected_file(&path).is_some() {
        return Err(format!(
            "{path} is a folder or a link, and find is supported only on a regular file"
        ));
    }
    let Some(content) = files::content(&path, call.simulation)? else {
        return Ok(Exit::FAILURE);
    };
    let Some(&Symbol::Body(target)) = call.simulation.symbols.sole_symbol(&content) else {
        return Err(format!("the age of {path} is not supported"));
    };
    call.simulation
        .warn("the check assumes that find is given a regular file, and fails on a folder");
    let is_new = Fact::Holds(node!({"newerThan": (format!("{minutes}m"))}));
    Ok(Exit::success(if call.simulation.decide(target, is_new) {
        path + "\n"
    } else {
        String::new()
    }))
}
