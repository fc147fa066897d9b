//! `probeshim lint`

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::json;

use super::{command_line, read};
use crate::cli::config_args::ConfigFile;
use crate::cli::output::{self, BAD, DOUBTFUL, FAINT, GOOD, paint};
use crate::cli::{Error, VerbResult};
use crate::config::Env;
use crate::support::text::counted;
use crate::wiring::lint::{self, Finding, Linted};

#[derive(clap::Args)]
pub struct Args {
    /// Manifests, read as one set; - is stdin
    #[arg(value_name = "FILE", default_value = read::STDIN)]
    files: Vec<PathBuf>,
    /// Leave out a rule's findings
    #[arg(long, value_name = "RULE", value_delimiter = ',', hide_possible_values = true,
        value_parser = clap::builder::PossibleValuesParser::new(lint::rule_names()))]
    ignore: Vec<String>,
    /// Exit with 1 on a note too
    #[arg(long)]
    strict: bool,
    /// How the findings are written
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: &Args, file: &ConfigFile) -> VerbResult {
    let fallback = file.0.is_some().then(|| file.read()).transpose()?;
    fallback.as_ref().map(|text| text.parse(Env::LeaveUnresolved)).transpose()?;
    let inputs: Vec<_> =
        args.files.iter().map(|path| read::file(path)).collect::<Result<_, _>>()?;
    let documents = read::parse(&inputs)?;
    let objects = documents.objects();
    // Otherwise a pipe whose first command failed would pass.
    if objects.iter().all(|object| object.kind.is_empty()) {
        return Err(Error::Usage("the input holds no Kubernetes object".into()));
    }
    let mut linted = lint::lint(&objects, fallback.as_ref(), &command_line::parser(), |_| true);
    linted.findings.retain(|finding| !args.ignore.iter().any(|rule| rule == finding.rule));
    let (mistakes, notes) = counts(&linted);
    output::line(match args.format {
        Format::Text => as_text(&linted),
        Format::Json => as_json(&linted),
    });
    Ok(mistakes == 0 && (notes == 0 || !args.strict))
}

/// Of mistakes, and of notes.
fn counts(linted: &Linted) -> (usize, usize) {
    let mistakes = linted.findings.iter().filter(|finding| finding.is_mistake).count();
    (mistakes, linted.findings.len() - mistakes)
}

fn level(finding: &Finding) -> &'static str {
    if finding.is_mistake { "mistake" } else { "note" }
}

fn as_text(linted: &Linted) -> String {
    let mut text = String::new();
    for finding @ Finding { rule, place, consequence, fix, .. } in &linted.findings {
        let level = paint(if finding.is_mistake { BAD } else { DOUBTFUL }.bold(), level(finding));
        let rule = paint(FAINT, format_args!("[{rule}]"));
        _ = writeln!(text, "{place}\n  {level} {rule}: {consequence}\n  fix: {fix}\n");
    }
    let (mistakes, notes) = counts(linted);
    let verdict = match mistakes {
        0 => paint(GOOD.bold(), "no mistakes"),
        count => paint(BAD.bold(), counted(count, "mistake")),
    };
    _ = write!(text, "{verdict}: {} with the sidecar", counted(linted.wired, "workload"));
    if linted.plain > 0 {
        _ = write!(text, ", {} without", linted.plain);
    }
    if notes > 0 {
        _ = write!(text, "; {}", counted(notes, "note"));
    }
    text
}

fn as_json(linted: &Linted) -> String {
    let entry = |finding: &Finding| {
        let Finding { rule, place, consequence, fix, .. } = finding;
        json!({
            "level": level(finding),
            "rule": rule,
            "file": place.file,
            "line": place.line,
            "object": place.object,
            "field": place.field,
            "consequence": consequence,
            "fix": fix,
        })
    };
    let (mistakes, notes) = counts(linted);
    let report = json!({
        "findings": linted.findings.iter().map(entry).collect::<Vec<_>>(),
        "mistakes": mistakes,
        "notes": notes,
        "workloads": {"withSidecar": linted.wired, "withoutSidecar": linted.plain},
    });
    format!("{report:#}")
}
