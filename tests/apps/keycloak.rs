//! The Keycloak recipe, against its distribution on PostgreSQL.

use crate::harness::{Folder, Server, Watcher, command, free_port, http, tool};
use crate::postgres::postgres;
use crate::support::assert_has;

#[test]
#[ignore = "needs Keycloak"]
fn a_lost_database_is_unready_and_a_shutdown_drains() {
    let folder = Folder::new();
    let (port, main_port, database_port) = (free_port(), free_port(), free_port());
    let mut database = postgres(&folder, database_port);

    let mut keycloak = command(&format!(
        "{} start --optimized --http-enabled=true --hostname-strict=false --http-host=127.0.0.1
         --http-port={main_port} --http-management-port={port} --shutdown-delay=60s
         --db-url=jdbc:postgresql://127.0.0.1:{database_port}/postgres --db-username=admin",
        tool("keycloak/bin/kc.sh")
    ));
    // The script's own options name another garbage collector.
    keycloak.env("JAVA_OPTS", "-Xmx768m");
    let keycloak = Server::start(keycloak);
    let watcher = Watcher::with(&format!(
        "recipe: keycloak, http: 'http://localhost:{port}', live: [{{ status: any }}]"
    ));
    // The port answers while Keycloak fills its new database.
    watcher.expect_unready("503");
    watcher.expect_ready();
    assert_has(&http(main_port, "GET", "/realms/master", "", "").body, "public_key");

    database.stop();
    watcher.expect_unready("503");
    database.restart();
    watcher.expect_ready();

    keycloak.signal("TERM");
    watcher.expect_draining();
}
