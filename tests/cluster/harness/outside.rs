//! A sidecar on this machine with a real service account, behind a relay to the API server that
//! the test can watch and cut.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, thread};

use tempfile::TempDir;

use super::{Namespace, wait_until};
use crate::support::{App, Shim};

pub struct Outside {
    pub shim: Shim,
    /// Takes the place of the app on `localhost:8080`.
    pub app: App,
    relay: App,
    is_cut: Arc<AtomicBool>,
    account: TempDir,
}

impl Outside {
    pub fn start(namespace: &Namespace, config: &str, token: &str, env: &[(&str, &str)]) -> Self {
        let account = tempfile::tempdir().unwrap();
        let roots = format!("/api/v1/namespaces/{}/configmaps/kube-root-ca.crt", namespace.name);
        let roots = super::wait_for("the cluster's CA", || namespace.get(&roots));
        fs::write(account.path().join("ca.crt"), roots["data"]["ca.crt"].as_str().unwrap())
            .unwrap();
        fs::write(account.path().join("token"), token).unwrap();

        let server = ["config", "view", "--minify", "-o=jsonpath={.clusters[0].cluster.server}"];
        let server = namespace.kubectl(&server).replace("https://", "");
        let is_cut = Arc::new(AtomicBool::new(false));
        let outage = is_cut.clone();
        let relay = App::tcp(move |caller| {
            if !outage.load(SeqCst) {
                _ = relay(caller, &server);
            }
        });

        let app = App::saying("ok");
        let config = config.replace("localhost:8080", &app.address.to_string());
        let shim = Shim::start_with(&config, |command| {
            command
                .env("KUBERNETES_SERVICE_HOST", relay.address.ip().to_string())
                .env("KUBERNETES_SERVICE_PORT", relay.address.port().to_string())
                .env("PROBESHIM_SERVICE_ACCOUNT_DIR", account.path())
                .envs(env.iter().copied());
        });
        Self { shim, app, relay, is_cut, account }
    }

    /// As the kubelet does it: by a rename.
    pub fn rotate_token(&self, token: &str) {
        let fresh = self.account.path().join("fresh");
        fs::write(&fresh, token).unwrap();
        fs::rename(fresh, self.account.path().join("token")).unwrap();
    }

    pub fn set_outage(&self, is_cut: bool) {
        self.is_cut.store(is_cut, SeqCst);
    }

    /// Each fetch makes at least one of its own.
    pub fn api_connections(&self) -> usize {
        self.relay.hits()
    }

    pub fn fetches(&self, check: &str) -> u64 {
        let series = format!(r#"probeshim_fetch_duration_seconds_count{{check="{check}"}}"#);
        self.shim.metric(&series) as u64
    }

    /// Returns once a fetch that began after this call has been judged.
    #[track_caller]
    pub fn wait_for_fresh_fetch(&self, check: &str) {
        let before = self.fetches(check);
        wait_until("two more fetches", || self.fetches(check) >= before + 2);
    }

    /// Why the check's `ready` list fails. Empty if it does not.
    pub fn reason(&self, check: &str) -> String {
        let status = self.shim.status();
        let check = status["checks"].as_array().unwrap().iter().find(|one| one["name"] == check);
        check.unwrap()["ready"]["reason"].as_str().unwrap_or_default().into()
    }
}

fn relay(caller: &TcpStream, server: &str) -> io::Result<()> {
    let server = &TcpStream::connect(server)?;
    thread::scope(|scope| {
        scope.spawn(|| io::copy(&mut &*server, &mut &*caller));
        _ = io::copy(&mut &*caller, &mut &*server);
        server.shutdown(Shutdown::Both)
    })
}
