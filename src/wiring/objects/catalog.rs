//! Finds the objects that belong together, without searching the whole stream for each.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::object::{Object, name_of};
use super::workload::Workload;
use crate::yaml::Node;

/// What an object can be found by, beside its kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tag<'a> {
    Name(&'a str),
    /// A Service that it routes to or configures.
    Service(&'a str),
    /// A quoted word of the JSON in which a Service names its BackendConfigs.
    BackendConfig(&'a str),
    /// One label that its selector needs, or none if it needs none.
    Label(Option<(&'a str, &'a str)>),
    /// A label of its pods. These entries all have the kind [`ANY_KIND`].
    PodLabel(&'a str, &'a str),
}

const ANY_KIND: &str = "";

struct Entry<'a> {
    kind: &'a str,
    tag: Tag<'a>,
    object: &'a Object<'a>,
}

pub struct Catalog<'a> {
    pub objects: &'a [Object<'a>],
    /// Sorted by kind, tag and namespace.
    index: Vec<Entry<'a>>,
}

impl<'a> Catalog<'a> {
    pub fn new(objects: &'a [Object<'a>]) -> Self {
        let mut uses = HashMap::<_, usize>::new();
        for label in objects.iter().filter_map(selector).flat_map(labels) {
            *uses.entry(label).or_default() += 1;
        }
        let rarest = |selector| Tag::Label(labels(selector).min_by_key(|label| uses.get(label)));
        let mut index = Vec::new();
        for object in objects {
            let tags = services_of(object).into_iter().map(Tag::Service);
            let tags = tags.chain(backend_config_words(object).map(Tag::BackendConfig));
            let tags = tags.chain([Tag::Name(object.name)]).chain(selector(object).map(rarest));
            index.extend(tags.map(|tag| Entry { kind: object.kind, tag, object }));
            for (key, value) in Workload::all_in(object).flat_map(|own| labels(own.labels())) {
                index.push(Entry { kind: ANY_KIND, tag: Tag::PodLabel(key, value), object });
            }
        }
        index.sort_by_key(|entry| (entry.kind, entry.tag, entry.object.namespace));
        Self { objects, index }
    }

    /// An object with no namespace matches every one, since it may be applied anywhere.
    fn entries(&self, kind: &str, namespace: &str, tag: Tag) -> [&[Entry<'a>]; 2] {
        let all = run_of(&self.index, |entry| (entry.kind, entry.tag).cmp(&(kind, tag)));
        let within = |namespace| run_of(all, |entry| entry.object.namespace.cmp(namespace));
        if namespace.is_empty() { [all, &[]] } else { [within(namespace), within("")] }
    }

    fn tagged(&self, kind: &str, namespace: &str, tag: Tag) -> Vec<&'a Object<'a>> {
        let entries = self.entries(kind, namespace, tag);
        entries.into_iter().flatten().map(|entry| entry.object).collect()
    }

    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Object<'a>> {
        self.tagged(kind, namespace, Tag::Name(name))
            .into_iter()
            .min_by_key(|found| found.namespace != namespace)
    }

    pub fn has_any(&self, kind: &str) -> bool {
        self.index.binary_search_by_key(&kind, |entry| entry.kind).is_ok()
    }

    /// The Ingresses, routes, Rollouts or policies that name `service`.
    pub fn naming(&self, kind: &str, service: &Object) -> Vec<&'a Object<'a>> {
        self.tagged(kind, service.namespace, Tag::Service(service.name))
    }

    /// The Services that may have this BackendConfig attached.
    pub fn mentioning(&self, config: &Object) -> Vec<&'a Object<'a>> {
        self.tagged("Service", config.namespace, Tag::BackendConfig(config.name))
    }

    /// The Services, NetworkPolicies or LimitRanges that select the workload's pods.
    pub fn selecting(&self, kind: &str, workload: &Workload) -> Vec<&'a Object<'a>> {
        let tags = labels(workload.labels()).map(Some).chain([None]).map(Tag::Label);
        let candidates = tags.flat_map(|tag| self.tagged(kind, workload.object.namespace, tag));
        let mut found: Vec<_> = candidates.filter(|object| selects(object, workload)).collect();
        found.sort_by_key(|object| &object.place);
        found
    }

    /// The workloads whose pods a Service selects.
    pub fn selected_by(&self, service: &Object) -> impl Iterator<Item = Workload<'a>> {
        let having =
            |(key, value)| self.entries(ANY_KIND, service.namespace, Tag::PodLabel(key, value));
        let candidates = selector(service).into_iter().flat_map(labels).map(having);
        let fewest = candidates.min_by_key(|[own, others]| own.len() + others.len());
        let entries = fewest.into_iter().flatten().flatten();
        let workloads = entries.flat_map(|entry| Workload::all_in(entry.object));
        workloads.filter(|workload| selects(service, workload))
    }
}

