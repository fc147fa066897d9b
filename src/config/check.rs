//! One entry of `checks`.

use std::time::Duration;

use super::field::{Field, Read};
use super::rule::{self, RuleReader};
use super::source::{SOURCE_KEYS, SourceKind};
use super::{Check, Context, Example, recipes, traps};
use crate::rules::{Rule, RuleList, RuleSet};
use crate::verdict::{PerProbe, Probe};
use crate::yaml::Value;

const KEYS: [&str; 15] = [
    "http",
    "tcp",
    "grpc",
    "file",
    "kubernetes",
    "recipe",
    "timeout",
    "maxBody",
    "interval",
    "failAfter",
    "live",
    "ready",
    "startup",
    "drainWhen",
    "tests",
];

const DEFAULT_MAX_BODY: usize = 8 << 20;
const LARGEST_MAX_BODY: u64 = 1 << 30;
const MAX_NAME: usize = 128;

impl Context<'_> {
    pub(super) fn check(&mut self, name: &str, written: &Field) -> Read<Check> {
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.is_empty() || name.len() > MAX_NAME || !name.chars().all(is_name_char) {
            return written
                .refuse(format!("a check's name is up to {MAX_NAME} letters, digits, - and _"));
        }
        written.allow_only(&KEYS)?;
        let recipe = written.read("recipe", |field| {
            field.parse(|name| recipes::find(name)?.check(field.node.line))
        })?;
        let mut definition = match &recipe {
            Some(recipe) => recipes::apply(recipe, written.node),
            None => written.node.clone(),
        };
        if let Value::Map(keys) = &mut definition.value {
            keys.shift_remove("tests");
        }
        let field = &written.holding(&definition);

        let mut sources = SOURCE_KEYS.into_iter().filter_map(|key| Some((key, field.get(key)?)));
        let (source, secrets) = match (sources.next(), sources.next()) {
            (Some((key, source)), None) => {
                self.source(key, &source, recipe.as_ref().and_then(|r| r.get(key)))?
            }
            (Some((first, _)), Some((_, second))) => {
                return second.refuse(format!(
                    "a check has exactly one source, and this one already has {first}"
                ));
            }
            (None, _) => {
                return field
                    .refuse(format!("needs a recipe or a source: {}", SOURCE_KEYS.join(", ")));
            }
        };

        let mut reader = RuleReader { context: self, source: &source };
        let (lists, drain_when) = reader.lists(field)?;
        // An API server's refusal says nothing about the node, so it must not end a drain.
        let is_api = matches!(source.kind, SourceKind::Kubernetes(_));
        let drain_needs = (field.get("drainWhen"))
            .filter(|list| is_api && !rule::decides_status(list.node))
            .map(|_| rule::success_status());

        let (timeout, interval) = match is_api {
            true => (Duration::from_secs(10), Duration::from_secs(60)),
            false => (Duration::from_millis(800), Duration::ZERO),
        };
        let examples =
            |list: &Field| list.items()?.map(|item| Example::read(&item, &source)).collect();
        let check = Check {
            name: name.into(),
            timeout: field.read("timeout", Field::positive_duration)?.unwrap_or(timeout),
            max_body: field
                .read("maxBody", |f| f.parse(parse_max_body))?
                .unwrap_or(DEFAULT_MAX_BODY),
            interval: field.read("interval", Field::duration)?.unwrap_or(interval),
            fail_after: field.read("failAfter", Field::duration)?.unwrap_or_default(),
            rules: RuleSet::new(lists, drain_when, drain_needs, secrets),
            examples: written
                .get("tests")
                .filter(|f| !f.node.is_null())
                .as_ref()
                .map(examples)
                .transpose()?
                .unwrap_or_default(),
            weight: self.patterns.take_weight(),
            source,
            definition: definition.clone(),
        };
        self.warnings.extend(traps::of_check(&check, field));
        Ok(check)
    }
}

impl RuleReader<'_, '_> {
    fn lists(&mut self, check: &Field) -> Read<(PerProbe<Option<RuleList>>, Option<RuleList>)> {
        let mut lists = PerProbe::<Option<RuleList>>::default();
        for probe in Probe::ALL {
            lists[probe] = check.read(probe.name(), |list| self.probe_list(list))?;
        }
        for probe in [Probe::Ready, Probe::Startup] {
            lists[probe] = lists[probe].take().or_else(|| lists[Probe::Live].clone());
        }
        let drain_when = check.read("drainWhen", |list| self.filled_list(list, false))?;
        if lists.present().next().is_none() && drain_when.is_none() {
            lists[Probe::Ready] = Some(self.implied_rule(true, false).into_iter().collect());
        }
        Ok((lists, drain_when.map(Into::into)))
    }

    fn probe_list(&mut self, list: &Field) -> Read<RuleList> {
        let rules = self.list(list, false)?;
        let implied = self.implied_rule(rules.is_empty(), rule::decides_status(list.node));
        Ok(implied.into_iter().chain(rules).collect())
    }

    /// What a list needs on top of its own rules.
    fn implied_rule(&self, is_empty: bool, decides_status: bool) -> Option<Rule> {
        match self.source.kind {
            _ if self.source.is_http() && !decides_status => Some(rule::success_status()),
            SourceKind::File(_) if is_empty => Some(rule::file_exists()),
            _ => None,
        }
    }
}

fn parse_max_body(text: &str) -> Result<usize, String> {
    match parse_size::parse_size(text) {
        Ok(size @ 1..=LARGEST_MAX_BODY) => Ok(size as usize),
        Ok(_) => Err("must be between 1 byte and 1GiB".into()),
        Err(_) => Err("expected a size such as 512KiB, 8Mi, 1MB or a number of bytes".into()),
    }
}
