//! The `kubernetes` source and Events, against a stand-in API server.

use serde_json::{Value, json};

use crate::certificates::{Authority, TlsApp, for_name};
use crate::kit::*;

const LIST: &str = "kubernetes: /api/v1/things?labelSelector=team%3Dblue&limit=1";

struct Cluster {
    api: TlsApp,
    authority: Authority,
    account: Folder,
}

impl Cluster {
    fn new() -> Self {
        let (authority, account) = (Authority::new(), Folder::new());
        account.write("ca.crt", authority.own().cert);
        account.write("token", "first-token");
        account.write("namespace", "shop");
        Self { api: TlsApp::new(), authority, account }
    }

    fn answer(&self, answer: impl Fn(&str) -> (u16, Value) + Send + Sync + 'static) {
        let config = self.authority.issue(for_name("127.0.0.1")).server(None);
        self.api.serve(config, move |request, _| {
            let (status, body) = answer(request);
            response(status, &["Content-Type: application/json"], body.to_string())
        });
    }

    fn with_variables<T>(&self, work: impl FnOnce(&[(&str, &str)]) -> T) -> T {
        work(&[
            ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
            ("KUBERNETES_SERVICE_PORT", &self.api.app.address.port().to_string()),
            ("PROBESHIM_SERVICE_ACCOUNT_DIR", &self.account.path("")),
            ("POD_NAME", "web-0"),
            ("POD_UID", "uid-of-web-0"),
        ])
    }

    fn check(&self, keys: &str) -> Ran {
        self.with_variables(|variables| run_in(variables, &one_check(keys), &["check"]))
    }

    fn serve(&self, config: &str) -> Shim {
        self.with_variables(|variables| {
            Shim::start_with(config, |command| _ = command.envs(variables.iter().copied()))
        })
    }

    fn events(&self) -> Vec<Value> {
        let requests = self.api.requests();
        let posts =
            requests.iter().filter(|r| r.starts_with("POST /api/v1/namespaces/shop/events"));
        posts.map(|post| post.split_once("\r\n\r\n").unwrap().1.parse().unwrap()).collect()
    }

    /// Returns once the sidecar has judged an answer that was given after this call.
    fn await_fresh_fetch(&self) {
        let before = self.api.app.hits();
        eventually("the API is called again", || self.api.app.hits() >= before + 2);
    }
}

fn page(items: Value, next: &str) -> (u16, Value) {
    (200, json!({"kind": "ThingList", "metadata": {"continue": next}, "items": items}))
}

#[test]
fn a_list_is_judged_whole() {
    let cluster = Cluster::new();
    cluster.answer(|request| match request {
        _ if request.contains("continue=third") => page(json!(["BAD"]), ""),
        _ if request.contains("continue=second%2B%3D") => page(json!([]), "third"),
        _ => page(json!(["GOOD"]), "second+="),
    });
    let with = |keys: &str| cluster.check(&format!("{LIST}\n{keys}"));
    assert_passes(&with("ready: [{json: '$.items[*]', count: 2}, {json: $.kind, exists: true}]"));
    assert_fails(&with("ready: [{json: '$.items[*]', equals: GOOD}]"), "BAD");
    for request in cluster.api.requests() {
        assert_has(&request, "labelSelector=team%3Dblue");
        assert_eq!(header(&request, "Authorization"), Some("Bearer first-token"));
    }
}

#[test]
fn an_expired_list_starts_over() {
    let (cluster, calls) = (Cluster::new(), std::sync::atomic::AtomicUsize::new(0));
    cluster.answer(move |_| match calls.fetch_add(1, std::sync::atomic::Ordering::SeqCst) {
        0 => page(json!(["STALE"]), "next"),
        1 => (410, json!({"kind": "Status", "metadata": {"continue": "inconsistent"}})),
        2 => page(json!(["GOOD"]), "next"),
        _ => page(json!(["GOOD"]), ""),
    });
    let rules = "ready: [{json: '$.items[*]', equals: GOOD}, {json: '$.items[*]', count: 2}]";
    assert_passes(&cluster.check(&format!("{LIST}\n{rules}")));
    assert_lacks(&cluster.api.requests()[2], "continue=");
}

#[test]
fn a_list_that_cannot_be_finished_fails() {
    let cluster = Cluster::new();
    for (later_status, why) in [(410, "410"), (500, "500"), (200, "too large")] {
        cluster.answer(move |request| {
            let (status, body) = page(json!([".".repeat(1000)]), "next");
            (if request.contains("continue=") { later_status } else { status }, body)
        });
        assert_fails(&cluster.check(&format!("{LIST}\nmaxBody: 4KiB")), why);
    }
}

#[test]
fn a_refusal_a_strange_server_and_a_missing_token_each_say_why() {
    let cluster = Cluster::new();
    cluster.answer(|_| (403, json!({"kind": "Status"})));
    let keys = format!("{LIST}\nready: [{{json: '$.items[*]', count: 0}}]");
    assert_fails(&cluster.check(&keys), "403 Forbidden");
    cluster.account.write("ca.crt", Authority::new().own().cert);
    assert_fails(&cluster.check(&keys), "TLS failed");
    std::fs::remove_file(cluster.account.path("token")).unwrap();
    assert_fails(&cluster.check(&keys), "automountServiceAccountToken");
}

#[test]
fn many_probes_cause_one_api_request_while_a_cheap_check_is_fetched_each_time() {
    let (cluster, app) = (Cluster::new(), App::saying(""));
    cluster.answer(|_| page(json!([]), ""));
    let shim = cluster.serve(&(watching(&app, "") + &entry("api", LIST)));
    assert!((0..100).all(|_| shim.probe("/readyz") == 200));
    assert_eq!((cluster.api.requests().len(), app.hits()), (1, 100));
}

