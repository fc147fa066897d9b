//! The least rights that the config's API calls need.

use std::collections::BTreeMap;

use super::Input;
use crate::wiring::Result;
use crate::wiring::contract::needs;
use crate::wiring::objects::changes::Plan;
use crate::wiring::objects::object::named;
use crate::wiring::objects::owned::Made;
use crate::wiring::objects::workload::pod_field;
use crate::yaml::{Node, node};

pub const GROUP: &str = "rbac.authorization.k8s.io";
const VERSION: &str = "rbac.authorization.k8s.io/v1";
/// Every service account may read these.
const PUBLIC_PATHS: [&str; 4] = ["/healthz", "/livez", "/readyz", "/version"];
/// The annotations that give a service account an identity on AWS, Google Cloud and Azure.
const CLOUD_IDENTITIES: [&str; 3] = [
    "eks.amazonaws.com/role-arn",
    "iam.gke.io/gcp-service-account",
    "azure.workload.identity/client-id",
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    OwnNamespace,
    Namespace(String),
    Cluster,
}

/// `env` is the sidecar's.
pub fn grant(input: &Input, env: &Node, plan: &mut Plan) -> Result<()> {
    let written = input.workload.object.namespace;
    let namespace =
        Some(written).filter(|name| !name.is_empty()).or(input.options.namespace.as_deref());
    let rules = rules(input, env, namespace, plan);
    let stem = input.workload.stem();
    if rules.is_empty() {
        return Ok(());
    }
    if !input.request.can_create {
        plan.warnings.push(needed(input, &rules));
        return Ok(());
    }
    let account = service_account(input, plan)?;
    let mut subject = node!({"kind": "ServiceAccount", "name": (&*account)});
    let reaches_out = rules.keys().any(|scope| *scope != Scope::OwnNamespace);
    let namespace =
        namespace.or_else(|| reaches_out.then(|| likely_namespace(input, &account, plan)));
    if let Some(namespace) = namespace {
        subject.set("namespace", namespace);
    }
    for (scope, rules) in rules {
        // The namespace keeps apart the rights of two workloads of one name.
        let qualified = format!("{}.{stem}", namespace.unwrap_or_default());
        let (kind, place, name) = match &scope {
            Scope::OwnNamespace => ("Role", written, stem.clone()),
            Scope::Namespace(other) => ("Role", other.as_str(), qualified),
            Scope::Cluster => ("ClusterRole", "", qualified),
        };
        let role = node!({"rules": (Node::list(rules))});
        let binding = node!({"roleRef": {"apiGroup": GROUP, "kind": kind, "name": (&*name)}, "subjects": [(&subject)]});
        for (kind, body) in [(kind, role), (&format!("{kind}Binding"), binding)] {
            let made = Made { version: VERSION, kind, namespace: place, name: &name, body };
            input.workload.provide(made, input.request.catalog, &mut plan.changes)?;
        }
    }
    Ok(())
}

fn needed(input: &Input, rules: &BTreeMap<Scope, Vec<Node>>) -> String {
    let describe = |(scope, rule): (&Scope, &Node)| {
        let fields = ["verbs", "nonResourceURLs", "resources", "apiGroups", "resourceNames"];
        let [verb, url, resource, group, name] = fields
            .map(|key| rule.at(&[key]).items().first().and_then(Node::as_text).unwrap_or_default());
        let place = match scope {
            Scope::OwnNamespace => "in its namespace".into(),
            Scope::Namespace(other) => format!("in {other}"),
            Scope::Cluster => "across the cluster".into(),
        };
        let object = format!("{url}{resource}.{group}");
        let words = [verb, object.trim_end_matches('.'), name, &place];
        words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    };
    let all = rules.iter().flat_map(|(scope, rules)| rules.iter().map(move |rule| (scope, rule)));
    let account = input.workload.service_account().unwrap_or("default");
    format!(
        "the service account {account} needs the right to {}",
        crate::support::text::listed(all.map(describe))
    )
}

/// For a workload that names no namespace: that of its account in the input's bindings, or `default`.
fn likely_namespace<'a>(input: &Input<'a>, account: &str, plan: &mut Plan) -> &'a str {
    let bindings = input.request.catalog.objects.iter().filter(|object| object.group == GROUP);
    let namespace = bindings
        .flat_map(|binding| binding.node.at(&["subjects"]).items())
        .filter(|subject| subject.text("name") == Some(account))
        .find_map(|subject| subject.text("namespace"))
        .unwrap_or("default");
    plan.warnings.push(format!(
        "the workload names no namespace, so its rights are bound for {namespace}; if it is applied elsewhere, pass --namespace, or its checks will be forbidden"
    ));
    namespace
}

