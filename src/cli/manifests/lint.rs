//! `probeshim lint`: reads manifests, runs the rules, and prints the findings as text or JSON.

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::json;

use super::{command_line, read};
use crate::cli::config_args::ConfigFile;
use crate::cli::output::{self, BAD, DOUBTFUL, FAINT, GOOD, paint};
use crate::cli::{Error, VerbResult};
use crate::config::Env;
use crate::support::text::counted;
use crate::wiring::lint::{self, Finding, Level, Linted};

#[derive(clap::Args)]
pub(crate) struct Args {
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

/// Passes if there is no mistake and, with `--strict`, no note either.
pub(crate) fn run(args: &Args, file: &ConfigFile) -> VerbResult {
    let fallback = if file.0.is_some() { Some(file.read()?) } else { None };
    if let Some(text) = &fallback {
        // A broken `-c` is the user's error, and no finding about the manifests.
        text.parse(Env::LeaveUnresolved)?;
    }
    let inputs: Vec<_> =
        args.files.iter().map(|path| read::file(path)).collect::<Result<_, _>>()?;
    let documents = read::parse(&inputs)?;
    let objects = documents.objects();
    // Empty input is an error, so that a pipe whose first command failed does not pass.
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

/// Returns the number of mistakes and the number of notes.
fn counts(linted: &Linted) -> (usize, usize) {
    let mistakes = linted.findings.iter().filter(|finding| finding.is_mistake()).count();
    (mistakes, linted.findings.len() - mistakes)
}

fn level_name(level: Level) -> &'static str {
    match level {
        Level::Mistake => "mistake",
        Level::Note => "note",
    }
}

/// Writes three lines for each finding, and then a summary.
fn as_text(linted: &Linted) -> String {
    let mut text = String::new();
    for Finding { rule, level, location, consequence, fix } in &linted.findings {
        let colour = match level {
            Level::Mistake => BAD,
            Level::Note => DOUBTFUL,
        };
        let level = paint(colour.bold(), level_name(*level));
        let rule = paint(FAINT, format_args!("[{rule}]"));
        _ = writeln!(text, "{location}\n  {level} {rule}: {consequence}\n  fix: {fix}\n");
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

/// Writes one JSON object, in the form that docs/lint.md describes.
fn as_json(linted: &Linted) -> String {
    let entry = |finding: &Finding| {
        let Finding { rule, level, location, consequence, fix } = finding;
        json!({
            "level": level_name(*level),
            "rule": rule,
            "file": location.file,
            "line": location.line,
            "object": location.object,
            "field": location.field,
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
