//! The Vault recipe, against a real server.

use serde_json::{Value, json};

use crate::harness::{Folder, Server, Watcher, command, free_port, http};

#[test]
#[ignore = "needs vault"]
fn a_sealed_node_is_unready() {
    let (folder, port) = (Folder::new(), free_port());
    let config = json!({
        "storage": { "inmem": {} },
        "listener": { "tcp": { "address": format!("127.0.0.1:{port}"), "tls_disable": true } },
        "disable_mlock": true,
        "disable_clustering": true,
    });
    let config = folder.write("vault.json", config.to_string());
    let mut vault = command(&format!("vault server -config {config}"));
    // Some releases link a database driver that would ask each cloud's metadata service.
    vault.env("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true");
    let _vault = Server::start(vault);
    let watcher = Watcher::http("vault", port);
    watcher.expect_unready("501");

    let shares = json!({ "secret_shares": 1, "secret_threshold": 1 }).to_string();
    let secrets: Value = http(port, "PUT", "/v1/sys/init", "", &shares).body.parse().unwrap();
    let key = json!({ "key": secrets["keys"][0] }).to_string();
    let token = format!("X-Vault-Token: {}\r\n", secrets["root_token"].as_str().unwrap());
    let unseal = || assert_eq!(http(port, "PUT", "/v1/sys/unseal", "", &key).status, 200);
    watcher.expect_unready("503");
    unseal();
    watcher.expect_ready();

    assert_eq!(http(port, "PUT", "/v1/sys/seal", &token, "").status, 204);
    watcher.expect_unready("503");
    unseal();
    watcher.expect_ready();
}
