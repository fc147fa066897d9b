//! Reads the annotations with which a pod or a Namespace chooses its wiring, and finds mistakes in them.

use super::conventions::*;
use super::image_reference::parse_image;
use super::resources::Resources;
use crate::config::load::ConfigText;
use crate::config::{Config, Env, recipes};
use crate::support::spelling;
use crate::support::text::one_line;
use crate::wiring::objects::probes::Probes;
use crate::wiring::objects::views::StringMap;
use crate::yaml::{self, Node, node};

/// How the name of each of probeshim's annotations starts.
const PREFIX: &str = "probeshim/";
/// How many unknown annotations of one object get a warning.
pub(crate) const MOST_WARNINGS: usize = 10;
/// What users may write on a Namespace, and on a pod too.
const FOR_BOTH: [&str; 4] =
    [CONFIG_ANNOTATION, PROBES_ANNOTATION, IMAGE_ANNOTATION, RESOURCES_ANNOTATION];
/// What users may write only on a pod.
const FOR_PODS: [&str; 2] = [RECIPE_ANNOTATION, MOUNTED_ANNOTATION];
/// What probeshim itself writes on a pod.
const WRITTEN: [&str; 5] = [
    RECORD_ANNOTATION,
    CONFIG_FROM_ANNOTATION,
    DIGEST_ANNOTATION,
    WARNINGS_ANNOTATION,
    NOT_WIRED_ANNOTATION,
];

/// What the annotations are on.
#[derive(Clone, Copy, PartialEq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Holder {
    /// A pod, or a workload's pod template.
    Pod,
    Namespace,
}

/// An annotation that cannot be used.
#[derive(PartialEq)]
pub(crate) struct Mistake {
    pub annotation: String,
    /// It names the annotation, and is safe to print. A config gets a line for each problem.
    pub why: String,
}

impl Mistake {
    fn new(annotation: &str, why: impl std::fmt::Display) -> Self {
        Self { annotation: annotation.into(), why: one_line(&format!("{annotation}: {why}"), 1000) }
    }
}

/// What the annotations of a pod or a Namespace choose.
#[derive(Clone, Default)]
pub(crate) struct Choices {
    pub config: Option<ConfigText>,
    /// The config that a recipe's name stands for.
    pub recipe: Option<ConfigText>,
    pub probes: Option<Probes>,
    pub image: Option<String>,
    pub resources: Option<Resources>,
}

impl Choices {
    /// Reads annotations. Those that are wrong are left out, and returned as mistakes.
    ///
    /// A pod's config is not loaded here, since wiring does that later.
    pub(crate) fn read(annotations: StringMap, holder: Holder) -> (Self, Vec<Mistake>) {
        let mut mistakes = Vec::new();
        let mut config = or_note(config(annotations), &mut mistakes);
        let mut recipe = None;
        if holder == Holder::Pod {
            recipe = or_note(recipe_beside(config.as_ref(), annotations), &mut mistakes);
        } else if let Some(Err(why)) = config.as_ref().map(check_defaults) {
            mistakes.push(mistake_in_config(why));
            config = None;
        }
        let choices = Self {
            config,
            recipe,
            probes: or_note(parsed(annotations, PROBES_ANNOTATION, str::parse), &mut mistakes),
            image: or_note(parsed(annotations, IMAGE_ANNOTATION, parse_image), &mut mistakes),
            resources: or_note(
                parsed(annotations, RESOURCES_ANNOTATION, str::parse),
                &mut mistakes,
            ),
        };
        (choices, mistakes)
    }
}

/// An annotation's value, or `None` if it is missing.
type Read<T> = Result<Option<T>, Mistake>;

fn or_note<T>(read: Read<T>, mistakes: &mut Vec<Mistake>) -> Option<T> {
    read.map_err(|mistake| mistakes.push(mistake)).ok().flatten()
}

