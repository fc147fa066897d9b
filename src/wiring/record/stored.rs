//! The record's types, and the YAML in which an annotation stores them.
//!
//! ```yaml
//! version: "0.3.0"
//! container: app
//! changes:
//!   /spec/containers/app/readinessProbe/timeoutSeconds: {was: 1, now: 2}
//!   /spec/initContainers: {created: true}
//!   /spec/initContainers/probeshim: {}
//!   /spec/terminationGracePeriodSeconds: {was: 60, addedSeconds: 25}
//! ```

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::str::FromStr;

use super::version::Version;
use crate::config::PodFacts;
use crate::wiring::contract::resources::Resources;
use crate::wiring::objects::probes::Probes;
use crate::yaml::{self, Kind, Node, node};

pub(crate) struct Record {
    pub wired_by: WiredBy,
    pub settings: Settings,
    pub changes: FieldChanges,
}

/// Who wired an object. Only `inject` stores a record; the others' are worked out from the pod.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WiredBy {
    /// `inject`, the injector or the kubectl plugin, of this version.
    Inject(Version),
    /// The library chart, of this version or an earlier one.
    Chart(Version),
    Hand,
}

/// What a later run needs in order to wire the pod in the same way, and may not be told again.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// These six are the values of the flags of the same names.
    pub container: Option<String>,
    pub namespace: Option<String>,
    pub resources: Resources,
    pub listen: Option<SocketAddr>,
    pub admin: Option<SocketAddr>,
    pub probes: Option<Probes>,
    /// Which probes call the sidecar if neither the flag nor the annotation says. Before 0.3, and
    /// without a record, it is `None`.
    pub default_probes: Option<Probes>,
    /// The bounds that the sidecar's resources keep to, for a run whose input has no LimitRange.
    pub limit_range: Option<Node>,
    /// Set if the config was adopted from the pod's probes.
    pub adopted: Option<AdoptionDigests>,
    /// How much of the config came from the pod's annotations, if any did.
    pub annotated: Option<Annotated>,
    /// The settings of the command line's config, as YAML, if they were merged with an annotation's.
    pub given_settings: Option<String>,
    /// What the sidecar was told of its pod. Some of it came from `--balancer` or from Services.
    pub facts: PodFacts,
    /// The timeouts that checks took over from probes that a chart replaced, such as `app=10s`.
    pub timeouts: String,
}

/// The part of a config that came from annotations. It goes away when they are removed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Annotated {
    /// Only the keys other than `checks`.
    Settings,
    All,
}

impl Annotated {
    fn name(self) -> &'static str {
        match self {
            Self::Settings => "settings",
            Self::All => "all",
        }
    }

    fn named(name: &str) -> Option<Self> {
        [Self::Settings, Self::All].into_iter().find(|part| part.name() == name)
    }
}

/// Digests that show whether an adopted config, or what it was made from, was edited.
#[derive(Clone)]
pub(crate) struct AdoptionDigests {
    pub config: String,
    pub variables: String,
    /// Of the probes that stayed on the app. 0.2 did not record it.
    pub own_probes: Option<String>,
}

/// Changes by JSON Pointer. In a pointer, the name of a list's item stands for its index.
pub(crate) type FieldChanges = BTreeMap<String, Change>;

/// What wiring did to one field. `was` is the user's value, or `None` if the field was absent.
pub(crate) enum Change {
    /// It set, added or removed the field. `now` is what it wrote, if that is a scalar; any other
    /// value in the field is then a later edit of the user's.
    Replaced { was: Option<Node>, now: Option<Node> },
    /// It made this map or list in order to add to it. The user may since have added to it too.
    Created { was: Option<Node> },
    /// It lengthened this grace period.
    Extended { was: Option<Node>, seconds: u64 },
    /// It put words in front of this command, the last of which is `separator`.
    Wrapped { separator: String },
}

impl Change {
    /// The change that adds a field or a list's item.
    pub(crate) const ADDED: Self = Self::Replaced { was: None, now: None };

    /// Reads one entry of `changes`.
    pub(crate) fn from_node(node: &Node) -> Option<Self> {
        node.as_map()?;
        let was = node.get("was").cloned();
        Some(if let Some(seconds) = node.get("addedSeconds") {
            Self::Extended { was, seconds: seconds.as_count()? }
        } else if let Some(separator) = node.get("wrappedUpTo") {
            Self::Wrapped { separator: separator.as_text()?.into() }
        } else if node.get("created").is_some() {
            Self::Created { was }
        } else {
            Self::Replaced { was, now: node.get("now").cloned() }
        })
    }

