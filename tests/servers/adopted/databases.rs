//! The clients of PostgreSQL, MySQL, MariaDB, Redis and MongoDB.

use std::net::TcpStream;

use super::Pod;
use crate::harness::{Folder, command, free_port, loopback, tool, wait_for_port, wait_until};
use crate::mongodb::mongod;
use crate::mysql::{Database, Flavour};
use crate::postgres::{Postgres, sql};
use crate::redis::{order, redis};
use crate::support::finish;

/// Scripts leave it unquoted, as charts do, so it has no space.
const PASSWORD: &str = r#"o"pen#s;me"#;

fn says(line: &str, words: &str) -> bool {
    finish(&mut command(line), b"").output().contains(words)
}

fn pod_whose_secret_ends_in_a_newline(port: u16) -> Pod {
    Pod::new(&[("PORT", &port), ("PW", &format!("{PASSWORD}\n"))])
}

#[test]
#[ignore = "needs postgresql"]
fn postgres_clients_agree_with_their_configs() {
    let mut postgres = Postgres::start("--max_connections=4 --superuser_reserved_connections=2");
    let port = postgres.port;
    sql(
        port,
        &format!(
            "CREATE ROLE shop LOGIN PASSWORD '{PASSWORD}'; CREATE TABLE t (); GRANT SELECT ON t TO shop"
        ),
    );
    let mut pod = Pod::new(&[("PGPORT", &port), ("PW", &PASSWORD)]);
    pod.put_secret(PASSWORD);
    pod.adopt(
        r#"exec pg_isready -U "shop" -d "dbname=postgres" -h 127.0.0.1 -p $PGPORT -t 20; false
           pg_isready -qh localhost -U ${DB_USER:-nobody} --dbname=missing --timeout=0
           PGPASSWORD=$PW psql -w -U shop -d postgres -h 127.0.0.1 -c 'SELECT * FROM t' >/dev/null
           export PGPASSWORD=$(cat $DIR/secret/password); [ "$(psql -U shop -d postgres -h localhost -tA -c 'SELECT 1;')" = 1 ]"#,
    );
    pod.compare("up");
    sql(port, "DROP TABLE t");
    pod.compare("no table");
    sql(port, "ALTER ROLE shop PASSWORD 'other'");
    pod.compare("another password");

    let _session = postgres.session();
    postgres.server.signal("TERM");
    wait_until("it shuts down", || {
        says(&format!("pg_isready -h 127.0.0.1 -p {port}"), "rejecting")
    });
    pod.compare("shutting down");
    postgres.server.stop();
    pod.compare_when_down();
}

const MYSQL: &str = r#"
    $ADMIN -h 127.0.0.1 -P $PORT ping
    $ADMIN ping -S $SOCKET -ushop -p$PW
    $ADMIN ping --protocol=tcp --port=$PORT --user=shop --password="$PW" | grep "mysqld is alive"
    p="${DB_PW:-}"; [ -f "$DIR/secret/password" ] && p=$(cat $DIR/secret/password); $ADMIN status -S$SOCKET -ushop -p"$p"
    [ "$(MYSQL_PWD=$PW $CLIENT -h127.0.0.1 -P$PORT -u shop -Ne 'SELECT 1')" = 1 ]
    $CLIENT -h 127.0.0.1 -P $PORT -u shop -p$PW -e 'select * from d.t;'
"#;

fn mysql_clients_agree(flavour: Flavour, image: &'static str, admin: &str, client: &str) {
    let mut database = Database::start(flavour, "");
    database.wait_until_up();
    database.sql(&format!(
        "CREATE USER shop IDENTIFIED BY '{PASSWORD}'; CREATE DATABASE d; CREATE TABLE d.t (a INT);
         GRANT SELECT ON d.* TO shop; SET GLOBAL max_connections = 10;"
    ));
    let socket = format!("{}/socket", database.folder);
    let mut pod = Pod::new(&[
        ("ADMIN", &admin),
        ("CLIENT", &client),
        ("PORT", &database.port),
        ("PW", &PASSWORD),
        ("SOCKET", &socket),
    ]);
    (pod.image, pod.other_volume) = (image, database.folder.to_string());
    pod.put_secret(PASSWORD);
    pod.adopt(MYSQL);
    pod.compare("up");
    let mut with_newline = pod_whose_secret_ends_in_a_newline(database.port);
    with_newline.adopt(&format!("{admin} status -h 127.0.0.1 -P $PORT -ushop -p$PW"));
    with_newline.compare("a newline");
    assert_eq!(with_newline.probes[0].seen, [false, true]);
    database.sql("DROP TABLE d.t");
    pod.compare("no table");
    database.sql("ALTER USER shop IDENTIFIED BY 'other'; SET GLOBAL connect_timeout = 600;");
    pod.compare("another password");

    // A session that is still ending can hold a place, and free it once the others are taken.
    let mut held = Vec::new();
    let mut is_full = || {
        held.extend((0..12).map(|_| TcpStream::connect(loopback(database.port)).unwrap()));
        says(&format!("{admin} -S{socket} -ushop status"), "Too many")
    };
    wait_until("it is full", || is_full() && is_full());
    pod.compare("out of connections");
    database.server.stop();
    pod.compare_when_down();
}

