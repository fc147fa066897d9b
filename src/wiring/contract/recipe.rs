//! Points a config's recipes at the scheme, port and path prefix that the pod shows for its app.

use super::conventions::has_header;
use super::endpoint::Endpoint;
use super::mismatch::Mismatch;
use super::placement::container_serving;
use crate::config::recipes;
use crate::rules::verdict::Probe;
use crate::support::text::listed;
use crate::wiring::objects::object::{name_of, named};
use crate::wiring::objects::workload::{Workload, is_pod_address, probed_ports, tcp_ports};
use crate::yaml::{self, Dialect, Node};

/// The top-level key under which a recipe's file says what it expects of a pod.
pub(super) const POD_FACTS: &str = "x-pod";

/// The URL or address of a source, in its short or long form.
pub(super) fn target_of(source: &Node) -> Option<&str> {
    source.as_text().or(source.text("url")).or(source.text("address"))
}

/// The name and the tree of a check's recipe.
pub(super) fn file_of(check: &Node) -> Option<(&'static str, Node)> {
    let recipe = recipes::find(check.text("recipe")?).ok()?;
    Some((recipe.name, yaml::read(recipe.yaml, Dialect::Config).ok()?))
}

pub struct Fit {
    /// A line for each change to the config.
    pub changes: Vec<String>,
    /// A line for each thing that a check needs and the pod does not confirm.
    pub doubts: Vec<String>,
}

/// Points each check that leaves its address to a recipe at what the pod shows. `config` is a
/// config's tree, and `app` the container that the user named. The error is the
/// contradiction between a check and the pod.
pub fn fit(config: &mut Node, workload: &Workload, app: Option<&Node>) -> Result<Fit, Mismatch> {
    let (mut changes, mut doubts) = (Vec::new(), Vec::new());
    for (name, check) in config.entry(&["checks"]).map_mut() {
        let name = name.as_str();
        let own = check.get("http").and_then(target_of).and_then(Endpoint::parse);
        own.map_or(Ok(()), |own| refuse_other_scheme(name, &own, workload))?;
        let Some((recipe, file)) = file_of(check) else { continue };
        let mut keys = file.at(&["checks", recipe]).entries();
        let Some((kind, usual)) =
            keys.find_map(|(key, node)| Some((key, Endpoint::parse(target_of(node)?)?)))
        else {
            continue;
        };
        let has_own_target = crate::source::KINDS.iter().map(|it| it.key).any(|key| {
            let source = check.at(&[key]);
            target_of(source).is_some()
                || source.get("socket").is_some()
                || (key != kind && !source.is_null())
        });
        let Some(container) = container_for(check, &usual, workload, app) else { continue };
        let has_recipes_live =
            check.get("live").is_none() && file.at(&["checks", recipe]).get("live").is_some();
        if has_recipes_live && has_a_liveness_page(container, &usual) {
            check.entry(&["live"]).clone_from(&Node::NULL);
            changes.push(format!(
                "the container {} keeps its liveness probe, whose page may tell more than the check {name} sees",
                name_of(container)
            ));
        }
        if has_own_target {
            continue;
        }
        let is_side_port = file.at(&[POD_FACTS, "sidePort"]).as_flag() == Some(true);
        let found = shown(&usual, is_side_port, container).map_err(|ports| {
            let cause = format!(
                "the recipe {recipe} calls port {}, but the container {} shows only {ports}",
                usual.port,
                name_of(container)
            );
            let target = if usual.scheme.is_some() { "URL" } else { "address" };
            Mismatch { cause, fix: Some(format!("give the check {name} the app's own {target}")) }
        })?;
        let mut probes = Endpoint::probed(container);
        probes.retain(|probe| probe.port == found.port && usual.path.len() > 1);
        if let Some(probe) = probes.first()
            && probes.iter().all(|probe| probe.prefix_of(&usual).is_none())
        {
            doubts.push(format!(
                "no probe of the container {} calls the recipe's {}, and one calls {}; if the app serves it elsewhere, give the check {name} that URL",
                name_of(container),
                usual.path,
                probe.path.split('?').next().unwrap_or_default()
            ));
        }
        if found != usual {
            point_at(check.entry(&[kind]), &found);
            changes.push(format!(
                "the check {name} calls {}, as the container {} shows",
                found.target(),
                name_of(container)
            ));
        }
    }
    Ok(Fit { changes, doubts })
}

/// Whether its liveness probe calls a page below the recipe's, as Spring's `/liveness` is.
fn has_a_liveness_page(container: &Node, usual: &Endpoint) -> bool {
    Endpoint::of_probe(container, Probe::Live).is_some_and(|probe| {
        let below = probe.prefix_of(usual).map(|prefix| format!("{prefix}{}/", usual.path));
        below.and_then(|below| probe.path.strip_prefix(&below)).is_some_and(|page| !page.is_empty())
    })
}

/// An app that is told its pod's address may listen there alone.
fn is_told_its_address(container: &Node) -> bool {
    let env = container.at(&["env"]);
    named(env, "POD_IP").map_or_else(|| env.items().iter().any(is_pod_address), is_pod_address)
}

