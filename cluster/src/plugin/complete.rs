//! Shell completion. kubectl asks for it by running this program as `kubectl_complete-probeshim`.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches};
use probeshim::api::terminal::output;

use super::arguments::Cli;
use super::cluster::{self, Flags, NAMESPACE, POD};

/// The last line tells the shell whether to offer files too.
const WITH_FILES: &str = ":0";
const WITHOUT_FILES: &str = ":4";
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// The command line to complete, if this program was started for completion. Its last word may be
/// empty.
pub fn words() -> Option<Vec<OsString>> {
    let words: Vec<_> = std::env::args_os().collect();
    let program = std::path::Path::new(words.first()?).file_name()?.to_str()?;
    program.starts_with("kubectl_complete").then_some(words)
}

/// Prints the candidates for the last word, one to a line: names from the cluster, or else verbs
/// and flags.
pub async fn run(mut words: Vec<OsString>) -> Result<()> {
    if words.len() == 1 {
        words.push(OsString::new());
    }
    let last = words.len() - 1;
    let typed = words[last].to_string_lossy().into_owned();
    let names = tokio::time::timeout(LOOKUP_TIMEOUT, names(&words[..last], &typed)).await;
    let mut found = match names {
        Ok(Ok(Some(names))) => names,
        _ => {
            let all = clap_complete::engine::complete(&mut Cli::command(), words, last, None);
            all.unwrap_or_default()
                .iter()
                .map(|it| it.get_value().to_string_lossy().into())
                .collect()
        }
    };
    found.retain(|word| word.starts_with(&typed));
    found.iter().for_each(output::line);
    output::line(if found.is_empty() { WITH_FILES } else { WITHOUT_FILES });
    Ok(())
}

/// The names of the namespaces, pods or workloads, if one of those belongs after the words
/// `before`.
async fn names(before: &[OsString], typed: &str) -> Result<Option<Vec<String>>> {
    let wants_namespace = before.last().is_some_and(|word| word == "-n" || word == "--namespace");
    // Parsing the line with a `?` for the word being typed shows which argument that word is.
    let words = before.iter().cloned().chain(["?".into()]);
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(words)?;
    let is_next = |id| {
        let given =
            matches.subcommand().and_then(|(_, verb)| verb.try_get_one::<String>(id).ok()?);
        !typed.starts_with('-') && given.is_some_and(|word| word == "?")
    };
    let (kind, prefix) = if wants_namespace {
        (NAMESPACE, String::new())
    } else if is_next("pod") {
        (POD, String::new())
    } else if let Some((kind, _)) = typed.split_once('/')
        && is_next("workload")
    {
        (super::rewire::target::workload_kind(kind)?, format!("{kind}/"))
    } else {
        return Ok(None);
    };
    let cluster = Flags::from_arg_matches(&matches)?.connect().await?;
    let namespace = (!wants_namespace).then_some(&*cluster.namespace);
    let all = cluster.list(kind, namespace, Default::default(), |_| true).await?;
    Ok(Some(all.iter().map(|object| format!("{prefix}{}", cluster::name(object))).collect()))
}
