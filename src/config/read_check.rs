//! Reads one entry of the config's `checks`.

use std::sync::Arc;

use super::check::Check;
use super::check_warnings::check_warnings;
use super::recipes;
use super::rule::RuleReader;
use super::test_case::TestReader;
use crate::source::{KINDS, Scope, Source};
use crate::support::text::one_line;
use crate::yaml::Node;
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{self, Defined, Either, Flag, List, Text};
use crate::yaml::settings::{Setting, setting};

const DEFAULT_MAX_BODY: usize = 8 << 20;
const LARGEST_MAX_BODY: u64 = 1 << 30;
const MAX_NAME: usize = 128;

const RULES: Shape = List(&Defined("rule"));
const SETTINGS: &[Setting] = &[
    setting("recipe", Text, "A built-in check to start from. `probeshim recipes` lists them."),
    setting("live", RULES, "The app is restarted if a rule is not true."),
    setting(
        "ready",
        Either(&[RULES, Flag]),
        "The pod gets traffic while every rule is true. The default is the live list. Write false for no list.",
    ),
    setting(
        "startup",
        Either(&[RULES, Flag]),
        "The app has started once every rule is true. The default is the live list. Write false for no list.",
    ),
    setting("drainWhen", RULES, "The pod drains while every rule is true."),
    setting("idleWhen", RULES, "A drain waits until every rule is true, which means that the app has no work left."),
    setting("timeout", Shape::Duration, "The time allowed for the whole fetch. The default for kubernetes is 10s.")
        .or(r#""800ms""#),
    setting("maxBody", Text, "The largest body that rules read, after decompression.").or(r#""8MiB""#),
    setting("interval", Shape::Duration, "How often to fetch in the background. With 0s, each probe fetches. The default for kubernetes is 60s.")
        .or(r#""0s""#),
    setting(
        "failAfter",
        Shape::Duration,
        "How long the rules must fail before a passing ready or live list fails.",
    )
    .or(r#""0s""#),
    setting("passAfter", Shape::Duration, "How long the rules must pass before a failed ready list passes.")
        .or(r#""0s""#),
    setting("optional", Flag, "The check decides only its own paths, such as /readyz/NAME.").or("false"),
    setting("container", Text, "The container whose probes use this check, in a pod with several."),
    setting("hint", Text, "Your advice, shown with the reason when a fetch gets no answer."),
    setting("tests", List(&Defined("test")), "Sample answers and their expected verdicts."),
];

/// Reads the check called `name`. If it names a recipe, its own keys are laid over the recipe's.
pub(super) fn read_check(
    name: &str,
    written: &Field,
    scope: &mut Scope,
    tests: &mut TestReader,
) -> Read<Check> {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.is_empty() || name.len() > MAX_NAME || !name.chars().all(is_name_char) {
        return written
            .refuse(format!("a check's name is up to {MAX_NAME} letters, digits, - and _"));
    }
    written.allow_only(&settings())?;
    let recipe = written.read("recipe", |field| field.parse(recipes::find))?;
    let base = recipe.map(|recipe| recipe.base_check(written.node));
    let base = base.transpose().map_err(|why| written.problem(why))?;
    let mut definition = match &base {
        Some(base) => recipes::apply(base, written.node),
        None => written.node.clone(),
    };
    definition.remove("tests");
    let source = read_source(&written.holding(&definition), base.as_ref(), scope)?;
    let source_weight = scope.patterns.take_heaviest();
    // A recipe's `idleWhen` is for this pod's app. A drain does not wait for a dependency's work.
    if written.get("idleWhen").is_none() && !source.is_inside_pod() {
        definition.remove("idleWhen");
    }
    let field = &written.holding(&definition);
    let mut reader = RuleReader::new(scope, &source);
    let rules = reader.rule_set(field)?;
    // A test has its own variables, and so needs its own copy of rules that use any.
    let rules_for_tests = reader.uses_variables.then_some(field);
    let weight = scope.patterns.take_weight();
    let duration = |key| field.read(key, Field::duration);
    let check = Check {
        name: name.into(),
        timeout: (field.read("timeout", Field::positive_duration)?)
            .unwrap_or(source.kind.default_timeout()),
        has_own_timeout: written.get("timeout").is_some_and(|it| !it.node.is_null()),
        max_body: field.read("maxBody", |f| f.parse(parse_max_body))?.unwrap_or(DEFAULT_MAX_BODY),
        interval: duration("interval")?.unwrap_or(source.kind.default_interval()),
        fail_after: duration("failAfter")?,
        pass_after: duration("passAfter")?.unwrap_or_default(),
        optional: field.read("optional", Field::boolean)?.unwrap_or(false),
        container: field.read("container", Field::filled_text)?.map(String::from),
        hint: field.read("hint", Field::filled_text)?.map(|hint| one_line(hint.trim(), 300)),
        tests: tests.read_all(written, &source, rules_for_tests, scope)?,
        inherits_live: recipe.is_some() && written.get("live").is_none(),
        recipe,
        rules,
        weight,
        search_memory: weight.scratch.max(source_weight.scratch),
        source_weight,
        source,
        definition: Node::NULL,
    };
    // The next check must not take the regexes of these rules and tests for those of its source.
    scope.patterns.take_heaviest();
    scope.warnings.extend(check_warnings(&check, field));
    Ok(Check { definition, ..check })
}

/// Every key that a check may have.
pub(super) fn settings() -> Vec<Setting> {
    source_settings().chain(SETTINGS.iter().copied()).collect()
}

/// A key for each kind of source.
pub(super) fn source_settings() -> impl Iterator<Item = Setting> {
    KINDS.iter().map(|kind| setting(kind.key, Defined(kind.key), kind.about))
}

/// Reads a map that has a source and nothing else.
pub(super) fn read_lone_source(map: &Field, scope: &mut Scope) -> Read<Arc<Source>> {
    map.allow_only(&Vec::from_iter(source_settings()))?;
    read_source(map, None, scope)
}

/// Reads the one source among the keys of `map`. `recipe` is the check that `map` was laid over.
fn read_source(map: &Field, recipe: Option<&Node>, scope: &mut Scope) -> Read<Arc<Source>> {
    let mut sources = KINDS.iter().filter_map(|kind| Some((*kind, map.get(kind.key)?)));
    match (sources.next(), sources.next()) {
        (Some((kind, field)), None) => {
            Source::read(kind, &field, recipe.and_then(|it| it.get(kind.key)), scope).map(Arc::new)
        }
        (Some((first, _)), Some((_, second))) => second
            .refuse(format!("only one source is allowed here, and {} is already given", first.key)),
        (None, _) => {
            let keys: Vec<_> = KINDS.iter().map(|kind| kind.key).collect();
            map.refuse(format!("needs a recipe or a source: {}", keys.join(", ")))
        }
    }
}

/// Reads a size such as `8MiB`, in bytes.
fn parse_max_body(text: &str) -> Result<usize, String> {
    match parse_size::parse_size(text) {
        Ok(size @ 1..=LARGEST_MAX_BODY) => Ok(size as usize),
        Ok(_) => Err("must be between 1 byte and 1GiB".into()),
        Err(_) => Err("expected a size such as 512KiB, 8Mi, 1MB or a number of bytes".into()),
    }
}
