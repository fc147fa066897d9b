//! The postgres-exporter recipe, against a real exporter.

use crate::harness::{Folder, Server, Watcher, command, free_port, http};
use crate::postgres::Postgres;
use crate::support::assert_has;

fn exporter(port: u16, database_port: u16, options: &str) -> Server {
    let mut exporter = command(&format!(
        "prometheus-postgres-exporter --web.listen-address 127.0.0.1:{port} {options}"
    ));
    let database = format!("postgresql://admin@127.0.0.1:{database_port}/postgres?sslmode=disable");
    exporter.env("DATA_SOURCE_NAME", database);
    Server::start(exporter)
}

#[test]
#[ignore = "needs postgresql and prometheus-postgres-exporter"]
fn the_exporter_is_unready_without_its_database() {
    let (mut postgres, port) = (Postgres::start(""), free_port());
    let _exporter = exporter(port, postgres.port, "");
    let watcher = Watcher::http("postgres-exporter", port);
    watcher.expect_ready();

    // The exporter waits a second before it gives up on the database, so its answer is late.
    postgres.server.stop();
    watcher.expect_unready("timed out");
    let patient =
        format!("recipe: postgres-exporter, http: 'http://localhost:{port}', timeout: 30s");
    Watcher::with(&patient).expect_unready("pg_up");

    postgres.server.restart();
    watcher.expect_ready();
}

#[test]
#[ignore = "needs postgresql and prometheus-postgres-exporter"]
fn one_broken_query_leaves_the_exporter_ready() {
    let (postgres, folder, port) = (Postgres::start(""), Folder::new(), free_port());
    let queries = "broken: { query: SELECT x FROM nowhere, metrics: [{ x: { usage: GAUGE } }] }";
    let queries = folder.write("queries.yaml", queries);
    let _exporter = exporter(port, postgres.port, &format!("--extend.query-path {queries}"));
    Watcher::http("postgres-exporter", port).expect_ready();
    assert_has(&http(port, "GET", "/metrics", "", "").body, "\npg_exporter_last_scrape_error 1\n");
}
