//! The LDAP recipe, against OpenLDAP.

use crate::harness::{Folder, Server, Watcher, command, free_port, wait_until};
use crate::support::assert_lacks;

fn slapd(folder: &Folder, port: u16, config: &str) -> Server {
    let config = folder.write("slapd.conf", config);
    Server::start(command(&format!("slapd -d stats -f {config} -h ldap://127.0.0.1:{port}")))
}

#[test]
#[ignore = "needs slapd"]
fn an_anonymous_bind_is_ready_and_ends_politely() {
    let (folder, port) = (Folder::new(), free_port());
    let server = slapd(&folder, port, "");
    let watcher = Watcher::tcp("ldap", port);
    watcher.expect_ready();
    wait_until("the probe has unbound", || server.log().contains("UNBIND"));
    assert_lacks(&server.log(), "connection lost");
    drop(server);
    watcher.expect_unready("connection refused");

    let _server = slapd(&folder, port, "disallow bind_anon\n");
    watcher.expect_unready("matches");
    let lenient = r"ready: [{matches: '\x0a\x01[\x00\x30]'}]";
    Watcher::with(&format!("recipe: ldap, tcp: 'localhost:{port}', {lenient}")).expect_ready();
}
