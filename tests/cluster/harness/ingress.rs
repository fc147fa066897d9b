//! A real proxy in front of the app's pods, set up as an ingress controller sets it up: it pools its
//! connections, makes no health check, and learns of a deletion only from a new list of backends.
//! It never retries, so each request that it sends to a dead pod is seen as dropped.

use serde_json::json;

use super::Pod;

/// Where the proxy listens, in the pod that makes the load.
pub const ADDRESS: &str = "127.0.0.1:8000";

/// Traefik reads only files with such a name, and the others do not mind it.
const CONFIG: &str = "/tmp/proxy/config.yaml";
const NGINX: &str = "nginx -p /tmp -e stderr -c /tmp/proxy/config.yaml";
const HAPROXY: &str = "haproxy -D -p /tmp/pid -f /tmp/proxy/config.yaml";
const TRAEFIK: &str = "traefik --global.checkNewVersion=false --global.sendAnonymousUsage=false \
    --providers.file.directory=/tmp/proxy --providers.providersThrottleDuration=100ms";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Program {
    Nginx,
    HaProxy,
    Traefik,
}

/// What the proxy speaks to the app.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http1,
    Http2,
}

pub struct Ingress<'a> {
    pod: Pod<'a>,
    program: Program,
    protocol: Protocol,
    /// Empty until the proxy has been started.
    backends: Vec<String>,
}

impl<'a> Ingress<'a> {
    /// The proxy is to run in `pod`, which has the image of the real servers.
    pub fn new(pod: Pod<'a>, program: Program, protocol: Protocol) -> Self {
        Self { pod, program, protocol, backends: Vec::new() }
    }

    /// Starts the proxy with these backends, or reloads it if they have changed.
    pub fn send_to(&mut self, backends: &[&str]) {
        if self.backends == backends || backends.is_empty() {
            return;
        }
        let config = match self.program {
            Program::Nginx => self.nginx_config(backends),
            Program::HaProxy => self.haproxy_config(backends),
            Program::Traefik => self.traefik_config(backends),
        };
        if self.backends.is_empty() {
            self.start(&config);
        } else {
            self.pod.ask_app("PUT", "/pipe", config.as_bytes());
        }
        self.backends = backends.iter().map(|backend| backend.to_string()).collect();
    }

    /// Starts the proxy, and a loop that reloads it with each config from the stand-in's pipe. On a
    /// busy node a `kubectl exec` for each reload would add many seconds to the lag.
    fn start(&self, config: &str) {
        let (start, reload) = match self.program {
            Program::Nginx => (NGINX.into(), format!("{NGINX} -s reload")),
            Program::HaProxy => {
                (HAPROXY.into(), format!("{HAPROXY} -x /tmp/socket -sf $(cat /tmp/pid)"))
            }
            // It watches its folder.
            Program::Traefik => {
                (format!("{TRAEFIK} --entryPoints.web.address={ADDRESS} &"), ":".into())
            }
        };
        self.pod.sh(&format!(
            "set -e; mkdir /tmp/proxy; mkfifo /tmp/pipe; echo '{config}' >{CONFIG}
            exec >/proc/1/fd/1 2>&1
            {start}
            while cat /tmp/pipe >/tmp/next; do mv /tmp/next {CONFIG}; until {reload}; do sleep 1; done; done &"
        ));
    }

    fn nginx_config(&self, backends: &[&str]) -> String {
        let servers = backends.iter().map(|backend| format!("server {backend} max_fails=0;"));
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let version = if self.protocol == Protocol::Http2 { "2" } else { "1.1" };
        format!(
            r#"user root; pid /tmp/pid; events {{}}
            http {{
              access_log off; {folders}
              upstream app {{ {servers} keepalive 8; }}
              server {{
                listen {ADDRESS};
                location / {{
                  proxy_pass http://app; proxy_http_version {version};
                  proxy_set_header Connection ""; proxy_next_upstream off;
                }}
              }}
            }}"#,
            folders = folders.map(|kind| format!("{kind}_temp_path /tmp/nginx-{kind};")).concat(),
            servers = String::from_iter(servers),
        )
    }

    fn haproxy_config(&self, backends: &[&str]) -> String {
        let option = if self.protocol == Protocol::Http2 { "proto h2" } else { "" };
        let server = |(index, backend)| format!("server pod{index} {backend} {option}\n");
        format!(
            "global\n maxconn 100\n nbthread 1\n stats socket /tmp/socket level admin expose-fd listeners\n\
             listen app\n mode http\n bind {ADDRESS}\n balance roundrobin\n http-reuse always\n retries 0\n\
             timeout connect 5s\n timeout client 30s\n timeout server 30s\n{}",
            String::from_iter(backends.iter().enumerate().map(server))
        )
    }

    fn traefik_config(&self, backends: &[&str]) -> String {
        let scheme = if self.protocol == Protocol::Http2 { "h2c" } else { "http" };
        let servers =
            backends.iter().map(|backend| json!({"url": format!("{scheme}://{backend}")}));
        let config = json!({"http": {
            "routers": {"app": {"rule": "PathPrefix(`/`)", "service": "app"}},
            "services": {"app": {"loadBalancer": {"servers": Vec::from_iter(servers)}}},
        }});
        config.to_string()
    }
}
