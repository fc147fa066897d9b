//! The Airflow recipe, against a real API server and its PostgreSQL.

use std::net::TcpListener;
use std::process::Command;

use crate::harness::{Folder, Server, Watcher, command, free_port, http, loopback, tool};
use crate::postgres::postgres;
use crate::support::assert_has;

fn airflow(home: &Folder, database_port: u16, arguments: &str) -> Command {
    let mut airflow = command(&format!("{} {arguments}", tool("airflow/bin/airflow")));
    let database = format!("postgresql+psycopg://admin@127.0.0.1:{database_port}/postgres");
    airflow.env("AIRFLOW_HOME", home.to_string());
    airflow.env("AIRFLOW__CORE__LOAD_EXAMPLES", "false");
    airflow.env("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", database);
    airflow
}

#[test]
#[ignore = "needs airflow"]
fn the_api_server_needs_its_database_and_no_scheduler() {
    let (home, database_port, port) = (Folder::new(), free_port(), free_port());
    let mut database = postgres(&home, database_port);
    let migration = airflow(&home, database_port, "db migrate").output().unwrap();
    assert!(migration.status.success(), "{migration:?}");
    let watcher = Watcher::http("airflow", port);
    let server = Server::start(airflow(&home, database_port, &format!("api-server --port {port}")));
    watcher.expect_unready("refused");
    watcher.expect_ready();
    let health = http(port, "GET", "/api/v2/monitor/health", "", "").body;
    assert_has(&health, r#""scheduler":{"status":"unhealthy""#);
    assert_eq!(http(port, "GET", "/api/v2/version", "", "").status, 200);

    database.stop();
    watcher.expect_unready("unhealthy");
    let silent_database = TcpListener::bind(loopback(database_port)).unwrap();
    watcher.expect_unready("timed out, though the server is alive");
    drop(silent_database);
    database.restart();
    watcher.expect_ready();

    server.signal("TERM");
    watcher.expect_unready("refused");
}
