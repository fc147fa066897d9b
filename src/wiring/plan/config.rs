//! Chooses a workload's config, loads it, and refuses one that cannot go into the pod.

use super::earlier::Earlier;
use super::request::Request;
use super::{adopting, annotated, layers};
use crate::config::load::{CONFIG_TEXT, ConfigText};
use crate::config::{Config, Env};
use crate::rules::verdict::Probe;
use crate::wiring::contract::{credentials, exposure, peers, recipe, variables};
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::probes::Probes;
use crate::wiring::objects::views::Container;
use crate::wiring::objects::workload::Workload;
use crate::wiring::record::stored::Annotated;
use crate::wiring::{Refusal, Result};
use crate::yaml::{self, Dialect, Node};

/// The text of the config that a workload gets.
pub(crate) struct ChosenConfig {
    pub text: ConfigText,
    /// Whether its checks are just what the workload's probes translated to, which may be none.
    pub is_adopted: bool,
    /// Whether its checks are those that the workload's sidecar had already.
    pub is_kept: bool,
    /// Whether the user wrote its checks, or a `drain` key in the workload's own config. A
    /// namespace's or a fleet's default does not ask for a drain.
    pub asks_for_drain: bool,
    /// How much of it came from the pod's annotations.
    pub annotated: Option<Annotated>,
    /// The caller's settings, if they were merged with those annotations. A later run needs them to
    /// tell the two apart.
    pub given_settings: Option<String>,
}

/// Puts a workload's config together. Its checks come from the first of these that has any: the
/// caller, the pod's annotations, the injector's rule, the sidecar that the pod has already, and
/// the pod's probes. Its settings are merged key by key, over the caller's defaults.
pub(crate) fn choose(
    request: &Request,
    workload: &Workload,
    earlier: Option<&Earlier>,
    plan: &mut Plan,
) -> Result<ChosenConfig> {
    let from_annotations = annotated_configs(request, workload, plan)?;
    let annotated = part_given_by(&from_annotations);
    let given = request.config.cloned().or_else(|| remembered_settings(workload, earlier?));
    let given_settings = settings_beside(given.as_ref(), &from_annotations);
    let fallback = request.fallback.cloned().into_iter();
    // These are the configs that someone wrote for this workload, the weakest first.
    let mut own: Vec<_> = fallback.chain(from_annotations).chain(given).collect();
    let written = own.iter().rfind(|config| !config.has_only_settings()).cloned();
    for config in own.iter().filter(|config| Some(*config) != written.as_ref()) {
        let warnings = parse_and_check(config, workload, false)?.warnings;
        if written.is_none() {
            plan.warnings.extend(config.describe(&warnings).lines().map(String::from));
        }
    }
    // What an annotation gave must not outlive that annotation.
    let was_annotated = earlier.and_then(|earlier| earlier.record.settings.annotated);
    let lost_its_settings = was_annotated.is_some() && own.is_empty();
    let must_adopt = |earlier: &Earlier| {
        was_annotated == Some(Annotated::All)
            || (lost_its_settings && adopting::has_adopted_config(earlier))
            || adopting::must_adopt_again(request, earlier)
    };
    let kept = earlier.filter(|earlier| written.is_none() && !must_adopt(earlier));
    let is_adopted = written.is_none() && kept.is_none_or(adopting::has_adopted_config);
    let mut text = match (written, kept) {
        (Some(written), _) => written,
        (None, Some(earlier)) => earlier.config(request.catalog)?,
        (None, None) => adopting::config(request, workload, earlier, plan)?,
    };
    if lost_its_settings {
        if kept.is_some() {
            text.text = layers::without_settings(&text).unwrap_or(text.text);
        }
    } else if own.is_empty()
        && let Some(earlier) = kept.or(earlier.filter(|it| adopting::has_adopted_config(it)))
    {
        // With no new settings, the old ones stay, even if the probes are adopted again.
        own.push(earlier.config(request.catalog)?);
    }
    let asks_for_drain = !is_adopted || layers::settings(&own).get("drain").is_some();
    let settings = layers::settings(request.options.default_settings.iter().chain(&own));
    if let Some(merged) = layers::with_settings(&text, settings) {
        // A mistake is reported with its line in the text that the user wrote.
        parse_and_check(&text, workload, is_adopted)?;
        text = ConfigText::named(format!("{}: the merged config", workload.object), &merged);
    }
    Ok(ChosenConfig {
        text,
        is_adopted,
        is_kept: kept.is_some(),
        asks_for_drain,
        annotated,
        given_settings,
    })
}

/// The settings that an earlier run's caller gave beside the pod's annotations.
fn remembered_settings(workload: &Workload, earlier: &Earlier) -> Option<ConfigText> {
    let text = earlier.record.settings.given_settings.as_ref()?;
    Some(ConfigText::named(format!("{}: the remembered settings", workload.object), text))
}

/// The settings of `given` as YAML, if there are configs from annotations and it repeats none of them.
fn settings_beside(given: Option<&ConfigText>, annotated: &[ConfigText]) -> Option<String> {
    let is_merged = |given: &&ConfigText| {
        !annotated.is_empty() && annotated.iter().all(|it| it.text != given.text)
    };
    let settings = layers::settings(given.filter(is_merged));
    (!settings.is_empty()).then(|| yaml::write(&settings))
}

/// How much of a workload's config these configs from its annotations make up.
fn part_given_by(configs: &[ConfigText]) -> Option<Annotated> {
    if configs.is_empty() {
        None
    } else if configs.iter().all(ConfigText::has_only_settings) {
        Some(Annotated::Settings)
    } else {
        Some(Annotated::All)
    }
}

/// The configs in the pod's annotations, except one whose checks give way to the caller's.
fn annotated_configs(
    request: &Request,
    workload: &Workload,
    plan: &mut Plan,
) -> Result<Vec<ConfigText>> {
    let own = annotated::choices(workload)?;
    let mut annotated: Vec<_> = own.recipe.into_iter().chain(own.config).collect();
    if let Some(given) = request.config.filter(|_| !annotated.is_empty()) {
        plan.warnings.push(
            "its pod template also has a config in an annotation; a later run with no config on the command line will use that annotation"
                .into(),
        );
        if !given.has_only_settings() {
            annotated.retain(|config| config.has_only_settings() || config.text == given.text);
        }
    }
    Ok(annotated)
}

/// Loads the chosen config, and rewrites its text if a recipe has to follow the pod.
/// `app` is the container that the user named.
pub(crate) fn load(
    request: &Request,
    workload: &Workload,
    app: Option<Container>,
    chosen: &mut ChosenConfig,
    probes: Probes,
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
    if probes.includes(Probe::Ready) {
        check_first_start(request, workload, &tree, plan)?;
    }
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
