//! Reads a check's `tests`: made-up answers, and the verdicts that they must get.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::rule::RuleReader;
use super::size::{size_of_tree, size_with_variables};
use crate::rules::RuleSet;
use crate::rules::verdict::Probe;
use crate::source::{Form, Scope, Source};
use crate::support::variables::Env;
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{self, Anything, Flag, Keys, MapOf, Text, Whole};
use crate::yaml::settings::{Setting, setting};
use crate::yaml::{Node, Problem};

pub(crate) const SETTINGS: &[Setting] = &[
    setting("name", Text, "Shown when the test fails."),
    setting(
        "earlier",
        Keys(&[STATUS, HEADERS, BODY, EXISTS, AGE]),
        "The previous answer, for rules with changed.",
    ),
    setting("given", Keys(&[STATUS, HEADERS, BODY, EXISTS, AGE, ENV]), "The sample answer.")
        .required(),
    setting("expect", Keys(EXPECT), "The verdicts that this answer must get.").required(),
];
const STATUS: Setting = setting("status", Whole(100, 999), "The answer's status.").or("200");
const HEADERS: Setting = setting("headers", MapOf(&Text), "The answer's headers.");
const BODY: Setting = setting("body", Anything, "The body. A map or list is written as JSON.");
const EXISTS: Setting = setting("exists", Flag, "For a file: whether it is there.").or("true");
const AGE: Setting = setting("age", Shape::Duration, "For a file: how long ago it was modified.");
const ENV: Setting = setting("env", MapOf(&Text), "The variables that the rules use.");
const EXPECT: &[Setting] = &[
    setting("ready", Flag, "Whether readiness passes."),
    setting("live", Flag, "Whether liveness passes."),
    setting("startup", Flag, "Whether the startup probe passes."),
    setting("draining", Flag, "Whether drainWhen passes."),
    setting("idle", Flag, "Whether idleWhen passes."),
];

/// The most memory that the tests of one config may take, with their copies of the rules.
const MAX_TOTAL_SIZE: usize = 64 << 20;

/// An answer that a test gives to its check.
pub(super) struct Answer {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    /// `None` for a file that does not exist.
    pub(super) body: Option<Vec<u8>>,
    /// How long ago a file was modified.
    pub(super) age: Duration,
    /// About how many bytes the answer holds.
    size: usize,
}

/// One test: the answers that it gives to its check, and what it expects.
pub struct TestCase {
    /// The answer to the fetch before, which `changed` compares with.
    pub(super) earlier: Option<Answer>,
    pub(super) given: Answer,
    /// The check's rules with this test's variables, if they use any.
    pub(super) rules: Option<RuleSet>,
    pub(super) expectations: Vec<Expectation>,
    /// Where the test is written. The message is the test's name.
    pub(super) place: Problem,
    /// About how many bytes the test holds.
    pub(super) size: usize,
}

/// One key of a test's `expect`.
pub(super) struct Expectation {
    pub(super) outcome: Outcome,
    pub(super) passes: bool,
    /// Where the key is written. The message is the test's name.
    pub(super) place: Problem,
}

/// What an expectation is about.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Probe(Probe),
    Draining,
    Idle,
}

/// Reads the tests of all of a config's checks, and holds them to [`MAX_TOTAL_SIZE`].
#[derive(Default)]
pub(super) struct TestReader {
    total_size: usize,
}

impl TestReader {
    /// Reads the `tests` of `check`. `with_variables` is its definition, if its rules use variables.
    /// Each test then gets its own copy of the rules, with the test's values filled in.
    pub(crate) fn read_all(
        &mut self,
        check: &Field,
        source: &Source,
        with_variables: Option<&Field>,
        scope: &mut Scope,
    ) -> Read<Vec<TestCase>> {
        let Some(list) = check.get("tests").filter(|list| !list.node.is_null()) else {
            return Ok(Vec::new());
        };
        let mut tests = Vec::new();
        for field in list.items()? {
            let mut test = TestCase::read(&field, source.form)?;
            let env = field.node.at(&["given", "env"]);
            if let Some(definition) = with_variables {
                test.size += size_with_variables(definition.node, env);
            }
            self.total_size += test.size;
            if self.total_size > MAX_TOTAL_SIZE {
                return field.refuse(
                    "the config's tests are too large together: over 64MiB, as each has a copy of rules that use variables; write fewer tests",
                );
            }
            if let Some(definition) = with_variables {
                test.rules = Some(rules_with_variables(definition, source, env, scope)?);
            }
            tests.push(test);
        }
        Ok(tests)
    }
}

