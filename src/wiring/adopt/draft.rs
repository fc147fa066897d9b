//! Collects the checks of a workload's translated probes, names them, and writes them as a config.

use std::time::Duration;

use super::derive::ProposedCheck;
use super::simulation::Source;
use crate::rules::verdict::{PerProbe, Probe};
use crate::support::text::one_line;
use crate::wiring::objects::views::probe_field;
use crate::yaml::{self, Node, node};

/// How much of a probe's command is quoted in the comment above its check.
const COMMENT_WIDTH: usize = 400;
const HEADING: &str = "# Adopted from the workload's own probes.\n";

/// The config that is being put together.
#[derive(Default)]
pub(crate) struct Draft {
    checks: Vec<Check>,
}

/// One check of the config.
struct Check {
    name: String,
    container: String,
    source: Source,
    timeout: Duration,
    /// The rules for each kind of probe that the check stands for.
    lists: PerProbe<Option<Vec<Node>>>,
    /// The probes that it came from, one line each.
    comments: Vec<String>,
}

impl Draft {
    /// Adds a check for one probe, which `original` describes, and returns its name. Probes of one
    /// container that ask the same source share a check.
    pub(crate) fn add(
        &mut self,
        container: &str,
        probe: Probe,
        original: &str,
        proposed: ProposedCheck,
    ) -> String {
        let ProposedCheck { source, timeout, rules } = proposed;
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

    /// The first of `app`, `app-live`, `app-live-2` and so on that no check has.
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

    /// The config's text, or `None` if there is no check. With `names_containers`, each check has a
    /// `container` key.
    pub(crate) fn write(&self, names_containers: bool) -> Option<String> {
        let checks =
            self.checks.iter().map(|check| (check.name.as_str(), check.to_node(names_containers)));
        (!self.checks.is_empty()).then(|| {
            HEADING.to_owned() + &yaml::write_with_comments(&node!({"checks": (Node::map(checks))}))
        })
    }
}

impl Check {
    /// The check as a config has it, in the short form where its source has one.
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
                // A list that is left out would get a default, so it is turned off.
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
