//! Models `nc` as a `tcp` source: a bare connection with `-z`, or a few words whose reply goes to
//! grep.

use super::call::{Call, Exit, Status, address};
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Target;
use crate::wiring::adopt::symbols::{Symbol, escape};
use crate::yaml::node;

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, "-z -v -w=")?;
    let [host, port] = flags.operands(call)?;
    if call.literal(port).is_ok_and(|port| port.parse::<u16>().is_err()) {
        return Err("nc's port is not one number".into());
    }
    call.limit_time(flags.get("-w"))?;
    if flags.has("-z") {
        let target = Target::new(("tcp", call.at_address(host, port)?), call.timeout);
        return Ok(call.simulation.ask(target).map_or(Exit::FAILURE, |_| Exit::success("")));
    }
    let sent = call.literal(&call.stdin)?;
    let reply = Symbol::TcpReply(address(host, port), sent, call.timeout);
    let status = Status::of(
        call.simulation.fork_on_unknown("the kinds of nc differ on when they end, and how"),
    );
    Ok(Exit { status, stdout: call.simulation.symbols.text_for(reply) })
}

/// Whether the server's reply to `sent` contains `wanted` on the current path. The sidecar stops
/// reading there.
pub(crate) fn reply_contains(
    call: &mut Call,
    address: &str,
    sent: &str,
    wanted: Option<&str>,
) -> OrReason<bool> {
    let wanted =
        wanted.filter(|_| sent.is_ascii()).ok_or("only fixed text is looked for in nc's reply")?;
    let mut source = node!({"address": (call.template(address)?)});
    call.set(&mut source, "send", Some(sent))?;
    source.set("until", escape(&regex::escape(wanted)));
    Ok(call.simulation.ask(Target::new(("tcp", source), call.timeout)).is_some())
}
