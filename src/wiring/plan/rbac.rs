//! Grants the pod's service account the least rights that the config's API calls need.

use std::collections::BTreeMap;

use serde_json::json;

use super::input::Input;
use crate::support::text::listed;
use crate::wiring::Result;
use crate::wiring::contract::needs;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::owned::Made;
use crate::wiring::objects::rights::{NeededRight, NeededRights};
use crate::wiring::objects::views::{EnvVar, List, ServiceAccount};
use crate::yaml::{Node, node};

pub(crate) const GROUP: &str = "rbac.authorization.k8s.io";
const VERSION: &str = "rbac.authorization.k8s.io/v1";
/// Every service account may read these.
const PUBLIC_PATHS: [&str; 4] = ["/healthz", "/livez", "/readyz", "/version"];
/// The annotations that give a service account an identity on AWS, Google Cloud and Azure.
const CLOUD_IDENTITIES: [&str; 3] = [
    "eks.amazonaws.com/role-arn",
    "iam.gke.io/gcp-service-account",
    "azure.workload.identity/client-id",
];

/// Where a right applies, which decides between a Role and a ClusterRole.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    OwnNamespace,
    Namespace(String),
    Cluster,
}

/// One right: a rule of a Role with a single verb.
#[derive(PartialEq)]
enum Right {
    /// To get a path that is no resource, such as `/metrics`.
    GetUrl(String),
    /// To use a verb on a resource. With a `name`, it holds for that object alone.
    Resource { verb: &'static str, group: String, resource: String, name: Option<String> },
}

impl Right {
    /// The entry of a Role's `rules`.
    fn to_rule(&self) -> Node {
        match self {
            Self::GetUrl(path) => node!({"nonResourceURLs": [(&**path)], "verbs": ["get"]}),
            Self::Resource { verb, group, resource, name } => {
                let mut rule = node!({"apiGroups": [(&**group)], "resources": [(&**resource)], "verbs": [(*verb)]});
                if let Some(name) = name {
                    rule.set("resourceNames", node!([(&**name)]));
                }
                rule
            }
        }
    }

    /// The `spec` of a SubjectAccessReview, without its user.
    fn to_review(&self, scope: &Scope, own_namespace: &str) -> serde_json::Value {
        let namespace = match scope {
            Scope::OwnNamespace => own_namespace,
            Scope::Namespace(other) => other,
            Scope::Cluster => "",
        };
        match self {
            Self::GetUrl(path) => json!({"nonResourceAttributes": {"verb": "get", "path": path}}),
            Self::Resource { verb, group, resource, name } => {
                let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
                json!({"resourceAttributes": {
                    "namespace": namespace, "verb": verb, "group": group,
                    "resource": resource, "subresource": subresource, "name": name,
                }})
            }
        }
    }

