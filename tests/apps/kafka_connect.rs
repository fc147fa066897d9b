//! The Kafka Connect recipe, against a distributed worker and its broker.

use std::fs;

use serde_json::json;

use crate::harness::{Folder, Server, Watcher, free_port, http, wait_for_port, wait_until};
use crate::java::java;
use crate::support::output_of;

const APP: &str = "kafka-connect";

fn start_broker(folder: &Folder, port: u16) -> Server {
    let controller = free_port();
    let config = format!(
        "process.roles=broker,controller
         node.id=1
         controller.quorum.voters=1@localhost:{controller}
         listeners=PLAINTEXT://localhost:{port},CONTROLLER://localhost:{controller}
         controller.listener.names=CONTROLLER
         log.dirs=data
         offsets.topic.replication.factor=1
         offsets.topic.num.partitions=1
         group.initial.rebalance.delay.ms=0"
    );
    folder.write("broker", config);
    let format = "kafka.tools.StorageTool format -t AAAAAAAAAAAAAAAAAAAAAw -c broker";
    output_of(&mut java(APP, folder, format), "");
    let broker = Server::start(java(APP, folder, "kafka.Kafka broker"));
    wait_for_port(port);
    broker
}

fn start_worker(folder: &Folder, port: u16, broker_port: u16) -> Server {
    let topics = ["offset", "config", "status"]
        .map(|name| format!("{name}.storage.topic={name}\n{name}.storage.replication.factor=1\n"));
    let config = format!(
        "bootstrap.servers=localhost:{broker_port}
         listeners=http://localhost:{port}
         group.id=connect
         key.converter=org.apache.kafka.connect.json.JsonConverter
         value.converter=org.apache.kafka.connect.json.JsonConverter
         plugin.discovery=service_load
         offset.storage.partitions=1
         status.storage.partitions=1\n"
    );
    folder.write("worker", config + &topics.concat());
    Server::start(java(APP, folder, "org.apache.kafka.connect.cli.ConnectDistributed worker"))
}

#[test]
#[ignore = "needs Kafka Connect"]
fn a_failed_task_is_unready_and_a_paused_one_is_ready() {
    let (folder, port, broker_port) = (Folder::new(), free_port(), free_port());
    let mut broker = start_broker(&folder, broker_port);
    let worker = start_worker(&folder, port, broker_port);
    let changes = [("${KAFKA_CONNECTOR}", "orders"), ("8083", &port.to_string())];
    let watcher = Watcher::example("recipes/kafka-connect", &changes);
    let ask = |method, path, body: &str| {
        let path = format!("/connectors/orders/{path}");
        http(port, method, &path, "Content-Type: application/json\r\n", body)
    };
    let change = |method, path, body: &str, state: &str| {
        wait_until(&format!("it takes {path}"), || ask(method, path, body).status < 300);
        wait_until(state, || ask("GET", "status", "").body.contains(state));
    };

    // While it starts, the worker has an HTML 404 for every path.
    watcher.expect_unready("404");
    watcher.expect_ready();

    let source = folder.write("source", "");
    let config = json!({ "connector.class": "Orders", "source": source }).to_string();
    let task_runs = r#""id":0,"state":"RUNNING""#;
    change("PUT", "config", &config, task_runs);
    watcher.expect_ready();

    fs::remove_file(&source).unwrap();
    watcher.expect_unready("FAILED");
    folder.write("source", "");
    change("POST", "tasks/0/restart", "", task_runs);
    watcher.expect_ready();

    let task_is_paused = r#""id":0,"state":"PAUSED""#;
    for (path, state) in
        [("pause", task_is_paused), ("stop", r#""tasks":[]"#), ("resume", task_runs)]
    {
        change("PUT", path, "", state);
        watcher.expect_ready();
    }

    // This is the second check that docs/recipes.md suggests.
    let ready = "[{json: $.status, equals: healthy}]";
    let health = Watcher::with(&format!("http: 'http://localhost:{port}/health', ready: {ready}"));
    health.expect_ready();

    let lost = worker.log().len();
    broker.stop();
    wait_until("it misses the broker", || {
        worker.log()[lost..].contains("could not be established")
    });
    health.expect_answer("/readyz", 503);
    watcher.expect_ready();

    worker.signal("TERM");
    watcher.expect_unready("refused");
}