fn text<'a>(annotations: StringMap<'a>, name: &str) -> Read<&'a str> {
    let Some(value) = annotations.node().get(name).filter(|value| !value.is_null()) else {
        return Ok(None);
    };
    value.as_text().map(Some).ok_or_else(|| Mistake::new(name, "it must be text; start it with |"))
}

fn parsed<T, E: std::fmt::Display>(
    annotations: StringMap,
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Read<T> {
    let value = text(annotations, name)?.map(|text| parse(text.trim()));
    value.transpose().map_err(|why| Mistake::new(name, why))
}

fn config(annotations: StringMap) -> Read<ConfigText> {
    let text = text(annotations, CONFIG_ANNOTATION)?;
    Ok(text.map(|text| ConfigText::named(CONFIG_ANNOTATION.into(), text)))
}

/// The config of the recipe that a pod names. The pod's own `config` may then have only settings.
fn recipe_beside(config: Option<&ConfigText>, annotations: StringMap) -> Read<ConfigText> {
    parsed(annotations, RECIPE_ANNOTATION, |name| {
        let name = recipes::find(name)?.name;
        if config.is_some_and(|config| !config.has_only_settings()) {
            return Err(format!("the pod has checks in {CONFIG_ANNOTATION} too; keep one"));
        }
        let checks = Node::map([(name, node!({"recipe": name}))]);
        Ok(ConfigText::named(RECIPE_ANNOTATION.into(), &yaml::write(&node!({"checks": checks}))))
    })
}

fn mistake_in_config(why: String) -> Mistake {
    Mistake { annotation: CONFIG_ANNOTATION.into(), why }
}

/// Loads a config and runs its tests.
pub(crate) fn check_config(text: &ConfigText) -> Result<(), String> {
    load_and_test(text).map(drop)
}

/// The same for the defaults of a Namespace or a fleet, which may have no checks and no credential.
pub(crate) fn check_defaults(text: &ConfigText) -> Result<(), String> {
    let config = load_and_test(text)?;
    if !config.checks.is_empty() {
        let why = "defaults take only settings, such as drain; give checks to a pod or a rule";
        return Err(format!("{}: {why}", text.name()));
    }
    match config.literal_credentials.into_iter().next() {
        Some((problem, _)) => Err(text.describe(&[problem]) + "; every pod would show it"),
        None => Ok(()),
    }
}

fn load_and_test(text: &ConfigText) -> Result<Config, String> {
    let config = text.parse(Env::LeaveUnresolved).map_err(|error| error.0)?;
    let failing = config.failing_tests();
    if failing.is_empty() { Ok(config) } else { Err(text.describe(&failing)) }
}

/// Every annotation whose value is wrong.
pub(crate) fn mistakes(annotations: StringMap, holder: Holder) -> Vec<Mistake> {
    let (choices, mut mistakes) = Choices::read(annotations, holder);
    if holder == Holder::Pod {
        let why = choices.config.and_then(|config| check_config(&config).err());
        mistakes.extend(why.map(mistake_in_config));
    }
    mistakes
}

/// Every annotation whose name looks like probeshim's, but means nothing on its holder.
pub(crate) fn unknown(annotations: StringMap, holder: Holder) -> impl Iterator<Item = Mistake> {
    let is_known = move |name: &&str| {
        FOR_BOTH.contains(name)
            || (holder == Holder::Pod && (FOR_PODS.contains(name) || WRITTEN.contains(name)))
    };
    let names = annotations.iter().map(|(name, _)| name);
    names.filter(move |name| name.starts_with(PREFIX) && !is_known(name)).map(|name| {
        let known = FOR_BOTH.iter().chain(&FOR_PODS).map(|known| &known[PREFIX.len()..]);
        let why = match spelling::nearest(&name[PREFIX.len()..], known).first() {
            _ if name == INJECT_LABEL => "it does nothing as an annotation; make it a label".into(),
            _ if FOR_PODS.contains(&name) => "it works only on a pod".into(),
            Some(meant) => format!("unknown annotation; did you mean {PREFIX}{meant}?"),
            None => "unknown annotation".into(),
        };
        Mistake::new(name, why)
    })
}
