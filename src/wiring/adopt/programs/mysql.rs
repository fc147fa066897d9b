//! Models `mysqladmin` and `mysql`, and MariaDB's forks of them, as `mysql` sources.

use std::collections::HashMap;

use super::call::{Call, Exit};
use super::flags::{Flags, Style};
use super::sql;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::{Fact, Simulation, Target};
use crate::yaml::Node;

const ADMIN_FLAGS: &str =
    "-h|--host= -P|--port= -S|--socket= --protocol= -u|--user= -p|--password? -s|--silent";
const CLIENT_FLAGS: &str = "-h|--host= -P|--port= -S|--socket= --protocol= -u|--user= -p|--password? \
    -e|--execute= -D|--database= -N|--skip-column-names -B|--batch";
/// What a successful `mysqladmin ping` prints.
const ALIVE: &str = "mysqld is alive\n";

/// Models `mysqladmin`. Its `ping` passes even if the login is refused.
pub(crate) fn admin(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, ADMIN_FLAGS)?;
    let [verb] = flags.operands(call)?;
    if !matches!(verb.as_str(), "ping" | "status" | "version") {
        return Err(format!(
            "{} {verb} is not supported; only ping, status and version are",
            call.name
        ));
    }
    let server = server(call, &flags)?;
    let with_login = login(call, &flags, server.clone());
    let lenient =
        if verb == "ping" { any_answer(call, server, with_login.as_ref().ok()) } else { None };
    let strict = with_login.map(|source| ("mysql", source));
    let Some(target) = call.simulation.ask(Target {
        strict,
        lenient,
        timeout: call.timeout,
        follows_redirects: false,
    }) else {
        return Ok(Exit::FAILURE);
    };
    Ok(match (verb == "ping", call.simulation.decide(target, Fact::Accepts)) {
        (true, true) if !flags.has("-s") => Exit::success(ALIVE),
        (_, true) => Exit::success(call.unmodelled_output()),
        (true, false) => Exit::success(""),
        (false, false) => Exit::FAILURE,
    })
}

/// The source that passes whenever `ping` does, if there is one. A server that is out of
/// connections sends an error in place of its greeting. MySQL's own `ping` passes on that, and
/// MariaDB's fails.
fn any_answer(
    call: &mut Call,
    mut server: Node,
    with_login: Option<&Node>,
) -> Option<(&'static str, Node)> {
    // The server counts a connection with no login as aborted, so the command's login is kept.
    let mut greeting = with_login.unwrap_or(&server).clone();
    if with_login.is_some() {
        greeting.set("optionalLogin", true);
    }
    let image = call.simulation.container.image_name();
    if call.name == "mariadb-admin" || image.contains("mariadb") {
        return Some(("mysql", greeting));
    }
    if !image.contains("mysql") && !image.contains("percona") {
        call.simulation.warn("the check fails readiness while the server is out of connections; MariaDB's mysqladmin ping does too, but MySQL's passes");
        return Some(("mysql", greeting));
    }
    // The server blocks an address that keeps hanging up after the greeting, unless it is loopback.
    let is_local = server.text("address").is_none_or(|address| {
        address.starts_with("127.0.0.1:") || address.starts_with("localhost:")
    });
    // Any five bytes are the start of a packet, be it a greeting or an error.
    server.set("until", r"(?s-u:.{5})");
    is_local.then_some(("tcp", server))
}

/// Models `mysql -e QUERY`.
pub(crate) fn query(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, CLIENT_FLAGS)?;
    let [] = flags.operands(call)?;
    let [query] = flags.all("-e").collect::<Vec<_>>()[..] else {
        return Err(format!("{} is supported only with exactly one query", call.name));
    };
    let query = sql::reading_query(call, query)?;
    let server = server(call, &flags)?;
    let mut source = login(call, &flags, server)?;
    call.set(&mut source, "database", flags.get("-D"))?;
    source.set("query", &*query);
    let target = call.simulation.ask(Target::new(("mysql", source), call.timeout));
    if !target.is_some_and(|target| call.simulation.decide(target, Fact::Accepts)) {
        return Ok(Exit::FAILURE);
    }
    // Without `-N`, the number is printed as the column's name too.
    let lines = if flags.has("-N") { 1 } else { 2 };
    Ok(match sql::constant(&query) {
        Some(number) => Exit::success(format!("{number}\n").repeat(lines)),
        None => Exit::success(call.unmodelled_output()),
    })
}

