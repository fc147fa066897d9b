//! Findings, and the fields that they point at.

use std::fmt::{self, Write};

use indexmap::IndexSet;

use crate::support::text::one_line;
use crate::wiring::objects::object::{ANNOTATIONS, Object, Step, name_of};
use crate::wiring::objects::workload::Workload;
use crate::yaml::Node;

const WIDTH: usize = 1000;

/// Its text is safe to print.
#[derive(PartialEq, Eq, Hash)]
pub struct Finding {
    pub rule: &'static str,
    /// Otherwise it is a note: something that may be meant, or that lint could not see.
    pub is_mistake: bool,
    pub place: Location,
    pub consequence: String,
    pub fix: String,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub object: String,
    pub field: String,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, line, object, field } = self;
        write!(f, "{file}:{line}: {object}: {field}")
    }
}

/// A field of an object. Its node is null if the field is missing.
#[derive(Clone)]
pub struct Field<'a> {
    object: &'a Object<'a>,
    path: String,
    pub node: &'a Node,
    /// The node, or the innermost one around it that exists.
    nearest: &'a Node,
}

impl<'a> Field<'a> {
    pub fn of(object: &'a Object<'a>) -> Self {
        Self { object, path: String::new(), node: object.node, nearest: object.node }
    }

    pub fn template_of(workload: Workload<'a>) -> Self {
        workload.template_path.iter().fold(Self::of(workload.object), |field, step| match *step {
            Step::Key(key) => field.at(&[key]),
            Step::Item(index) => field.items().nth(index).unwrap_or(field),
        })
    }

    pub fn pod_of(workload: Workload<'a>) -> Self {
        Self::template_of(workload).at(&["spec"])
    }

    pub fn at(&self, keys: &[&str]) -> Self {
        let mut field = self.clone();
        for key in keys {
            _ = if key.contains('.') {
                write!(field.path, "[{key}]")
            } else {
                write!(field.path, ".{key}")
            };
            field.nearest = field.node.get(key).unwrap_or(field.nearest);
            field.node = field.node.at(&[key]);
        }
        field
    }

    pub fn annotation(&self, key: &str) -> Self {
        self.at(&ANNOTATIONS).at(&[key])
    }

    /// The items of a list. Their paths show their names, or else their indexes.
    pub fn items(&self) -> impl Iterator<Item = Self> + use<'a> {
        let (object, list) = (self.object, self.path.clone());
        self.node.items().iter().enumerate().map(move |(index, node)| {
            let path = match name_of(node) {
                "" => format!("{list}[{index}]"),
                name => format!("{list}[{name}]"),
            };
            Self { object, path, node, nearest: node }
        })
    }
}

#[derive(Default)]
pub struct Report {
    rule: &'static str,
    /// A set, because a Service is visited once for each workload that it selects.
    findings: IndexSet<Finding>,
}

impl Report {
    pub fn under(&mut self, rule: &'static str) -> &mut Self {
        self.rule = rule;
        self
    }

    pub fn mistake(&mut self, field: &Field, consequence: impl AsRef<str>, fix: impl AsRef<str>) {
        self.add(true, field, consequence.as_ref(), fix.as_ref());
    }

    pub fn note(&mut self, field: &Field, consequence: impl AsRef<str>, fix: impl AsRef<str>) {
        self.add(false, field, consequence.as_ref(), fix.as_ref());
    }

    fn add(
        &mut self,
        is_mistake: bool,
        Field { object, path, nearest, .. }: &Field,
        consequence: &str,
        fix: &str,
    ) {
        let (file, line) = object.file_and_line(nearest);
        let [file, object, field, consequence, fix] =
            [file, &object.to_string(), path.trim_start_matches('.'), consequence, fix]
                .map(|text| one_line(text, WIDTH));
        let place = Location { file, line, object, field };
        self.findings.insert(Finding { rule: self.rule, is_mistake, place, consequence, fix });
    }

    pub fn into_findings(self) -> Vec<Finding> {
        self.findings.into_iter().collect()
    }
}
