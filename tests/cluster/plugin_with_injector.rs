//! What `kubectl probeshim precheck` and `status` say of a real injector and its pods.

use serde_json::{Value, json};

use crate::harness::{Injector, Namespace, variable, wait_for, wait_until};
use crate::support::{Ran, assert_has, assert_lacks, finish, output_of};

const CHECKS: &str = "\
checks:
  app:
    http: http://localhost:8080/status
    ready: [{json: $.state, equals: RUNNING}]
";

/// A workload of the stand-in, with a readiness probe that reads only the status code.
fn workload(kind: &str, name: &str, replicas: u32) -> Value {
    let app = json!({
        "name": "app",
        "image": variable("STAND_IN_IMAGE"),
        "ports": [{"containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/status", "port": 8080}, "periodSeconds": 2},
    });
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [app]}},
        },
    })
}

/// The same workload, with one value of its pod template set.
fn with(mut workload: Value, pointer: &str, key: &str, value: Value) -> Value {
    workload["spec"]["template"].pointer_mut(pointer).unwrap()[key] = value;
    workload
}

fn with_annotations(workload: Value, annotations: Value) -> Value {
    with(workload, "/metadata", "annotations", annotations)
}

fn plugin(namespace: &Namespace, args: &[&str]) -> Ran {
    finish(&mut namespace.plugin(args), b"")
}

/// Waits until `precheck` prints `words`, and returns that run.
fn precheck_until(namespace: &Namespace, words: &str) -> Ran {
    wait_for(words, || {
        Some(plugin(namespace, &["precheck"])).filter(|ran| ran.stdout.contains(words))
    })
}

