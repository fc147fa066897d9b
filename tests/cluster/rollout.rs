//! Rolling updates behind HAProxy, under steady load.

use serde_json::json;

use crate::harness::{Balancer, Manifests, Namespace, Tally};

const REPLICAS: usize = 3;
const UPDATES: usize = 5;

fn roll(namespace: &Namespace, app: Manifests, check_port: u16) -> Tally {
    let mut balancer = Balancer::start(namespace, check_port);
    namespace.apply(app.edit("Deployment", |deployment| {
        deployment["spec"]["replicas"] = REPLICAS.into();
        // Time for the balancer to find a new pod before an old one goes.
        deployment["spec"]["minReadySeconds"] = 2.into();
    }));
    balancer.follow_until(REPLICAS, |_| true);
    balancer.start_load();
    for update in 1..=UPDATES {
        let metadata = json!({"labels": {"update": update.to_string()}});
        let patch = json!({"spec": {"template": {"metadata": metadata}}});
        namespace.kubectl(&["patch", "deployment", &namespace.name, "-p", &patch.to_string()]);
        balancer.follow_until(REPLICAS, |pod| {
            pod["metadata"]["labels"]["update"] == metadata["labels"]["update"]
        });
    }
    let tally = balancer.stop_load();
    println!("{tally:?}");
    assert!(tally.sent > 1000, "the load was not steady: {tally:?}");
    tally
}

fn roll_with_probeshim(label: &str, drain: &str) {
    let namespace = Namespace::new(label);
    let config = format!("{{checks: {{app: {{http: 'http://localhost:8080/status'}}}}, {drain}}}");
    let tally = roll(&namespace, probed_app(&namespace).inject(&config), 18503);
    assert_eq!(tally.dropped, 0);
}

fn probed_app(namespace: &Namespace) -> Manifests {
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 1});
    namespace.app().with_app("readinessProbe", probe)
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn five_updates_drop_no_request() {
    roll_with_probeshim("rollout", "");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn five_updates_drop_no_request_with_no_delay() {
    roll_with_probeshim("rollout-no-delay", "drain: {delay: 0}");
}

#[test]
#[ignore = "needs a cluster: see docs/cluster-tests.md"]
fn five_updates_without_probeshim_drop_some() {
    let namespace = Namespace::new("rollout-bare");
    assert_ne!(roll(&namespace, probed_app(&namespace), 8080).dropped, 0);
}
