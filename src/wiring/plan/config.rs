//! Which config a workload gets, and whether that can go into its pod.

use super::earlier::Earlier;
use super::{Request, adopting};
use crate::config::load::{CONFIG_TEXT, ConfigText};
use crate::config::{Config, Env};
use crate::wiring::contract::conventions::{CONFIG_ANNOTATION, RECIPE_ANNOTATION};
use crate::wiring::contract::{credentials, exposure, peers, recipe, variables};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::ANNOTATIONS;
use crate::wiring::objects::workload::Workload;
use crate::wiring::{Refusal, Result};
use crate::yaml::{self, Dialect, Node, node};

pub struct Chosen {
    pub text: ConfigText,
    /// Whether it is just what the workload's probes translated to.
    pub is_adopted: bool,
}

/// The one place that decides where a workload's config comes from.
pub fn choose(
    request: &Request,
    workload: &Workload,
    earlier: Option<&Earlier>,
    plan: &mut Plan,
) -> Result<Chosen> {
    let (text, is_adopted) = match (request.config, annotated(workload)?, earlier) {
        (Some(given), annotated, _) => {
            plan.warnings.extend(annotated.map(|_| {
                "its annotation names another config, which a run with no config would use instead".into()
            }));
            (given.clone(), false)
        }
        (None, Some(annotated), _) => (annotated, false),
        (None, None, Some(earlier)) if !adopting::is_renewed(request, earlier) => {
            (earlier.config(request.catalog)?, adopting::untouched(earlier).is_some())
        }
        (None, None, _) => (adopting::config(request, workload, earlier, plan)?, true),
    };
    Ok(Chosen { text, is_adopted })
}

pub fn is_annotated(workload: &Workload) -> bool {
    !matches!(annotated(workload), Ok(None))
}

fn annotated(workload: &Workload) -> Result<Option<ConfigText>> {
    let annotations = workload.template().at(&ANNOTATIONS);
    let from = |key, text: String| {
        Ok(Some(ConfigText::named(format!("{}: {key}", workload.object), &text)))
    };
    let refuse = |why: String| Err(workload.object.refusal(why).of_config());
    match [CONFIG_ANNOTATION, RECIPE_ANNOTATION]
        .map(|key| annotations.get(key).filter(|node| !node.is_null()))
    {
        [None, None] => Ok(None),
        [Some(_), Some(_)] => {
            refuse(format!("it has both {CONFIG_ANNOTATION} and {RECIPE_ANNOTATION}; keep one"))
        }
        [Some(config), None] => match config.as_text() {
            Some(text) => from(CONFIG_ANNOTATION, text.into()),
            None => {
                refuse(format!("the annotation {CONFIG_ANNOTATION} must be text; start it with |"))
            }
        },
        [None, Some(name)] => {
            match crate::config::recipes::find(name.as_text().unwrap_or_default().trim()) {
                Ok(recipe) => {
                    let checks = Node::map([(recipe.name, node!({"recipe": (recipe.name)}))]);
                    from(RECIPE_ANNOTATION, yaml::write(&node!({"checks": checks})))
                }
                Err(why) => refuse(format!("{RECIPE_ANNOTATION}: {why}")),
            }
        }
    }
}

/// Loads the chosen config, and rewrites its text if a recipe has to follow the pod.
/// `app` is the container that the user named.
pub fn load(
    request: &Request,
    workload: &Workload,
    app: Option<&Node>,
    chosen: &mut Chosen,
    plan: &mut Plan,
) -> Result<Config> {
    let Chosen { text, is_adopted } = chosen;
    let mut config = checked(text, workload, *is_adopted)?;
    // An adopted config says what the probes did, and the user has no text to correct.
    if !*is_adopted {
        plan.warnings.extend(text.describe(&config.warnings).lines().map(String::from));
    }
    text.text = text.text.replace("\r\n", "\n");
    let refuse = |why: String| workload.object.refusal(why);
    let mut tree =
        yaml::read(&text.text, Dialect::Config).map_err(|error| refuse(error.to_string()))?;
    let mut fit =
        recipe::fit(&mut tree, workload, app).map_err(|why| workload.object.refusal(why))?;
    credentials::fill(&mut tree, workload, app, request.catalog, &mut fit);
    if !fit.changes.is_empty() {
        *text = ConfigText::named(
            format!("{}: the config as fitted to the pod", workload.object),
            &yaml::write(&tree),
        );
        config = text.parse(Env::LeaveUnresolved).map_err(|error| Refusal::new(error.0))?;
    }
    plan.warnings.extend(fit.changes.into_iter().chain(fit.doubts));
    check_first_start(request, workload, &tree, plan)?;
    if !variables::fits(CONFIG_TEXT, &text.text) {
        return Err(refuse("the config is too large for a variable, which holds 128 KiB; leave out its tests and comments".into()));
    }
    Ok(config)
}

fn check_first_start(
    request: &Request,
    workload: &Workload,
    config: &Node,
    plan: &mut Plan,
) -> Result<()> {
    let Some(check) = peers::check_needing_peers(config, workload) else { return Ok(()) };
    let risk = format!("the check {check} is ready only once the pod has met its peers");
    if let Some(fix) = peers::deadlock(workload, request.catalog) {
        return Err(workload
            .object
            .refusal(format_args!("{risk}, so the first start would never end; {fix}")));
    }
    // The injector sees only the pod.
    if workload.is_owned_by(&["StatefulSet"]) {
        plan.warnings.push(format!(
            "{risk}; its StatefulSet needs podManagementPolicy: Parallel, and its Service publishNotReadyAddresses"
        ));
    }
    Ok(())
}

fn checked(text: &ConfigText, workload: &Workload, is_adopted: bool) -> Result<Config> {
    let config =
        text.parse(Env::LeaveUnresolved).map_err(|error| Refusal::lines(&error.0).of_config())?;
    let refuse = |problems, why| Refusal::lines(&format!("{}\n{why}", text.describe(problems)));
    let failing = config.failing_tests();
    if !failing.is_empty() {
        return Err(refuse(&failing, "the config fails its own tests"));
    }
    let exposed = exposure::new_credentials(&config, workload, is_adopted);
    if !exposed.is_empty() {
        return Err(refuse(
            &exposed,
            "the config goes into the pod template, where whoever can view pods could read this credential; keep it in a Secret, give it to the app's container as a variable or a file, and write ${NAME} or ${file:/path}",
        ));
    }
    Ok(config)
}
