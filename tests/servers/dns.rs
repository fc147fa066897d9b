//! The `dns` source, against dnsmasq.

use crate::harness::{Server, Watcher, command, free_port};

#[test]
#[ignore = "needs dnsmasq"]
fn a_name_that_the_server_knows_is_ready_and_an_error_is_no_restart() {
    let port = free_port();
    let many: String = (1..=200).map(|n| format!(" --host-record=many.test,192.0.2.{n}")).collect();
    let mut dnsmasq = Server::start(command(&format!(
        "dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --bind-interfaces
         --listen-address=127.0.0.1 --port={port} --local=/test/ --txt-record=shop.test,open
         --host-record=shop.test,192.0.2.7,2001:db8::7 {many}"
    )));
    let ask = |keys: &str, rules: &str| {
        let source = format!("dns: {{ address: 'localhost:{port}', {keys} }}");
        Watcher::with(&format!("{source}, timeout: 10s, live: [], ready: [{rules}]"))
    };
    for (kind, answer) in [("A", "192.0.2.7"), ("AAAA", "2001:db8::7"), ("TXT", "open")] {
        let rule = format!("{{ json: '$.answers[*]', equals: '{answer}' }}");
        ask(&format!("name: shop.test, type: {kind}"), &rule).expect_ready();
    }
    // This answer is too long for one datagram.
    ask("name: many.test", "{ json: '$.answers[*]', count: 200 }").expect_ready();
    ask("name: missing.test", "").expect_unready("NXDOMAIN");
    ask("name: elsewhere.example", "").expect_unready("REFUSED");

    let watcher = ask("name: shop.test", "");
    assert_eq!(dnsmasq.log_during(|| watcher.probe_a_thousand_times()), "");
    dnsmasq.stop();
    watcher.expect_restart("refused");
    dnsmasq.restart();
    watcher.expect_ready();
}
