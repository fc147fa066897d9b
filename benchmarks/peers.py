"""HAProxy, nginx with njs, and blackbox_exporter, each set up as leanly as the job allows."""

import json

from harness import Bench, Server, free_port

REGEX = r'"state":\s*"(RUNNING|DEGRADED)"'


def haproxy(bench: Bench, large: bool, cached: bool) -> Server:
    """Only the jobs that need them pay for large buffers, or for a check in the background."""
    port = free_port()
    config = f"""
global
  nbthread 1
  maxconn 32
  tune.bufsize {1_200_000 if large else 16_384}
defaults
  mode http
  timeout connect 1s
  timeout client 5s
  timeout server 5s
frontend probes
  bind 127.0.0.1:{port}
  monitor-uri /cached
  monitor fail if {{ nbsrv(checked) eq 0 }}
  use_backend json if {{ path /json }}
  default_backend regex
backend checked
  option httpchk GET /steady
  http-check expect rstring '{REGEX}'
  server app 127.0.0.1:{bench.app} {"check inter 10s" if cached else ""}
backend regex
  option http-server-close
  http-request set-path /{"large" if large else "small"}
  http-response wait-for-body time 1s
  http-response return status 200 if {{ status 200 }} {{ res.body -m reg '{REGEX}' }}
  http-response return status 503
  server app 127.0.0.1:{bench.app}
backend json
  option http-server-close
  http-request set-path /large
  http-response wait-for-body time 1s
  http-response return status 200 if {{ status 200 }} {{ res.body,json_query('$.state') -m str RUNNING }}
  http-response return status 503
  server app 127.0.0.1:{bench.app}
"""
    return bench.start(["haproxy", "-q", "-db", "-f", bench.write(f"{port}.cfg", config)], port)


def nginx(bench: Bench) -> Server:
    port = free_port()
    script = bench.write(
        "probe.js",
        f"""
function judge(r, path, passes) {{
  r.subrequest(path, reply => r.return(reply.status == 200 && passes(reply.responseText) ? 200 : 503));
}}
const matches = text => /{REGEX}/.test(text);
export default {{
  small: r => judge(r, '/app/small', matches),
  regex: r => judge(r, '/app/large', matches),
  json: r => judge(r, '/app/large', text => JSON.parse(text).state == 'RUNNING'),
}};
""",
    )
    upstream = f"internal; proxy_pass http://127.0.0.1:{bench.app}"
    http = f"""
  js_import probe from {script};
  server {{
    listen 127.0.0.1:{port};
    location = /small {{ js_content probe.small; }}
    location = /regex {{ js_content probe.regex; }}
    location = /json {{ js_content probe.json; }}
    location = /app/small {{ {upstream}/small; }}
    location = /app/large {{ {upstream}/large; subrequest_output_buffer_size 2m; }}
  }}
"""
    return start_nginx(
        bench, port, http, "load_module /usr/lib/nginx/modules/ngx_http_js_module.so;"
    )


def start_nginx(bench: Bench, port: int, http: str, modules: str = "") -> Server:
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    scratch = "".join(f"{kind}_temp_path {bench.folder}/{kind};" for kind in kinds)
    config = f"""
{modules}
daemon off;
master_process off;
pid {bench.folder}/{port}.pid;
events {{ worker_connections 32; }}
http {{ access_log off; {scratch} {http} }}
"""
    return bench.start(["nginx", "-e", "stderr", "-c", bench.write(f"{port}.conf", config)], port)


def blackbox(bench: Bench) -> Server:
    port = free_port()
    http = {"preferred_ip_protocol": "ip4", "fail_if_body_not_matches_regexp": [REGEX]}
    config = json.dumps({"modules": {"http_2xx": {"prober": "http", "http": http}}})
    command = [
        "prometheus-blackbox-exporter",
        f"--config.file={bench.write('blackbox.yaml', config)}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--history.limit=0",
        "--log.level=error",
    ]
    return bench.start(command, port, {"GOMAXPROCS": "1"})
