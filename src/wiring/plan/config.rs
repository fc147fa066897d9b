//! Chooses a workload's config, loads it, and refuses one that cannot go into the pod.

use super::adopting;
use super::earlier::Earlier;
use super::request::Request;
use crate::config::load::{CONFIG_TEXT, ConfigText};
use crate::config::{Config, Env};
use crate::wiring::contract::conventions::{CONFIG_ANNOTATION, RECIPE_ANNOTATION};
use crate::wiring::contract::{credentials, exposure, peers, recipe, variables};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::views::Container;
use crate::wiring::objects::workload::Workload;
use crate::wiring::{Refusal, Result};
use crate::yaml::{self, Dialect, Node, node};

/// The text of the config that a workload gets.
pub(crate) struct ChosenConfig {
    pub text: ConfigText,
    /// Whether it is just what the workload's probes translated to.
    pub is_adopted: bool,
    /// Whether the user asked for a drain, by giving checks or a `drain` key for this workload.
    pub asks_for_drain: bool,
}

/// Decides where a workload's config comes from. The first of these wins: the caller, the pod's
/// annotation, the sidecar that the pod has already, and the pod's probes.
pub(crate) fn choose(
    request: &Request,
    workload: &Workload,
    earlier: Option<&Earlier>,
    plan: &mut Plan,
) -> Result<ChosenConfig> {
    let annotated = from_annotations(workload)?;
    if request.config.is_some() && annotated.is_some() {
        plan.warnings.push(
            "its annotation names another config, which a run with no config would use instead"
                .into(),
        );
    }
    if let Some(text) = request.config.cloned().or(annotated) {
        return Ok(ChosenConfig { text, is_adopted: false, asks_for_drain: true });
    }
    if let Some(earlier) = earlier.filter(|it| !adopting::must_adopt_again(request, it)) {
        let text = earlier.config(request.catalog)?;
        let is_adopted = adopting::has_adopted_config(earlier);
        return Ok(ChosenConfig { text, is_adopted, asks_for_drain: !is_adopted });
    }
    let text = adopting::config(request, workload, earlier, plan)?;
    Ok(ChosenConfig { text, is_adopted: true, asks_for_drain: false })
}

/// Whether the pod has an annotation with a config or a recipe, even a wrong one.
pub(crate) fn is_annotated(workload: &Workload) -> bool {
    !matches!(from_annotations(workload), Ok(None))
}

/// The config that the pod's annotations give, as its text or as a recipe's name.
fn from_annotations(workload: &Workload) -> Result<Option<ConfigText>> {
    let annotations = workload.pod_template().annotations().node();
    let annotation = |key| annotations.get(key).filter(|value| !value.is_null());
    let refusal = |why: String| workload.object.refusal(why).of_config();
    let (key, text) = match (annotation(CONFIG_ANNOTATION), annotation(RECIPE_ANNOTATION)) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => {
            let why = format!("it has both {CONFIG_ANNOTATION} and {RECIPE_ANNOTATION}; keep one");
            return Err(refusal(why));
        }
        (Some(config), None) => {
            let why =
                || format!("the annotation {CONFIG_ANNOTATION} must be text; start it with |");
            (CONFIG_ANNOTATION, config.as_text().ok_or_else(|| refusal(why()))?.to_owned())
        }
        (None, Some(name)) => {
            let recipe = crate::config::recipes::find(name.as_text().unwrap_or_default().trim())
                .map_err(|why| refusal(format!("{RECIPE_ANNOTATION}: {why}")))?;
            let checks = Node::map([(recipe.name, node!({"recipe": (recipe.name)}))]);
            (RECIPE_ANNOTATION, yaml::write(&node!({"checks": checks})))
        }
    };
    Ok(Some(ConfigText::named(format!("{}: {key}", workload.object), &text)))
}

/// Loads the chosen config, and rewrites its text if a recipe has to follow the pod.
/// `app` is the container that the user named.
pub(crate) fn load(
    request: &Request,
    workload: &Workload,
    app: Option<Container>,
    chosen: &mut ChosenConfig,
    plan: &mut Plan,
) -> Result<Config> {
    let ChosenConfig { text, is_adopted, .. } = chosen;
    let mut config = parse_and_check(text, workload, *is_adopted)?;
    // An adopted config says what the probes did, and the user has no text to correct.
    if !*is_adopted {
        plan.warnings.extend(text.describe(&config.warnings).lines().map(String::from));
    }
    text.text = text.text.replace("\r\n", "\n");
    let refuse = |why: String| workload.object.refusal(why);
    let mut tree =
        yaml::read(&text.text, Dialect::Config).map_err(|error| refuse(error.to_string()))?;
    let mut adjustments = recipe::fit(&mut tree, workload.pod_spec(), app)
        .map_err(|why| workload.object.refusal(why))?;
    credentials::fill(&mut tree, workload, app, request.catalog, &mut adjustments);
    if !adjustments.changes.is_empty() {
        *text = ConfigText::named(
            format!("{}: the config as fitted to the pod", workload.object),
            &yaml::write(&tree),
        );
        config = text.parse(Env::LeaveUnresolved).map_err(|error| Refusal::new(error.0))?;
    }
    plan.warnings.extend(adjustments.changes.into_iter().chain(adjustments.doubts));
    check_first_start(request, workload, &tree, plan)?;
    if !variables::fits(CONFIG_TEXT, &text.text) {
        return Err(refuse("the config is too large for a variable, which holds 128 KiB; leave out its tests and comments".into()));
    }
    Ok(config)
}

/// Refuses a config with which a StatefulSet's first pod would wait for peers that wait for it.
fn check_first_start(
    request: &Request,
    workload: &Workload,
    config: &Node,
    plan: &mut Plan,
) -> Result<()> {
    let Some(check) = peers::check_needing_peers(config, workload.pod_spec()) else {
        return Ok(());
    };
    let risk = format!("the check {check} is ready only once the pod has met its peers");
    if let Some(fix) = peers::fix_for_deadlock(workload, request.catalog) {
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

/// Parses a config, and refuses it if it fails its own tests or would expose a credential.
fn parse_and_check(text: &ConfigText, workload: &Workload, is_adopted: bool) -> Result<Config> {
    let config =
        text.parse(Env::LeaveUnresolved).map_err(|error| Refusal::lines(&error.0).of_config())?;
    let refuse = |problems, why| Refusal::lines(&format!("{}\n{why}", text.describe(problems)));
    let failing = config.failing_tests();
    if !failing.is_empty() {
        return Err(refuse(&failing, "the config fails its own tests"));
    }
    let exposed = exposure::new_credentials(&config, workload.pod_spec(), is_adopted);
    if !exposed.is_empty() {
        return Err(refuse(
            &exposed,
            "the config goes into the pod template, where whoever can view pods could read this credential; keep it in a Secret, give it to the app's container as a variable or a file, and write ${NAME} or ${file:/path}",
        ));
    }
    Ok(config)
}