    /// The right in words, such as `get deployments.apps web in its namespace`.
    fn describe(&self, scope: &Scope) -> String {
        let action = match self {
            Self::GetUrl(path) => format!("get {path}"),
            Self::Resource { verb, group, resource, name } => {
                let dot = if group.is_empty() { "" } else { "." };
                let name = name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
                format!("{verb} {resource}{dot}{group}{name}")
            }
        };
        match scope {
            Scope::OwnNamespace => format!("{action} in its namespace"),
            Scope::Namespace(other) => format!("{action} in {other}"),
            Scope::Cluster => format!("{action} across the cluster"),
        }
    }
}

/// Makes the roles and bindings. A webhook cannot, and warns instead. `env` is the sidecar's.
pub(crate) fn grant(input: &Input, env: List<EnvVar>, plan: &mut Plan) -> Result<()> {
    let written = input.workload.object.namespace;
    let namespace =
        Some(written).filter(|name| !name.is_empty()).or(input.options.namespace.as_deref());
    let rights = needed_rights(input, env, namespace, plan);
    let stem = input.workload.stem();
    if rights.is_empty() {
        return Ok(());
    }
    if !input.request.can_create {
        let needed = not_granted(input, &rights, namespace.unwrap_or_default());
        plan.warnings.push(needed.warning.clone());
        plan.rights = Some(needed);
        return Ok(());
    }
    let account = service_account(input, plan)?;
    let mut subject = node!({"kind": "ServiceAccount", "name": (&*account)});
    // A binding outside the pod's namespace has to name the account's namespace.
    let reaches_out = rights.keys().any(|scope| *scope != Scope::OwnNamespace);
    let namespace =
        namespace.or_else(|| reaches_out.then(|| likely_namespace(input, &account, plan)));
    if let Some(namespace) = namespace {
        subject.set("namespace", namespace);
    }
    for (scope, rights) in rights {
        // The namespace keeps apart the rights of two workloads of one name.
        let qualified = format!("{}.{stem}", namespace.unwrap_or_default());
        let (kind, role_namespace, name) = match &scope {
            Scope::OwnNamespace => ("Role", written, stem.clone()),
            Scope::Namespace(other) => ("Role", other.as_str(), qualified),
            Scope::Cluster => ("ClusterRole", "", qualified),
        };
        let role = node!({"rules": (Node::list(rights.iter().map(Right::to_rule)))});
        let binding = node!({"roleRef": {"apiGroup": GROUP, "kind": kind, "name": (&*name)}, "subjects": [(&subject)]});
        for (kind, body) in [(kind, role), (&format!("{kind}Binding"), binding)] {
            let made =
                Made { version: VERSION, kind, namespace: role_namespace, name: &name, body };
            input.workload.provide(made, input.request.catalog, &mut plan.changes)?;
        }
    }
    Ok(())
}

/// Lists the rights for a caller that cannot grant them. `namespace` is the pod's.
fn not_granted(
    input: &Input,
    rights: &BTreeMap<Scope, Vec<Right>>,
    namespace: &str,
) -> NeededRights {
    let pairs = rights.iter().flat_map(|(scope, rights)| rights.iter().map(move |it| (scope, it)));
    let needed = |(scope, right): (&Scope, &Right)| NeededRight {
        words: right.describe(scope),
        review: right.to_review(scope, namespace),
        is_for_events: matches!(right, Right::Resource { verb: "create", .. }),
    };
    let all: Vec<_> = pairs.map(needed).collect();
    let words = listed(all.iter().map(|right| &right.words));
    let account = input.pod().service_account().unwrap_or("default");
    NeededRights {
        warning: format!("the service account {account} needs the right to {words}"),
        all,
    }
}

/// Guesses the namespace of a workload that names none, and warns of that. It is the one that the
/// input's bindings give for its account, or else `default`.
fn likely_namespace<'a>(input: &Input<'a>, account: &str, plan: &mut Plan) -> &'a str {
    let bindings = input.request.catalog.objects.iter().filter(|object| object.group == GROUP);
    let namespace = bindings
        .flat_map(|binding| binding.node.at(&["subjects"]).items())
        .filter(|subject| subject.text("name") == Some(account))
        .find_map(|subject| subject.text("namespace"))
        .unwrap_or("default");
    plan.warnings.push(format!(
        "the workload names no namespace, so its rights are bound for {namespace}; if you apply it to another namespace, pass --namespace, or the API server will refuse its checks"
    ));
    namespace
}

/// Returns the name of the account that gets the rights. A pod that names none gets a new one, since
/// rights given to `default` would go to every such pod of the namespace.
fn service_account(input: &Input, plan: &mut Plan) -> Result<String> {
    let stem = input.workload.stem();
    match input.pod().service_account() {
        Some(name) if name != stem => {
            if name == "default" {
                plan.warnings.push(
                    "the sidecar's rights go to the service account default, and so to every pod that uses it; remove serviceAccountName to get an account of its own".into(),
                );
            }
            return Ok(name.into());
        }
        Some(_) => {}
        None => {
            refuse_to_leave_default(input)?;
            plan.warnings.push(format!(
                "the pod now runs as the new service account {stem}, without the pull secrets, rights or cloud identity of default; to keep those, set serviceAccountName: default"
            ));
        }
    }
    let namespace = input.workload.object.namespace;
    let made =
        Made { version: "v1", kind: "ServiceAccount", namespace, name: &stem, body: Node::NULL };
    input.workload.provide(made, input.request.catalog, &mut plan.changes)?;
    input.edit_pod(plan).set_service_account(&stem);
    Ok(stem)
}

