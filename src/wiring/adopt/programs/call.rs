//! One call of a program: what it is given, how it ends, and the helpers that its model uses.

use std::time::Duration;

use crate::wiring::adopt::environment::Environment;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Simulation;
use crate::wiring::adopt::symbols::Symbol;
use crate::yaml::{Node, node};

/// What a program is started with.
pub(crate) struct Call<'c, 'a> {
    /// The program's file name, without its folder.
    pub name: &'c str,
    pub arguments: &'c [String],
    pub variables: Environment,
    pub stdin: String,
    /// The least of the probe's timeout and any that the script has set.
    pub timeout: Duration,
    pub simulation: &'c mut Simulation<'a>,
}

/// A command's exit status.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Code(u8),
    /// Some status other than 0. Which one is not known.
    Failure,
}

/// How a program ends, and what it prints.
pub(crate) struct Exit {
    pub status: Status,
    pub stdout: String,
}

impl Status {
    pub(crate) const SUCCESS: Self = Self::Code(0);

    /// The status of a test: 0 if it holds, and 1 if not.
    pub(crate) fn of(holds: bool) -> Self {
        if holds { Self::SUCCESS } else { Self::Code(1) }
    }

    pub(crate) fn is_success(self) -> bool {
        self == Self::SUCCESS
    }

    /// The status as `$?` gives it.
    pub(crate) fn to_text(self, simulation: &mut Simulation) -> String {
        match self {
            Self::Code(code) => code.to_string(),
            Self::Failure => simulation.symbols.text_for(Symbol::Failure),
        }
    }

    /// Reads the argument of `exit` or `return`.
    pub(crate) fn parse(text: &str, simulation: &Simulation) -> OrReason<Self> {
        match simulation.symbols.sole_symbol(text) {
            Some(Symbol::Failure) => Ok(Self::Failure),
            _ => {
                let text = simulation.symbols.literal(text)?;
                text.parse()
                    .map(Self::Code)
                    .map_err(|_| format!("the exit status {text} is not from 0 to 255"))
            }
        }
    }
}

impl Exit {
    pub(super) const FAILURE: Self = Self { status: Status::Failure, stdout: String::new() };

    pub(super) fn success(stdout: impl Into<String>) -> Self {
        Self { status: Status::SUCCESS, stdout: stdout.into() }
    }
}

impl Call<'_, '_> {
    /// A variable's value, or `None` if it is unset or empty.
    pub(super) fn variable(&mut self, name: &str) -> OrReason<Option<String>> {
        let value = self.variables.get(name, self.simulation)?;
        Ok(value.filter(|value| !self.simulation.symbols.with_known_values(value).is_empty()))
    }

    /// The flag's value, or else the variable's.
    pub(super) fn setting(
        &mut self,
        flag: Option<&str>,
        variable: &str,
    ) -> OrReason<Option<String>> {
        flag.map_or_else(|| self.variable(variable), |value| Ok(Some(value.into())))
    }

    /// Refuses the call if one of these variables is set. Each changes what the program does, in a
    /// way that is not modelled.
    pub(super) fn refuse_variables(&mut self, names: &[&str]) -> OrReason<()> {
        for name in names {
            // These are rare, so an `envFrom` that cannot be seen is not taken to hold them.
            if self.variable(name)?.is_some_and(|value| {
                !matches!(self.simulation.symbols.sole_symbol(&value), Some(Symbol::MaybeSet(_)))
            }) {
                return Err(format!("${name} changes what {} does", self.name));
            }
        }
        Ok(())
    }

    /// Lowers the call's timeout to the value of a flag, if that was given.
    pub(super) fn limit_time(&mut self, seconds: Option<&str>) -> OrReason<()> {
        if let Some(seconds) = seconds {
            self.timeout =
                shorter_timeout(self.timeout, &self.simulation.symbols.literal(seconds)?)?;
        }
        Ok(())
    }

    /// An argument's exact text, or the reason why it is not known.
    pub(super) fn literal(&self, text: &str) -> OrReason<String> {
        self.simulation.symbols.literal(text)
    }

    /// An argument as a config's string, in which variables stay references.
    pub(super) fn template(&self, text: &str) -> OrReason<Node> {
        self.simulation.symbols.template(text).map(Node::from)
    }

    /// Sets a source's key, unless there is no value for it.
    pub(super) fn set(&self, source: &mut Node, key: &str, value: Option<&str>) -> OrReason<()> {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            source.set(key, self.template(value)?);
        }
        Ok(())
    }

    /// The settings of a source that connects over TCP.
    pub(super) fn at_address(&self, host: &str, port: &str) -> OrReason<Node> {
        Ok(node!({"address": (self.template(&address(host, port))?)}))
    }

    /// The settings of a source that connects to a Unix socket, which the sidecar must be able to
    /// reach.
    pub(super) fn at_socket(&self, path: &str) -> OrReason<Node> {
        let path = self.literal(path)?;
        self.simulation.container.check_shared(&path)?;
        Ok(node!({"socket": (self.template(&path)?)}))
    }

    /// Output that is not modelled, which is harmless until the script reads it.
    pub(super) fn unmodelled_output(&mut self) -> String {
        self.simulation.symbols.unknown(format!("the command reads the output of {}", self.name))
    }
}

/// `host:port`, with brackets around an IPv6 address.
pub(crate) fn address(host: &str, port: &str) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// The lesser of two time limits. To every program here, zero seconds means no limit.
pub(crate) fn shorter_timeout(limit: Duration, seconds: &str) -> OrReason<Duration> {
    match seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(Duration::ZERO) => Ok(limit),
        Some(own) => Ok(own.min(limit)),
        None => Err(format!("the time limit {seconds} is not a number of seconds")),
    }
}
