//! A model of a shell. It follows a script's variables, conditions and pipes, and runs nothing.
//!
//! `state` holds one shell process. `commands`, `builtins`, `expand` and `redirects` add its
//! behaviour, and call one another as the parts of a real shell do.

mod builtins;
mod commands;
mod expand;
mod redirects;
mod state;
mod test;

use super::environment::Environment;
use super::reason::OrReason;
use super::simulation::Simulation;
use super::syntax::tree::Dialect;
use state::{Shell, final_status};

/// Follows a probe's command, and says whether it passes on the simulation's current path.
pub(crate) fn follow(words: &[String], simulation: &mut Simulation) -> OrReason<bool> {
    let mut shell = Shell::new(Dialect::Posix, Environment::default(), simulation.timeout);
    let status = shell.launch(words, Environment::default(), false, simulation);
    Ok(final_status(status)?.is_success())
}