#[test]
#[ignore = "needs a cluster"]
fn precheck_foretells_what_a_label_would_break() {
    let apps = Namespace::new("precheck");
    let idle = |name| workload("Deployment", name, 0);
    let configured =
        |name, config: &str| with_annotations(idle(name), json!({"probeshim/config": config}));
    // It is made before the injector, whose guard would refuse it.
    apps.apply(configured("typo", &CHECKS.replace("equals", "equal")));
    let rule =
        json!({"name": "operated", "selector": {"matchLabels": {"app": "db"}}, "config": CHECKS});
    let injector = Injector::install(&apps, "precheck-injector", json!({"rules": [rule]}));

    let sized = json!({"requests": {"cpu": "20m", "memory": "16Mi"}});
    apps.apply(with(workload("Deployment", "web", 1), "/spec/containers/0", "resources", sized));
    let mut db = workload("StatefulSet", "db", 0);
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    db["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    let mounts = json!([{"name": "data", "mountPath": "/data"}]);
    apps.apply(with(db, "/spec/containers/0", "volumeMounts", mounts));
    let hook = json!({"preStop": {"exec": {"command": ["/bin/stop"]}}});
    apps.apply(with(idle("hooked"), "/spec/containers/0", "lifecycle", hook));
    apps.apply(with(idle("out"), "/metadata/labels", "probeshim/inject", "false".into()));
    let reader =
        format!("checks: {{db: {{kubernetes: /api/v1/namespaces/{}/services/db}}}}", apps.name);
    apps.apply(configured("reader", &reader));
    apps.pods("app=web").pop().unwrap_or_else(|| apps.app_pod()).wait_until_ready(true);

    let versions = || {
        apps.kubectl(&["get", "namespace", &apps.name, "-o=yaml"])
            + &apps.kubectl(&["get", "pods", "-o=name"])
    };
    let before = versions();
    let ran = precheck_until(&apps, "the webhook answers");
    println!("{}", ran.stdout);
    assert_eq!((ran.code, versions()), (1, before));
    assert!(
        ran.stdout
            .starts_with("6 workloads: a label would wire 4, and move the probes of 2. 2 things")
    );
    for words in ["has native sidecars", "2 ready replicas", "valid until", "with 1 rule"] {
        assert_has(&ran.stdout, words);
    }
    let report = |name: &str| {
        let all: Value = plugin(&apps, &["precheck", "-o=json"]).stdout.parse().unwrap();
        all["workloads"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    };
    let finding = |name: &str, level: &str| {
        let all = report(name)["findings"].take();
        let found = all.as_array().unwrap().iter().filter(|it| it["level"] == level);
        found.map(|it| it["text"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
    };
    let (web, db) = (report("web"), report("db"));
    assert_eq!((&web["configFrom"], &web["movedProbes"]), (&json!("adopted"), &json!([])));
    assert_has(&web["adds"].to_string(), "preStop hook on app");
    assert_eq!(
        (&db["configFrom"], &db["movedProbes"]),
        (&json!("rule operated"), &json!(["app: readiness"]))
    );
    assert_eq!(report("out")["outcome"], "optedOut");
    assert_has(&finding("typo", "breaks"), "equal");
    assert_has(&finding("hooked", "warning"), "--delete-emptydir-data");
    assert_has(&finding("reader", "breaks"), "lacks the right to get services db");

    apps.kubectl(&["delete", "deployment", "typo"]);
    apps.kubectl(&["create", "role", "reader", "--verb=get", "--resource=services"]);
    let account = format!("--serviceaccount={}:default", apps.name);
    apps.kubectl(&["create", "rolebinding", "reader", "--role=reader", &account]);
    assert_eq!(precheck_until(&apps, "Nothing would break").code, 0);

    apps.kubectl(&["autoscale", "deployment", "web", "--max=2"]);
    assert_has(&finding("web", "warning"), "HorizontalPodAutoscaler");

    // The policy admits a pod with no init container, as one that lists the allowed images would.
    let name = &apps.name;
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let only_here = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let policy = json!({
        "matchConstraints": {"resourceRules": [pods], "namespaceSelector": only_here},
        "validations": [{"expression": "!has(object.spec.initContainers)", "message": "no sidecars here"}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    for (kind, spec) in
        [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
    {
        let version = "admissionregistration.k8s.io/v1";
        apps.apply(
            json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}),
        );
        apps.afterwards(&["delete", "--ignore-not-found", kind, name]);
    }
    precheck_until(&apps, "would refuse the wired pod");
    assert_has(&finding("web", "breaks"), "no sidecars here");
    apps.kubectl(&["delete", "ValidatingAdmissionPolicyBinding", name]);
    precheck_until(&apps, "Nothing would break");

    // It has room for web's pod and a rollout's second one, but not for their sidecars.
    apps.kubectl(&["delete", "deployments/hooked", "deployments/reader", "statefulsets/db"]);
    apps.kubectl(&["create", "quota", "tight", "--hard=requests.memory=32Mi"]);
    assert_eq!(precheck_until(&apps, "has no room for the sidecar").code, 1);
    apps.kubectl(&["delete", "quota", "tight"]);

    injector.home.kubectl(&["scale", "deployment/shim-injector", "--replicas=0"]);
    precheck_until(&apps, "no ready replica");
    assert_eq!(precheck_until(&apps, "the webhook does not answer").code, 1);
}

#[test]
#[ignore = "needs a cluster"]
fn status_marks_unwired_stale_and_disagreeing_pods() {
    let apps = Namespace::new("stale");
    let injector = Injector::install(&apps, "stale-injector", json!({}));
    precheck_until(&apps, "the webhook answers");
    let tried =
        json!({"probeshim/config": CHECKS, "probeshim/probes": "none", "probeshim/confg": ""});
    apps.apply(with_annotations(workload("Deployment", "web", 1), tried));
    let mut db = workload("StatefulSet", "db", 1);
    db["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    apps.apply(db);
    let row = |app: &str| apps.status(&["-l", &format!("app={app}")]).pop().unwrap_or_default();
    let strict = || plugin(&apps, &["status", "--strict"]);
    let has_settled = || {
        let pods = apps.pods("app");
        pods.len() == 2 && pods.iter().all(|pod| pod.is_ready())
    };
    // Runs the commands that `status` prints, and waits until it finds nothing more.
    let restart = || {
        let said = strict();
        println!("{}", said.output());
        assert_eq!(said.code, 1);
        for command in said.stdout.lines().filter_map(|line| line.strip_prefix("  kubectl ")) {
            output_of(std::process::Command::new("kubectl").args(command.split(' ')), "");
        }
        wait_until("every pod is up to date", || has_settled() && strict().code == 0);
    };
    wait_until("both pods are ready", has_settled);

    apps.kubectl(&["label", "namespace", &apps.name, "probeshim/inject=true"]);
    assert_has(&row("web")["reasons"].to_string(), "older than the label");
    assert_eq!(row("db")["restart"], format!("kubectl delete pod db-0 -n {}", apps.name));
    restart();
    let (web, db) = (row("web"), row("db"));
    assert_eq!((&web["configFrom"], &db["configFrom"]), (&json!("annotation"), &json!("adopted")));
    assert_eq!(web["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!((&web["stale"], &web["disagrees"]), (&json!(false), &json!(false)));
    let table = strict().stdout;
    assert_has(&table, "probeshim/confg");
    assert_eq!(table.lines().last(), Some("2 pods: 2 ready"));

    let pod = apps.pods("app=web").remove(0);
    pod.say("MIGRATING");
    wait_until("the sidecar disagrees", || row("web")["disagrees"] == true);
    assert!(pod.is_ready() && strict().code == 1);
    assert_eq!(plugin(&apps, &["status"]).code, 0);
    let refused = plugin(&apps, &["drain", &pod.name]);
    assert_eq!(refused.code, 1);
    assert_has(&refused.stderr, "no readiness probe");
    pod.say("RUNNING");

    apps.kubectl(&["annotate", "namespace", &apps.name, "probeshim/config=drain: {timeout: 9s}"]);
    assert_eq!((&row("web")["stale"], &row("db")["stale"]), (&json!(true), &json!(true)));
    restart();
    assert_eq!(row("db")["configFrom"], "adopted + namespace");

    injector.home.kubectl(&["scale", "deployment/shim-injector", "--replicas=0"]);
    precheck_until(&apps, "no ready replica");
    precheck_until(&apps, "the webhook does not answer");
    apps.pod("db-0").delete();
    wait_until("the new pod is unwired", || row("db")["wired"] == false);
    let said = strict();
    println!("{}", said.output());
    assert_has(&said.stdout, "no injector answered");
    assert_has(&said.stderr, "restart no pod");
    assert_lacks(&said.stdout, "kubectl delete");
}
