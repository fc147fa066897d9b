//! OpenSSL and Python as TLS servers, in the ways that the kubelet accepts and rustls does not like.

use crate::harness::{Folder, Server, Watcher, command, free_port, wait_for_port};
use crate::support::output_of;

/// The standard library's server: HTTP/1.0, no length, and a close with no `close_notify`.
const PYTHON: &str = "
import http.server, ssl, sys
class App(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b'UP')
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain('server.crt', 'server.key')
server = http.server.HTTPServer(('127.0.0.1', int(sys.argv[1])), App)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
";

fn openssl(folder: &Folder, line: &str) -> String {
    output_of(command(&format!("/usr/bin/openssl {line}")).current_dir(folder.to_string()), "")
}

fn with_key(key: &str) -> Folder {
    let folder = Folder::new();
    let files = "-keyout server.key -out server.crt";
    openssl(&folder, &format!("req -x509 -nodes -subj /CN=localhost -newkey {key} {files}"));
    folder
}

fn serve(folder: &Folder, options: &str) -> (Server, u16) {
    let (port, files) = (free_port(), "-cert server.crt -key server.key");
    let line = format!("/usr/bin/openssl s_server -www -accept 127.0.0.1:{port} {files} {options}");
    let mut server = command(&line);
    server.current_dir(folder.to_string());
    let server = Server::start(server);
    wait_for_port(port);
    (server, port)
}

fn watch(port: u16, tls: &str, text: &str) -> Watcher {
    let source =
        format!("http: {{url: 'https://localhost:{port}', tls: {{insecure: true, {tls}}}}}");
    Watcher::with(&format!("{source}, ready: [{{contains: {text}}}], live: []"))
}

#[test]
#[ignore = "needs OpenSSL and Python"]
fn a_body_that_ends_with_an_unannounced_close_is_whole() {
    let (folder, port) = (with_key("rsa:2048"), free_port());
    let mut python = command("python3 -c");
    python.args([PYTHON, &port.to_string()]).current_dir(folder.to_string());
    let _server = Server::start(python);
    watch(port, "", "UP").expect_ready();
}

#[test]
#[ignore = "needs OpenSSL"]
fn a_p521_server_is_ready_under_insecure() {
    let folder = with_key("ec -pkeyopt ec_paramgen_curve:P-521");
    for options in ["-tls1_3", "-tls1_2", "-tls1_3 -groups P-521", "-tls1_2 -groups P-521"] {
        let (_server, port) = serve(&folder, options);
        watch(port, "", "Protocol").expect_ready();
    }
}

#[test]
#[ignore = "needs OpenSSL"]
fn a_p521_certificate_is_verified() {
    let key = "ec -pkeyopt ec_paramgen_curve:P-521";
    // Both have the same name, so only the signature tells the impostor from the authority.
    let (authority, impostor, folder) = (with_key(key), with_key(key), Folder::new());
    folder.write("names", "subjectAltName=DNS:localhost\nauthorityKeyIdentifier=none");
    openssl(
        &folder,
        &format!("req -nodes -subj /CN=app -newkey {key} -keyout server.key -out csr"),
    );
    for (hash, version) in [("-sha256", "-tls1_2"), ("-sha384", "-tls1_3"), ("-sha512", "-tls1_3")]
    {
        let signer = format!("-CA {authority}/server.crt -CAkey {authority}/server.key {hash}");
        openssl(&folder, &format!("x509 -req -in csr -extfile names {signer} -out server.crt"));
        let (_server, port) = serve(&folder, version);
        let trusting = |ca: &Folder| {
            let tls = format!("tls: {{caFile: {ca}/server.crt}}");
            Watcher::with(&format!(
                "http: {{url: 'https://localhost:{port}', {tls}}}, timeout: 60s"
            ))
        };
        trusting(&authority).expect_ready();
        trusting(&impostor).expect_unready("BadSignature");
    }
}

#[test]
#[ignore = "needs OpenSSL 3.0"]
fn an_x509_v1_client_certificate_is_presented() {
    let folder = with_key("rsa:2048");
    openssl(&folder, "req -nodes -subj /CN=client -newkey rsa:2048 -keyout c.key -out c.csr");
    openssl(&folder, "x509 -req -in c.csr -CA server.crt -CAkey server.key -out c.crt");
    assert!(openssl(&folder, "x509 -in c.crt -noout -text").contains("Version: 1"));
    let (_server, port) = serve(&folder, "-Verify 1 -verify_return_error -CAfile server.crt");
    let identity = format!("certFile: {folder}/c.crt, keyFile: {folder}/c.key");
    watch(port, &identity, "CN=client").expect_ready();
    let mismatched = format!("certFile: {folder}/server.crt, keyFile: {folder}/c.key");
    watch(port, &mismatched, "CN=client").expect_unready("is not the key of");
}

#[test]
#[ignore = "needs OpenSSL"]
fn a_server_with_no_cipher_in_common_is_unready_and_the_reason_says_so() {
    let (_server, port) = serve(&with_key("rsa:2048"), "-tls1_2 -cipher AES128-SHA");
    watch(port, "", "Protocol").expect_unready("share no cipher");
}
