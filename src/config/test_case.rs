//! A check's `tests`: given answers, and the verdicts expected of them.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};

use super::rule::RuleReader;
use crate::rules::RuleSet;
use crate::source::{Form, Scope, Source};
use crate::support::variables::Env;
use crate::yaml::Problem;
use crate::yaml::field::{Field, Read};
use crate::yaml::settings::Shape::{self, Anything, Flag, Keys, MapOf, Text, Whole};
use crate::yaml::settings::{Setting, setting};

pub const SETTINGS: &[Setting] = &[
    setting("name", Text, "Shown when the test fails."),
    setting("given", Keys(&[STATUS, HEADERS, BODY, EXISTS, AGE, ENV]), "The answer.").required(),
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

pub struct TestCase {
    pub(super) status: u16,
    pub(super) headers: HeaderMap,
    /// `None` for a file that does not exist.
    pub(super) body: Option<Vec<u8>>,
    /// How long ago a file was modified.
    pub(super) age: Duration,
    /// The check's rules with this test's variables, if they use any.
    pub(super) rules: Option<RuleSet>,
    pub(super) expectations: Vec<Expectation>,
}

pub(super) struct Expectation {
    pub(super) key: String,
    pub(super) passes: bool,
    /// Its message names the test.
    pub(super) place: Problem,
}

impl TestCase {
    /// `with_variables` is the check's definition, if its rules use variables.
    pub(super) fn read_all(
        check: &Field,
        source: &Source,
        with_variables: Option<&Field>,
        scope: &mut Scope,
    ) -> Read<Vec<Self>> {
        let Some(list) = check.get("tests").filter(|list| !list.node.is_null()) else {
            return Ok(Vec::new());
        };
        let read = |test: Field| {
            let case = Self::read(&test, source.form)?;
            let env = test.node.at(&["given", "env"]);
            // The pod's own variables differ from pod to pod, so a test never sees them.
            let lookup = |name: &str| env.text(name).map(String::from);
            let mut own = Scope::new(match env.is_null() {
                true => Env::LeaveUnresolved,
                false => Env::Resolve(&lookup),
            });
            std::mem::swap(&mut own.patterns, &mut scope.patterns);
            let rules =
                with_variables.map(|check| RuleReader::new(&mut own, source).rule_set(check));
            own.patterns.take_weight();
            scope.patterns = own.patterns;
            Ok(Self { rules: rules.transpose()?, ..case })
        };
        list.items()?.map(read).collect()
    }

    fn read(field: &Field, form: Form) -> Read<Self> {
        field.allow_only(SETTINGS)?;
        let name = field.read("name", |name| Ok(format!("test {:?}", name.text()?)))?;
        let name = name.unwrap_or_else(|| "test".into());
        let (given, expect) = (field.require("given")?, field.require("expect")?);
        given.allow_only(match form {
            Form::File => &[BODY, EXISTS, AGE, ENV],
            _ if form.has_status() => &[STATUS, HEADERS, BODY, ENV],
            _ => &[BODY, ENV],
        })?;
        expect.allow_only(EXPECT)?;
        let expectation = |(key, field): (&str, Field)| {
            Ok(Expectation {
                key: key.into(),
                passes: field.boolean()?,
                place: field.problem(&name),
            })
        };
        let expectations: Vec<_> = expect.entries()?.map(expectation).collect::<Read<_>>()?;
        if expectations.is_empty() {
            return expect.refuse("must not be empty");
        }
        let status = |field: &Field| {
            field.whole_number::<http::StatusCode>("a status such as 200").map(u16::from)
        };
        let exists = given.read("exists", Field::boolean)?.unwrap_or(true);
        Ok(Self {
            status: given.read("status", status)?.unwrap_or(200),
            headers: given.read("headers", read_headers)?.unwrap_or_default(),
            body: Some(given.read("body", read_body)?.unwrap_or_default()).filter(|_| exists),
            age: given.read("age", Field::duration)?.unwrap_or_default(),
            rules: None,
            expectations,
        })
    }
}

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
