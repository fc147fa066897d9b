//! The `postgres` source, against PgBouncer.

use std::io::Write;
use std::net::TcpStream;

use crate::harness::{
    Folder, PASSWORD, Server, Watcher, command, free_port, loopback, unprivileged,
};
use crate::postgres::Postgres;
use crate::support::{assert_lacks, output_of};

const MAX_CLIENTS: usize = 5;

fn pgbouncer(folder: &Folder, port: u16, database_port: u16) -> Server {
    folder.write("users", format!("\"postgres\" \"{}\"\n", PASSWORD.replace('"', "\"\"")));
    let config = format!(
        "[databases]\npostgres = host=127.0.0.1 port={database_port}\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
         auth_type = scram-sha-256\nauth_file = users\nstats_users = postgres\n\
         pool_mode = transaction\ndefault_pool_size = 1\nserver_login_retry = 1\n\
         max_client_conn = {MAX_CLIENTS}\n"
    );
    let config = folder.write("pgbouncer.ini", &config);
    Server::start(unprivileged(command(&format!("pgbouncer {config}")), folder))
}

#[test]
#[ignore = "needs pgbouncer and postgresql"]
fn the_pooler_is_ready_without_its_database_and_a_query_through_it_is_not() {
    let (mut postgres, folder, port) = (Postgres::start(""), Folder::new(), free_port());
    let mut pooler = pgbouncer(&folder, port, postgres.port);
    let watch = |keys: &str| Watcher::database("pgbouncer", "postgres", port, keys);
    let log_in = |keys: &str| watch(&format!("password: '{PASSWORD}', {keys}"));
    let (anonymous, console) = (watch(""), log_in(""));
    let through = log_in("database: postgres, query: select 1");
    for watcher in [&anonymous, &console, &through, &log_in("query: show version")] {
        watcher.expect_ready();
    }
    let log = pooler.log_during(|| through.probe_a_thousand_times());
    for complaint in ["WARNING", "ERROR", "unexpected eof", "unclean server"] {
        assert_lacks(&log, complaint);
    }
    // Its one server connection goes to the app's clients too, so a probe must set nothing on it.
    let mut client = command(&format!("psql -X -At -h 127.0.0.1 -p {port} -U postgres"));
    let settings = "SHOW transaction_read_only; SHOW statement_timeout;";
    assert_eq!(output_of(client.env("PGPASSWORD", PASSWORD), settings), "off\n0\n");
    watch("password: wrong").expect_unready("authentication failed");
    for stale in ["password: wrong", "user: gone, password: wrong"] {
        assert!(watch(&format!("{stale}, optionalLogin: true")).is_ready(), "{stale}");
    }

    let crowd = [(); MAX_CLIENTS].map(|()| {
        let mut stream = TcpStream::connect(loopback(port)).unwrap();
        stream.write_all(&[0]).unwrap();
        stream
    });
    log_in("database: postgres, query: select 1").expect_unready("max_client_conn");
    drop(crowd);

    postgres.server.stop();
    let source = format!("address: 'localhost:{port}', password: '{PASSWORD}', query: select 1");
    Watcher::with(&format!("recipe: postgres, postgres: {{ {source} }}")).expect_unready("");
    anonymous.expect_ready();
    console.expect_ready();
    postgres.server.restart();
    through.expect_ready();

    pooler.stop();
    Watcher::with(&format!("recipe: pgbouncer, postgres: 'localhost:{port}'"))
        .expect_unready("connection refused");
}