#[test]
fn a_rotated_token_is_used_at_once() {
    let cluster = Cluster::new();
    cluster.answer(|request| (if request.contains("second-token") { 200 } else { 401 }, json!({})));
    let shim = cluster.serve(&one_check(&format!("{LIST}\ninterval: 0s")));
    assert_eq!(shim.probe("/readyz"), 503);
    cluster.account.write("token", "second-token\n");
    assert_eq!(shim.probe("/readyz"), 200);
}

#[test]
fn an_outage_neither_begins_nor_ends_a_drain() {
    let (cluster, app) = (Cluster::new(), App::saying(""));
    let node =
        "kubernetes: /api/v1/nodes/a\ninterval: 50ms\ndrainWhen: [{json: $.taint, exists: true}]";
    let shim = cluster.serve(&(watching(&app, "") + &entry("node", node)));
    for (node, word) in [(json!({}), "ok"), (json!({"taint": 1}), "draining"), (json!({}), "ok")] {
        cluster.answer(move |_| (200, node.clone()));
        eventually(word, || shim.body("/readyz") == word);
        for status in [403, 503] {
            cluster.answer(move |_| (status, json!({"kind": "Status"})));
            cluster.await_fresh_fetch();
            assert_eq!(shim.body("/readyz"), word, "after a {status}");
        }
        cluster.api.app.behave(|_, _| {});
        cluster.await_fresh_fetch();
        assert_eq!(shim.body("/readyz"), word, "after a dropped connection");
    }
}

#[test]
fn a_change_becomes_an_event_on_the_pod_without_the_apps_value() {
    let (cluster, app) = (Cluster::new(), App::saying("customer-data"));
    cluster.answer(|_| (201, json!({})));
    let config = watching(&app, "ready: [{equals: RUNNING}]");
    let (shim, quiet) = (cluster.serve(&format!("{config}events: true")), cluster.serve(&config));
    assert_eq!([quiet.probe("/readyz"), shim.probe("/readyz"), shim.probe("/readyz")], [503; 3]);
    app.say(200, "RUNNING");
    assert_eq!(shim.probe("/readyz"), 200);
    eventually("two Events are posted", || cluster.events().len() >= 2);
    let [failing, passing] = &cluster.events()[..] else { panic!("{:?}", cluster.events()) };
    assert_eq!([&failing["type"], &passing["type"]], ["Warning", "Normal"]);
    let pod = &failing["involvedObject"];
    assert_eq!([&pod["kind"], &pod["name"], &pod["uid"]], ["Pod", "web-0", "uid-of-web-0"]);
    assert_has(failing["message"].as_str().unwrap(), "equals: RUNNING");
    assert_lacks(&failing.to_string(), "customer-data");
}

#[test]
fn events_are_rate_limited_and_a_failing_api_changes_no_verdict() {
    let (cluster, app) = (Cluster::new(), App::saying(""));
    cluster.answer(|_| (403, json!({})));
    let last = entry("last", &format!("file: {}", cluster.account.path("missing")));
    let shim = cluster.serve(&(watching(&app, "") + &last + "events: true"));
    for status in [503, 200].repeat(50) {
        app.say(status, "");
        assert_eq!(shim.probe("/readyz/app"), status);
    }
    shim.expect_log("cannot post an Event");
    // Events are posted in order, so once this check's has come, all the app's have too.
    assert_eq!(shim.probe("/readyz/last"), 503);
    eventually("the last Event is posted", || {
        cluster.events().iter().any(|event| event["message"].to_string().contains("check last"))
    });
    assert!(cluster.events().len() <= 21, "{} Events", cluster.events().len());
}

#[test]
fn an_overloaded_api_server_takes_out_no_replica_unless_fail_after_says_so() {
    let cluster = Cluster::new();
    for (keys, after_429) in [("", 200), ("failAfter: 0s", 503)] {
        let shim = cluster.serve(&one_check(&format!("{LIST}\ninterval: 0s\n{keys}")));
        for (status, wanted) in [(429, 503), (200, 200), (429, after_429), (403, 503)] {
            cluster.answer(move |_| (status, json!({})));
            assert_eq!(shim.probe("/readyz"), wanted, "{status} with {keys:?}");
        }
    }
    for header in ["Retry-After: 200", "Retry-After: Fri, 01 Jan 2100 00:00:00 GMT"] {
        let shim = cluster.serve(&one_check(&format!("{LIST}\ninterval: 0s")));
        let config = cluster.authority.issue(for_name("127.0.0.1")).server(None);
        cluster.api.serve(config, move |_, _| response(429, &[header], ""));
        let before = cluster.api.app.hits();
        assert!((0..5).all(|_| shim.probe("/readyz") == 503));
        assert_eq!(cluster.api.app.hits(), before + 1, "{header}");
    }
}

#[test]
fn an_outage_restarts_nothing_even_with_no_pass_to_keep() {
    let cluster = Cluster::new();
    cluster.answer(|_| (503, json!({})));
    for (keys, live) in [("", 200), ("failAfter: 0s", 503)] {
        let shim = cluster.serve(&one_check(&format!("{LIST}\ninterval: 0s\nlive: []\n{keys}")));
        assert_eq!(probes(&shim), [503, live, live], "{keys}");
    }
}

#[test]
fn a_close_in_the_handshake_is_an_outage_too() {
    let cluster = Cluster::new();
    cluster.answer(|_| (200, json!({})));
    let shim = cluster.serve(&one_check(&format!("{LIST}\ninterval: 0s")));
    assert_eq!(shim.probe("/readyz"), 200);
    cluster.api.app.behave(|_, _| {});
    assert_eq!(shim.probe("/readyz"), 200);
    shim.expect_log("closed in the TLS handshake");
}
