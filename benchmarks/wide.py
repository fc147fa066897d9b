#!/usr/bin/env python3
"""Times every source, kind of rule and verb, at a usual size and at ten times that."""

import gzip
import json
import random
import resource
import signal
import subprocess
import time

import harness
import peers
from harness import MARK, Bench, cpu_of, micros, response, status_body

SIZES = {"1 MB": 1_000_000, "10 MB": 10_000_000}
# Not the seed of compare.py, whose bodies the code was tuned on.
SEED = 2027
STATE = {"json": "$.state", "equals": "RUNNING"}
RULES: dict[str, tuple[str, object]] = {
    "`contains`": ("json", {"contains": "RUNNING"}),
    "`contains` with `ignoreCase`": ("json", {"contains": "running", "ignoreCase": True}),
    "`matches`": ("json", {"matches": peers.REGEX}),
    "`matches` with no fixed text in its pattern": (
        "json",
        {"matches": r"[Q-S][T-V][M-O]{2}[A-Z]{3}"},
    ),
    "`json`, one field": ("json", STATE),
    "`json` with `..`": ("json", {"json": "$..state", "equals": "RUNNING"}),
    "`json`, every item": ("json", {"all": [{"json": "$.parts[*].queue", "max": 999}, STATE]}),
    "`json` with a filter": (
        "json",
        {"all": [{"json": "$.parts[?@.status=='UP' && @.queue>500].name", "exists": True}, STATE]},
    ),
    "`regex`, every match": ("json", {"all": [{"regex": r'"queue":(\d+)', "max": 999}, STATE]}),
    "`regex` in every item": (
        "json",
        {"all": [{"json": "$.parts[*].tags[1]", "regex": r"v(\d+)", "max": 40}, STATE]},
    ),
    "`newerThan`, every item": (
        "times",
        {"all": [{"json": "$.jobs[*].at", "newerThan": "1h"}, STATE]},
    ),
    "`metric`": ("metrics", {"metric": 'app_up{zone="b"}', "equals": 1}),
    "`metric` with `exists`": ("metrics", {"metric": "app_up", "equals": 1, "exists": True}),
    "`metric`, every sample": (
        "metrics",
        {
            "all": [
                {"metric": 'requests_total{code="200"}', "min": 0},
                {"metric": "app_up", "min": 1},
            ]
        },
    ),
    "Chunks of 1 KB, then `contains`": ("chunks", {"contains": "RUNNING"}),
    "gzip, then `contains`": ("gzip", {"contains": "RUNNING"}),
    "Latin-1, then `contains`": ("latin", {"contains": "prêt"}),
}


