//! The OpenSearch recipe, against a real node.

use std::fs;

use crate::harness::{Folder, Server, Watcher, command, free_port, http, tool, unprivileged};
use crate::support::assert_has;

const JSON: &str = "Content-Type: application/json\r\n";

fn node(folder: &Folder, port: u16, settings: &str) -> Server {
    let home = tool("opensearch/libexec/opensearch");
    // It refuses to start without this folder, which the package lacks.
    fs::create_dir_all(format!("{home}/plugins")).unwrap();
    let agent = format!("-javaagent:{home}/agent/opensearch-agent.jar");
    folder.write("jvm.options", format!("-Xms256m\n-Xmx256m\n-XX:TieredStopAtLevel=1\n{agent}\n"));
    folder.write("log4j2.properties", "rootLogger.level = error");
    let settings = format!(
        "{{path.data: {folder}/data, path.logs: {folder}, http.port: {port}, transport.port: {},
          cluster.routing.allocation.disk.threshold_enabled: false, {settings}}}",
        free_port()
    );
    folder.write("opensearch.yml", &settings);
    let mut node = unprivileged(command(&format!("{home}/bin/opensearch")), folder);
    node.env("OPENSEARCH_PATH_CONF", folder.to_string());
    node.env("OPENSEARCH_JAVA_HOME", tool("opensearch/lib/jvm"));
    Server::start(node)
}

#[test]
#[ignore = "needs opensearch"]
fn a_red_index_is_ready_and_a_node_with_no_manager_is_not() {
    let (folder, port) = (Folder::new(), free_port());
    // OpenSearch answers Elasticsearch's health request in the same way.
    let [opensearch, elasticsearch] =
        ["opensearch", "elasticsearch"].map(|recipe| Watcher::http(recipe, port));
    let alone = node(&folder, port, "node.name: a, cluster.initial_cluster_manager_nodes: [b]");
    opensearch.expect_unready("discovered_cluster_manager");
    elasticsearch.expect_unready("timed out");
    drop(alone);

    let _node = node(&folder, port, "discovery.type: single-node");
    opensearch.expect_ready();
    let homeless = r#"{"settings": {"index.routing.allocation.require._name": "nobody"}}"#;
    assert_eq!(http(port, "PUT", "/lost?wait_for_active_shards=0", JSON, homeless).status, 200);
    assert_has(&http(port, "GET", "/_cluster/health", "", "").body, r#""status":"red""#);
    opensearch.expect_ready();
    elasticsearch.expect_ready();
}
