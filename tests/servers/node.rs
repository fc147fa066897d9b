//! Node's HTTP/2 server, which sends each `write` as a frame of its own.

use crate::harness::{Server, Watcher, command, free_port};

#[test]
#[ignore = "needs nodejs"]
fn an_answer_of_thousands_of_short_writes_always_passes() {
    let port = free_port();
    let script = format!(
        "require('http2').createServer(async (_, response) => {{
           for (let n = 0; n < 5000; n++) {{
             await new Promise(written => response.write(`line ${{n}}\\n`, written));
           }}
           response.end('done');
         }}).listen({port}, '127.0.0.1')"
    );
    let mut node = command("node -e");
    node.arg(script);
    let _server = Server::start(node);
    let source = format!("http: {{url: 'http://localhost:{port}', http2: true}}, timeout: 30s");
    let watcher = Watcher::with(&format!("{source}, ready: [{{contains: done}}]"));
    watcher.expect_ready();
    assert!((0..20).all(|_| watcher.is_ready()));
}
