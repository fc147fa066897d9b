#!/usr/bin/env python3
"""A million probes with faults and reloads mixed in. Fails on a wrong verdict or on growth."""

import contextlib
import gzip
import json
import random
import socket
import struct
import threading
import time
from collections.abc import Callable

import harness
from harness import Bench, Server, response, status_body

Behaviour = Callable[[socket.socket], object]

GOOD = response(status_body(50, "RUNNING"))
LARGE = status_body(300_000, "RUNNING")
TIME_LIMIT_SECONDS = 1800
SAMPLES = 10


def sends(data: bytes) -> Behaviour:
    return lambda peer: peer.sendall(data)


def reset(peer: socket.socket) -> None:
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


# What the app does, how often in 100,000 fetches, and the readiness and liveness that are due.
CASES: list[tuple[Behaviour, int, int, int]] = [
    (sends(GOOD), 90_000, 200, 200),
    (sends(response(status_body(50, "STARTING"))), 3000, 503, 200),
    (sends(response(status_body(50, "DEADLOCKED"))), 1000, 503, 503),
    (sends(response("<html>Bad gateway</html>").replace(b"200 OK", b"502 No")), 1000, 503, 200),
    (sends(response('{"state":"RUNNING"')), 1000, 503, 200),
    (sends(GOOD[:-3]), 1000, 503, 200),
    (sends(b"\x00\x01 not HTTP\r\n\r\n"), 1000, 503, 200),
    (reset, 1000, 503, 503),
    (sends(response(LARGE)), 400, 200, 200),
    (sends(response(gzip.compress(LARGE.encode()), "Content-Encoding: gzip")), 400, 200, 200),
    (sends(response(gzip.compress(b" " * 50_000_000), "Content-Encoding: gzip")), 195, 503, 200),
    (lambda peer: peer.recv(1), 5, 503, 503),
]


class App:
    """Does whatever `behaviour` is when a request arrives."""

    def __init__(self) -> None:
        self.behaviour = sends(GOOD)
        self.listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self) -> None:
        while True:
            with self.listener.accept()[0] as peer, contextlib.suppress(OSError):
                peer.recv(4096)
                self.behaviour(peer)


def config(app: App, edition: int) -> str:
    stuck = {"json": "$.state", "equals": "DEADLOCKED"}
    check = {
        "http": f"http://localhost:{app.listener.getsockname()[1]}/status",
        "maxBody": 1_000_000 + edition,
        "ready": [{"json": "$.state", "equals": "RUNNING"}],
        "live": [{"status": "any"}, {"not": stuck, "unknown": "pass"}],
    }
    return json.dumps({"checks": {"app": check}})


def probe(server: Server, path: str) -> int:
    """Quicker than `harness.probe`, which counts over a million of them."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=5) as caller:
        caller.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return int(caller.recv(4096).split()[1])


def soak(bench: Bench, probes: int) -> str:
    app, rng, port = App(), random.Random(1), harness.free_port()
    path = bench.write("soak.yaml", config(app, 0))
    server = bench.start(
        [bench.binary, "serve", "-c", path, "--listen", f"127.0.0.1:{port}", "--admin", "0"], port
    )
    deadline = time.monotonic() + TIME_LIMIT_SECONDS
    samples: list[tuple[float, int]] = []
    faults = 0
    for number, case in enumerate(rng.choices(CASES, [case[1] for case in CASES], k=probes), 1):
        # Reloads fetch too. Each waits for a quiet spell, so that it shares no fetch with a fault.
        if number % (probes // 100) == 0:
            reload(
                server, app, lambda text: bench.write("soak.yaml", text), number, rng.random() < 0.3
            )
        app.behaviour, _, ready, live = case
        faults += ready != 200
        route, due = rng.choice([("/readyz", ready), ("/healthz", ready), ("/livez", live)])
        if (got := probe(server, route)) != due:
            raise SystemExit(
                f"probe {number}: {route} gave {got}, not {due}, in case {CASES.index(case)}"
            )
        if number % (probes // SAMPLES) == 0:
            time.sleep(1.5)
            samples.append((server.memory_mib("RssAnon"), server.open_files()))
        if time.monotonic() > deadline:
            raise SystemExit(f"out of time after {number} probes")
    memory, files = zip(*samples, strict=True)
    if max(memory[1:]) > memory[0] + 0.25 or len(set(files)) > 1:
        raise SystemExit(f"memory or open files grew: {samples}")
    applied, rejected = reloads(server)
    return (
        f"{probes:,} probes, {faults:,} of them during a fault, with {applied} reloads taken and {rejected}"
        f" refused: no wrong verdict. At {SAMPLES} points along the way, private memory was between"
        f" {min(memory):.2f} and {max(memory):.2f} MiB, and {files[0]} files were open."
        f" Resident memory peaked at {server.memory_mib('VmHWM'):.1f} MiB."
    )


def reloads(server: Server) -> tuple[int, int]:
    lines = harness.fetch(server.port, "/metrics").splitlines()
    applied, rejected = (
        int(line.split()[1]) for line in lines if line.startswith("probeshim_reloads_total")
    )
    return applied, rejected


def reload(
    server: Server, app: App, write: Callable[[str], object], edition: int, broken: bool
) -> None:
    """Edits the config, and goes on probing a healthy app until the edit has been dealt with."""
    app.behaviour = sends(GOOD)
    applied, rejected = reloads(server)
    write("checks: [" if broken else config(app, edition))
    for _ in range(500):
        if probe(server, "/readyz") != 200:
            raise SystemExit("a probe failed during a reload")
        if reloads(server) == (applied + (not broken), rejected + broken):
            return
        time.sleep(0.01)
    raise SystemExit("an edit was not dealt with as it should be")


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--probes", type=int, default=1_000_000)
    args = parser.parse_args()
    with harness.bench(harness.release_binary(args.binary), {}) as bench:
        harness.publish("soak", soak(bench, args.probes), args.write, "limits.md")


if __name__ == "__main__":
    main()