/// Adds the user and the password to a source.
fn login(call: &mut Call, flags: &Flags, mut source: Node) -> OrReason<Node> {
    if flags.get("-p") == Some("") {
        return Err(format!("with an empty -p, {} asks for a password", call.name));
    }
    let password = call.setting(flags.get("-p"), "MYSQL_PWD")?;
    call.set(&mut source, "user", flags.get("-u"))?;
    call.set(&mut source, "password", password.as_deref())?;
    sql::check_login(call, &source).map(|()| source)
}

/// The address or the socket that the client would connect to.
fn server(call: &mut Call, flags: &Flags) -> OrReason<Node> {
    call.refuse_variables(&["MARIADB_HOST", "MYSQL_HOME", "MARIADB_HOME"])?;
    let options = client_options(call.simulation)?;
    let option = |flag, key| flags.get(flag).or(options.get(key).copied());
    let host = call.setting(flags.get("-h"), "MYSQL_HOST")?.unwrap_or("localhost".into());
    let is_localhost = call.simulation.symbols.with_known_values(&host) == "localhost";
    match flags.get("--protocol").map(str::to_ascii_lowercase).as_deref() {
        Some("tcp") => {}
        None if !is_localhost && !flags.has("-S") => {}
        None if is_localhost && !flags.has("-P") => {
            // An image's first start answers on the socket alone, and accounts differ by host.
            let socket = call.setting(option("-S", "socket"), "MYSQL_UNIX_PORT")?;
            return call.at_socket(&socket.ok_or_else(|| {
                format!("{} on localhost uses a socket whose path the manifest does not show; add -h 127.0.0.1 if TCP will do", call.name)
            })?);
        }
        _ => {
            return Err(
                "MySQL's and MariaDB's clients differ on whether this mix of -h, -P, -S and --protocol means TCP".into()
            );
        }
    }
    let port = call.setting(option("-P", "port"), "MYSQL_TCP_PORT")?.unwrap_or("3306".into());
    call.at_address(&host, &port)
}

/// The `port` and `socket` that a mounted `my.cnf` gives clients. Other client settings are
/// refused, unless they are known to be harmless.
fn client_options<'a>(simulation: &mut Simulation<'a>) -> OrReason<HashMap<&'a str, &'a str>> {
    let unfollowed = |key: &str| format!("{key} in a mounted my.cnf is not supported");
    let mut options = HashMap::new();
    let container = simulation.container;
    for mount in container.mount_paths() {
        let is_file = mount.ends_with("my.cnf");
        let path =
            if is_file { mount.into() } else { format!("{}/my.cnf", mount.trim_end_matches('/')) };
        let text = match container.projected_file(&path).and_then(|file| file.text) {
            None if is_file => return Err(format!("{path} is not in any ConfigMap of the input")),
            text => text.unwrap_or_default(),
        };
        simulation.spend_on_lookup()?;
        simulation.spend(text.len())?;
        let mut is_for_clients = false;
        for line in text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
        {
            let (key, value) =
                line.split_once('=').map_or((line, ""), |(key, value)| (key.trim(), value.trim()));
            match key.replace('_', "-").as_str() {
                section if section.starts_with('[') => {
                    is_for_clients = section.contains("client")
                        || section.contains("admin")
                        || section == "[mysql]"
                }
                "require-secure-transport" => return Err(unfollowed(key)),
                directive if directive.starts_with('!') => return Err(unfollowed(key)),
                _ if !is_for_clients => {}
                "default-character-set" | "plugin-dir" => {}
                "port" | "socket"
                    if value.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
                        && *options.entry(key).or_insert(value) == value => {}
                _ => return Err(unfollowed(key)),
            }
        }
    }
    Ok(options)
}
