//! The `postgres` source, against Pgpool.

use crate::harness::{Folder, Server, Watcher, command, free_port, unprivileged, wait_until};
use crate::postgres::{Postgres, sql};

#[test]
#[ignore = "needs pgpool2 and postgresql"]
fn pgpool_answers_its_own_show_and_passes_other_queries_on() {
    let (postgres, folder, port) = (Postgres::start(""), Folder::new(), free_port());
    let config = format!(
        "backend_clustering_mode = 'streaming_replication'\nnum_init_children = 8\n\
         listen_addresses = '127.0.0.1'\nport = {port}\nsocket_dir = '{folder}'\n\
         pcp_listen_addresses = ''\npcp_socket_dir = '{folder}'\n\
         pid_file_name = '{folder}/pid'\nlogdir = '{folder}'\npool_passwd = ''\n\
         backend_hostname0 = '127.0.0.1'\nbackend_port0 = {}\nsr_check_user = 'admin'\n",
        postgres.port
    );
    let (config, users) = (folder.write("pgpool.conf", config), folder.write("pcp.conf", ""));
    let pgpool = command(&format!("pgpool -n -f {config} -F {users}"));
    let _pgpool = Server::start_stopped_by("INT", unprivileged(pgpool, &folder));

    let keys = "user: admin, database: postgres";
    for (query, column, value) in [
        ("show pool_nodes", "status", "up"),
        ("SHOW pool_nodes;", "role", "primary"),
        ("select current_setting('transaction_read_only') v", "v", "'off'"),
        ("values (7)", "column1", "7"),
    ] {
        Watcher::query("postgres", port, keys, query, column, value).expect_ready();
    }
    let ask = |query| {
        Watcher::with(&format!(
            "postgres: {{ address: 'localhost:{port}', {keys}, query: {query} }}, live: [], ready: []"
        ))
    };
    ask("create table t ()").expect_unready("read-only");
    ask("select pg_sleep(600)").expect_unready("time");
    let sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    wait_until("the query has stopped", || sql(postgres.port, sleeping).trim() == "0");
}
