//! Collects what lint finds.

use indexmap::IndexSet;

use super::field::{Field, Location};
use crate::support::text::one_line;

/// The most characters that a consequence or a fix is printed with.
const MAX_WIDTH: usize = 1000;

/// How serious a finding is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Level {
    /// It breaks something.
    Mistake,
    /// It is a risk that someone may have chosen, or something that lint could not see.
    Note,
}

/// One thing that is wrong or doubtful in the manifests. Its text is safe to print.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Finding {
    /// The name of the rule that found it.
    pub rule: &'static str,
    pub level: Level,
    pub location: Location,
    /// What goes wrong because of it.
    pub consequence: String,
    /// What the user should change.
    pub fix: String,
}

impl Finding {
    pub(crate) fn is_mistake(&self) -> bool {
        self.level == Level::Mistake
    }
}

/// The findings so far, in the order in which they were made.
#[derive(Default)]
pub(crate) struct Report {
    /// The rule that new findings are filed under.
    rule: &'static str,
    /// This is a set because a Service is visited once for each workload that it selects.
    findings: IndexSet<Finding>,
}

impl Report {
    /// Files the findings from now on under this rule.
    pub(crate) fn under(&mut self, rule: &'static str) -> &mut Self {
        self.rule = rule;
        self
    }

    pub(crate) fn mistake(
        &mut self,
        field: &Field,
        consequence: impl AsRef<str>,
        fix: impl AsRef<str>,
    ) {
        self.add(Level::Mistake, field, consequence.as_ref(), fix.as_ref());
    }

    pub(crate) fn note(
        &mut self,
        field: &Field,
        consequence: impl AsRef<str>,
        fix: impl AsRef<str>,
    ) {
        self.add(Level::Note, field, consequence.as_ref(), fix.as_ref());
    }

    pub(crate) fn add(&mut self, level: Level, field: &Field, consequence: &str, fix: &str) {
        self.findings.insert(Finding {
            rule: self.rule,
            level,
            location: field.location(),
            consequence: one_line(consequence, MAX_WIDTH),
            fix: one_line(fix, MAX_WIDTH),
        });
    }

    pub(crate) fn into_findings(self) -> Vec<Finding> {
        self.findings.into_iter().collect()
    }
}
