//! Models `curl` as an `http` source. Without `-f`, curl passes on any status.

use super::call::{Call, Exit, Status};
use super::flags::{Flags, Style};
use super::http;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::Target;
use crate::wiring::adopt::symbols::Symbol;
use crate::yaml::Node;

const FLAGS: &str = "-s|--silent -S|--show-error -v|--verbose --no-progress-meter -f|--fail \
    --fail-with-body -k|--insecure -I|--head -X|--request= -o|--output= -w|--write-out= \
    -m|--max-time= --connect-timeout= -H|--header= -A|--user-agent= -u|--user= --unix-socket= \
    --noproxy=";

pub(crate) fn follow(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, FLAGS)?;
    let [url] = flags.operands(call)?;
    let mut long_flags = call.arguments.iter().filter(|word| word.starts_with("--"));
    if let Some((flag, _)) = long_flags.find_map(|word| word.split_once('=')) {
        return Err(format!("only some versions of curl accept the = after {flag}"));
    }
    if flags.has("-f") && flags.has("--fail-with-body") {
        return Err("only some versions of curl accept -f together with --fail-with-body".into());
    }
    if let Some(method) = flags.all("-X").find(|method| *method != "GET" || flags.has("-I")) {
        return Err(format!("curl's -X {method} is not a plain GET"));
    }
    let prints_body = match flags.all("-o").next() {
        None | Some("-") => true,
        Some("/dev/null") => false,
        Some(path) => return Err(format!("with -o {path}, curl writes a file")),
    };
    if !is_exempt_from_proxies(call, flags.get("--noproxy"), url) {
        call.refuse_variables(&http::PROXY_VARIABLES)?;
    }
    let agent = flags.get("-A").map(|agent| format!("User-Agent: {agent}"));
    let mut source =
        http::source(call, url, flags.has("-k"), flags.all("-H").chain(agent.as_deref()))?;
    call_subdomain_of_localhost(call, &mut source, url)?;
    if flags.has("-I") {
        source.set("method", "HEAD");
    }
    if let Some(login) = flags.get("-u") {
        http::log_in(call, &mut source, login)?;
    }
    if let Some(path) = flags.get("--unix-socket") {
        source.set("socket", call.at_socket(path)?.at(&["socket"]));
    }
    call.limit_time(flags.get("-m"))?;

    let format = flags.get("-w").unwrap_or_default();
    let Some(target) = call.simulation.ask(Target::new(("http", source), call.timeout)) else {
        return Ok(Exit { status: Status::Failure, stdout: written_out(call, format, "000") });
    };
    let is_failing = (flags.has("-f") || flags.has("--fail-with-body"))
        && !call.simulation.status_fits(target, |code| code < 400);
    let mut stdout = if prints_body && flags.has("-I") {
        call.unmodelled_output()
    } else if prints_body && !(is_failing && flags.has("-f")) {
        call.simulation.symbols.text_for(Symbol::Body(target))
    } else {
        String::new()
    };
    let code = call.simulation.symbols.text_for(Symbol::StatusCode(target));
    stdout += &written_out(call, format, &code);
    Ok(Exit { status: if is_failing { Status::Failure } else { Status::SUCCESS }, stdout })
}

/// Whether the list that `--noproxy` gives surely has the URL's host.
fn is_exempt_from_proxies(call: &Call, list: Option<&str>, url: &str) -> bool {
    let known = |text| call.simulation.symbols.with_known_values(text);
    let url = known(url);
    let host = http::Url::split(&url).host;
    list.map(known).is_some_and(|list| list == "*" || list.split(',').any(|entry| entry == host))
}

/// Points a source at `localhost` if its host is a name such as `app.localhost`. curl resolves such
/// a name by itself, where the sidecar would ask DNS. The server still sees the name.
fn call_subdomain_of_localhost(call: &Call, source: &mut Node, url: &str) -> OrReason<()> {
    let url = call.simulation.symbols.with_known_values(url);
    let http::Url { scheme, login, host, port, path } = http::Url::split(&url);
    if !host.trim_end_matches('.').to_ascii_lowercase().ends_with(".localhost") {
        return Ok(());
    }
    source.set("url", call.template(&format!("{scheme}://{login}localhost{port}{path}"))?);
    if scheme == "https" {
        source.entry(&["tls"]).set("serverName", call.template(host)?);
    }
    let is_usual_port = matches!((scheme, port), ("http", ":80") | ("https", ":443"));
    let name = if is_usual_port { host.into() } else { format!("{host}{port}") };
    // This fails if the command sets its own `Host`, which then stays.
    _ = http::add_header(source, "Host", call.template(&name)?);
    Ok(())
}

/// What `--write-out` prints. Of its variables, only the status code is modelled.
fn written_out(call: &mut Call, format: &str, code: &str) -> String {
    let text =
        format.replace("%{http_code}", code).replace("%{response_code}", code).replace(r"\n", "\n");
    if text.contains(['%', '\\', '@']) { call.unmodelled_output() } else { text }
}
