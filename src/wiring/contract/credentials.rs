//! Gives a recipe the login that the app's own container was set up with.
//!
//! A recipe's `x-pod.credentials` maps a source to a list of logins, best first. A login names the
//! variables that may hold its `password` and its `user`, and may have a `defaultUser`. The images
//! also read each of them from the file that `NAME_FILE` names. `x-pod.needsLogin` says that the check
//! fails without one, on a server that asks for it. Any other recipe gets its login as an optional one,
//! since the images read these variables only at the first start, and the password may have changed.

use super::access::{self, Readers};
use super::conventions::has_header;
use super::endpoint::{Endpoint, LOCALHOST, POD_IP};
use super::needs;
use super::recipe::{self, Adjustments, POD_EXPECTATIONS};
use crate::source::KINDS;
use crate::wiring::objects::catalog::Catalog;
use crate::wiring::objects::views::{Container, EnvVar, ValueFrom};
use crate::wiring::objects::workload::Workload;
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
/// The keys that `tcp` shares with a database's source.
const SERVER_KEYS: [&str; 3] = ["address", "socket", "tls"];

/// Writes references to the login, never its values, into each check of `config` that has none.
/// `app` is the container that the user named.
pub(crate) fn fill(
    config: &mut Node,
    workload: &Workload,
    app: Option<Container>,
    catalog: &Catalog,
    adjustments: &mut Adjustments,
) {
    for (name, check) in config.entry(&["checks"]).map_mut() {
        let Some((recipe, file)) = recipe::recipe_of(check) else { continue };
        let Some((kind, logins)) = file.at(&[POD_EXPECTATIONS, "credentials"]).entries().next()
        else {
            continue;
        };
        let recipes_check = file.at(&["checks", recipe]);
        let Some(mut source) = source_lacking_login(check, recipes_check, kind) else { continue };
        let needs_login = file.at(&[POD_EXPECTATIONS, "needsLogin"]).as_flag() == Some(true);
        // A server outside the pod need not know the app's users. One on the pod's address may
        // know them only on loopback, which is worth the risk if the check fails without a login.
        let target = recipe::target_of(&source).or(address_in(recipes_check)).unwrap_or_default();
        let target =
            if needs_login { target.replacen(POD_IP, LOCALHOST, 1) } else { target.into() };
        let container = Endpoint::parse(&target)
            .and_then(|it| recipe::container_for(check, &it, workload.pod_spec(), app));
        let Some(container) = container else { continue };
        let variables = Variables { container, catalog, workload };
        let name = name.as_str();
        let owner = container.name();
        let (parent, user_key) = login_keys(kind);
        let key = parent.first().unwrap_or(&"password");
        let Some(login) = logins.items().iter().find_map(|login| variables.login(login)) else {
            if needs_login {
                adjustments.doubts.push(format!(
                    "the container {owner} shows no login for the check {name}; if the app asks for one, the pod is never ready until you give its {kind} source {key}"
                ));
            }
            continue;
        };
        adjustments.changes.push(format!(
            "the check {name} logs in with {}, from the container {owner}; to check without a login, give its {kind} source {key}: null",
            login.password,
        ));
        if let Some(user) = login.user {
            source.entry(parent).set(user_key, user);
        }
        source.entry(parent).set("password", login.password);
        if !needs_login && source.get("query").is_none() && source.get("optionalLogin").is_none() {
            source.set("optionalLogin", true);
        }
        check.remove("tcp");
        check.set(kind, source);
    }
}

/// The map in a source that holds its login, and the key of the user there.
fn login_keys(kind: &str) -> (&'static [&'static str], &'static str) {
    if kind == "http" { (&["auth"], "username") } else { (&[], "user") }
}

/// The check's own keys for the source `kind`, as a map. `None` if the user has settled the login,
/// or has rules for the answers of another source.
fn source_lacking_login(check: &Node, recipes_check: &Node, kind: &str) -> Option<Node> {
    // Some recipes only connect with `tcp` until they have a login for the database's own source.
    let replaces_tcp = check.get(kind).is_none() && recipes_check.get(kind).is_none();
    let own = check.at(&[if replaces_tcp { "tcp" } else { kind }]);
    let has_only = |node: &Node, keys: &[&str]| node.entries().all(|(key, _)| keys.contains(&key));
    let may_add_login = if replaces_tcp {
        has_only(check, &NEUTRAL_CHECK_KEYS) && has_only(own, &SERVER_KEYS)
    } else {
        let has_login = ["user", "password", "auth"].iter().any(|key| own.get(key).is_some())
            || has_header(own, "authorization");
        !has_login && check.get("tcp").is_none()
    };
    let short_key = KINDS.iter().find(|known| known.key == kind)?.short_key();
    may_add_login.then(|| match own.as_text() {
        Some(target) => Node::map([(short_key, target.into())]),
        None => own.clone(),
    })
}

/// The URL or address of a check's source, whatever its kind.
fn address_in(check: &Node) -> Option<&str> {
    check.entries().find_map(|(_, node)| recipe::target_of(node))
}

/// A user and a password, each as a config writes it.
struct Login {
    user: Option<String>,
    password: String,
}

/// Looks for a login among the variables of one container.
struct Variables<'a> {
    container: Container<'a>,
    catalog: &'a Catalog<'a>,
    workload: &'a Workload<'a>,
}

/// The result of looking for a user's name or a password.
enum Found {
    /// It is there, and a config refers to it by this `${...}`.
    At(String),
    Absent,
    /// The app may have it, but the sidecar cannot count on it.
    Unsure,
}

impl Variables<'_> {
    /// Looks for one of a recipe's logins. Any doubt gives none, since a wrong login would keep the
    /// pod unready.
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

    /// Looks for the first of these names that the container has, as a file or as a variable.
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

    /// Looks for the variable `name`, in the container's `env` and then in its `envFrom`.
    fn variable(&self, name: &str) -> Found {
        let found = Found::At(format!("${{{name}}}"));
        if let Some(variable) = self.container.env().named(name) {
            return match variable.value_from() {
                Some(ValueFrom::Data(data)) if data.is_optional() => Found::Unsure,
                None if variable.value().is_none_or(str::is_empty) => Found::Absent,
                _ => found,
            };
        }
        let namespace = self.workload.object.namespace;
        let defines = |entry| needs::defines(entry, name, self.catalog, namespace);
        let answers: Vec<_> = self.container.env_from().iter().map(defines).collect();
        if answers.contains(&Some(true)) {
            found
        } else if answers.contains(&None) {
            Found::Unsure
        } else {
            Found::Absent
        }
    }

    /// Looks for a file that the variable `NAME_FILE` names, and that the sidecar can read.
    fn file(&self, name: &str) -> Found {
        let name = format!("{name}_FILE");
        if let Found::Absent = self.variable(&name) {
            return Found::Absent;
        }
        let is_usable = |path: &&str| {
            !path.contains(['$', '}'])
                && self.container.mount_holding(path).is_some()
                && access::readers(self.workload.pod_spec(), self.container, path) != Readers::Root
        };
        let path = self.container.env().named(&name).and_then(EnvVar::value).filter(is_usable);
        path.map_or(Found::Unsure, |path| Found::At(format!("${{file:{path}}}")))
    }
}