/// Refuses to give the pod a new account, if it would lose what the input shows `default` to have.
fn refuse_to_leave_default(input: &Input) -> Result<()> {
    let (catalog, object) = (input.request.catalog, input.workload.object);
    let Some(account) = catalog.find("ServiceAccount", object.namespace, "default") else {
        return Ok(());
    };
    let has_left_already =
        input.earlier.is_some_and(|it| it.workload.pod_spec().service_account().is_some());
    let default = ServiceAccount::new(account.node);
    let keeps_token_from_pod =
        input.pod().automounts_token().is_none() && default.automounts_token() == Some(false);
    let matters = default.has_image_pull_secrets()
        || keeps_token_from_pod
        || CLOUD_IDENTITIES.iter().any(|key| account.annotation(key).is_some());
    if matters && !has_left_already {
        return Err(object.refusal(
            "the sidecar needs rights, and a new service account would lack the pull secrets, cloud identity or token setting of default; name the account that is to get them in serviceAccountName",
        ));
    }
    Ok(())
}

/// The rights that the config needs, by where they apply. `namespace` is the pod's, if that is known.
fn needed_rights(
    input: &Input,
    env: List<EnvVar>,
    namespace: Option<&str>,
    plan: &mut Plan,
) -> BTreeMap<Scope, Vec<Right>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    if input.config.events {
        let create_events = Right::Resource {
            verb: "create",
            group: "".into(),
            resource: "events".into(),
            name: None,
        };
        all.insert(Scope::OwnNamespace, vec![create_events]);
    }
    for path in needs::api_paths(input.config) {
        let path = needs::with_values(path.split('?').next().unwrap_or_default(), env);
        if PUBLIC_PATHS.contains(&path.as_str()) {
            continue;
        }
        let Some((scope, right)) = right_to_read(&path, |name| scope_of(name, env, namespace))
        else {
            plan.warnings.push(format!(
                "the rights to read {path} depend on a variable; grant them to the pod's service account yourself"
            ));
            continue;
        };
        let rights = all.entry(scope).or_default();
        if !rights.contains(&right) {
            rights.push(right);
        }
    }
    all
}

/// The scope of the namespace that a path names. `None` if it depends on a variable, other than one
/// that holds the pod's own namespace.
fn scope_of(name: &str, env: List<EnvVar>, own_namespace: Option<&str>) -> Option<Scope> {
    if let Some(variable) = name.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
        let field = env.named(variable)?.pod_field()?;
        (field == "metadata.namespace").then_some(Scope::OwnNamespace)
    } else if Some(name) == own_namespace {
        Some(Scope::OwnNamespace)
    } else {
        has_no_variable(name).then(|| Scope::Namespace(name.into()))
    }
}

fn has_no_variable(text: &str) -> bool {
    !text.contains("${")
}

/// The right that reading a path of the API needs. `None` if that depends on a variable.
fn right_to_read(path: &str, scope_of: impl Fn(&str) -> Option<Scope>) -> Option<(Scope, Right)> {
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let (group, rest) = match segments[..] {
        ["api", _version, ref rest @ ..] if !rest.is_empty() => ("", rest),
        ["apis", group, _version, ref rest @ ..] if !rest.is_empty() => (group, rest),
        _ => return has_no_variable(path).then(|| (Scope::Cluster, Right::GetUrl(path.into()))),
    };
    let (scope, rest) = match *rest {
        // The API server judges a read of a namespace as one inside it.
        ["namespaces", name] | ["namespaces", name, "status"] => (scope_of(name)?, rest),
        ["namespaces", name, ref rest @ ..] => (scope_of(name)?, rest),
        _ => (Scope::Cluster, rest),
    };
    let (verb, resource, name) = match *rest {
        [resource, name, subresource, ..] => {
            ("get", format!("{resource}/{subresource}"), Some(name))
        }
        [resource, name] => ("get", resource.into(), Some(name)),
        _ => ("list", rest.concat(), None),
    };
    if !has_no_variable(group) || !has_no_variable(&resource) {
        return None;
    }
    let name = name.filter(|name| has_no_variable(name)).map(String::from);
    Some((scope, Right::Resource { verb, group: group.into(), resource, name }))
}
