//! Models `redis-cli ping`, and the same in its forks, as a `redis` source.
//!
//! Without `-e` the program passes on the server's error, and prints it. A `tcp` source that takes
//! any line stands for that.

use super::call::{Call, Exit, Status};
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::{Fact, Target};
use crate::wiring::adopt::symbols::Symbol;

const FLAGS: &str = "-h= -p= -s= -a|--pass= --user= --no-auth-warning --raw -e";
const PONG: &str = "PONG";

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Words, FLAGS)?;
    let has_equals = call.arguments.iter().any(|word| word.starts_with('-') && word.contains('='));
    if has_equals || !matches!(&flags.operands[..], [verb] if verb.eq_ignore_ascii_case("ping")) {
        return Err(format!("only the ping of {} is followed", call.name));
    }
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
    lenient.set("send", "PING\r\n");
    lenient.set("until", r"\n");
    let lenient = password.is_none().then_some(("tcp", lenient));

    let Some(target) =
        call.simulation.ask(Target { lenient, ..Target::new(("redis", strict), call.timeout) })
    else {
        return Ok(Exit::FAILURE);
    };
    if call.simulation.decide(target, Fact::Accepts) {
        return Ok(Exit::success(format!("{PONG}\n")));
    }
    if flags.has("-e") {
        return Ok(Exit::FAILURE);
    }
    let passes = password.is_none()
        || call.simulation.fork_on_unknown(
            "it passes on errors, but on a refused password only in some versions",
        );
    let stdout = call.simulation.symbols.text_for(Symbol::ErrorReply(PONG));
    Ok(Exit { status: if passes { Status::SUCCESS } else { Status::Failure }, stdout })
}
