//! An index of the input's objects, to find those that belong together without searching them all.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::object::{InputIndex, Object};
use super::references::{backend_config_words, required_labels, selects, service_names};
use super::views::{AutoscalerSpec, IngressPath, StringMap};
use super::workload::Workload;

/// Something that an object can be found by, beside its kind and namespace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Term<'a> {
    Name(&'a str),
    /// The name of a Service that it routes to or configures.
    Service(&'a str),
    /// A word that may be the name of one of a Service's BackendConfigs.
    BackendConfig(&'a str),
    /// One label that its selector requires, or `None` if that requires none.
    RequiredLabel(Option<(&'a str, &'a str)>),
    /// A label of its pods. These entries all have the kind [`ANY_KIND`].
    PodLabel(&'a str, &'a str),
    /// The name of the workload that an autoscaler scales. These entries have that workload's kind.
    ScaleTarget(&'a str),
}

/// The kind under which workloads are indexed by their pods' labels, whatever their own kind.
const ANY_KIND: &str = "";

/// One way to find one object. Each object has several entries.
struct Entry<'a> {
    kind: &'a str,
    term: Term<'a>,
    object: &'a Object<'a>,
}

/// All objects of the input, with an index over them.
pub(crate) struct Catalog<'a> {
    pub objects: &'a [Object<'a>],
    /// Sorted by kind, term and namespace.
    index: Vec<Entry<'a>>,
    /// The paths of each Ingress, by the name of the Service that they lead to.
    ingress_paths: BTreeMap<&'a InputIndex, IndexMap<&'a str, Vec<IngressPath<'a>>>>,
}

