//! Models `wget` as an `http` source, as far as GNU's and BusyBox's agree. It follows redirects,
//! and fails on any status but 2xx.

use super::call::{Call, Exit};
use super::flags::{Flags, Style};
use super::http;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Target;
use crate::wiring::adopt::symbols::Symbol;

const FLAGS: &str = "-q|--quiet -nv|--no-verbose -S|--server-response --spider \
    --no-check-certificate -O|--output-document= -T|--timeout= -t|--tries= --header= -U|--user-agent=";

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, FLAGS)?;
    let [url] = flags.operands(call)?;
    let prints_body = match flags.get("-O") {
        // BusyBox's sends GET, and GNU's sends HEAD, to which a server must give the same status.
        _ if flags.has("--spider") => false,
        Some("-") => true,
        Some("/dev/null") => false,
        _ => return Err("wget writes a file".into()),
    };
    let agent = flags.get("-U").map(|agent| format!("User-Agent: {agent}"));
    let headers = flags.all("--header").chain(agent.as_deref());
    let mut source = http::source(call, url, flags.has("--no-check-certificate"), headers)?;
    source.set("followRedirects", true);
    call.limit_time(flags.get("-T"))?;
    call.simulation
        .warn("the sidecar follows no redirect to another host, so one fails readiness and restarts nothing");

    let target = Target { follows_redirects: true, ..Target::new(("http", source), call.timeout) };
    let answered = call.simulation.ask(target);
    let Some(target) = answered.filter(|it| call.simulation.status_fits(*it, |code| code < 300))
    else {
        return Ok(Exit::FAILURE);
    };
    if prints_body {
        return Ok(Exit::success(call.simulation.symbols.text_for(Symbol::Body(target))));
    }
    Ok(Exit::success(""))
}