#[test]
#[ignore = "needs mariadb-server"]
fn mariadb_clients_agree_with_their_configs() {
    mysql_clients_agree(Flavour::MariaDb, "mariadb:10", "mysqladmin", "mariadb");
}

#[test]
#[ignore = "needs mysql-server and mysql-client"]
fn mysql_clients_agree_with_their_configs() {
    mysql_clients_agree(
        Flavour::MySql,
        "mysql:9",
        &tool("mysql/bin/mysqladmin"),
        &tool("mysql/bin/mysql"),
    );
}

#[test]
#[ignore = "needs redis-server"]
fn redis_cli_agrees_with_its_configs() {
    let (folder, port) = (Folder::new(), free_port());
    let mut server = redis(port, &folder, "--replica-serve-stale-data no");
    let mut pod = Pod::new(&[("PORT", &port), ("PW", &PASSWORD)]);
    pod.put_secret(PASSWORD);
    pod.adopt(
        r#"redis-cli -p $PORT ping
           redis-cli -e -h localhost -p $PORT PING
           redis-cli -p $PORT ping | grep -q PONG
           env REDISCLI_AUTH="$PW" redis-cli -p $PORT role | grep -qx master
           redis-cli -p $PORT role | grep -E 'slave|connected'
           [ "$(redis-cli -p $PORT role | head -n 1)" = slave ]
           redis-cli -p $PORT info | grep -q '^role:master'
           redis-cli -a $PW -p $PORT info replication | grep -E 'link_status:(up|down)|^ole:master'
           r=$(timeout -s 9 20 redis-cli -a $PW --no-auth-warning -p $PORT ping); if [ "$r" != PONG ]; then echo "$r"; exit 1; fi
           bash: export REDISCLI_AUTH="$(< $DIR/secret/password)"; r=$(timeout 20 redis-cli -p $PORT ping); [ "$?" -eq 124 ] && exit 1; [[ $r == PONG ]]"#,
    );
    pod.compare("no password");
    order(port, &format!("replicaof 127.0.0.1 {}", free_port()));
    pod.compare("no primary");
    order(port, "replicaof no one");
    order(port, &format!("config set requirepass {PASSWORD}"));
    pod.compare("the password");
    let mut with_newline = pod_whose_secret_ends_in_a_newline(port);
    with_newline.adopt(
        r#"redis-cli -p $PORT -a $PW ping | grep PONG
           redis-cli -p $PORT -a "$PW" ping | grep PONG"#,
    );
    with_newline.compare("a newline");
    assert_eq!(with_newline.probes[0].seen, [false, true]);
    order(port, &format!("-a {PASSWORD} config set requirepass other"));
    pod.compare("another password");
    server.stop();
    pod.compare_when_down();
}

#[test]
#[ignore = "needs redis-server"]
fn the_state_of_a_redis_cluster_agrees_with_its_config() {
    let (folder, port) = (Folder::new(), free_port());
    let options = format!("--cluster-enabled yes --cluster-port {}", free_port());
    let mut server = redis(port, &folder, &options);
    let mut pod = Pod::new(&[("PORT", &port)]);
    pod.adopt("redis-cli -p $PORT cluster info | grep -q cluster_state:ok");
    pod.compare("no slots");
    order(port, "cluster addslotsrange 0 16383");
    wait_until("it is up", || says(&format!("redis-cli -p {port} cluster info"), "state:ok"));
    pod.compare("every slot");
    server.stop();
    pod.compare_when_down();
}

#[test]
#[ignore = "needs mongodb and its shell"]
fn the_mongo_shell_agrees_with_its_configs() {
    let (folder, port) = (Folder::new(), free_port());
    let mut pod = Pod::new(&[("PORT", &port), ("MONGO", &tool("mongo-shell/bin/mongo"))]);
    pod.adopt(
        r#"$MONGO --norc --port $PORT --eval "db.adminCommand('ping')"
           $MONGO --norc --quiet --host localhost --port=$PORT --eval 'db.runCommand({ ping: 1 }).ok'"#,
    );
    for options in ["--auth", "--replSet shop"] {
        let _server = mongod(&folder, port, options);
        wait_for_port(port);
        wait_until("it answers", || {
            says(&format!("{} --port {port} --eval 6*7", tool("mongo-shell/bin/mongo")), "\n42")
        });
        pod.compare(options);
    }
    pod.compare_when_down();
}