def metrics_page(size: int, up: int) -> str:
    rng = random.Random(SEED)
    lines = [f"# HELP requests_total {MARK}", "# TYPE requests_total counter"]
    for _ in range(size // 68):
        labels = (
            f'code="{rng.choice([200, 404, 500])}",path="/api/v1/items/{rng.getrandbits(40):010x}"'
        )
        lines.append(f"requests_total{{{labels}}} {rng.randrange(10**6)}")
    return "\n".join([*lines, f'app_up{{zone="b"}} {up}', ""])


def times_page(size: int, state: str) -> str:
    forms = ["%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y %H:%M:%S GMT", "%Y-%m-%d %H:%M:%S +0000 UTC"]
    jobs = [{"at": time.strftime(form, time.gmtime())} for form in forms] * (size // 111)
    return json.dumps({"serial": MARK, "jobs": jobs, "state": state})


def in_chunks(body: str) -> bytes:
    chunks = [body[at : at + 1000] for at in range(0, len(body), 1000)] + [""]
    framed = "".join(f"{len(chunk):x}\r\n{chunk}\r\n" for chunk in chunks)
    return f"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n{framed}".encode()


def responses() -> dict[str, bytes]:
    made = harness.status_responses("small", 50)
    made["steady.good"] = made["slow.good"] = made["small.good"]
    made["moved.good"] = response("", "Location: /small").replace(b"200 OK", b"302 Found")
    for size in SIZES.values():
        made |= harness.status_responses(f"json{size}", size, SEED)
        for verdict, state, up, word in [
            ("good", "RUNNING", 1, "prêt"),
            ("bad", "STOPPED", 0, "arrêté"),
        ]:
            packed = gzip.compress(status_body(size, state, SEED).encode(), 6)
            latin = (MARK + "<p>état du nœud: vérifié</p>\n" * (size // 29) + word).encode("cp1252")
            made[f"times{size}.{verdict}"] = response(times_page(size, state))
            made[f"chunks{size}.{verdict}"] = in_chunks(status_body(size, state, SEED))
            made[f"gzip{size}.{verdict}"] = response(packed, "Content-Encoding: gzip")
            made[f"metrics{size}.{verdict}"] = response(
                metrics_page(size, up), "Content-Type: text/plain"
            )
            made[f"latin{size}.{verdict}"] = response(
                latin, "Content-Type: text/html; charset=ISO-8859-1"
            )
    return made


def large_checks(bench: Bench, size: int, tls: int, http2: int) -> dict[str, dict[str, object]]:
    page, contains = f"/json{size}", [{"contains": "RUNNING"}]
    sources: dict[str, dict[str, object]] = {
        "TLS": {"http": {"url": f"https://127.0.0.1:{tls}{page}", "tls": {"insecure": True}}},
        "HTTP/2": {"http": {"url": f"http://localhost:{http2}{page}", "http2": True}},
        "`tcp` with `until`": {
            "tcp": {"address": bench.app, "send": f"GET {page} \r\n", "until": '"state":"\\w+"'}
        },
    }
    checks: dict[str, dict[str, object]] = {
        name: {"http": f"http://localhost:{bench.app}/{body}{size}", "ready": [rule]}
        for name, (body, rule) in RULES.items()
    }
    return checks | {
        f"{name}, then `contains`": {**source, "ready": contains}
        for name, source in sources.items()
    }


def rule_table(bench: Bench) -> str:
    ports = tls_and_grpc_servers(bench)
    checks = [large_checks(bench, size, *ports) for size in SIZES.values()]
    rows = [["Rule", *(f"CPU, {size}" for size in SIZES), "Peak memory, 10 MB"]]
    for name in checks[0]:
        row = [name]
        for check in (of_size[name] for of_size in checks):
            server = bench.probeshim(
                {"checks": {"app": {**check, "maxBody": "16MiB", "timeout": 5}}}
            )
            row.append(micros(bench.load(server, "/readyz", 1).cpu_microseconds))
        rows.append([*row, f"{server.memory_mib('VmHWM'):.0f} MiB"])
    return harness.table(rows)


def tls_and_grpc_servers(bench: Bench) -> tuple[int, int]:
    """nginx, as a TLS front to the app and as a gRPC health service that says SERVING."""
    cert, key = bench.folder / "ca.crt", bench.folder / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=app"
    request += f" -addext subjectAltName=IP:127.0.0.1 -keyout {key} -out {cert}"
    subprocess.run(request.split(), check=True, capture_output=True)
    (bench.folder / "serving").write_bytes(b"\0\0\0\0\2\x08\x01")
    tls, grpc = harness.free_port(), harness.free_port()
    http = f"""
  proxy_max_temp_file_size 0;
  server {{
    listen 127.0.0.1:{tls} ssl; ssl_protocols TLSv1.3; ssl_certificate {cert}; ssl_certificate_key {key};
    location / {{ proxy_pass http://127.0.0.1:{bench.app}; }}
  }}
  server {{ listen unix:{bench.folder}/app.sock; location / {{ proxy_pass http://127.0.0.1:{bench.app}; }} }}
  server {{
    listen 127.0.0.1:{grpc} http2;
    location / {{ error_page 418 =200 /serving; return 418; }}
    location ~ ^/(json|small) {{ proxy_pass http://127.0.0.1:{bench.app}; }}
    location = /serving {{ root {bench.folder}; add_trailer grpc-status 0; }}
  }}
"""
    peers.start_nginx(bench, tls, http)
    return tls, grpc


def source_table(bench: Bench) -> str:
    tls, grpc = tls_and_grpc_servers(bench)
    bench.write("token", "a-token")
    api = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(tls)}
    api["PROBESHIM_SERVICE_ACCOUNT_DIR"] = str(bench.folder)
    secure = {"url": f"https://127.0.0.1:{tls}/small", "tls": {"caFile": f"{bench.folder}/ca.crt"}}
    socket = {"url": "http://localhost/small", "socket": f"{bench.folder}/app.sock"}
    ping = {"address": bench.app, "send": "PING\r\n", "until": "\n"}
    small = f"http://localhost:{bench.app}/small"
    moved = {"url": f"http://localhost:{bench.app}/moved", "followRedirects": True}
    with_token = {"url": small, "headers": {"X-Token": f"${{file:{bench.folder}/token}}"}}
    http2 = {"url": f"http://localhost:{grpc}/small", "http2": True}
    steps = {"address": bench.app, "steps": [{"send": "PING\r\n", "until": "\n"}] * 2}
    # Each check, and whether the app makes it fail at times.
    sources: dict[str, tuple[object, bool]] = {
        "`http`": ({"http": f"http://localhost:{bench.app}/small", "ready": [STATE]}, True),
        "`http` on a Unix socket": ({"http": socket, "ready": [STATE]}, True),
        "`http` with TLS": ({"http": secure, "ready": [STATE]}, True),
        "`http` with `http2`": ({"http": http2, "ready": [STATE]}, True),
        "`http` through a redirect": ({"http": moved, "ready": [STATE]}, True),
        "`http` with a `${file:PATH}`": ({"http": with_token, "ready": [STATE]}, True),
        "`tcp`, connect only": ({"tcp": bench.app}, False),
        "`tcp` with `send`": ({"tcp": ping, "ready": [{"equals": "+PONG"}]}, False),
        "`tcp` with two `steps`": ({"tcp": steps, "ready": [{"equals": "+PONG"}]}, False),
        "`grpc`": ({"grpc": grpc}, False),
        "`file`": (
            {"file": str(bench.write("state", status_body(50, "RUNNING"))), "ready": [STATE]},
            False,
        ),
        "`kubernetes`, with an API request for each probe": (
            {"kubernetes": "/small", "interval": 0, "ready": [STATE]},
            True,
        ),
    }
    rows = [["Source", "CPU", "p99 latency", "Private memory after load"]]
    for name, (check, fails) in sources.items():
        server = bench.probeshim({"checks": {"app": check}}, api)
        load = bench.load(server, "/readyz", 1, bad_every=harness.BAD_EVERY if fails else 0)
        time.sleep(1.2)
        private = f"{server.memory_mib('RssAnon'):.1f} MiB"
        rows.append([name, micros(load.cpu_microseconds), micros(load.p99_microseconds), private])
    return harness.table(rows)


def many_checks(bench: Bench, count: int, interval: int = 0) -> object:
    check = {"http": f"http://localhost:{bench.app}/steady", "ready": [STATE], "interval": interval}
    return {"checks": {f"check{n}": {**check, "timeout": "900ms"} for n in range(count)}}


def scale_table(bench: Bench) -> str:
    rows = [["Checks", "Callers", "`interval`", "CPU per probe", "p99 latency", "Peak memory"]]
    for checks, callers, interval in [
        (1, 1, 0),
        (10, 1, 0),
        (100, 1, 0),
        (100, 1, 60),
        (1, 256, 0),
        (1, 256, 60),
    ]:
        server = bench.probeshim(many_checks(bench, checks, interval))
        load = bench.load(server, "/readyz", 2, bad_every=0, callers=callers)
        figures = [micros(load.cpu_microseconds), micros(load.p99_microseconds)]
        rows.append(
            [
                str(checks),
                str(callers),
                f"{interval}s",
                *figures,
                f"{server.memory_mib('VmHWM'):.1f} MiB",
            ]
        )
    return harness.table(rows)


def slowest_liveness_probe(bench: Bench, page: str, callers: int, connection: str) -> str:
    app = f"http://localhost:{bench.app}"
    checks = {
        "asked": {"http": f"{app}/{page}"},
        "vital": {"http": f"{app}/steady", "live": [STATE]},
    }
    server = bench.probeshim({"checks": checks})
    command = ["taskset", "-c", harness.OTHER_CORES, "wrk", "-t1", f"-c{callers}", "-d3s"]
    command += ["-H", f"Connection: {connection}", f"http://127.0.0.1:{server.port}/readyz/asked"]
    slowest = 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as crowd:
        while crowd.poll() is None:
            began = time.monotonic()
            if harness.probe(server.port, "/livez")[0] != 200:
                raise SystemExit("a liveness probe failed in a crowd")
            slowest = max(slowest, time.monotonic() - began)
            time.sleep(0.05)
    if crowd.returncode:
        raise SystemExit("wrk failed")
    return micros(slowest * 1e6)


def crowd_table(bench: Bench) -> str:
    sizes = [300, 3000]
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * sizes[-1],) * 2)
    crowds = {
        "Open a connection for each request": ("steady", "close"),
        "Keep their connections": ("steady", "keep-alive"),
        "Wait for a check that takes 700 ms": ("slow", "close"),
    }
    rows = [["Slowest liveness probe, while other callers", *(f"{n:,} callers" for n in sizes)]]
    for name, (page, connection) in crowds.items():
        rows.append([name, *(slowest_liveness_probe(bench, page, n, connection) for n in sizes)])
    return harness.table(rows)


def lifecycle(bench: Bench, checks: int) -> dict[str, str]:
    config = bench.write(f"{checks}.yaml", json.dumps(many_checks(bench, checks)))
    port, admin = harness.free_port(), ["--admin", str(harness.free_port())]
    server = bench.start(
        [bench.binary, "serve", "-c", config, "--listen", f"127.0.0.1:{port}", *admin], port
    )
    harness.fetch(port, "/selfz")
    figures = {"`serve`, until it answers": micros(server.cpu_seconds() * 1e6)}
    time.sleep(1.5)
    before = server.cpu_seconds()
    config.write_text('{"drain": {"delay": 0},' + config.read_text()[1:].replace("900ms", "950ms"))
    server.process.send_signal(signal.SIGHUP)
    time.sleep(1)
    figures["A reload that changes every check"] = micros((server.cpu_seconds() - before) * 1e6)
    if 'reloads_total{result="applied"} 1' not in harness.fetch(port, "/metrics"):
        raise SystemExit("the reload was not taken")
    harness.fetch(port, "/readyz")
    for verb in ["validate", "check", "wait"]:
        figures[f"`{verb}`"] = cpu_of([bench.binary, verb, "-c", config])
    for verb in ["status", "drain", "resume"]:
        figures[f"`{verb}`"] = cpu_of([bench.binary, verb, *admin])
    hook = ["hook", "--port", str(port), "--get", f"{bench.app}/steady"]
    figures["`hook`"] = cpu_of([bench.binary, *hook], runs=1)
    figures["One scrape of `/metrics`"] = micros(scrape(server) * 1e6)
    return figures


def scrape(server: harness.Server, times: int = 20) -> float:
    before = server.cpu_seconds()
    for _ in range(times):
        harness.fetch(server.port, "/metrics")
    return (server.cpu_seconds() - before) / times


def verb_table(bench: Bench) -> str:
    columns = [lifecycle(bench, checks) for checks in [1, 10, 100]]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    others = [["recipes"], ["schema"], ["completions", "bash"]]
    quick = ", ".join(f"`{verb[0]}` {cpu_of([bench.binary, *verb])}" for verb in others)
    table = harness.table([["CPU of", "1 check", "10 checks", "100 checks"], *rows])
    return f"{table}\n\nThe commands that read no config: {quick}."


def stuck_figures(bench: Bench, size: int) -> dict[str, str]:
    """The app's answers serve both as the progress that `changed` reads, and as a thread dump."""
    url = f"http://localhost:{bench.app}/json{size}"
    figures = {}
    for name, subject in {
        "one JSON field": {"json": "$.serial"},
        "every item": {"json": "$.parts[*].queue"},
        "the whole body": {},
    }.items():
        check = {"http": url, "maxBody": "16MiB", "timeout": 5, "failAfter": "1h", "interval": 0}
        server = bench.probeshim(
            {"checks": {"app": {**check, "ready": [{**subject, "changed": True}]}}}
        )
        load = bench.load(server, "/readyz", 1, bad_every=0)
        figures[f"`changed`, on {name}"] = micros(load.cpu_microseconds)

    config = bench.write("stuck.yaml", json.dumps({"onRestart": {"http": url}}))
    port, admin = harness.free_port(), ["--admin", str(harness.free_port())]
    listen = ["--listen", f"127.0.0.1:{port}"]
    server = bench.start([bench.binary, "serve", "-c", config, *listen, *admin], port)
    before = server.cpu_seconds()
    harness.probe(port, "/drained")
    figures["`onRestart`"] = micros((server.cpu_seconds() - before) * 1e6)
    figures["`evidence`"] = cpu_of([bench.binary, "evidence", *admin])
    figures["`snooze`"] = cpu_of([bench.binary, "snooze", "1s", *admin])
    return figures


def stuck_table(bench: Bench) -> str:
    columns = [stuck_figures(bench, size) for size in SIZES.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return harness.table([["CPU of", *(f"An answer of {size}" for size in SIZES)], *rows])


def main() -> None:
    args = harness.arguments(__doc__).parse_args()
    tables = {"sources": source_table, "rules": rule_table, "scale": scale_table}
    tables |= {"crowds": crowd_table, "verbs": verb_table, "stuck": stuck_table}
    made = responses()
    binary = harness.release_binary(args.binary)
    for section, measure in tables.items():
        with harness.bench(binary, made) as bench:
            harness.publish(section, measure(bench), args.write)


if __name__ == "__main__":
    main()
