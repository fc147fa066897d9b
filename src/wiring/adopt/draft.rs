//! The config that translated probes add up to.

use std::time::Duration;

use super::conclude::Question;
use super::trial::Source;
use crate::rules::verdict::{PerProbe, Probe};
use crate::support::text::one_line;
use crate::wiring::contract::conventions::probe_field;
use crate::yaml::{self, Node, node};

const COMMENT_WIDTH: usize = 400;
const HEADING: &str = "# Adopted from the workload's own probes.\n";

#[derive(Default)]
pub struct Draft {
    checks: Vec<Check>,
}

struct Check {
    name: String,
    container: String,
    source: Source,
    timeout: Duration,
    lists: PerProbe<Option<Vec<Node>>>,
    comments: Vec<String>,
}

impl Draft {
    /// Returns the check's name. Probes that ask the same source share a check.
    pub fn add(
        &mut self,
        container: &str,
        probe: Probe,
        original: &str,
        question: Question,
    ) -> String {
        let Question { source, timeout, rules } = question;
        let fits = |check: &Check| {
            check.container == container
                && check.source == source
                && check.timeout == timeout
                && check.lists[probe].is_none()
        };
        let index = self.checks.iter().rposition(fits).unwrap_or_else(|| {
            let name = self.free_name(container, probe);
            self.checks.push(Check {
                name,
                container: container.into(),
                source,
                timeout,
                lists: PerProbe::default(),
                comments: Vec::new(),
            });
            self.checks.len() - 1
        });
        let check = &mut self.checks[index];
        check.lists[probe] = Some(rules);
        check.comments.push(format!(
            "{}: {}",
            probe_field(probe),
            one_line(original, COMMENT_WIDTH)
        ));
        check.name.clone()
    }

    fn free_name(&self, container: &str, probe: Probe) -> String {
        let is_free = |name: &String| self.checks.iter().all(|check| check.name != *name);
        let base = if probe == Probe::Ready {
            container.into()
        } else {
            format!("{container}-{}", probe.name())
        };
        let numbered = (2..=self.checks.len() + 2).map(|number| format!("{base}-{number}"));
        [container.into(), base.clone()]
            .into_iter()
            .chain(numbered)
            .find(is_free)
            .unwrap_or_default()
    }

    /// `None` if there is no check.
    pub fn write(&self, names_containers: bool) -> Option<String> {
        let checks =
            self.checks.iter().map(|check| (check.name.as_str(), check.to_node(names_containers)));
        (!self.checks.is_empty()).then(|| {
            HEADING.to_owned() + &yaml::write_with_comments(&node!({"checks": (Node::map(checks))}))
        })
    }
}

impl Check {
    fn to_node(&self, names_container: bool) -> Node {
        let mut check = Node::map([]);
        if names_container {
            check.set("container", &*self.container);
        }
        let (kind, keys) = &self.source;
        match keys.entries().collect::<Vec<_>>()[..] {
            [("url" | "address" | "path", only)] => check.set(kind, only),
            _ => check.set(kind, keys),
        }
        check.set("timeout", humantime::format_duration(self.timeout).to_string());
        for probe in Probe::ALL {
            match &self.lists[probe] {
                Some(rules) => check.set(probe.name(), Node::list(rules)),
                // Left out, each would default to the `live` list.
                None if self.lists[Probe::Live].is_some() || probe == Probe::Ready => {
                    check.set(probe.name(), false)
                }
                None => {}
            }
        }
        self.comments.iter().for_each(|comment| check.add_comment(comment));
        check
    }
}
