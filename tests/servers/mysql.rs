//! MySQL and MariaDB, which take the same tests.

use std::process::Command;

use crate::harness::{
    Folder, PASSWORD, Server, Watcher, command, free_port, tool, unprivileged, wait_until,
    write_certificate,
};
use crate::support::{assert_lacks, finish, output_of};

#[derive(Clone, Copy, PartialEq)]
pub enum Flavour {
    MariaDb,
    MySql,
}

pub struct Database {
    pub server: Server,
    pub port: u16,
    flavour: Flavour,
    pub folder: Folder,
}

impl Database {
    /// Returns before the server is up.
    pub fn start(flavour: Flavour, options: &str) -> Self {
        let (folder, port) = (Folder::new(), free_port());
        write_certificate(&folder);
        let mysqld = || tool("mysql/bin/mysqld");
        // A server that starts deletes the temporary tables that it finds, whoever owns them.
        let files = format!(
            "--no-defaults --datadir={folder}/data --tmpdir={folder} --innodb-buffer-pool-size=16M"
        );
        let (install, serve) = match flavour {
            Flavour::MariaDb => (
                format!(
                    "mariadb-install-db {files} --auth-root-authentication-method=normal
                     --skip-test-db --innodb-log-file-size=8M"
                ),
                format!("mariadbd {files} --innodb-log-file-size=8M"),
            ),
            Flavour::MySql => (
                format!("{} {files} --initialize-insecure", mysqld()),
                format!("{} {files} --mysqlx=off --performance-schema=off", mysqld()),
            ),
        };
        output_of(&mut unprivileged(command(&install), &folder), "");
        let serve = command(&format!(
            "{serve} --bind-address=127.0.0.1 --port={port} --socket={folder}/socket --server-id={port}
             --log-bin=changes --ssl-cert={folder}/cert.pem --ssl-key={folder}/key.pem {options}"
        ));
        let server = Server::start(unprivileged(serve, &folder));
        Self { server, port, flavour, folder }
    }

    pub fn wait_until_up(&self) {
        wait_until("the server is up", || finish(&mut self.client(), b"").code == 0);
    }

    /// `probe` has no privilege, and `secure` needs TLS. Both have [`PASSWORD`].
    pub fn add_users(&self) {
        self.wait_until_up();
        self.sql(&format!(
            "CREATE USER probe IDENTIFIED BY '{PASSWORD}';
             CREATE USER secure IDENTIFIED BY '{PASSWORD}' REQUIRE SSL;"
        ));
    }

    fn client(&self) -> Command {
        let program = match self.flavour {
            Flavour::MariaDb => "mariadb".into(),
            Flavour::MySql => tool("mysql/bin/mysql"),
        };
        let socket = format!("{}/socket", self.folder);
        command(&format!(
            "{program} --no-defaults --default-character-set=utf8mb4 -Nn -uroot -S{socket}"
        ))
    }

    pub fn sql(&self, statements: &str) -> String {
        output_of(&mut self.client(), statements)
    }

    fn counter(&self, name: &str) -> u32 {
        let row = self.sql(&format!("SHOW GLOBAL STATUS LIKE '{name}'"));
        row.split_whitespace().last().unwrap().parse().unwrap()
    }

    fn watch(&self, keys: &str) -> Watcher {
        Watcher::database("mysql", "mysql", self.port, keys)
    }

    fn log_in(&self, keys: &str) -> Watcher {
        self.watch(&format!("password: '{PASSWORD}', {keys}"))
    }

    fn ask(&self, query: &str, rest: &str) -> Watcher {
        let source = format!("address: 'localhost:{}', user: root, query: \"{query}\"", self.port);
        Watcher::with(&format!("recipe: mysql, mysql: {{ {source} }}, {rest}"))
    }
}

#[test]
#[ignore = "needs mariadb-server"]
fn mariadb_is_judged_in_every_state() {
    judge_every_state(Flavour::MariaDb);
}

#[test]
#[ignore = "needs mysql-server"]
fn mysql_is_judged_in_every_state() {
    judge_every_state(Flavour::MySql);
}

/// One function, since a server takes long to set up.
fn judge_every_state(flavour: Flavour) {
    let replica = Database::start(flavour, "--read-only");
    let mut primary = Database::start(flavour, "--max-connections=10");
    primary.add_users();
    leave_no_trace(&primary);
    log_in_each_way(&primary);
    outlive_a_login(&primary);
    run_queries(&primary);
    follow(&primary, &replica);
    overload(&primary);

    let recipe = Watcher::with(&format!("recipe: mysql, mysql: 'localhost:{}'", primary.port));
    primary.server.signal("TERM");
    recipe.expect_unready("connection refused");
    primary.server.restart();
    recipe.expect_ready();
    primary.log_in("user: probe").expect_ready();
}

