//! The MQTT recipe, against Mosquitto.

use crate::harness::{Folder, Server, Watcher, command, free_port, wait_until};
use crate::support::assert_lacks;

fn mosquitto(folder: &Folder, port: u16, allows_anonymous: bool) -> Server {
    let config = format!("listener {port} 127.0.0.1\nallow_anonymous {allows_anonymous}\n");
    Server::start(command(&format!("mosquitto -c {}", folder.write("mosquitto.conf", &config))))
}

#[test]
#[ignore = "needs mosquitto"]
fn an_accepted_connection_is_ready_and_ends_politely() {
    let (folder, port) = (Folder::new(), free_port());
    let broker = mosquitto(&folder, port, true);
    let watcher = Watcher::tcp("mqtt", port);
    watcher.expect_ready();
    wait_until("the probe has left", || broker.log().contains("disconnected."));
    assert_lacks(&broker.log(), "closed its connection");
    drop(broker);
    watcher.expect_unready("connection refused");

    let _broker = mosquitto(&folder, port, false);
    watcher.expect_unready("matches");
    let lenient = r"ready: [{matches: '\x02\x00[\x00\x04\x05]$'}]";
    Watcher::with(&format!("recipe: mqtt, tcp: 'localhost:{port}', {lenient}")).expect_ready();
}
