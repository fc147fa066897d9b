//! The programs that adoption knows. Each file holds one's flags, variables and exit statuses.

mod curl;
pub mod files;
mod filters;
mod flags;
mod grep;
mod grpc;
pub mod http;
mod mongo;
mod mysql;
mod nc;
mod postgres;
mod redis;
mod sql;
mod wget;

use std::time::Duration;

use super::Understood;
use super::container::Access;
use super::environment::Environment;
use super::text::Symbol;
use super::trial::Trial;
use crate::yaml::{Node, node};

pub const LOOKS_FOR_A_PROCESS: &str = "it looks for a process, which the sidecar cannot see";

pub struct Call<'c, 'a> {
    pub name: &'c str,
    pub arguments: &'c [String],
    pub variables: Environment,
    pub stdin: String,
    /// The least of the probe's timeout and any that the script has set.
    pub timeout: Duration,
    pub trial: &'c mut Trial<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Code(u8),
    /// Any but 0.
    Failure,
}

pub struct Exit {
    pub status: Status,
    pub stdout: String,
}

pub fn follow(mut call: Call) -> Understood<Exit> {
    let program = match call.name {
        "curl" => curl::follow,
        "wget" => wget::follow,
        "grep" | "egrep" | "fgrep" => grep::follow,
        "nc" | "ncat" | "netcat" => nc::follow,
        "cat" => files::cat,
        "ls" | "stat" => files::look,
        "pg_isready" => postgres::is_ready,
        "psql" => postgres::query,
        "mysqladmin" | "mariadb-admin" => mysql::admin,
        "mysql" | "mariadb" => mysql::query,
        "redis-cli" | "valkey-cli" | "keydb-cli" => redis::follow,
        "mongosh" | "mongo" => mongo::follow,
        "grpc_health_probe" | "grpc-health-probe" => grpc::follow,
        "head" | "awk" | "dirname" | "printf" => filters::follow,
        "base64" => filters::base64,
        "true" => return Ok(Exit::success("")),
        "false" => return Ok(Exit { status: Status::Code(1), stdout: String::new() }),
        "pgrep" | "pidof" | "ps" | "kill" => {
            return Err(LOOKS_FOR_A_PROCESS.into());
        }
        name if name.ends_with(".sh") => {
            return Err(format!("{name} is in the image, where it cannot be read"));
        }
        name => return Err(format!("the program {name} is not known")),
    };
    program(&mut call)
}

impl Status {
    pub const SUCCESS: Self = Self::Code(0);

    pub fn of(holds: bool) -> Self {
        Self::Code((!holds).into())
    }

    pub fn is_success(self) -> bool {
        self == Self::SUCCESS
    }

    pub fn to_text(self, trial: &mut Trial) -> String {
        match self {
            Self::Code(code) => code.to_string(),
            Self::Failure => trial.symbols.text_for(Symbol::Failure),
        }
    }

    pub fn parse(text: &str, trial: &Trial) -> Understood<Self> {
        match trial.symbols.only(text) {
            Some(Symbol::Failure) => Ok(Self::Failure),
            _ => trial
                .symbols
                .literal(text)?
                .parse()
                .map(Self::Code)
                .map_err(|_| "an exit status is not from 0 to 255".into()),
        }
    }
}

impl Exit {
    const FAILURE: Self = Self { status: Status::Failure, stdout: String::new() };

    fn success(stdout: impl Into<String>) -> Self {
        Self { status: Status::SUCCESS, stdout: stdout.into() }
    }
}

impl Call<'_, '_> {
    fn variable(&mut self, name: &str) -> Understood<Option<String>> {
        let value = self.variables.get(name, self.trial)?;
        Ok(value.filter(|value| !self.trial.symbols.filled(value).is_empty()))
    }

    /// The flag's value, or else the variable's.
    fn setting(&mut self, flag: Option<&str>, variable: &str) -> Understood<Option<String>> {
        flag.map_or_else(|| self.variable(variable), |value| Ok(Some(value.into())))
    }

    /// For variables that change what the program does, in ways that are not followed.
    fn refuse_variables(&mut self, names: &[&str]) -> Understood<()> {
        for name in names {
            // These are rare, so an `envFrom` that cannot be seen is not taken to hold them.
            if self.variable(name)?.is_some_and(|value| {
                !matches!(self.trial.symbols.only(&value), Some(Symbol::Unseen(_)))
            }) {
                return Err(format!("${name} changes what {} does", self.name));
            }
        }
        Ok(())
    }

    fn limit_time(&mut self, seconds: Option<&str>) -> Understood<()> {
        if let Some(seconds) = seconds {
            self.timeout = within(self.timeout, &self.trial.symbols.literal(seconds)?)?;
        }
        Ok(())
    }

    fn literal(&self, text: &str) -> Understood<String> {
        self.trial.symbols.literal(text)
    }

    fn template(&self, text: &str) -> Understood<Node> {
        self.trial.symbols.template(text).map(Node::from)
    }

    /// Sets a source's key, unless there is no value for it.
    fn set(&self, source: &mut Node, key: &str, value: Option<&str>) -> Understood<()> {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            source.set(key, self.template(value)?);
        }
        Ok(())
    }

    fn at_address(&self, host: &str, port: &str) -> Understood<Node> {
        Ok(node!({"address": (self.template(&address(host, port))?)}))
    }

    fn at_socket(&self, path: &str) -> Understood<Node> {
        let path = self.literal(path)?;
        self.trial.container.check_shared(&path, Access::Connect)?;
        Ok(node!({"socket": (self.template(&path)?)}))
    }

    /// Output that is not modelled, which is harmless until the script reads it.
    fn unmodelled_output(&mut self) -> String {
        self.trial.symbols.unknown(format!("it reads the output of {}", self.name))
    }
}

pub fn address(host: &str, port: &str) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// The lesser of two time limits. To every program here, zero seconds means no limit.
pub fn within(limit: Duration, seconds: &str) -> Understood<Duration> {
    match seconds.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        Some(Duration::ZERO) => Ok(limit),
        Some(own) => Ok(own.min(limit)),
        None => Err("a time limit is not a number of seconds".into()),
    }
}
