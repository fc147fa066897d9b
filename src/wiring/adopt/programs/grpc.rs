//! Models `grpc_health_probe` as a `grpc` source. Both pass only on `SERVING`.

use std::time::Duration;

use super::call::{Call, Exit};
use super::flags::{Flags, Style};
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Target;
use crate::yaml::field::parse_duration;
use crate::yaml::node;

const FLAGS: &str = "-addr|--addr= -service|--service= -connect-timeout|--connect-timeout= \
    -rpc-timeout|--rpc-timeout= -tls|--tls -tls-no-verify|--tls-no-verify -v|--v";

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Words, FLAGS)?;
    let [] = flags.operands(call)?;
    let address = flags.get("-addr").ok_or("grpc_health_probe is given no -addr")?;
    let mut source = match (address.strip_prefix("unix://"), address.strip_prefix(':')) {
        (Some(path), _) => call.at_socket(path)?,
        (_, Some(port)) => call.at_address("localhost", port)?,
        _ if address.contains(':') && !address.contains('/') => {
            node!({"address": (call.template(address)?)})
        }
        _ => return Err("this form of -addr is not supported".into()),
    };
    call.set(&mut source, "service", flags.get("-service"))?;
    match (flags.has("-tls"), flags.has("-tls-no-verify")) {
        (false, false) => {}
        (true, true) => source.set("tls", node!({"insecure": true})),
        _ => {
            return Err(
                "without both -tls and -tls-no-verify, the command verifies TLS with the image's certificates, which the sidecar does not have".into()
            );
        }
    }
    // The program times the connection and the call apart, and a check has one limit for both.
    let connecting = time_limit(call, &flags, "-connect-timeout")?;
    let limit = connecting.saturating_add(time_limit(call, &flags, "-rpc-timeout")?);
    let target = call.simulation.ask(Target::new(("grpc", source), call.timeout.min(limit)));
    let stdout = call.unmodelled_output();
    Ok(if target.is_some() { Exit::success(stdout) } else { Exit { stdout, ..Exit::FAILURE } })
}

/// The duration that a flag gives, which is one second by default.
fn time_limit(call: &mut Call, flags: &Flags, flag: &str) -> OrReason<Duration> {
    let text = call.literal(flags.get(flag).unwrap_or("1s"))?;
    // Go takes no duration without a unit.
    let limit = parse_duration(&text).ok().filter(|_| text.ends_with(['s', 'm', 'h']));
    limit.ok_or_else(|| format!("the value of {flag} is not a supported duration"))
}