impl<'a> Catalog<'a> {
    pub(crate) fn new(objects: &'a [Object<'a>]) -> Self {
        let mut label_uses = HashMap::<_, usize>::new();
        for label in objects.iter().filter_map(required_labels).flat_map(StringMap::iter) {
            *label_uses.entry(label).or_default() += 1;
        }
        let mut index = Vec::new();
        for object in objects {
            let mut add = |kind, term| index.push(Entry { kind, term, object });
            add(object.kind, Term::Name(object.name));
            for service in service_names(object) {
                add(object.kind, Term::Service(service));
            }
            for word in backend_config_words(object) {
                add(object.kind, Term::BackendConfig(word));
            }
            if matches!(object.kind, "HorizontalPodAutoscaler" | "ScaledObject") {
                let autoscaler = AutoscalerSpec::new(object.spec());
                add(autoscaler.target_kind(), Term::ScaleTarget(autoscaler.target_name()));
            }
            // A selector is indexed by its rarest label, so that a look-up finds few candidates.
            if let Some(labels) = required_labels(object) {
                let rarest = labels.iter().min_by_key(|label| label_uses.get(label));
                add(object.kind, Term::RequiredLabel(rarest));
            }
            for workload in Workload::all_in(object) {
                for (name, value) in workload.pod_template().labels().iter() {
                    add(ANY_KIND, Term::PodLabel(name, value));
                }
            }
        }
        index.sort_by_key(|entry| (entry.kind, entry.term, entry.object.namespace));
        let ingresses = objects.iter().filter(|object| object.kind == "Ingress");
        let ingress_paths = ingresses.map(|it| (&it.input_index, paths_by_service(it))).collect();
        Self { objects, index, ingress_paths }
    }

    /// The matching entries: first those in the namespace, and then those that name none.
    /// An empty namespace matches every one, since such an object may be applied anywhere.
    fn entries(&self, kind: &str, namespace: &str, term: Term) -> [&[Entry<'a>]; 2] {
        let all = equal_range(&self.index, |entry| (entry.kind, entry.term).cmp(&(kind, term)));
        if namespace.is_empty() {
            return [all, &[]];
        }
        let within = |namespace| equal_range(all, |entry| entry.object.namespace.cmp(namespace));
        [within(namespace), within("")]
    }

    fn look_up(&self, kind: &str, namespace: &str, term: Term) -> Vec<&'a Object<'a>> {
        let entries = self.entries(kind, namespace, term);
        entries.into_iter().flatten().map(|entry| entry.object).collect()
    }

    /// Finds an object by its name. One that is in exactly this namespace wins.
    pub(crate) fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Object<'a>> {
        let found = self.look_up(kind, namespace, Term::Name(name));
        let exact = found.iter().find(|object| object.namespace == namespace);
        exact.or(found.first()).copied()
    }

    /// Whether the input has any object of this kind.
    pub(crate) fn has_any(&self, kind: &str) -> bool {
        self.index.binary_search_by_key(&kind, |entry| entry.kind).is_ok()
    }

    /// The Ingresses, routes, Rollouts or policies that name `service`.
    pub(crate) fn naming(&self, kind: &str, service: &Object) -> Vec<&'a Object<'a>> {
        self.look_up(kind, service.namespace, Term::Service(service.name))
    }

    /// The paths of an Ingress's rules that lead to `service`.
    pub(crate) fn paths_to(&self, ingress: &Object, service: &Object) -> Vec<IngressPath<'a>> {
        let by_service = self.ingress_paths.get(&ingress.input_index);
        by_service.and_then(|paths| paths.get(service.name)).cloned().unwrap_or_default()
    }

    /// The names of the Services in an Ingress's rules, each once.
    pub(crate) fn services_in_rules(&self, ingress: &Object) -> impl Iterator<Item = &'a str> {
        self.ingress_paths.get(&ingress.input_index).into_iter().flat_map(IndexMap::keys).copied()
    }

    /// The autoscalers of the workload with this kind and name.
    pub(crate) fn scaling(&self, kind: &str, namespace: &str, name: &str) -> Vec<&'a Object<'a>> {
        self.look_up(kind, namespace, Term::ScaleTarget(name))
    }

    /// The Services that may have this BackendConfig attached.
    pub(crate) fn services_mentioning(&self, backend_config: &Object) -> Vec<&'a Object<'a>> {
        self.look_up("Service", backend_config.namespace, Term::BackendConfig(backend_config.name))
    }

    /// The Services, NetworkPolicies, LimitRanges or quotas that select the workload's pods, in the
    /// order of the input.
    pub(crate) fn selecting(&self, kind: &str, workload: &Workload) -> Vec<&'a Object<'a>> {
        let labels = workload.pod_template().labels().iter();
        let terms = labels.map(Some).chain([None]).map(Term::RequiredLabel);
        let candidates = terms.flat_map(|term| self.look_up(kind, workload.object.namespace, term));
        let mut found: Vec<_> = candidates.filter(|object| selects(object, workload)).collect();
        found.sort_by_key(|object| &object.input_index);
        found
    }

    /// The LimitRanges or ResourceQuotas of the workload's namespace. `namespace` is where a
    /// workload that names none will be applied, if that is known.
    pub(crate) fn governing(
        &self,
        kind: &str,
        workload: &Workload,
        namespace: Option<&str>,
    ) -> Vec<&'a Object<'a>> {
        let mut found = self.selecting(kind, workload);
        if let Some(namespace) = namespace.filter(|_| workload.object.namespace.is_empty()) {
            found.retain(|object| [namespace, ""].contains(&object.namespace));
        }
        found
    }

    /// The workloads whose pods a Service selects.
    pub(crate) fn selected_by(&self, service: &Object) -> impl Iterator<Item = Workload<'a>> {
        let having_label =
            |(name, value)| self.entries(ANY_KIND, service.namespace, Term::PodLabel(name, value));
        // A selected workload has every required label, so any one label finds them all.
        let labels = required_labels(service).into_iter().flat_map(StringMap::iter);
        let fewest =
            labels.map(having_label).min_by_key(|[here, anywhere]| here.len() + anywhere.len());
        let entries = fewest.unwrap_or_default().into_iter().flatten();
        let workloads = entries.flat_map(|entry| Workload::all_in(entry.object));
        workloads.filter(|workload| selects(service, workload))
    }
}

fn paths_by_service<'a>(ingress: &Object<'a>) -> IndexMap<&'a str, Vec<IngressPath<'a>>> {
    let mut by_service = IndexMap::<_, Vec<_>>::new();
    for path in ingress.as_ingress().paths() {
        if let Some(backend) = path.backend() {
            by_service.entry(backend.service_name()).or_default().push(path);
        }
    }
    by_service
}

/// The part of a sorted list for which `compare` gives `Equal`.
fn equal_range<T>(sorted: &[T], compare: impl Fn(&T) -> Ordering) -> &[T] {
    let start = sorted.partition_point(|item| compare(item).is_lt());
    let end = sorted.partition_point(|item| compare(item).is_le());
    &sorted[start..end]
}
