//! Models `redis-cli` and its forks as a `redis` source, for `PING`, `ROLE`, `INFO` and
//! `CLUSTER INFO`.
//!
//! Without `-e` the program passes on the server's error, and prints it. A `tcp` source that takes
//! any line stands for that.

use super::call::{Call, Exit, Status};
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::{Fact, Target};
use crate::wiring::adopt::symbols::Symbol;
use crate::yaml::node;

const FLAGS: &str = "-h= -p= -s= -a|--pass= --user= --no-auth-warning --raw -e";
/// The first line of a reply to `ROLE` is one of these.
const ROLES: [&str; 3] = ["master", "slave", "sentinel"];
/// The words that grep may look for in a reply to `ROLE`.
const ROLE_WORDS: [&str; 4] = ["master", "slave", "sentinel", "connected"];
/// A branch of a regex that looks for one field, as `^role:master` and `role:(master|slave)` do.
const FIELD: &str = r"(\^?)([a-z0-9_]+):([a-z0-9_]*|\([a-z0-9_|]+\))";

/// The commands that are followed.
#[derive(Clone, Copy, PartialEq)]
enum Question {
    Ping,
    Role,
    /// `INFO` or `CLUSTER INFO`
    Fields,
}

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Words, FLAGS)?;
    if call.arguments.iter().any(|word| word.starts_with('-') && word.contains('=')) {
        return Err(format!("a flag of {} is written with =", call.name));
    }
    let (question, command) = question(call, &flags.operands)?;
    let server = match flags.get("-s") {
        Some(path) => call.at_socket(path)?,
        None => call.at_address(
            flags.get("-h").unwrap_or("127.0.0.1"),
            flags.get("-p").unwrap_or("6379"),
        )?,
    };
    if call.name == "valkey-cli" {
        call.refuse_variables(&["VALKEYCLI_AUTH", "VALKEYCLI_HOST", "VALKEYCLI_PORT"])?;
    }
    let password =
        call.setting(flags.get("-a"), "REDISCLI_AUTH")?.filter(|password| !password.is_empty());
    let mut strict = server.clone();
    let mut lenient = server;
    call.set(&mut strict, "user", flags.get("--user").filter(|_| password.is_some()))?;
    call.set(&mut strict, "password", password.as_deref())?;
    if question != Question::Ping {
        strict.set("command", &*command);
    }
    lenient.set("send", format!("{command}\r\n"));
    lenient.set("until", r"\n");
    let lenient = password.is_none().then_some(("tcp", lenient));

    let Some(target) =
        call.simulation.ask(Target { lenient, ..Target::new(("redis", strict), call.timeout) })
    else {
        return Ok(Exit::FAILURE);
    };
    if call.simulation.decide(target, Fact::Accepts) {
        let reply = match question {
            Question::Ping => "PONG".into(),
            Question::Role => call.simulation.symbols.text_for(Symbol::RedisRole(target)),
            Question::Fields => call.simulation.symbols.text_for(Symbol::RedisFields(target)),
        };
        return Ok(Exit::success(reply + "\n"));
    }
    if flags.has("-e") {
        return Ok(Exit::FAILURE);
    }
    let passes = password.is_none()
        || call.simulation.fork_on_unknown(format!(
            "without -e, {} fails on a wrong password only in some versions; add -e",
            call.name
        ));
    let good_words: &[&str] = match question {
        Question::Ping => &["PONG"],
        Question::Role => &ROLE_WORDS,
        Question::Fields => &[],
    };
    let stdout = call.simulation.symbols.text_for(Symbol::ErrorReply(good_words));
    Ok(Exit { status: if passes { Status::SUCCESS } else { Status::Failure }, stdout })
}

/// What the operands ask, and the `command` that asks the same.
fn question(call: &Call, operands: &[String]) -> OrReason<(Question, String)> {
    let words = operands.iter().map(|word| Ok(call.literal(word)?.to_ascii_uppercase()));
    let words = words.collect::<OrReason<Vec<_>>>()?;
    let is_section = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic());
    let question = match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["PING"] => Question::Ping,
        ["ROLE"] => Question::Role,
        // To a bare `INFO`, the source would add fields that the program does not print.
        ["INFO"] => return Ok((Question::Fields, "INFO DEFAULT".into())),
        ["INFO", section] if is_section(section) => Question::Fields,
        ["CLUSTER", "INFO"] => Question::Fields,
        [verb, ..] => return Err(format!("this {verb} command of {} is not supported", call.name)),
        [] => return Err(format!("{} is given no command", call.name)),
    };
    Ok((question, words.join(" ")))
}

/// The first line of the target's reply to `ROLE`, on the current path.
pub(super) fn role(call: &mut Call, target: usize) -> String {
    let [others @ .., last] = ROLES;
    let has_role = |role: &&str| {
        call.simulation.decide(target, Fact::Holds(node!({"json": "$[0]", "equals": (*role)})))
    };
    format!("{}\n", others.into_iter().find(has_role).unwrap_or(last))
}

/// Whether grep's `regex` finds a line in the target's reply to `ROLE`, on the current path.
pub(super) fn role_matches(call: &mut Call, target: usize, regex: &str) -> OrReason<bool> {
    if !is_one_of(regex, &ROLE_WORDS) {
        return Err(format!("the pattern {regex} is not a role or a state in the reply to ROLE"));
    }
    // The program prints each item on a line of its own, and rules see it between quotes.
    let rule = node!({"regex": r#""([^"]*)""#, "matches": regex, "exists": true});
    Ok(call.simulation.decide(target, Fact::Holds(rule)))
}

/// Whether grep's `regex` finds a line among the target's fields, on the current path.
pub(super) fn fields_match(call: &mut Call, target: usize, regex: &str) -> OrReason<bool> {
    if !seeks_fields(call, regex)? {
        return Err(format!("the pattern {regex} is not a name:value field in the reply to INFO"));
    }
    // Rules see the line `name:value` as `"name":"value"`. The colon may also be within a value.
    let in_json = regex.replace(':', r#"(?:":"|:)"#).replace('^', r#"[{,]""#);
    Ok(call
        .simulation
        .decide(target, Fact::Holds(node!({"regex": (format!("({in_json})")), "exists": true}))))
}

/// Whether grep's `regex` surely finds nothing in an error, which lacks the `good_words`.
pub(super) fn misses_errors(call: &mut Call, regex: &str, good_words: &[&str]) -> OrReason<bool> {
    Ok(is_one_of(regex, good_words) || seeks_fields(call, regex)?)
}

/// Whether each branch of `regex` looks for a `name:value`.
fn seeks_fields(call: &mut Call, regex: &str) -> OrReason<bool> {
    Ok(regex.contains(':')
        && call.simulation.compile(&format!(r"^{FIELD}(\|{FIELD})*$"))?.is_match(regex))
}

/// Whether each branch of `regex` looks for one of `words`, with or without anchors.
fn is_one_of(regex: &str, words: &[&str]) -> bool {
    regex.trim_start_matches("(?i)").replace("(?:", "(").split('|').all(|branch| {
        let branch = branch.trim_matches(['^', '$', '(', ')']);
        words.iter().any(|word| word.eq_ignore_ascii_case(branch))
    })
}
