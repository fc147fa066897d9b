//! Models `hostname`. The containers of a pod share their host's name and address, so the sidecar's
//! own variables stand for them.

use super::call::{Call, Exit};
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::symbols::Symbol;

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, "-i|--ip-address")?;
    let [] = flags.operands(call)?;
    let container = call.simulation.container;
    let variable = if flags.has("-i") {
        if container.pod().has_host_network() {
            return Err("with hostNetwork, the output of hostname -i depends on the node".into());
        }
        container.check_pod_ip()?;
        "POD_IP"
    } else {
        "HOSTNAME"
    };
    let value = call.simulation.symbols.text_for(Symbol::Variable(variable.into(), None));
    Ok(Exit::success(value + "\n"))
}