/// Rights given to `default` would go to every pod of the namespace that names no account.
fn service_account(input: &Input, plan: &mut Plan) -> Result<String> {
    let (stem, namespace) = (input.workload.stem(), input.workload.object.namespace);
    match input.workload.service_account() {
        Some("default") => plan.warnings.push(
            "the sidecar's rights go to the service account default, and so to every pod that uses it; remove serviceAccountName to get an account of its own".into(),
        ),
        Some(name) if name != stem => {}
        named => {
            if named.is_none() {
                refuse_to_leave_default(input)?;
                plan.warnings.push(format!(
                    "the pod now runs as the new service account {stem}, without the pull secrets, rights or cloud identity of default; to keep those, set serviceAccountName: default"
                ));
            }
            let made = Made { version: "v1", kind: "ServiceAccount", namespace, name: &stem, body: Node::NULL };
 input.workload.provide(made, input.request.catalog, &mut plan.changes)?;
            input.pod(plan).set("serviceAccountName", &*stem);
        }
    }
    Ok(input.workload.service_account().map_or(stem, String::from))
}

/// The pod would lose what the input shows the account `default` to have.
fn refuse_to_leave_default(input: &Input) -> Result<()> {
    let (catalog, object) = (input.request.catalog, input.workload.object);
    let Some(account) = catalog.find("ServiceAccount", object.namespace, "default") else {
        return Ok(());
    };
    let has_left =
        input.earlier.is_some_and(|earlier| earlier.workload.service_account().is_some());
    let mounts_token = |node: &Node| node.at(&["automountServiceAccountToken"]).as_flag();
    let matters = !account.node.at(&["imagePullSecrets"]).is_empty()
        || [input.workload.pod(), account.node].map(mounts_token) == [None, Some(false)]
        || CLOUD_IDENTITIES.iter().any(|key| account.annotation(key).is_some());
    if matters && !has_left {
        return Err(object.refusal(
            "the sidecar needs rights, and a new service account would lack the pull secrets, cloud identity or token setting of default; name the account that is to get them in serviceAccountName",
        ));
    }
    Ok(())
}

fn rules(
    input: &Input,
    env: &Node,
    namespace: Option<&str>,
    plan: &mut Plan,
) -> BTreeMap<Scope, Vec<Node>> {
    let scope_of =
        |name: &str| match name.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) {
            Some(variable) => {
                let field = pod_field(named(env, variable)?)?;
                (field == "metadata.namespace").then_some(Scope::OwnNamespace)
            }
            None if Some(name) == namespace => Some(Scope::OwnNamespace),
            None => is_fixed(name).then(|| Scope::Namespace(name.into())),
        };
    let mut rules = BTreeMap::<_, Vec<_>>::new();
    if input.config.events {
        rules.insert(
            Scope::OwnNamespace,
            vec![node!({"apiGroups": [""], "resources": ["events"], "verbs": ["create"]})],
        );
    }
    for path in needs::api_paths(input.config) {
        let path = needs::with_values(path.split('?').next().unwrap_or_default(), env);
        if PUBLIC_PATHS.contains(&path.as_str()) {
            continue;
        }
        match rule_for(&path, scope_of) {
            Some((scope, rule)) => {
                let rules = rules.entry(scope).or_default();
                rules.extend((!rules.contains(&rule)).then_some(rule));
            }
            None => plan.warnings.push(format!("the rights to read {path} depend on a variable; grant them to the pod's service account yourself")),
        }
    }
    rules
}

fn is_fixed(text: &str) -> bool {
    !text.contains("${")
}

fn rule_for(path: &str, scope_of: impl Fn(&str) -> Option<Scope>) -> Option<(Scope, Node)> {
    let segments: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let (group, rest) = match segments[..] {
        ["api", _, ref rest @ ..] if !rest.is_empty() => ("", rest),
        ["apis", group, _, ref rest @ ..] if !rest.is_empty() => (group, rest),
        _ => {
            return is_fixed(path)
                .then(|| (Scope::Cluster, node!({"nonResourceURLs": [path], "verbs": ["get"]})));
        }
    };
    let (scope, rest) = match *rest {
        // The API server judges a read of a namespace as one inside it.
        ["namespaces", name] | ["namespaces", name, "status"] => (scope_of(name)?, rest),
        ["namespaces", name, ref rest @ ..] => (scope_of(name)?, rest),
        _ => (Scope::Cluster, rest),
    };
    let resource = rest.iter().step_by(2).take(2).copied().collect::<Vec<_>>().join("/");
    let name = rest.get(1);
    let mut rule = node!({"apiGroups": [group], "resources": [(&*resource)], "verbs": [(if name.is_some() { "get" } else { "list" })]});
    if let Some(name) = name.filter(|name| is_fixed(name)) {
        rule.set("resourceNames", node!([(*name)]));
    }
    (is_fixed(group) && is_fixed(&resource)).then_some((scope, rule))
}
