//! `probeshim inject`: reads manifests on stdin, and prints them with the sidecar wired in.

use std::path::Path;

use indexmap::IndexSet;

use super::inject_args::{InjectArgs, Output};
use super::{adopt, command_line, krm, read};
use crate::cli::config_args::ConfigFile;
use crate::cli::{Error, VerbResult, output};
use crate::config::load::ConfigText;
use crate::wiring::lint::{self, Finding};
use crate::wiring::{self, Documents, Options};

pub(crate) fn run(args: &InjectArgs, file: &ConfigFile) -> VerbResult {
    let url_is_a_file = args.wiring.url().is_some_and(|url| Path::new(url).is_file());
    if url_is_a_file || args.filename.is_some() {
        let why = "manifests go on stdin, as in `probeshim inject < FILE`; a config is -c FILE";
        return Err(Error::Usage(why.into()));
    }
    // A bad config is reported before anything waits for stdin.
    let config = args.wiring.config(file)?;
    let input = read::stdin()?;
    let mut documents = read::parse(&input)?;
    let settings = documents.function_config().map(krm::settings).transpose()?.flatten();
    let patch = match settings {
        // As a KRM function, it takes its flags from the input.
        Some(function) => {
            wire(&function.args, function.config.or(config).as_ref(), &mut documents)?
        }
        None => wire(args, config.as_ref(), &mut documents)?,
    };
    output::data(patch.unwrap_or_else(|| documents.write()).as_bytes())
}

/// Wires the documents, and prints the warnings. Returns the Kustomize component, if that was asked for.
fn wire(
    args: &InjectArgs,
    config: Option<&ConfigText>,
    documents: &mut Documents,
) -> Result<Option<String>, Error> {
    let options = Options {
        workloads: args.workload.clone(),
        namespace: args.namespace.clone(),
        ..args.wiring.options()
    };
    let objects = documents.objects();
    let plan = wiring::plan(&objects, config, &options)?;
    let patch = (args.output == Output::Patch).then(|| wiring::component(&objects, &plan.changes));
    documents.apply(plan.changes);
    plan.warnings.iter().for_each(|warning| output::warning(warning));
    if !plan.workloads.is_empty() {
        warn_of_mistakes(documents, &plan.workloads);
    }
    plan.notes.iter().for_each(|note| output::note(format_args!("note: {note}")));
    adopt::report(&plan.adoptions);
    Ok(patch)
}

/// Lints the wired workloads, and warns of what is left for the user to do, such as a balancer that
/// this run was not told about.
fn warn_of_mistakes(documents: &Documents, workloads: &IndexSet<String>) {
    let is_wired = |object: &wiring::Object| {
        !object.templates.is_empty() && workloads.contains(&object.to_string())
    };
    let left = lint::lint(&documents.objects(), None, &command_line::parser(), is_wired).findings;
    // The plan has warned of unknown annotations already.
    let is_news = |found: &&Finding| found.is_mistake() && found.rule != lint::annotations::RULE;
    for Finding { location, consequence, fix, .. } in left.iter().filter(is_news) {
        output::warning(&format!("{location}: {consequence}; {fix}"));
    }
}