/// Reads a check's rules again, with the variables in a test's `env`. The pod's own variables differ
/// from pod to pod, so a test never sees them.
fn rules_with_variables(
    definition: &Field,
    source: &Source,
    env: &Node,
    scope: &mut Scope,
) -> Read<RuleSet> {
    let lookup = |name: &str| env.text(name).map(String::from);
    let variables = if env.is_null() { Env::LeaveUnresolved } else { Env::Resolve(&lookup) };
    // The test's scope borrows the config's regex compiler, so that the same limits apply.
    let mut test_scope = Scope::new(variables);
    std::mem::swap(&mut test_scope.patterns, &mut scope.patterns);
    let rules = RuleReader::new(&mut test_scope, source).rule_set(definition);
    scope.patterns = test_scope.patterns;
    // These regexes never search a live answer, so they add to no check's weight.
    scope.patterns.take_weight();
    rules
}

impl TestCase {
    /// Reads one test. `form` is that of the check's source, and decides which keys an answer
    /// may have.
    fn read(field: &Field, form: Form) -> Read<Self> {
        field.allow_only(SETTINGS)?;
        let name = field.read("name", |name| Ok(format!("test {:?}", name.text()?)))?;
        let name = name.unwrap_or_else(|| "test".into());
        let (given, expect) = (field.require("given")?, field.require("expect")?);
        let earlier = field.read("earlier", |earlier| Answer::read(earlier, form, &[]))?;
        let given = Answer::read(&given, form, &[ENV])?;
        expect.allow_only(EXPECT)?;
        let expectation = |(key, field): (&str, Field)| {
            let outcome = match Probe::named(key) {
                Some(probe) => Outcome::Probe(probe),
                None if key == "idle" => Outcome::Idle,
                None => Outcome::Draining,
            };
            Ok(Expectation { outcome, passes: field.boolean()?, place: field.problem(&name) })
        };
        let expectations: Vec<_> = expect.entries()?.map(expectation).collect::<Read<_>>()?;
        if expectations.is_empty() {
            return expect.refuse("must not be empty");
        }
        let size = given.size + earlier.as_ref().map_or(0, |earlier| earlier.size);
        Ok(Self { earlier, given, rules: None, expectations, place: field.problem(&name), size })
    }
}

impl Answer {
    /// Reads an answer from a source of this `form`. `given` may have `other_keys` too.
    fn read(given: &Field, form: Form, other_keys: &[Setting]) -> Read<Self> {
        let keys: &[Setting] = match form {
            Form::File => &[BODY, EXISTS, AGE],
            _ if form.has_status() => &[STATUS, HEADERS, BODY],
            _ => &[BODY],
        };
        given.allow_only(&[keys, other_keys].concat())?;
        let status = |field: &Field| {
            field.whole_number::<http::StatusCode>("a status such as 200").map(u16::from)
        };
        let exists = given.read("exists", Field::boolean)?.unwrap_or(true);
        let body = given.read("body", read_body)?.unwrap_or_default();
        Ok(Self {
            size: body.len() + size_of_tree(given.node.at(&["headers"])),
            status: given.read("status", status)?.unwrap_or(200),
            headers: given.read("headers", read_headers)?.unwrap_or_default(),
            body: exists.then_some(body),
            age: given.read("age", Field::duration)?.unwrap_or_default(),
        })
    }
}

/// Reads a test's `body`. A map or a list is written as JSON.
fn read_body(field: &Field) -> Read<Vec<u8>> {
    let text = match field.node.as_scalar() {
        Some(_) => field.text()?.to_owned(),
        None => field.node.to_json().to_string(),
    };
    // The BOM says that this is UTF-8, whatever charset the given headers declare.
    Ok(format!("{}{text}", if text.is_ascii() { "" } else { "\u{feff}" }).into())
}

fn read_headers(map: &Field) -> Read<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, field) in map.entries()? {
        let value = HeaderValue::from_bytes(field.text()?.as_bytes()).ok();
        let header = name.parse::<HeaderName>().ok().zip(value);
        let added = header.and_then(|(name, value)| headers.try_append(name, value).ok());
        added.ok_or_else(|| field.problem("not a valid header"))?;
    }
    Ok(headers)
}
