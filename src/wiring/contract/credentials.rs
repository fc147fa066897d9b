//! Gives a recipe the login that the app's own container was set up with.
//!
//! A recipe's `x-pod.credentials` maps a source to a list of logins, best first. A login names the
//! variables that may hold its `password` and its `user`, and may have a `defaultUser`. The images
//! also read each of them from the file that `NAME_FILE` names. `x-pod.needsLogin` says that the check
//! fails without one, on a server that asks for it.

use super::access::{self, Readers};
use super::conventions::has_header;
use super::endpoint::{Endpoint, LOCALHOST, POD_IP};
use super::needs;
use super::recipe::{self, Fit, POD_FACTS};
use crate::source::KINDS;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::{Workload, mount_holding};
use crate::yaml::Node;

/// A check with no keys but these has no rules of its own, so it can change its source.
const NEUTRAL_CHECK_KEYS: [&str; 9] = [
    "recipe",
    "tcp",
    "container",
    "timeout",
    "interval",
    "failAfter",
    "passAfter",
    "optional",
    "maxBody",
];
/// What `tcp` shares with a database's source.
const SERVER_KEYS: [&str; 3] = ["address", "socket", "tls"];

/// Writes references to the login, never its values, into each check of `config` that has none.
/// `app` is the container that the user named.
pub fn fill(
    config: &mut Node,
    workload: &Workload,
    app: Option<&Node>,
    catalog: &Catalog,
    fit: &mut Fit,
) {
    for (name, check) in config.entry(&["checks"]).map_mut() {
        let Some((recipe, file)) = recipe::file_of(check) else { continue };
        let Some((kind, logins)) = file.at(&[POD_FACTS, "credentials"]).entries().next() else {
            continue;
        };
        let usual = file.at(&["checks", recipe]);
        let Some(mut source) = source_lacking_login(check, usual, kind) else { continue };
        let needs_login = file.at(&[POD_FACTS, "needsLogin"]).as_flag() == Some(true);
        // A server outside the pod need not know the app's users. One on the pod's address may
        // know them only on loopback, which is worth the risk if the check fails without a login.
        let target = recipe::target_of(&source).or(address_in(usual)).unwrap_or_default();
        let target =
            if needs_login { target.replacen(POD_IP, LOCALHOST, 1) } else { target.into() };
        let container = Endpoint::parse(&target)
            .and_then(|it| recipe::container_for(check, &it, workload, app));
        let Some(container) = container else { continue };
        let variables = Variables { container, catalog, workload };
        let (name, owner) = (name.as_str(), name_of(container));
        let (parent, user_key) = login_place(kind);
        let key = parent.first().unwrap_or(&"password");
        let Some(login) = logins.items().iter().find_map(|login| variables.login(login)) else {
            if needs_login {
                fit.doubts.push(format!(
                    "the container {owner} shows no login for the check {name}; if the app asks for one, the pod is never ready until you give its {kind} source {key}"
                ));
            }
            continue;
        };
        fit.changes.push(format!(
            "the check {name} logs in with {}, from the container {owner}; to have it not log in, give its {kind} source {key}: null",
            login.password,
        ));
        if let Some(user) = login.user {
            source.entry(parent).set(user_key, user);
        }
        source.entry(parent).set("password", login.password);
        check.remove("tcp");
        check.set(kind, source);
    }
}

/// The map in a source that holds its login, and the key of the user there.
fn login_place(kind: &str) -> (&'static [&'static str], &'static str) {
    if kind == "http" { (&["auth"], "username") } else { (&[], "user") }
}

/// The check's own keys for the source `kind`, as a map. `None` if the user has settled the login,
/// or has rules for the answers of another source.
fn source_lacking_login(check: &Node, usual: &Node, kind: &str) -> Option<Node> {
    let changes_source = check.get(kind).is_none() && usual.get(kind).is_none();
    let own = check.at(&[if changes_source { "tcp" } else { kind }]);
    let has_only = |node: &Node, keys: &[&str]| node.entries().all(|(key, _)| keys.contains(&key));
    let is_open = match changes_source {
        true => has_only(check, &NEUTRAL_CHECK_KEYS) && has_only(own, &SERVER_KEYS),
        false => {
            [check.get("tcp"), own.get("user"), own.get("password"), own.get("auth")] == [None; 4]
                && !has_header(own, "authorization")
        }
    };
    let short_key = KINDS.iter().find(|known| known.key == kind)?.short_key();
    is_open.then(|| match own.as_text() {
        Some(target) => Node::map([(short_key, target.into())]),
        None => own.clone(),
    })
}

fn address_in(check: &Node) -> Option<&str> {
    check.entries().find_map(|(_, node)| recipe::target_of(node))
}

struct Login {
    user: Option<String>,
    password: String,
}

struct Variables<'a> {
    container: &'a Node,
    catalog: &'a Catalog<'a>,
    workload: &'a Workload<'a>,
}

enum Found {
    /// Holds the `${...}` by which a config refers to it.
    At(String),
    Absent,
    /// The app may have it, but the sidecar cannot count on it.
    Unsure,
}

impl Variables<'_> {
    /// A wrong login would keep the pod unready, so any doubt gives none.
    fn login(&self, login: &Node) -> Option<Login> {
        let Found::At(password) = self.first(login.at(&["password"])) else { return None };
        let user = match self.first(login.at(&["user"])) {
            Found::At(user) => Some(user),
            Found::Absent if login.get("user").is_none() => {
                login.text("defaultUser").map(Into::into)
            }
            Found::Absent => Some(login.text("defaultUser")?.into()),
            Found::Unsure => return None,
        };
        Some(Login { user, password })
    }

    fn first(&self, names: &Node) -> Found {
        let names = names.items().iter().filter_map(Node::as_text);
        let mut best = Found::Absent;
        for found in names.flat_map(|name| [self.file(name), self.variable(name)]) {
            match found {
                Found::At(_) => return found,
                Found::Unsure => best = found,
                Found::Absent => {}
            }
        }
        best
    }

    fn variable(&self, name: &str) -> Found {
        let reference = Found::At(format!("${{{name}}}"));
        let Some(variable) = named(self.container.at(&["env"]), name) else {
            let sources = self.container.at(&["envFrom"]).items().iter();
            let defining = sources
                .map(|it| needs::defines(it, name, self.catalog, self.workload.object.namespace));
            let defining: Vec<_> = defining.collect();
            return match (defining.contains(&Some(true)), defining.contains(&None)) {
                (true, _) => reference,
                (false, true) => Found::Unsure,
                (false, false) => Found::Absent,
            };
        };
        match variable.at(&["valueFrom"]).entries().next() {
            Some((_, key)) if key.at(&["optional"]).as_flag() == Some(true) => Found::Unsure,
            None if variable.text("value").is_none_or(str::is_empty) => Found::Absent,
            _ => reference,
        }
    }

    fn file(&self, name: &str) -> Found {
        let name = format!("{name}_FILE");
        let path =
            named(self.container.at(&["env"]), &name).and_then(|variable| variable.text("value"));
        let is_readable = |path: &&str| {
            mount_holding(self.container, path).is_some()
                && access::readers(self.workload, self.container, path) != Readers::Root
        };
        match (self.variable(&name), path.filter(is_readable)) {
            (Found::Absent, _) => Found::Absent,
            (_, Some(path)) if !path.contains(['$', '}']) => Found::At(format!("${{file:{path}}}")),
            _ => Found::Unsure,
        }
    }
}
