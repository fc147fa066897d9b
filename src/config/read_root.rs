//! Reads a whole config: its top-level keys, and through them its checks and its drain.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use super::check::Check;
use super::drain::{self, Drain};
use super::read_check::{read_check, read_lone_source};
use super::root::Config;
use super::route::Route;
use super::rule_set::is_turned_off;
use super::test_case::TestReader;
use crate::rules::verdict::Probe;
use crate::source::Scope;
use crate::support::variables::Env;
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{Defined, Flag, Keys, MapOf, Text, Words};
use crate::yaml::settings::{Setting, setting};
use crate::yaml::{self, Dialect, Problem, YamlError, node};

pub(crate) const DEFAULT_LISTEN: SocketAddr =
    SocketAddr::new(IpAddr::V6(Ipv6Addr::UNSPECIFIED), 18503);
pub const DEFAULT_ADMIN: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 18504);

pub(super) const SETTINGS: &[Setting] = &[
    setting("listen", Text, "The address or port that serves probes.").or(r#""[::]:18503""#),
    setting("admin", Text, "The address or port that serves commands. It must be on loopback.")
        .or(r#""127.0.0.1:18504""#),
    setting(
        "paths",
        MapOf(&Words(&["ready", "live", "startup"])),
        "Extra paths on the probe port, and the probe that each one answers.",
    ),
    setting("events", Flag, "Post each change of health as a Kubernetes Event on the pod.")
        .or("false"),
    setting("drain", Keys(drain::SETTINGS), "What a drain waits for."),
    setting(
        "onRestart",
        Defined("source"),
        "A source to fetch just before the kubelet restarts the app, such as a thread dump.",
    ),
    setting(
        "checks",
        MapOf(&Defined("check")),
        "The checks, by name. Without checks, every probe passes until a drain begins.",
    ),
];
/// Reading stops after this many broken checks.
const MAX_PROBLEMS: usize = 20;

/// Reads a config from its text. `env` gives the values of `${NAME}`. The error has the first
/// problem of each broken check.
pub fn parse(text: &str, env: Env) -> Result<Config, Vec<Problem>> {
    let root = yaml::read(text, Dialect::Config).map_err(|YamlError { line, message }| {
        vec![Problem { line, key: String::new(), message }]
    })?;
    let root = Field::root(&root);
    let as_list = |problem| vec![problem];
    let mut config = read_settings(&root).map_err(as_list)?;
    let mut scope = Scope::new(env);
    if let Some(checks) = root.get("checks") {
        config.checks = read_checks(&checks, &mut scope)?;
        require_ready_list(&config, &checks).map_err(as_list)?;
    }
    let no_keys = node!({});
    let drain = root.get("drain").unwrap_or(root.holding(&no_keys));
    config.drain = Drain::read(&drain, &config.checks, &mut scope).map_err(as_list)?;
    let on_restart = root.read("onRestart", |field| read_lone_source(field, &mut scope));
    Ok(Config {
        on_restart: on_restart.map_err(as_list)?,
        variables: scope.variables,
        warnings: scope.warnings,
        literal_credentials: scope.literal_credentials,
        secrets: scope.secrets,
        pattern_memory: scope.patterns.memory(),
        ..config
    })
}

/// Refuses checks with no `ready` list, unless one says `ready: false` or is for the drain of a worker.
fn require_ready_list(config: &Config, checks: &Field) -> Read<()> {
    let needs_no_ready_list = |(_, check): (_, Field)| {
        check.get("idleWhen").is_some() || check.get("ready").is_some_and(|it| is_turned_off(&it))
    };
    if config.has_list(Probe::Ready) || checks.entries()?.any(needs_no_ready_list) {
        Ok(())
    } else {
        checks.refuse("no check has a ready list, so readiness would test nothing; add one, or write ready: false")
    }
}

/// Reads each check, and goes on after a broken one, so that one run reports them all.
fn read_checks(field: &Field, scope: &mut Scope) -> Result<Vec<Arc<Check>>, Vec<Problem>> {
    let mut checks = Vec::new();
    let mut problems = Vec::new();
    let mut tests = TestReader::default();
    for (name, field) in field.entries().map_err(|problem| vec![problem])? {
        match read_check(name, &field, scope, &mut tests) {
            Ok(check) => checks.push(Arc::new(check)),
            Err(problem) => problems.push(problem),
        }
        if problems.len() == MAX_PROBLEMS {
            break;
        }
    }
    if problems.is_empty() { Ok(checks) } else { Err(problems) }
}

/// Reads the top-level keys other than `checks`, `drain` and `onRestart`, which it leaves empty.
fn read_settings(root: &Field) -> Read<Config> {
    // A file that was cut short after its anchors must not pass every probe.
    let has_only_anchors =
        root.node.as_map().is_some() && root.node.entries().all(|(key, _)| key.starts_with("x-"));
    if root.node.is_null() || has_only_anchors {
        return root.refuse("the config is empty; it needs checks, or a setting such as drain");
    }
    // `x-` keys are a place for anchors, as in Compose files.
    let is_known = |key: &str| SETTINGS.iter().any(|it| it.key == key) || key.starts_with("x-");
    if let Some((key, field)) = root.entries()?.find(|(key, _)| !is_known(key)) {
        return Err(field.unknown_key(key, SETTINGS));
    }
    let listen = root.read("listen", |f| f.parse(parse_listen))?.unwrap_or(DEFAULT_LISTEN);
    let admin = root.read("admin", |f| f.parse(parse_admin))?.unwrap_or(DEFAULT_ADMIN);
    if let Some(field) = root.get("admin").or(root.get("listen"))
        && listen.port() == admin.port()
        && listen.port() != 0
    {
        return field.refuse("listen and admin need different ports");
    }
    Ok(Config {
        listen,
        admin,
        paths: root.read("paths", read_paths)?.unwrap_or_default(),
        events: root.read("events", Field::boolean)?.unwrap_or(false),
        drain: Drain::default(),
        on_restart: None,
        checks: Vec::new(),
        variables: Default::default(),
        warnings: Vec::new(),
        literal_credentials: Vec::new(),
        secrets: Default::default(),
        pattern_memory: 0,
    })
}

/// Reads `paths`. It may repeat a built-in path, but cannot give one another meaning.
fn read_paths(field: &Field) -> Read<BTreeMap<String, Probe>> {
    let entry = |(path, field): (&str, Field)| {
        let Some(probe) = Probe::named(field.text()?) else {
            return field.refuse("expected ready, live or startup");
        };
        if !path.starts_with('/')
            || !path.bytes().all(|b| b.is_ascii_graphic() && !b"?#".contains(&b))
        {
            return field.refuse("a path starts with / and has no query, spaces or non-ASCII text");
        }
        match Route::built_in(path) {
            None => Ok((path.to_owned(), probe)),
            Some(Route::Balancer) if probe == Probe::Ready => Ok((path.to_owned(), probe)),
            Some(Route::Probe(same, None)) if same == probe => Ok((path.to_owned(), probe)),
            Some(_) => field.refuse(
                "this path is built in, and its meaning cannot be changed; choose another path",
            ),
        }
    };
    field.entries()?.map(entry).collect()
}

/// Reads the probe port's address. A bare port listens on every interface.
pub fn parse_listen(text: &str) -> Result<SocketAddr, String> {
    socket_address(text, DEFAULT_LISTEN.ip())
}

/// Reads the admin port's address, which must be on loopback.
pub fn parse_admin(text: &str) -> Result<SocketAddr, String> {
    match socket_address(text, DEFAULT_ADMIN.ip())? {
        address if address.ip().is_loopback() => Ok(address),
        _ => Err("the admin port can drain the pod, so it must be on loopback; reach it with kubectl port-forward".into()),
    }
}

/// Reads `IP:PORT`, `localhost:PORT`, `:PORT` or `PORT`. The last two get `default_ip`.
fn socket_address(text: &str, default_ip: IpAddr) -> Result<SocketAddr, String> {
    match text.strip_prefix(':').unwrap_or(text).parse() {
        Ok(port) => Ok(SocketAddr::new(default_ip, port)),
        Err(_) => (text.replace("localhost", "127.0.0.1").parse()).map_err(|_| {
            "expected a port, or an IP address and a port such as 127.0.0.1:18503".into()
        }),
    }
}
