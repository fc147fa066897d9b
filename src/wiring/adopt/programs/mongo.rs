//! Models `mongosh` and the older `mongo` as a `mongodb` source, if all that they evaluate is a
//! ping.

use super::call::{Call, Exit};
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Target;

const FLAGS: &str = "--host= --port= --eval= --quiet --norc";
/// The ways to write a ping, such as `db.adminCommand('ping')` and `db.runCommand({ping: 1})`.
const PING: &str = r#"^db\.(?:adminCommand|runCommand)\((?:'ping'|"ping"|\{ *(?:ping|'ping'|"ping") *: *1 *\})\)(?:\.ok)?;?$"#;

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Words, FLAGS)?;
    let [] = flags.operands(call)?;
    let scripts =
        flags.all("--eval").map(|script| call.literal(script)).collect::<OrReason<Vec<_>>>()?;
    let ping = call.simulation.compile(PING)?;
    if !matches!(&scripts[..], [script] if ping.is_match(script.trim())) {
        return Err(format!("the --eval of {} is not a single ping", call.name));
    }
    let host = flags.get("--host").unwrap_or("127.0.0.1");
    if call.simulation.symbols.with_known_values(host).contains(['/', ',', ':']) {
        return Err("--host is supported only with a plain host name".into());
    }
    let source = call.at_address(host, flags.get("--port").unwrap_or("27017"))?;
    Ok(match call.simulation.ask(Target::new(("mongodb", source), call.timeout)) {
        Some(_) => Exit::success(call.unmodelled_output()),
        None => Exit { stdout: call.unmodelled_output(), ..Exit::FAILURE },
    })
}
