//! Models `pg_isready`, and `psql` with one query, as `postgres` sources.

use super::call::{Call, Exit};
use super::flags::{Flags, Style};
use super::sql;
use crate::wiring::adopt::reason::OrReason;
use crate::wiring::adopt::simulation::{Fact, Target};
use crate::wiring::adopt::symbols::{Symbol, is_symbol};
use crate::yaml::Node;

const IS_READY_FLAGS: &str =
    "-h|--host= -p|--port= -U|--username= -d|--dbname= -q|--quiet -t|--timeout=";
const PSQL_FLAGS: &str = "-h|--host= -p|--port= -U|--username= -d|--dbname= -q|--quiet -c|--command= \
    -w|--no-password -t|--tuples-only -A|--no-align -X|--no-psqlrc";
/// The variables that change how the clients connect, in ways that are not modelled.
const UNFOLLOWED_VARIABLES: [&str; 7] = [
    "PGHOSTADDR",
    "PGSERVICE",
    "PGSSLMODE",
    "PGREQUIRESSL",
    "PGOPTIONS",
    "PGTARGETSESSIONATTRS",
    "PGPASSFILE",
];
/// How long `pg_isready` waits without `-t`.
const DEFAULT_SECONDS: &str = "3";

/// Models `pg_isready`. It passes on every error, except that the server accepts no connections
/// now.
pub(crate) fn is_ready(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, IS_READY_FLAGS)?;
    let [] = flags.operands(call)?;
    let mut source = server(call, &flags)?;
    // The user and the database do not change the verdict. They only keep errors out of the
    // server's log, so a likely value will do.
    for (key, value) in
        [("user", call.setting(flags.get("-U"), "PGUSER")?), ("database", database(call, &flags)?)]
    {
        match value.as_deref().and_then(|value| call.simulation.symbols.sole_symbol(value)) {
            Some(Symbol::Default(default, _)) => call.set(&mut source, key, Some(default))?,
            Some(Symbol::MaybeSet(name)) if name.starts_with("PG") => {}
            _ => call.set(&mut source, key, value.as_deref())?,
        }
    }
    call.limit_time(flags.get("-t").or(Some(DEFAULT_SECONDS)))?;
    let mut exit = if is_accepted(call, source) { Exit::success("") } else { Exit::FAILURE };
    exit.stdout = call.unmodelled_output();
    Ok(exit)
}

/// Models `psql -c QUERY`.
pub(crate) fn query(call: &mut Call) -> OrReason<Exit> {
    let flags = Flags::parse(call, Style::Getopt, PSQL_FLAGS)?;
    let [] = flags.operands(call)?;
    let [query] = flags.all("-c").collect::<Vec<_>>()[..] else {
        return Err("psql is supported only with exactly one query".into());
    };
    let query = sql::reading_query(call, query)?;
    let mut source = server(call, &flags)?;
    let user = call.setting(flags.get("-U"), "PGUSER")?;
    let database = database(call, &flags)?.or(user.clone());
    for (key, value) in
        [("user", user), ("database", database), ("password", call.variable("PGPASSWORD")?)]
    {
        call.set(&mut source, key, value.as_deref())?;
    }
    sql::check_login(call, &source)?;
    source.set("query", &*query);
    Ok(match (is_accepted(call, source), sql::constant(&query)) {
        (false, _) => Exit::FAILURE,
        (true, Some(number)) if flags.has("-t") && flags.has("-A") => {
            Exit::success(format!("{number}\n"))
        }
        (true, _) => Exit::success(call.unmodelled_output()),
    })
}

/// Whether the server answers, and without an error, on the current path.
fn is_accepted(call: &mut Call, source: Node) -> bool {
    let target = call.simulation.ask(Target::new(("postgres", source), call.timeout));
    target.is_some_and(|target| call.simulation.decide(target, Fact::Accepts))
}

/// The address or the socket that the client would connect to.
fn server(call: &mut Call, flags: &Flags) -> OrReason<Node> {
    call.refuse_variables(&UNFOLLOWED_VARIABLES)?;
    let port = call.setting(flags.get("-p"), "PGPORT")?.unwrap_or("5432".into());
    let host = call.setting(flags.get("-h"), "PGHOST")?.filter(|host| !host.is_empty());
    // An image's first start answers on the socket alone, so TCP would not give the same verdict.
    let host = host.ok_or_else(|| {
        format!("{} with no host uses a socket whose path the manifest does not show; add -h 127.0.0.1 if TCP will do", call.name)
    })?;
    match call.simulation.symbols.with_known_values(&host) {
        hosts if hosts.contains([',', '@']) => {
            Err(format!("{hosts} is several hosts, or an abstract socket"))
        }
        folder if folder.starts_with('/') => {
            call.at_socket(&format!("{}/.s.PGSQL.{port}", folder.trim_end_matches('/')))
        }
        _ => call.at_address(&host, &port),
    }
}

/// The database's name. `-d` may be a whole connection string, of which only `dbname=NAME` is
/// followed.
fn database(call: &mut Call, flags: &Flags) -> OrReason<Option<String>> {
    let Some(written) = call.setting(flags.get("-d"), "PGDATABASE")? else {
        return Ok(None);
    };
    let name = written.strip_prefix("dbname=").unwrap_or(&written);
    let is_name = call
        .simulation
        .symbols
        .with_known_values(name)
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c) || is_symbol(c));
    let may_be_connection_string = |symbol: &Symbol| match symbol {
        Symbol::Variable(variable, None) | Symbol::Trimmed(variable) => {
            ["URL", "URI", "DSN", "CONN"].iter().any(|word| variable.contains(word))
        }
        _ => false,
    };
    if !is_name || call.simulation.symbols.all_in(name).any(may_be_connection_string) {
        return Err("a connection string as the database's name is not supported".into());
    }
    Ok(Some(name.into()))
}
