//! The `postgres` source and its recipe, against real servers.

use std::fs;

use crate::harness::{
    Folder, PASSWORD, Server, Watcher, command, free_port, unprivileged, wait_until,
    write_certificate,
};
use crate::support::{assert_has, assert_lacks, finish, output_of};

/// The test itself is `admin`, who needs no password.
const ACCESS: &str = "host all,replication admin 127.0.0.1/32 trust
    host all legacy 127.0.0.1/32 md5
    host all plain 127.0.0.1/32 password
    hostnossl all secure 127.0.0.1/32 reject
    host all all 127.0.0.1/32 scram-sha-256";

pub struct Postgres {
    pub server: Server,
    pub port: u16,
    folder: Folder,
}

impl Postgres {
    /// Every role but `admin` has [`PASSWORD`].
    pub fn start(options: &str) -> Self {
        let folder = Folder::new();
        output_of(
            &mut unprivileged(command("initdb --no-sync -E UTF8 -U admin data"), &folder),
            "",
        );
        fs::write(format!("{folder}/data/pg_hba.conf"), ACCESS).unwrap();
        let postgres = Self::serve(folder, options);
        wait_until("PostgreSQL is up", || finish(&mut psql(postgres.port), b"").code == 0);
        let role = |name| format!("CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}';");
        let roles = ["postgres", "plain", "secure"].map(role).concat();
        sql(postgres.port, &format!("{roles} SET password_encryption = md5; {}", role("legacy")));
        postgres
    }

    fn standby(&self, options: &str) -> Self {
        let (folder, port) = (Folder::new(), self.port);
        let copy = format!("pg_basebackup -N -R -c fast -h 127.0.0.1 -p {port} -U admin -D data");
        output_of(&mut unprivileged(command(&copy), &folder), "");
        Self::serve(folder, options)
    }

    fn serve(folder: Folder, options: &str) -> Self {
        let port = free_port();
        write_certificate(&folder);
        let postgres = command(&format!(
            "postgres -D data -F -h 127.0.0.1 -p {port} -k {folder} {options}
             --ssl=on --ssl_cert_file={folder}/cert.pem --ssl_key_file={folder}/key.pem"
        ));
        let server = Server::start_stopped_by("INT", unprivileged(postgres, &folder));
        Self { server, port, folder }
    }

    fn watch(&self, keys: &str) -> Watcher {
        Watcher::database("postgres", "postgres", self.port, keys)
    }

    fn log_in(&self, keys: &str) -> Watcher {
        self.watch(&format!("password: '{PASSWORD}', {keys}"))
    }

    /// Stays open until it is dropped.
    pub fn session(&self) -> Server {
        let session = Server::start(psql(self.port));
        session.tell("SELECT 'connected';");
        wait_until("the session is open", || session.log().contains("connected"));
        session
    }

    fn example(&self, name: &str) -> Watcher {
        let address = format!("localhost:{}", self.port);
        let recipe = format!("recipe: postgres\n    postgres: {address}");
        let changes = [
            ("localhost:5432", &*address),
            ("recipe: postgres", &recipe),
            ("${POSTGRES_PASSWORD}", &format!("'{PASSWORD}'")),
            ("max: 30", "max: 1"),
        ];
        Watcher::example(name, &changes)
    }
}

fn psql(port: u16) -> std::process::Command {
    command(&format!("psql -X -At -v ON_ERROR_STOP=1 -h 127.0.0.1 -p {port} -U admin postgres"))
}

pub fn sql(port: u16, statement: &str) -> String {
    output_of(&mut psql(port), statement)
}

#[test]
#[ignore = "needs postgresql"]
fn each_way_to_log_in_works_and_a_wrong_password_is_unready() {
    let postgres = Postgres::start("");
    let tls = format!("user: secure, tls: {{ caFile: {}/cert.pem }}", postgres.folder);
    for keys in ["", "user: legacy", "user: plain", &tls] {
        postgres.log_in(keys).expect_ready();
        postgres.watch(&format!("password: wrong, {keys}")).expect_unready("authentication failed");
    }
    postgres.log_in("user: secure").expect_unready("pg_hba.conf");
    postgres.log_in("database: nowhere").expect_unready("does not exist");
    // As for pg_isready, a refused user shows that the server accepts connections.
    postgres.watch("user: secure").expect_ready();

    let file = postgres.folder.write("password", "stale\n");
    let watcher = postgres.watch(&format!("password: '${{file:{file}}}'"));
    watcher.expect_unready("authentication failed");
    postgres.folder.write("password", format!("{PASSWORD}\n"));
    watcher.expect_ready();
}