    fn to_node(&self) -> Node {
        let fields = match self {
            Self::Replaced { was, now } => vec![("was", was.clone()), ("now", now.clone())],
            Self::Created { was } => vec![("was", was.clone()), ("created", Some(true.into()))],
            Self::Extended { was, seconds } => {
                vec![("was", was.clone()), ("addedSeconds", Some((*seconds).into()))]
            }
            Self::Wrapped { separator } => vec![("wrappedUpTo", Some(separator.as_str().into()))],
        };
        Node::map(fields.into_iter().filter_map(|(key, value)| Some((key, normalized(&value?)))))
    }
}

impl Record {
    /// A record that this program makes.
    pub(crate) fn new(settings: Settings, changes: FieldChanges) -> Self {
        Self { wired_by: WiredBy::Inject(Version::current()), settings, changes }
    }

    /// Reads a record in today's form. `None` if it is damaged.
    pub(crate) fn from_node(root: &Node) -> Option<Self> {
        Some(Self {
            wired_by: WiredBy::Inject(Version::parse(root.text("version")?)?),
            settings: Settings::from_node(root)?,
            changes: read_changes(root.get("changes")?)?,
        })
    }

    /// Returns the annotation's text.
    pub(crate) fn to_text(&self) -> String {
        let mut root = node!({"version": (Version::current().to_string())});
        self.settings.write_into(&mut root);
        let changes = self.changes.iter().map(|(pointer, change)| (&**pointer, change.to_node()));
        root.set("changes", Node::map(changes));
        yaml::write(&root)
    }
}

/// Reads a map from pointers to changes. `None` if it is damaged.
pub(crate) fn read_changes(map: &Node) -> Option<FieldChanges> {
    let read =
        |(pointer, change): (&str, &Node)| Some((pointer.into(), Change::from_node(change)?));
    map.entries().map(read).collect()
}

impl Settings {
    /// Reads the settings from a record's top level. `None` if one of them is damaged.
    pub(crate) fn from_node(root: &Node) -> Option<Self> {
        let adopted = root.text("adopted").and_then(|both| both.split_once('/'));
        Some(Self {
            container: root.text("container").map(String::from),
            namespace: root.text("namespace").map(String::from),
            resources: root.text("resources").unwrap_or_default().parse().ok()?,
            listen: root.text("listen").map(SocketAddr::from_str).transpose().ok()?,
            admin: root.text("admin").map(SocketAddr::from_str).transpose().ok()?,
            probes: root.text("probes").map(Probes::from_str).transpose().ok()?,
            default_probes: root.text("defaultProbes").map(Probes::from_str).transpose().ok()?,
            limit_range: root.get("limitRange").cloned(),
            adopted: adopted.map(|(config, variables)| AdoptionDigests {
                config: config.into(),
                variables: variables.into(),
                own_probes: root.text("ownProbes").map(String::from),
            }),
            annotated: root.text("annotated").and_then(Annotated::named),
            given_settings: root.text("givenSettings").map(String::from),
            facts: PodFacts::from_json(root.text("facts").unwrap_or("{}")).ok()?,
            timeouts: root.text("timeouts").unwrap_or_default().into(),
        })
    }

    /// Writes each setting that has a value.
    fn write_into(&self, root: &mut Node) {
        let adopted = self.adopted.as_ref();
        let texts = [
            ("container", self.container.clone()),
            ("namespace", self.namespace.clone()),
            ("resources", Some(self.resources.to_string())),
            ("listen", self.listen.map(|address| address.to_string())),
            ("admin", self.admin.map(|address| address.to_string())),
            ("probes", self.probes.map(|probes| probes.to_string())),
            ("defaultProbes", self.default_probes.map(|probes| probes.to_string())),
            ("adopted", adopted.map(|it| format!("{}/{}", it.config, it.variables))),
            ("ownProbes", adopted.and_then(|it| it.own_probes.clone())),
            ("annotated", self.annotated.map(|part| part.name().into())),
            ("givenSettings", self.given_settings.clone()),
            ("facts", (self.facts != PodFacts::default()).then(|| self.facts.to_json())),
            ("timeouts", Some(self.timeouts.clone())),
        ];
        for (key, text) in texts {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                root.set(key, text);
            }
        }
        if let Some(bounds) = self.limit_range.as_ref().filter(|bounds| !bounds.is_empty()) {
            root.set("limitRange", normalized(bounds));
        }
    }
}

/// Sorts keys and drops needless quotes, so that a pod gets the same record from YAML and from JSON.
fn normalized(node: &Node) -> Node {
    if let Some(scalar) = node.as_scalar() {
        return if scalar.kind == Kind::Quoted {
            scalar.text.as_str().into()
        } else {
            node.clone()
        };
    }
    if let Some(items) = node.as_list() {
        return Node::list(items.iter().map(normalized));
    }
    let sorted: BTreeMap<_, _> =
        node.entries().map(|(key, value)| (key, normalized(value))).collect();
    Node::map(sorted)
}