fn refuse_other_scheme(name: &str, own: &Endpoint, workload: &Workload) -> Result<(), Mismatch> {
    let mut probed: Vec<_> = workload.containers().iter().flat_map(Endpoint::probed).collect();
    probed.retain(|probe| probe.port == own.port);
    let agrees = |probe: &Endpoint| {
        probe.scheme.zip(own.scheme).is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
    };
    match probed.first().and_then(|probe| probe.scheme) {
        Some(scheme) if !probed.iter().any(agrees) => Err(Mismatch {
            cause: format!(
                "the pod's own probes call port {} with {scheme}, and the check {name} does not",
                own.port
            ),
            fix: Some("correct its URL".into()),
        }),
        _ => Ok(()),
    }
}

/// The container that a recipe's check is about. `usual` is where the recipe expects it to answer.
pub(super) fn container_for<'a>(
    check: &Node,
    usual: &Endpoint,
    workload: &Workload<'a>,
    app: Option<&'a Node>,
) -> Option<&'a Node> {
    let containers = workload.containers();
    if let Some(name) = check.text("container") {
        return named(workload.pod().at(&["containers"]), name);
    }
    let has_path = |container: &&Node| {
        Endpoint::probed(container).iter().any(|probe| probe.prefix_of(usual).is_some())
    };
    let with_path: Vec<_> = containers.iter().filter(has_path).collect();
    let serving = container_serving(workload, usual.port);
    let by_path = with_path.first().copied().filter(|_| with_path.len() == 1);
    // `--container` does not always win, since a config may have a recipe for each container.
    let is_app = |container: &&Node| app.is_some_and(|app| std::ptr::eq(app, *container));
    let app_with_path = with_path.iter().copied().find(is_app);
    app_with_path
        .or(serving)
        .or(app)
        .or(by_path)
        .or(containers.first().filter(|_| containers.len() == 1))
}

/// Where the container serves what the recipe calls. If that is in doubt, the error lists its ports.
fn shown<'a>(
    usual: &Endpoint<'a>,
    is_side_port: bool,
    container: &'a Node,
) -> Result<Endpoint<'a>, String> {
    let probes = Endpoint::probed(container);
    let with_prefix = |probe: &Endpoint<'a>| {
        let path = as_text(probe.prefix_of(usual)?) + &usual.path;
        // The kubelet has had this very page from the probe's host.
        let host = if is_told_its_address(container) { probe.host } else { usual.host };
        Some(Endpoint { host, path, ..probe.clone() })
    };
    if let Some(found) = probes.iter().find_map(with_prefix) {
        return Ok(found);
    }
    let mut all: Vec<_> = tcp_ports(container).chain(probed_ports(container)).collect();
    all.sort_unstable();
    all.dedup();
    let is_http = |port: &u64| probes.iter().any(|probe| probe.port == *port);
    let name_of_port = |port: u64| {
        let mut ports = container.at(&["ports"]).items().iter();
        ports.find(|own| own.at(&["containerPort"]).as_count() == Some(port)).map_or("", name_of)
    };
    // An app need not declare a port that is only for managing it.
    let port = if all.is_empty() || all.contains(&usual.port) || is_side_port {
        usual.port
    } else {
        let could_be = |port: &u64| {
            (usual.scheme.is_some() || !is_http(port)) && !name_of_port(*port).contains("metrics")
        };
        let is_probed = |port: &u64| probed_ports(container).any(|probed| probed == *port);
        let is_named_http =
            |port: &u64| usual.scheme.is_some() && matches!(name_of_port(*port), "http" | "https");
        let only = |fits: &dyn Fn(&u64) -> bool| {
            let mut fitting = all.iter().copied().filter(could_be).filter(fits);
            fitting.next().filter(|_| fitting.next().is_none())
        };
        let port = only(&is_http).or(only(&is_probed)).or(only(&is_named_http)).or(only(&|_| true));
        port.ok_or_else(|| {
            listed(
                all.iter()
                    .map(|port| format!("{port}{}", if is_http(port) { " (HTTP)" } else { "" })),
            )
        })?
    };
    Ok(match probes.iter().find(|probe| probe.port == port) {
        _ if usual.scheme.is_none() => Endpoint { port, ..usual.clone() },
        Some(probe) => Endpoint { host: usual.host, path: usual.path.clone(), ..probe.clone() },
        None if name_of_port(port).starts_with("https") => {
            Endpoint { scheme: Some("https"), port, ..usual.clone() }
        }
        None => Endpoint { port, ..usual.clone() },
    })
}

fn point_at(source: &mut Node, endpoint: &Endpoint) {
    source.set(if endpoint.scheme.is_some() { "url" } else { "address" }, endpoint.target());
    if endpoint.scheme == Some("https") && source.get("tls").is_none() {
        // The kubelet does not check the certificate either.
        source.entry(&["tls"]).set("insecure", true);
    }
    for (name, value) in &endpoint.headers {
        let is_settled = has_header(source, name)
            || name.eq_ignore_ascii_case("authorization") && source.get("auth").is_some();
        if !is_settled {
            source.entry(&["headers"]).set(name, as_text(value));
        }
    }
}

/// What the pod says stays text in the config, even where it looks like a variable.
fn as_text(text: &str) -> String {
    text.replace("${", "$${")
}
