//! Decides a new pod's settings. For each, the pod wins over a rule, a rule over the Namespace, and
//! the Namespace over the injector's chart.

use super::request::Options;
use super::{annotated, layers};
use crate::config::load::ConfigText;
use crate::support::text::short_hash;
use crate::wiring::Refusal;
use crate::wiring::balancer::mesh;
use crate::wiring::contract::annotations::{self, Choices, Holder, Mistake};
use crate::wiring::contract::conventions::RECIPE_ANNOTATION;
use crate::wiring::contract::resources::Resources;
use crate::wiring::objects::object::Object;
use crate::wiring::objects::probes::Probes;
use crate::wiring::objects::workload::Workload;

/// What the injector's chart says about a pod, apart from the sidecar's [`Options`].
#[derive(Default)]
pub struct Fleet {
    /// The rule that selected the pod.
    pub rule: Option<Rule>,
    /// The default settings, as a config with no checks.
    pub config: Option<String>,
    /// The default for pods whose checks are adopted.
    pub probes: Option<Probes>,
    /// The names of Secrets to add to the pod's `imagePullSecrets`.
    pub image_pull_secrets: Vec<String>,
}

/// What a rule gives the pods that it selects.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Rule {
    pub name: String,
    pub config: Option<String>,
    pub probes: Option<Probes>,
}

impl Fleet {
    /// Loads the defaults and the rule's config, and runs their tests. The error is safe to print.
    pub fn check(&self) -> Result<(), String> {
        self.default_config().iter().try_for_each(annotations::check_defaults)?;
        self.rule_config().iter().try_for_each(annotations::check_config)
    }

    fn default_config(&self) -> Option<ConfigText> {
        Some(ConfigText::named("defaults.config".into(), self.config.as_ref()?))
    }

    fn rule_config(&self) -> Option<ConfigText> {
        let rule = self.rule.as_ref()?;
        Some(ConfigText::named(format!("the rule {}", rule.name), rule.config.as_ref()?))
    }
}

/// The settings that hold for one pod.
pub(super) struct PodSettings {
    pub rule_config: Option<ConfigText>,
    pub options: Options,
    /// Where the checks come from, and then each place that adds settings.
    pub config_from: String,
    /// It changes whenever a setting that holds for the pod does, or its namespace's mesh.
    pub digest: String,
    /// The annotations of the pod and of its Namespace that were ignored. These are safe to print.
    pub warnings: Vec<String>,
}

/// One of a pod's configs, and the words for where it comes from.
struct Layer<'a> {
    from: String,
    config: &'a ConfigText,
}

/// Works out a pod's settings. `chart` holds the chart's image and resources.
pub(super) fn settings_of(
    pod: &Workload,
    namespace: Option<&Object>,
    fleet: &Fleet,
    chart: &Options,
) -> Result<PodSettings, Refusal> {
    let own = annotated::choices(pod)?;
    let (shared, mut warnings) = namespace.map(choices_of_namespace).unwrap_or_default();
    warnings.extend(annotated::unknown(pod));
    let rule_config = fleet.rule_config();
    let default_config = fleet.default_config();
    let resources = [&own.resources, &shared.resources, &chart.resources];
    let options = Options {
        image: own.image.clone().or(shared.image).or(chart.image.clone()),
        resources: resources.into_iter().flatten().cloned().reduce(|first, next| first.or(&next)),
        rule_probes: fleet.rule.as_ref().and_then(|rule| rule.probes),
        adopted_probes: shared.probes.or(fleet.probes),
        default_settings: default_config.iter().chain(&shared.config).cloned().collect(),
        ..chart.clone()
    };

    let recipe = pod.pod_template().annotations().get(RECIPE_ANNOTATION).unwrap_or_default();
    let rule = fleet.rule.as_ref().map_or("", |rule| &rule.name);
    let strongest_first = [
        ("annotation".into(), &own.config),
        (format!("recipe {}", recipe.trim()), &own.recipe),
        (format!("rule {rule}"), &rule_config),
        ("namespace".into(), &shared.config),
        ("chart".into(), &default_config),
    ];
    let layers: Vec<_> = strongest_first
        .into_iter()
        .filter_map(|(from, config)| Some(Layer { from, config: config.as_ref()? }))
        .collect();
    let checks = layers.iter().find(|layer| !layer.config.has_only_settings());

    let default_probes = match checks {
        Some(_) => Probes::All,
        None => options.adopted_probes.unwrap_or(Probes::None),
    };
    let in_force = serde_json::json!([
        checks.map(|layer| &layer.config.text),
        layers::settings(layers.iter().rev().map(|layer| layer.config)).to_json(),
        own.probes.or(options.rule_probes).unwrap_or(default_probes),
        options.image,
        options.resources.as_ref().map(Resources::to_string),
        options.env,
        fleet.image_pull_secrets,
        namespace.map(|it| mesh::set_by_namespace(pod.pod_template(), it)).unwrap_or_default(),
    ]);
    let config_from = describe(checks, &layers);
    let digest = short_hash(&in_force.to_string());
    Ok(PodSettings { rule_config, options, config_from, digest, warnings })
}

/// Names the layer that gives the checks, and then each other that has settings.
fn describe(checks: Option<&Layer>, all: &[Layer]) -> String {
    let mut parts = vec![checks.map_or("adopted", |layer| &layer.from)];
    for layer in all {
        if layer.from != parts[0] && !layers::settings([layer.config]).is_empty() {
            parts.push(&layer.from);
        }
    }
    parts.join(" + ")
}

/// What a Namespace chooses, and a warning for each annotation that is ignored.
fn choices_of_namespace(namespace: &Object) -> (Choices, Vec<String>) {
    let all = namespace.metadata().annotations();
    let (choices, mistakes) = Choices::read(all, Holder::Namespace);
    let unknown = annotations::unknown(all, Holder::Namespace).take(annotations::MOST_WARNINGS);
    let ignored = mistakes.into_iter().chain(unknown);
    let warning = |it: Mistake| format!("ignored on its namespace: {}", it.why.replace('\n', "; "));
    (choices, ignored.map(warning).collect())
}