#[test]
#[ignore = "needs postgresql"]
fn a_query_gives_what_psql_would_or_else_cannot_write_and_is_stopped_when_late() {
    let postgres = Postgres::start("");
    let asking = |query: &str, rest: &str| {
        let port = postgres.port;
        let source = format!("{{ address: 'localhost:{port}', user: admin, query: \"{query}\" }}");
        Watcher::with(&format!("recipe: postgres, postgres: {source}, {rest}"))
    };
    let typed = "@.n == 7 && @.x == 1.5 && @.b == true && @.s == '7' && @.nothing == null";
    let rule =
        format!("ready: [{{ json: \"$.rows[?{typed} && @.database == 'postgres']\", count: 1 }}]");
    let query = "select 7 n, 1.5 x, true b, '7' s, null as nothing, current_database() as database";
    asking(query, &rule).expect_ready();
    asking("create table t ()", "live: []").expect_unready("read-only");

    asking("select 1; create table t ()", "live: []").expect_unready("read-only");
    asking("select from from", "live: []").expect_unready("syntax error");
    for (query, column, value) in [
        ("show transaction_read_only", "transaction_read_only", "'off'"),
        ("show statement_timeout;", "statement_timeout", "'0'"),
        ("select current_setting('transaction_read_only') v, ';' w", "v", "'off'"),
        ("table pg_am; show transaction_read_only", "transaction_read_only", "'on'"),
    ] {
        Watcher::query(
            "postgres",
            postgres.port,
            "user: admin, database: postgres",
            query,
            column,
            value,
        )
        .expect_ready();
    }

    asking("select pg_sleep(600)", "").expect_unready("time");
    asking("do 'begin perform pg_sleep(600); end'", "").expect_unready("time");
    wait_until("the query has stopped", || sessions(postgres.port) == 0);
}

#[test]
#[ignore = "needs postgresql"]
fn an_optional_login_that_goes_stale_leaves_the_verdict_to_pg_isready() {
    let postgres = Postgres::start("");
    let watchers = ["postgres", "legacy", "plain"]
        .map(|user| (user, postgres.log_in(&format!("user: {user}, optionalLogin: true"))));
    for (user, watcher) in &watchers {
        watcher.expect_ready();
        sql(postgres.port, &format!("ALTER ROLE {user} PASSWORD 'changed'"));
        let log = postgres.server.log_during(|| assert!((0..20).all(|_| watcher.is_ready())));
        assert_eq!(log.matches("authentication failed").count(), 1, "{log}");
    }
    postgres
        .log_in("user: admin, optionalLogin: true, database: nowhere")
        .expect_unready("does not exist");

    let _session = postgres.session();
    postgres.server.signal("TERM");
    watchers[0].1.expect_unready("shutting down");
}

/// Besides the one that asks.
fn sessions(port: u16) -> u32 {
    let others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'";
    sql(port, others).trim().parse().unwrap()
}

#[test]
#[ignore = "needs postgresql"]
fn a_full_server_and_one_that_shuts_down_are_unready() {
    let postgres = Postgres::start("--max_connections=3 --superuser_reserved_connections=1");
    let (anonymous, logged_in) = (postgres.watch(""), postgres.log_in(""));
    logged_in.expect_ready();

    let mut sessions = vec![postgres.session(), postgres.session()];
    logged_in.expect_unready("connection slots");
    postgres.log_in("optionalLogin: true").expect_unready("connection slots");
    anonymous.expect_ready();
    sessions.pop();
    logged_in.expect_ready();

    // A smart shutdown lasts as long as the session that is left.
    postgres.server.signal("TERM");
    anonymous.expect_unready("shutting down");
    logged_in.expect_unready("shutting down");
}

#[test]
#[ignore = "needs postgresql"]
fn a_standby_is_ready_once_it_takes_reads_and_the_examples_see_role_and_lag() {
    let primary = Postgres::start("");
    // It answers as a server that is starting does, but for good.
    let starting = primary.standby("--hot_standby=off");
    starting.watch("").expect_unready("not accepting connections");
    starting.log_in("").expect_unready("not accepting connections");

    let standby = primary.standby("");
    standby.log_in("").expect_ready();
    for (server, status) in [(&primary, 200), (&standby, 503)] {
        let example = server.example("postgres-primary");
        example.expect_ready();
        example.expect_answer("/readyz/primary", status);
    }

    primary.example("postgres-replica-lag").expect_ready();
    let lag = standby.example("postgres-replica-lag");
    sql(primary.port, "CREATE TABLE first ()");
    lag.expect_ready();
    sql(standby.port, "SELECT pg_wal_replay_pause()");
    sql(primary.port, "CREATE TABLE second ()");
    lag.expect_unready("max: 1");
    sql(standby.port, "SELECT pg_wal_replay_resume()");
    lag.expect_ready();
}

#[test]
#[ignore = "needs postgresql"]
fn a_thousand_probes_leave_no_error_and_no_session() {
    let postgres = Postgres::start("");
    let tls = format!("tls: {{ caFile: {}/cert.pem }}", postgres.folder);
    let log = postgres.server.log_during(|| {
        postgres.log_in("query: select 1").probe_a_thousand_times();
        for watcher in [postgres.watch(""), postgres.log_in(""), postgres.log_in(&tls)] {
            watcher.expect_ready();
        }
        wait_until("no session is left", || sessions(postgres.port) == 0);
    });
    for complaint in ["WARNING", "ERROR", "FATAL", "could not", "unexpected"] {
        assert_lacks(&log, complaint);
    }
    let counts = "SELECT sum(sessions) > 1000, sum(sessions_abandoned + sessions_fatal)
        FROM pg_stat_database";
    assert_has(&sql(postgres.port, counts), "t|0\n");
}
