//! One entry of the config's `checks`, and which probes depend on it.

use std::sync::Arc;
use std::time::Duration;

use super::recipes;
use super::test_case::TestCase;
use crate::rules::RuleSet;
use crate::rules::pattern::Weight;
use crate::rules::verdict::Probe;
use crate::source::{Limits, Source};
use crate::yaml::Node;

/// A source to fetch, and the rules that judge its answer.
pub struct Check {
    pub name: String,
    pub source: Arc<Source>,
    pub timeout: Duration,
    /// Whether the user wrote `timeout`. If not, wiring may lengthen it.
    pub has_own_timeout: bool,
    /// The largest answer, in bytes.
    pub max_body: usize,
    /// How often it is fetched in the background. With zero, it is fetched on each probe.
    pub interval: Duration,
    /// How long a passing list must fail before its probe does.
    pub fail_after: Option<Duration>,
    /// How long a failed `ready` list must pass before readiness does.
    pub pass_after: Duration,
    /// Whether it is only reported, and is part of no probe's verdict.
    pub optional: bool,
    /// The container whose probes it feeds, in a pod that has several.
    pub container: Option<String>,
    /// Advice that is added to the reason when a fetch fails.
    pub hint: Option<String>,
    pub recipe: Option<&'static recipes::Recipe>,
    /// Whether its recipe decides if it has a `live` list. A later release may decide otherwise.
    pub inherits_live: bool,
    pub rules: RuleSet,
    /// What searching with the regexes in `rules` costs.
    pub weight: Weight,
    /// The most memory that its regexes take while they search, those of its source included.
    pub(super) search_memory: usize,
    /// What the regexes of its source cost, such as the `until` of a `tcp` one.
    pub(super) source_weight: Weight,
    pub tests: Vec<TestCase>,
    /// The check as written, with its recipe applied and without its tests.
    pub(super) definition: Node,
}

impl Check {
    /// Whether its answer can rest on an earlier fetch: readiness through `interval` or
    /// `failAfter`, or liveness through `changed`.
    pub(crate) fn keeps_a_pass(&self) -> bool {
        let keeps_readiness =
            self.has_list(Probe::Ready) && (self.has_fail_after() || !self.interval.is_zero());
        keeps_readiness || (self.has_list(Probe::Live) && self.rules.has_changed())
    }

    /// Whether its lists go on passing for a while after their rules fail.
    pub(crate) fn has_fail_after(&self) -> bool {
        self.fail_after.is_some_and(|time| !time.is_zero())
    }

    pub(crate) fn has_list(&self, probe: Probe) -> bool {
        self.rules.has_list(probe)
    }

    /// Whether a path with these comma-separated `names` asks this check. One with none asks all.
    pub(crate) fn is_among(&self, names: Option<&str>) -> bool {
        names.is_none_or(|names| names.split(',').any(|name| name == self.name))
    }

    /// Whether the answer on the path of `probe` with these `names` depends on this check.
    pub(crate) fn decides(&self, probe: Probe, names: Option<&str>) -> bool {
        match names {
            Some(_) => self.is_among(names) && self.has_list(probe),
            None => self.takes_part_in(probe),
        }
    }

    /// Whether a call of the path of `probe` with these `names` fetches this check. Any check's
    /// `drainWhen` drains the whole pod, so every readiness path evaluates it.
    pub(crate) fn is_fetched_by(&self, probe: Probe, names: Option<&str>) -> bool {
        (self.is_among(names) && self.has_list(probe))
            || (probe == Probe::Ready && self.rules.has_drain_when())
    }

    /// Whether the verdict of `probe` depends on this check.
    pub(crate) fn takes_part_in(&self, probe: Probe) -> bool {
        !self.optional && (self.has_list(probe) || (probe == Probe::Ready && self.may_drain()))
    }

    /// Whether its `drainWhen` can start a drain.
    pub(crate) fn may_drain(&self) -> bool {
        !self.optional && self.rules.has_drain_when()
    }

    /// Whether a path such as `/livez/NAME` exists. If it does and the check has no such list, it passes.
    pub(crate) fn has_path_for(&self, probe: Probe) -> bool {
        match probe {
            Probe::Ready => self.has_list(probe),
            // A 404 after an upgrade would restart the app.
            Probe::Live => self.has_list(probe) || self.inherits_live,
            // Any check may have to be told that its app has restarted.
            Probe::Startup => true,
        }
    }

    /// The limits within which its source is fetched.
    pub(crate) fn limits(&self) -> Limits {
        Limits {
            timeout: self.timeout,
            max_body: self.max_body,
            reads_body: self.rules.reads_body(),
            reads_headers: self.rules.reads_headers(),
        }
    }

    /// Whether `other` is the same check, so that a reload can keep its state.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.name, self.timeout, &self.definition)
            == (&other.name, other.timeout, &other.definition)
    }
}
