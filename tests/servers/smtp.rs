//! The SMTP recipe, against Exim.

use std::fs;

use crate::harness::{Folder, Server, Watcher, command, free_port};

#[test]
#[ignore = "needs exim4, which only root may start"]
fn a_server_that_turns_clients_away_is_unready() {
    let (folder, port) = (Folder::new(), free_port());
    let config = format!(
        r"primary_hostname = relay.test
        local_interfaces = 127.0.0.1
        daemon_smtp_ports = {port}
        spool_directory = {folder}
        log_file_path = {folder}/%slog
        pid_file_path = {folder}/pid
        keep_environment =
        tls_advertise_hosts =
        smtp_banner = relay.test\na greeting of two lines
        acl_smtp_connect = ${{if exists{{{folder}/closed}}{{defer}}{{accept}}}}
        "
    );
    let exim = command(&format!("exim4 -bdf -C {}", folder.write("exim.conf", &config)));
    let _exim = Server::start(exim);
    let watcher = Watcher::tcp("smtp", port);
    watcher.expect_ready();

    let closed = folder.write("closed", "");
    watcher.expect_unready("451");
    fs::remove_file(closed).unwrap();
    watcher.expect_ready();
}