/// The part of a sorted list that compares as equal.
fn run_of<T>(sorted: &[T], compare: impl Fn(&T) -> Ordering) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| compare(item).is_lt())..];
    &rest[..rest.partition_point(|item| compare(item).is_eq())]
}

fn labels(map: &Node) -> impl Iterator<Item = (&str, &str)> {
    map.entries().map(|(key, value)| (key, value.as_text().unwrap_or_default()))
}

fn backend_config_words<'a>(object: &Object<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let lists = labels(object.annotations()).filter(|(key, _)| key.ends_with("/backend-config"));
    lists.flat_map(|(_, json)| json.split('"').skip(1).step_by(2))
}

fn selector<'a>(object: &Object<'a>) -> Option<&'a Node> {
    match (object.group, object.kind) {
        ("", "Service") => {
            object.spec().get("selector").filter(|map| map.entries().next().is_some())
        }
        // A LimitRange has no selector, and so takes every pod of its namespace.
        ("networking.k8s.io", "NetworkPolicy") | ("", "LimitRange") => {
            Some(object.spec().at(&["podSelector", "matchLabels"]))
        }
        _ => None,
    }
}

pub fn selects(object: &Object, workload: &Workload) -> bool {
    let own = workload.labels();
    let holds = |expression: &Node| {
        let value = expression.text("key").and_then(|key| own.text(key));
        let values = expression.at(&["values"]).items();
        let is_listed = value.is_some() && values.iter().any(|listed| listed.as_text() == value);
        match expression.text("operator") {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => value.is_some(),
            _ => value.is_none(),
        }
    };
    let namespaces = [object.namespace, workload.object.namespace];
    (namespaces[0] == namespaces[1] || namespaces.contains(&""))
        && selector(object)
            .is_some_and(|map| labels(map).all(|(key, value)| own.text(key) == Some(value)))
        && object.spec().at(&["podSelector", "matchExpressions"]).items().iter().all(holds)
}

/// The `paths` of all of an Ingress's rules.
pub fn ingress_paths<'a>(ingress: &Object<'a>) -> impl Iterator<Item = &'a Node> + use<'a> {
    let rules = ingress.spec().at(&["rules"]).items().iter();
    rules.flat_map(|rule| rule.at(&["http", "paths"]).items())
}

/// The `service` entry of each of an Ingress's backends.
pub fn ingress_backends<'a>(ingress: &Object<'a>) -> impl Iterator<Item = &'a Node> + use<'a> {
    let backends = ingress_paths(ingress).filter_map(|path| path.get("backend"));
    let backends = backends.chain(ingress.spec().get("defaultBackend"));
    backends.filter_map(|backend| backend.get("service"))
}

/// The Services that an object routes to or configures.
pub fn services_of<'a>(object: &Object<'a>) -> Vec<&'a str> {
    let spec = object.spec();
    let mut names: Vec<_> = match (object.group, object.kind) {
        (_, "Ingress") => ingress_backends(object).flat_map(|to| targets(object, to)).collect(),
        (_, "HTTPRoute" | "GRPCRoute") => {
            let rules = spec.at(&["rules"]).items().iter();
            rules.flat_map(|rule| rule.at(&["backendRefs"]).items()).map(name_of).collect()
        }
        // Azure has a HealthCheckPolicy too, with other fields.
        ("networking.gke.io", "HealthCheckPolicy" | "GCPBackendPolicy") => {
            vec![name_of(spec.at(&["targetRef"]))]
        }
        ("argoproj.io", "Rollout") => {
            let canary = spec.at(&["strategy", "canary"]);
            let (owner, keys) = match canary.get("pingPong") {
                Some(pair) => (pair, ["pingService", "pongService"]),
                None => (canary, ["stableService", "canaryService"]),
            };
            keys.into_iter().filter_map(|key| owner.text(key)).collect()
        }
        _ => Vec::new(),
    };
    names.sort_unstable();
    names.dedup();
    names
}

/// With the port `use-annotation`, a backend names an ALB action, which names the Services.
fn targets<'a>(ingress: &Object<'a>, backend: &'a Node) -> Vec<&'a str> {
    if name_of(backend.at(&["port"])) != "use-annotation" {
        return vec![name_of(backend)];
    }
    let action = format!("alb.ingress.kubernetes.io/actions.{}", name_of(backend));
    let pieces: Vec<_> = ingress.annotation(&action).unwrap_or_default().split('"').collect();
    // The controller reads the JSON's keys in any case, and Argo Rollouts writes `ServiceName`.
    let is_service =
        |entry: &&[&str]| entry[0].eq_ignore_ascii_case("serviceName") && entry[1].trim() == ":";
    pieces.windows(3).filter(is_service).map(|entry| entry[2]).collect()
}
