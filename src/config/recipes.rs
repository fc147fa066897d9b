//! The built-in recipes, and how a check's own keys are laid over one.

use crate::source::http::{self, UrlText};
use crate::source::{KINDS, Kind};
use crate::support::spelling::nearest;
use crate::support::text::one_line;
use crate::yaml::{self, Dialect, Map, Node, Value};

/// A ready-made check for one kind of app.
pub struct Recipe {
    pub name: &'static str,
    /// A whole config. Its check has the recipe's name, and one called `NAME-SOURCE` is a variant
    /// for users who write that source.
    pub yaml: &'static str,
}

/// Every recipe. `build.rs` makes this list from the files in `config/recipes/`.
pub const ALL: &[Recipe] = include!(concat!(env!("OUT_DIR"), "/recipes.rs"));

/// The recipe with this name. The error suggests similar names.
pub fn find(name: &str) -> Result<&'static Recipe, String> {
    ALL.iter().find(|recipe| recipe.name == name).ok_or_else(|| {
        let names = nearest(name, ALL.iter().map(|recipe| recipe.name)).join(", ");
        let hint =
            if names.is_empty() { String::new() } else { format!("the nearest are {names}; ") };
        format!("unknown recipe {:?}; {hint}`probeshim recipes` lists them all", one_line(name, 64))
    })
}

impl Recipe {
    /// The file's opening comment.
    pub(crate) fn summary(&self) -> &'static str {
        self.yaml.lines().next().unwrap_or_default().trim_start_matches(['#', ' '])
    }

    /// The recipe's check, over which the keys of `written` are laid. Its values get the line of
    /// the `recipe` key, so that errors point there.
    pub(super) fn base_check(&self, written: &Node) -> Result<Node, String> {
        let mut root = self.parse()?;
        let checks = root.entry(&["checks"]);
        let variant = own_source(written).map(|kind| format!("{}-{}", self.name, kind.key));
        let check =
            variant.and_then(|name| checks.remove(&name)).or_else(|| checks.remove(self.name));
        let mut check = check.ok_or("the recipe's file has no check of its name")?;
        move_to_line(&mut check, written.at(&["recipe"]).line);
        Ok(check)
    }

    /// The recipe's `drain.notify`, aimed at the server that `check` asks and with its credentials.
    pub(super) fn notify_for(&self, check: &Node) -> Option<Node> {
        let root = self.parse().ok()?;
        let http_of = |owner: &Node| Some(long_form(&http::KIND, owner.get("http")?));
        let mut notify = http_of(root.at(&["drain", "notify"]))?;
        let mut source = http_of(check)?;
        let recipe_source = http_of(root.at(&["checks", self.name]))?;

        // The call goes to the check's host, under any prefix that the check put before the
        // recipe's path, such as an app's context path.
        let [check_url, recipe_url, notify_url] = [&source, &recipe_source, &notify].map(|keys| {
            UrlText::split(keys.get("url").and_then(Node::as_text).unwrap_or_default())
        });
        let prefix = check_url.path.strip_suffix(recipe_url.path).unwrap_or_default();
        let path = format!("{prefix}{}", notify_url.path);
        let url = UrlText { path: &path, query: notify_url.query, ..check_url }.join();
        notify.get_mut("url")?.value = Node::from(url).value;

        // It takes the check's way of connecting and its credentials, but not its request.
        source
            .retain(|key, _| ["headers", "auth", "tls", "socket", "http2"].contains(&key.as_str()));
        if let (Some(of_check), Some(of_call)) = (source.get("headers"), notify.get_mut("headers"))
        {
            of_call.value =
                Value::Map(overlay(of_check.as_map()?.clone(), of_call.as_map()?.clone()));
        }
        let mut notify =
            Node::map([("http", Node::at_line(0, Value::Map(overlay(source, notify))))]);
        move_to_line(&mut notify, check.line);
        Some(notify)
    }

    /// The recipe's file as a tree.
    pub(crate) fn parse(&self) -> Result<Node, String> {
        yaml::read(self.yaml, Dialect::Config).map_err(|error| error.to_string())
    }
}

/// Lays the keys of `written` over those of a recipe's check. A key that is null removes the
/// recipe's.
pub(super) fn apply(recipe: &Node, written: &Node) -> Node {
    let mut keys = recipe.as_map().cloned().unwrap_or_default();
    let mut own = written.as_map().cloned().unwrap_or_default();
    if own_source(written).is_some() {
        // The recipe's source goes, unless the check's is of the same kind and so adds keys to it.
        for kind in KINDS {
            if let (Some(of_recipe), Some(of_check)) =
                (keys.shift_remove(kind.key), own.get_mut(kind.key))
                && !of_check.is_null()
            {
                of_check.value =
                    Value::Map(overlay(long_form(kind, &of_recipe), long_form(kind, of_check)));
            }
        }
    }
    Node::at_line(written.line, Value::Map(overlay(keys, own)))
}

/// The kind of source that `check` itself names, if it names one.
fn own_source(check: &Node) -> Option<&'static Kind> {
    KINDS.iter().copied().find(|kind| !check.at(&[kind.key]).is_null())
}

/// The keys of both maps, without those that end up null. Where both have a key, `over` wins.
fn overlay(mut under: Map, over: Map) -> Map {
    under.extend(over);
    under.retain(|_, node| !node.is_null());
    under
}

/// A source as a map of keys: `http: URL` becomes `http: {url: URL}`.
fn long_form(kind: &Kind, node: &Node) -> Map {
    let short = || Node::map([(kind.short_key(), node.clone())]);
    node.as_map().cloned().unwrap_or_else(|| std::mem::take(short().map_mut()))
}

/// Gives `node`, and all below it, this line number.
fn move_to_line(node: &mut Node, line: usize) {
    node.line = line;
    match &mut node.value {
        Value::List(items) => items.iter_mut().for_each(|item| move_to_line(item, line)),
        Value::Map(map) => map.values_mut().for_each(|item| move_to_line(item, line)),
        Value::Scalar(_) => {}
    }
}
