//! A real HorizontalPodAutoscaler, fed by a real metrics-server. `.ci/autoscaler` runs this.

use serde_json::json;

use crate::harness::{Namespace, variable, wait_for};

#[test]
#[ignore = "needs a cluster and metrics-server: see docs/cluster-tests.md"]
fn a_guaranteed_app_at_its_limit_is_scaled_out() {
    let namespace = Namespace::alone("autoscaler");
    let name = &namespace.name;
    let server = namespace.file("tests/cluster/fixtures/metrics-server.yaml");
    namespace.afterwards(&["delete", "apiservice", "v1beta1.metrics.k8s.io"]);
    namespace.apply(server.replace("METRICS_SERVER_IMAGE", &variable("METRICS_SERVER_IMAGE")));

    let app = namespace
        .app()
        .with_app("command", json!(["sh", "-c", "while :; do :; done & exec test_app"]))
        .with_app("resources", json!({"limits": {"cpu": "250m", "memory": "128Mi"}}));
    let pod = namespace.deploy(app.inject("checks: {app: {http: 'http://localhost:8080/status'}}"));
    assert_eq!(pod.field("/status/qosClass"), "Guaranteed");
    namespace.pod("metrics-server").wait_until_ready(true);

    // The default target is 80%, so it scales out only above 88%.
    namespace.kubectl(&["autoscale", "deployment", name, "--max=2"]);
    let path = format!("/apis/autoscaling/v1/namespaces/{name}/horizontalpodautoscalers/{name}");
    let status = wait_for("the autoscaler wants a second pod", || {
        Some(namespace.get(&path)?["status"].take()).filter(|it| it["desiredReplicas"] == 2)
    });
    println!("the autoscaler read {}%", status["currentCPUUtilizationPercentage"]);
    wait_for("the second pod", || namespace.pods("app").into_iter().nth(1));
}
