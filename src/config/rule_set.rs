//! Reads a check's lists, and adds the defaults and the implied rules, such as a 2xx status.

use super::rule::RuleReader;
use crate::rules::verdict::Probe;
use crate::rules::{List, Lists, Rule, RuleSet};
use crate::source::Form;
use crate::yaml::field::{Field, Read};
use crate::yaml::{Kind, Node, Scalar, Value, node};

impl RuleReader<'_, '_> {
    /// Reads all the lists of `check`. `ready` and `startup` default to the `live` list, and a
    /// check with no list at all gets an empty `ready` one.
    pub(crate) fn rule_set(&mut self, check: &Field) -> Read<RuleSet> {
        let mut lists = Lists {
            drain_when: check.read("drainWhen", |list| self.filled_list(list, false))?,
            idle_when: check.read("idleWhen", |list| self.probe_list(Probe::Ready, list))?,
            ..Lists::default()
        };
        let live = check.get("live");
        for probe in Probe::ALL {
            lists.probes[probe] = match (check.get(probe.name()), &live) {
                (Some(list), _) if probe != Probe::Live && is_turned_off(&list) => None,
                (Some(list), _) => Some(List::Own(self.probe_list(probe, &list)?)),
                // An empty `live` list is read again for readiness, where it can imply a rule
                // such as NOERROR for `dns`.
                (None, Some(live)) if probe == Probe::Ready && live.node.items().is_empty() => {
                    Some(List::Own(self.probe_list(probe, live)?))
                }
                (None, live) => live.as_ref().map(|_| List::SameAsLive),
            };
        }
        require_fail_after(check, &lists)?;
        let keys = ["live", "ready", "startup", "drainWhen", "idleWhen"];
        if keys.iter().all(|key| check.get(key).is_none()) {
            let rules =
                self.probe_list(Probe::Ready, &check.holding(&Node::list(Vec::<Node>::new())))?;
            lists.probes[Probe::Ready] = Some(List::Own(rules));
        }
        // An error from the API server is JSON too, and its missing fields must not end a drain.
        if let Some(list) = check.get("drainWhen").filter(|_| self.source.kind.is_shared) {
            lists.drain_needs = self.implied_rule(Probe::Ready, &list)?;
        }
        Ok(RuleSet::new(lists))
    }

    /// Reads the list for `probe`, and puts its implied rule first.
    fn probe_list(&mut self, probe: Probe, list: &Field) -> Read<Vec<Rule>> {
        let rules = self.list(list, false)?;
        Ok(self.implied_rule(probe, list)?.into_iter().chain(rules).collect())
    }

    /// The rule that a list has without saying so: a 2xx status, a file that exists, or the reply
    /// with which a source says that it is ready.
    fn implied_rule(&mut self, probe: Probe, list: &Field) -> Read<Option<Rule>> {
        let written = list.node.items();
        let rule = match self.source.form {
            form if form.has_status() && !written.iter().any(decides_status) => {
                node!({"status": (plain("2xx"))})
            }
            Form::File if written.is_empty() => node!({"exists": true}),
            Form::Json { ready_when: Some((path, value)) }
                if written.is_empty() && probe != Probe::Live =>
            {
                node!({"json": (plain(path)), "equals": value})
            }
            _ => return Ok(None),
        };
        self.rule(&list.holding(&rule), false).map(Some)
    }
}

/// Refuses `changed` in a `ready` or `live` list, unless the check has a `failAfter`.
fn require_fail_after(check: &Field, lists: &Lists) -> Read<()> {
    for probe in [Probe::Live, Probe::Ready] {
        if let Some(List::Own(rules)) = &lists.probes[probe]
            && rules.iter().any(Rule::has_changed)
            && check.read("failAfter", Field::duration)?.is_none_or(|time| time.is_zero())
        {
            return check.require(probe.name())?.refuse(
                "changed needs failAfter, or two fetches in quick succession would fail an app that works; set it to longer than the longest job",
            );
        }
    }
    Ok(())
}

/// Whether a list is written as `false`.
pub(crate) fn is_turned_off(list: &Field) -> bool {
    list.boolean().is_ok_and(|is_on| !is_on)
}

/// Whether a rule is, or holds, a `status` rule outside any `not`.
fn decides_status(rule: &Node) -> bool {
    let parts = rule.get("any").or(rule.get("all")).map(Node::items).unwrap_or_default();
    rule.get("status").is_some() || parts.iter().any(decides_status)
}

/// Text that a rule's label shows without quotes.
fn plain(text: &str) -> Node {
    Node::at_line(0, Value::Scalar(Scalar { text: text.into(), kind: Kind::Plain }))
}
