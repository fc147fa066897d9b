//! Turns a workload's own probes into a config. A probe that is not fully understood stays as it is.
//!
//! A command is never run. `syntax` parses it, and `shell` and `programs` model what it would do.
//! `simulation` follows it once for each way that its servers and files could answer. `derive`
//! then translates it, but only if some checks give its verdict on every one of those paths.

mod container;
mod deciding_command;
mod derive;
mod draft;
mod environment;
pub(super) mod flaws;
mod kubelet;
mod programs;
mod reason;
mod shell;
mod simulation;
mod symbols;
mod syntax;

use super::objects::adoption::{Adoption, Fate};
use super::objects::catalog::Catalog;
use super::objects::probes::Probes;
use super::objects::views::ProbeSpec;
use super::objects::workload::Workload;
use crate::config::{self, Env, recipes};
use crate::rules::verdict::Probe;
use crate::support::text::one_line;
use crate::yaml::Node;
use container::ProbedContainer;
use draft::Draft;
use reason::OrReason;

/// The most characters of a name or a reason that are shown.
const MESSAGE_WIDTH: usize = 200;

/// Translates a workload's probes. With `only`, it looks at just the container of that name.
pub(super) fn adopt<'a>(
    workload: Workload<'a>,
    catalog: &'a Catalog<'a>,
    only: Option<&str>,
) -> Adoption {
    let mut draft = Draft::default();
    let name = one_line(&workload.object.to_string(), MESSAGE_WIDTH);
    let mut adoption = Adoption {
        workload: name,
        config: None,
        probes: Vec::new(),
        moved: Probes::All,
        notes: Vec::new(),
    };
    let containers = workload.pod_spec().containers();
    for spec in containers.iter().filter(|spec| only.is_none_or(|name| spec.name() == name)) {
        let container = ProbedContainer { spec, workload, catalog };
        for probe in Probe::ALL {
            let written = spec.probe(probe);
            if !written.is_empty() {
                let checks = adoption.translate(container, probe, written, &mut draft);
                let checks = checks.map_err(|why| printable(&why));
                adoption.probes.push(Fate { container: printable(spec.name()), probe, checks });
            }
        }
    }
    adoption.config = draft.write(containers.len() > 1);
    adoption
}

impl Adoption {
    /// Adds the checks for one probe to `draft`, and its notes to this report. Returns the checks'
    /// names.
    fn translate(
        &mut self,
        container: ProbedContainer,
        probe: Probe,
        written: ProbeSpec,
        draft: &mut Draft,
    ) -> OrReason<Vec<String>> {
        if let Some(key) = written.unknown_key() {
            return Err(format!("the probe has the key {key}, which probeshim does not know"));
        }
        let kubelet::Translation { checks, original, caveats } =
            kubelet::translate(container, probe, written)?;
        let add_to = |draft: &mut Draft| -> Vec<_> {
            checks
                .iter()
                .map(|proposed| {
                    draft.add(container.spec.name(), probe, &original, proposed.clone())
                })
                .collect()
        };
        // The checks are first loaded alone, so that one bad probe cannot spoil the whole config.
        let mut alone = Draft::default();
        add_to(&mut alone);
        if let Err(problems) =
            config::parse(&alone.write(false).unwrap_or_default(), Env::LeaveUnresolved)
        {
            let first =
                problems.first().map(|problem| problem.message.as_str()).unwrap_or_default();
            return Err(format!("the translated check would not load: {first}"));
        }
        for caveat in caveats {
            self.note(caveat.into());
        }
        let reads_the_answer =
            |rule: &Node| rule.get("status").is_none() && *rule != derive::is_no_redirect();
        if probe == Probe::Ready
            && !checks.iter().flat_map(|proposed| &proposed.rules).any(reads_the_answer)
            && let Some(recipe) = recipe_for(container, &original)
        {
            self.note(format!("the recipe {recipe} reads the app's own status, and may be a better check; see probeshim recipes {recipe}"));
        }
        Ok(add_to(draft))
    }

    /// Adds a note for the user, once.
    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// The recipe that probably suits a container, going by its image's name or by a path that only one
/// kind of app has.
fn recipe_for(container: ProbedContainer, original: &str) -> Option<&'static str> {
    let image = container.image_name().split([':', '@']).next()?;
    let name = match image {
        _ if original.contains("/actuator/") => "spring-boot",
        "valkey" | "keydb" => "redis",
        "jira-software" | "jira-core" => "jira",
        _ => image,
    };
    recipes::ALL.iter().map(|recipe| recipe.name).find(|recipe| *recipe == name)
}

/// `text` on one line, with `…` for each part that is known only in the pod.
fn printable(text: &str) -> String {
    one_line(&text.replace(symbols::is_symbol, "…"), MESSAGE_WIDTH)
}
