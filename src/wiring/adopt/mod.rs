//! Turns a workload's own probes into a config. A probe that is not fully understood stays as it is.
//!
//! A command is never run. It is followed once for each way that its servers and files could
//! answer, and translated only if some checks give its verdict on every one of those paths.

mod conclude;
mod container;
mod draft;
mod environment;
pub(super) mod habits;
mod kubelet;
mod programs;
mod shell;
mod syntax;
mod text;
mod trial;

use super::contract::conventions::probe_field;
use super::objects::adoption::{Adoption, Fate};
use super::objects::catalog::Catalog;
use super::objects::object::name_of;
use super::objects::workload::Workload;
use crate::config::{self, Env, recipes};
use crate::rules::verdict::Probe;
use crate::support::text::one_line;
use crate::yaml::Node;
use container::Container;
use draft::Draft;

/// The error says what is not understood.
type Understood<T> = Result<T, String>;

const MESSAGE_WIDTH: usize = 200;
const LAXER_LIVENESS: &str =
    "liveness now passes on a database's error, or when the sidecar cannot tell";

/// With `only`, the other containers are not looked at.
pub(super) fn adopt<'a>(
    workload: Workload<'a>,
    catalog: &'a Catalog<'a>,
    only: Option<&str>,
) -> Adoption {
    let mut draft = Draft::default();
    let name = one_line(&workload.object.to_string(), MESSAGE_WIDTH);
    let mut adoption =
        Adoption { workload: name, config: None, probes: Vec::new(), notes: Vec::new() };
    for node in
        workload.containers().iter().filter(|node| only.is_none_or(|only| name_of(node) == only))
    {
        let container = Container { node, workload, catalog };
        for probe in Probe::ALL {
            let written = node.at(&[probe_field(probe)]);
            if written.entries().next().is_some() {
                let checks = adoption
                    .translate(container, probe, written, &mut draft)
                    .map_err(|why| printable(&why));
                adoption.probes.push(Fate { container: printable(name_of(node)), probe, checks });
            }
        }
    }
    adoption.config = draft.write(workload.containers().len() > 1);
    adoption
}

impl Adoption {
    fn translate(
        &mut self,
        container: Container,
        probe: Probe,
        written: &Node,
        draft: &mut Draft,
    ) -> Understood<Vec<String>> {
        let kubelet::Translation { questions, original, caveats } =
            kubelet::translate(container, probe, written)?;
        let add_to = |draft: &mut Draft| -> Vec<_> {
            questions
                .iter()
                .map(|question| {
                    draft.add(name_of(container.node), probe, &original, question.clone())
                })
                .collect()
        };
        let mut alone = Draft::default();
        add_to(&mut alone);
        if let Err(problems) =
            config::parse(&alone.write(false).unwrap_or_default(), Env::LeaveUnresolved)
        {
            let first =
                problems.first().map(|problem| problem.message.as_str()).unwrap_or_default();
            return Err(format!("no config can say that: {first}"));
        }
        caveats.into_iter().for_each(|caveat| self.note(caveat.into()));
        if probe == Probe::Live {
            self.note(LAXER_LIVENESS.into());
        }
        let reads_the_answer = |rule: &Node| rule.get("status").is_none();
        if probe == Probe::Ready
            && !questions.iter().flat_map(|question| &question.rules).any(reads_the_answer)
            && let Some(recipe) = recipe_for(container, &original)
        {
            self.note(format!("the recipe {recipe} reads what the app says, and may judge it better: probeshim recipes {recipe}"));
        }
        Ok(add_to(draft))
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}

/// By the image's name, or by a path that only one kind of app has.
fn recipe_for(container: Container, original: &str) -> Option<&'static str> {
    let image = container.image().rsplit('/').next()?.split([':', '@']).next()?;
    let name = match image {
        _ if original.contains("/actuator/") => "spring-boot",
        "valkey" | "keydb" => "redis",
        "jira-software" | "jira-core" => "jira",
        _ => image,
    };
    recipes::ALL.iter().map(|recipe| recipe.name).find(|recipe| *recipe == name)
}

fn printable(text: &str) -> String {
    one_line(&text.replace(text::is_symbol, "…"), MESSAGE_WIDTH)
}
