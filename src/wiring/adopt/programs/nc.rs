//! Models `nc` as a `tcp` source: a bare connection with `-z`, or a few words whose reply goes to
//! grep.

use super::call::{Call, Exit, Status, address};
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Target;
use crate::wiring::adopt::symbols::{Symbol, escape};
use crate::yaml::node;

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, "-z -v -w= -q=")?;
    let [host, port] = flags.operands(call)?;
    if let Some(port) = call.literal(port).ok().filter(|port| port.parse::<u16>().is_err()) {
        return Err(format!("nc's port {port} is not one number"));
    }
    // Some kinds of nc end this long after their input does, and others wait for the server first.
    if let Some(seconds) = flags.get("-q").filter(|_| !flags.has("-z")) {
        let seconds = call.literal(seconds)?;
        if !seconds.parse::<u16>().is_ok_and(|seconds| seconds > 0) {
            return Err(format!("with -q {seconds}, nc may end before the reply comes"));
        }
    }
    call.limit_time(flags.get("-w"))?;
    if flags.has("-z") {
        let target = Target::new(("tcp", call.at_address(host, port)?), call.timeout);
        return Ok(call.simulation.ask(target).map_or(Exit::FAILURE, |_| Exit::success("")));
    }
    let sent = call.literal(&call.stdin)?;
    let reply = Symbol::TcpReply(address(host, port), sent, call.timeout);
    let status = Status::of(
        call.simulation.fork_on_unknown("the exit status of nc depends on which nc the image has"),
    );
    Ok(Exit { status, stdout: call.simulation.symbols.text_for(reply) })
}

/// Whether the server's reply to `sent` contains `wanted` on the current path. The sidecar stops
/// reading there.
pub(crate) fn reply_contains(
    call: &mut Call,
    address: &str,
    sent: &str,
    wanted: &str,
) -> OrReason<bool> {
    if !sent.is_ascii() {
        return Err("nc is given text that is not ASCII".into());
    }
    let mut source = node!({"address": (call.template(address)?)});
    call.set(&mut source, "send", Some(sent))?;
    source.set("until", escape(&regex::escape(wanted)));
    Ok(call.simulation.ask(Target::new(("tcp", source), call.timeout)).is_some())
}