fn leave_no_trace(database: &Database) {
    let aborted = || ["Aborted_connects", "Aborted_clients"].map(|name| database.counter(name));
    let (before, tls) = (aborted(), format!("tls: {{ caFile: {}/cert.pem }}", database.folder));
    let log = database.server.log_during(|| {
        database.log_in("user: probe").probe_a_thousand_times();
        database.log_in(&format!("user: secure, query: select 1, {tls}")).expect_ready();
        wait_until("no session is left", || database.counter("Threads_connected") == 1);
    });
    assert_eq!(aborted(), before);
    // With no user, only the first probe is refused.
    let no_user = database.watch("");
    no_user.expect_ready();
    let log = log + &database.server.log_during(|| no_user.probe_a_thousand_times());
    for complaint in ["[Warning]", "[ERROR]"] {
        assert_lacks(&log, complaint);
    }
}

fn log_in_each_way(database: &Database) {
    let tls = format!("user: secure, tls: {{ caFile: {}/cert.pem }}", database.folder);
    let socket = format!("user: probe, socket: {}/socket", database.folder);
    for keys in ["user: probe", &tls, &socket] {
        // This empties the cache of caching_sha2_password, as a restart does.
        database.sql("FLUSH PRIVILEGES");
        let watcher = database.log_in(keys);
        watcher.expect_ready();
        watcher.expect_ready();
        database.watch(&format!("password: wrong, {keys}")).expect_unready("Access denied");
    }
    database.log_in("user: secure").expect_unready("Access denied");
    database.log_in("user: probe, database: mysql").expect_unready("Access denied");
    database.watch("").expect_ready();
    if database.flavour == Flavour::MariaDb {
        database.sql(&format!(
            "SET sql_log_bin = 0; INSTALL SONAME 'auth_ed25519';
             CREATE USER curve IDENTIFIED VIA ed25519 USING PASSWORD('{PASSWORD}')"
        ));
        database.log_in("user: curve").expect_ready();
        database.watch("user: curve, password: wrong").expect_unready("Access denied");
    }
}

/// An optional login that stops working is tried once, and the greeting then decides.
fn outlive_a_login(database: &Database) {
    for change in ["IDENTIFIED BY 'changed'", "ACCOUNT LOCK", "PASSWORD EXPIRE", "REQUIRE SSL"] {
        database.sql(&format!("CREATE USER stale IDENTIFIED BY '{PASSWORD}'"));
        let watcher = database.log_in("user: stale, optionalLogin: true");
        watcher.expect_ready();
        database.sql(&format!("ALTER USER stale {change}"));
        let log =
            database.server.log_during(|| assert!((0..20).all(|_| watcher.is_ready()), "{change}"));
        assert!(log.matches("'stale'").count() <= 1, "{log}");
        database.sql("DROP USER stale");
    }
}

fn run_queries(database: &Database) {
    let typed = "@.n == 7 && @.x == 1.5 && @.s == '7' && @.nothing == null";
    let rule = format!("ready: [{{ json: \"$.rows[?{typed}]\", count: 1 }}]");
    database.ask("select 7 n, 1.5 x, '7' s, null nothing", &rule).expect_ready();
    database
        .sql("CREATE DATABASE shop; CREATE TABLE shop.t (n INT); INSERT INTO shop.t VALUES (1)");
    database.ask("insert into shop.t values (2)", "live: []").expect_unready("READ ONLY");
    let read_only = match database.flavour {
        Flavour::MariaDb => "tx_read_only",
        Flavour::MySql => "transaction_read_only",
    };
    for (query, column, value) in [
        (format!("select @@{read_only} v"), "v", "0"),
        (format!("show variables like '{read_only}';"), "Value", "'OFF'"),
        (format!("with t as (select @@{read_only} v) select v from t"), "v", "1"),
    ] {
        Watcher::query("mysql", database.port, "user: root", &query, column, value).expect_ready();
    }

    database.ask("select n from shop.t where sleep(600)", "").expect_unready("");
    wait_until("the query has stopped", || database.counter("Threads_connected") == 1);
}

fn follow(primary: &Database, replica: &Database) {
    let (change, word, lag) = match primary.flavour {
        Flavour::MariaDb => ("MASTER", "MASTER", "Seconds_Behind_Master"),
        Flavour::MySql => ("REPLICATION SOURCE", "SOURCE", "Seconds_Behind_Source"),
    };
    replica.wait_until_up();
    replica.sql(&format!(
        "CHANGE {change} TO {word}_HOST = '127.0.0.1', {word}_PORT = {}, {word}_USER = 'root';
         START REPLICA",
        primary.port
    ));
    replica.log_in("user: probe").expect_ready();
    let rule = format!("live: [], ready: [{{ json: '$.rows[0].{lag}', max: 30 }}]");
    let current = replica.ask("show replica status", &rule);
    current.expect_ready();
    replica.sql("STOP REPLICA");
    current.expect_unready(lag);
    replica.log_in("user: probe").expect_ready();
}

fn overload(database: &Database) {
    let watcher = database.log_in("user: probe");
    // A probe can hold a place while a client is refused, so more clients come until it stays full.
    let mut crowd = Vec::from([(); 10].map(|()| Server::start(database.client())));
    let mut is_full = || {
        crowd.push(Server::start(database.client()));
        !watcher.is_ready()
    };
    wait_until("it is full", || is_full() && is_full());
    watcher.expect_unready("Too many connections");
    database.log_in("user: probe, optionalLogin: true").expect_unready("Too many connections");
    drop(crowd);
    watcher.expect_ready();
}
