//! Models `wget` as an `http` source. A manifest does not show whether the image has GNU's or
//! BusyBox's, so a status passes if it does with either.

use super::call::{Call, Exit, shorter_timeout};
use super::flags::{Flags, Style};
use super::http;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Target;
use crate::wiring::adopt::symbols::Symbol;
use crate::yaml::node;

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
        Some(path) => return Err(format!("with -O {path}, wget writes a file")),
        None => return Err("without -O or --spider, wget writes a file".into()),
    };
    call.refuse_variables(&http::PROXY_VARIABLES)?;
    let agent = flags.get("-U").map(|agent| format!("User-Agent: {agent}"));
    let headers = flags.all("--header").chain(agent.as_deref());
    let mut source = http::source(call, url, flags.has("--no-check-certificate"), headers)?;
    source.set("followRedirects", true);
    // The flag also covers an HTTPS address that an HTTP one redirects to.
    if flags.has("--no-check-certificate") {
        source.set("tls", node!({"insecure": true}));
    }
    if let Some(seconds) = flags.get("-T") {
        let seconds = call.literal(seconds)?;
        if shorter_timeout(call.timeout, &seconds)? < call.timeout {
            return Err(format!(
                "wget's -T {seconds} limits each wait, but a check's timeout limits the whole call; remove -T, and set timeoutSeconds"
            ));
        }
    }
    call.simulation
        .warn("unlike wget, the sidecar follows no redirect to another host; such a redirect fails readiness, but not liveness");

    let target = Target { follows_redirects: true, ..Target::new(("http", source), call.timeout) };
    let answered = call.simulation.ask(target);
    let Some(target) = answered.filter(|it| call.simulation.status_fits(*it, passes_on)) else {
        return Ok(Exit::FAILURE);
    };
    if prints_body {
        return Ok(Exit::success(call.simulation.symbols.text_for(Symbol::Body(target))));
    }
    Ok(Exit::success(""))
}

/// Whether some wget passes on a final answer with this status. Only GNU's does from 205 to 299.
/// A redirect is final if it has no `Location`: both pass on 300, and BusyBox's on the others.
fn passes_on(status: u16) -> bool {
    matches!(status, 200..=303 | 307 | 308)
}
