#!/usr/bin/env python3
"""Times the injector on loopback, and the plugin on modelled and real clusters.

Needs openssl. With --pods it also needs kubectl set up, and both images loaded in the cluster.
With --workloads it needs kubectl set up, and the injector installed.
"""

import asyncio
import base64
import hashlib
import json
import os
import resource
import ssl
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import harness
import kube

BURST = 2000
COSTLY_PODS = 50
# What one round trip to the modelled API server takes. A port-forward makes two.
ROUND_TRIP = 0.02
PROBE = {"httpGet": {"path": "/status", "port": 8080}}
SERVE = ["serve", "http://localhost:8080/status", "--json=$.state", "--equals=RUNNING"]
Rows = list[list[str]]
Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def admission(annotations: dict[str, str], containers: int = 1) -> bytes:
    """The request for a pod with these annotations, and 3 KB for each container."""
    app = {
        "name": "app",
        "image": "app:1",
        "ports": [{"containerPort": 8080}],
        "env": [{"name": f"SETTING_{n}", "value": "x" * 40} for n in range(40)],
        "readinessProbe": PROBE,
        "livenessProbe": PROBE,
    }
    return creating(annotations, [{**app, "name": f"app{n}"} for n in range(containers)])


def costly_admission(seed: int) -> bytes:
    """The request for a pod whose 450 probes take seconds to follow. Each seed gives another."""
    doubling = "".join(f"f{n}() {{ f{n - 1}; f{n - 1}; }}; " for n in range(1, 16))
    env = [{"name": "S", "value": f"f0() {{ [ {seed} = a ]; }}; {doubling} f15"}]
    probe = {"exec": {"command": ["sh", "-c", "$(S)"]}}
    probes = dict.fromkeys(["readinessProbe", "livenessProbe", "startupProbe"], probe)
    return creating({}, [{"name": f"c{n}", "env": env, **probes} for n in range(150)])


def creating(annotations: dict[str, str], containers: Sequence[object]) -> bytes:
    metadata = {"generateName": "a-", "annotations": annotations}
    pod = {"metadata": metadata, "spec": {"containers": containers}}
    request = {"uid": "1", "operation": "CREATE", "object": pod}
    return post(json.dumps({"apiVersion": "admission.k8s.io/v1", "request": request}).encode())


def post(body: bytes, length: int | None = None) -> bytes:
    return b"POST /mutate HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (length or len(body), body)


async def call(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, data: bytes) -> bytes:
    writer.write(data)
    head = await reader.readuntil(b"\r\n\r\n")
    return head + await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))


def is_wired(answer: bytes) -> bool:
    patch = json.loads(answer.split(b"\r\n\r\n")[1])["response"]["patch"]
    return b"initContainers" in base64.b64decode(patch)


async def timed_call(connection: Connection, request: bytes, wired: bool = True) -> float:
    """The milliseconds that one admission takes. The run ends if its result is not as expected."""
    began = time.perf_counter()
    answer = await call(*connection, request)
    took = (time.perf_counter() - began) * 1000
    if is_wired(answer) != wired:
        raise SystemExit(f"expected wired={wired}: {answer!r}")
    return took


def summary(times: list[float]) -> str:
    p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
    return f"{statistics.median(times):.1f} ms; p99 {p99:.1f} ms"


def peak_mib(server: harness.Server) -> float:
    """The sum of the peak resident memory of the injector and of each of its running workers."""
    pid = server.process.pid
    workers = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    statuses = (Path(f"/proc/{one}/status").read_text() for one in [str(pid), *workers])
    return sum(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024


async def flood_row(
    name: str, connections: list[Connection], costly: list[bytes], ordinary: bytes
) -> list[str]:
    """Admits ordinary pods on the first connection, while costly ones take all the others."""
    own, *others = connections
    flood = asyncio.gather(
        *(timed_call(*pair, wired=False) for pair in zip(others, costly, strict=True))
    )
    times = []
    while not flood.done():
        times.append(await timed_call(own, ordinary))
    slowest = f"at most {max(times):.0f} ms; each costly one within {max(await flood) / 1000:.1f} s"
    return [f"Admit a pod beside {name}", f"{summary(times)}; {slowest}"]


async def injector_rows(server: harness.Server, tls: ssl.SSLContext, calls: int) -> Rows:
    async def connect() -> Connection:
        return await asyncio.open_connection(
            "127.0.0.1", server.port, ssl=tls, server_hostname="localhost"
        )

    rows = []
    config = (harness.ROOT / "config/probeshim.yaml").read_text()
    for name, request in {
        "its own config": admission({"probeshim/config": config}),
        "a recipe": admission({"probeshim/recipe": "spring-boot"}),
        "probes to adopt": admission({}),
        "probes to adopt in ten containers": admission({}, 10),
    }.items():
        connection = await connect()
        times = [await timed_call(connection, request) for _ in range(calls)]
        connection[1].close()
        rows.append([f"Admit a pod with {name}", summary(times)])

    for name, status, request in [
        ("a request that declares a 1 GiB body", b" 413 ", post(b"", 1 << 30)),
        ("100,000 nested lists", b" 400 ", post(b"[" * 100_000)),
    ]:
        connection = await connect()
        began = time.perf_counter()
        if status not in await call(*connection, request):
            raise SystemExit(f"{name} was not refused")
        rows.append([f"Refuse {name}", f"{(time.perf_counter() - began) * 1000:.1f} ms"])
        connection[1].close()

    before, request = peak_mib(server), admission({"probeshim/config": config})
    connections: list[Connection] = []
    # In batches, since this caller is slow at handshakes. The requests then all go at once.
    while len(connections) < BURST:
        connections += await asyncio.gather(*(connect() for _ in range(50)))
    began = time.perf_counter()
    answers = await asyncio.gather(*(call(*connection, request) for connection in connections))
    took = time.perf_counter() - began
    wired = sum(map(is_wired, answers))
    memory = f"peak memory rises from {before:.0f} to {peak_mib(server):.0f} MiB"
    result = f"all in {took:.1f} s, {wired:,} of them wired; {memory}"
    rows.append([f"{BURST:,} admissions at once, each on its own connection", result])

    for name, seeds in {
        f"{COSTLY_PODS} copies of a costly one": [0] * COSTLY_PODS,
        f"{COSTLY_PODS} different costly ones": list(range(1, COSTLY_PODS + 1)),
    }.items():
        costly = [costly_admission(seed) for seed in seeds]
        rows.append(await flood_row(name, connections[: COSTLY_PODS + 1], costly, request))
    for _, writer in connections:
        writer.close()
    return rows


def measure_injector(binary: Path, calls: int) -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        openssl = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        openssl += " -subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key -out crt"
        subprocess.run(openssl.split(), cwd=folder, check=True, capture_output=True)
        port = harness.free_port()
        flags = ["--image=probeshim:1", f"--listen=127.0.0.1:{port}"]
        command = [str(binary), *flags, "--tls-cert=crt", "--tls-key=key"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
            try:
                assert process.stdout
                next(line for line in process.stdout if b"listening" in line)
                tls = ssl.create_default_context(cafile=f"{folder}/crt")
                return asyncio.run(injector_rows(harness.Server(process, port), tls, calls))
            finally:
                process.kill()


def modelled_answer(target: str, pods: int) -> object:
    if not target.startswith("/api/v1/pods"):
        return {"items": []}
    start = int(target.partition("continue=")[2].partition("&")[0] or 0)
    sidecar = [{"name": "probeshim", "state": {"running": {}}}]
    status = {"conditions": [{"type": "Ready", "status": "True"}], "initContainerStatuses": sidecar}
    pod = {"spec": {"initContainers": sidecar}, "status": status}
    numbers = range(start, min(start + 500, pods))
    return {
        "metadata": {"continue": str(numbers.stop) if numbers.stop < pods else ""},
        "items": [{"metadata": {"name": f"pod{n}", "namespace": "a"}, **pod} for n in numbers],
    }


def sidecar_status(binary: Path) -> str:
    port = harness.free_port()
    command = [str(binary), *SERVE, "--listen=127.0.0.1:0", f"--admin={port}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            process.stdout.readline()
            return harness.fetch(port, "/status")
        finally:
            process.kill()


async def modelled_seconds(plugin: Path, pods: int, status: str) -> float:
    """Against an API server that plays every pod's port-forward itself."""

    def frame(data: bytes) -> bytes:
        length = bytes([len(data)]) if len(data) < 126 else b"\x7e" + len(data).to_bytes(2)
        return b"\x82" + length + data

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        await asyncio.sleep(ROUND_TRIP)
        if "/portforward" in head:
            key = head.split("sec-websocket-key:")[1].split()[0]
            digest = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
            writer.write(
                b"HTTP/1.1 101 \r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                b"Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n"
                b"Sec-WebSocket-Accept: %b\r\n\r\n" % base64.b64encode(digest)
            )
            for channel in (b"\0", b"\1"):
                writer.write(frame(channel + (18504).to_bytes(2, "little")))
            await reader.read(4096)
            await asyncio.sleep(ROUND_TRIP)
            writer.write(frame(b"\0" + harness.response(status)))
            await reader.read()
        else:
            writer.write(harness.response(json.dumps(modelled_answer(head.split()[1], pods))))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        env = {"KUBECONFIG": os.devnull}
        return await asyncio.to_thread(status_seconds, [plugin, "--server", url], pods, env)


def status_seconds(plugin: list[Any], pods: int, env: dict[str, str] | None = None) -> float:
    began = time.perf_counter()
    output = subprocess.check_output([*plugin, "status", "-A", "-o=json"], env=env)
    took = time.perf_counter() - began
    asked = sum(row["notAsked"] is None for row in json.loads(output)["items"])
    if asked < pods:
        raise SystemExit(f"only {asked} of {pods} pods were asked: {output[:1000]!r}")
    return took


def real_seconds(plugin: Path, pods: Sequence[str]) -> float:
    with kube.namespace("fleet") as namespace:
        namespace.create(pods)
        namespace.kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout=5m")
        return statistics.median(status_seconds([plugin], len(pods)) for _ in range(5))


def precheck_seconds(plugin: Path, count: int) -> float:
    """The Deployments differ from one another, and have no replicas."""

    def deployment(name: str) -> str:
        app = {"name": name, "image": f"{name}:1", "readinessProbe": PROBE}
        template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [app]}}
        spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template}
        head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
        return json.dumps({**head, "spec": spec})

    def once(namespace: str) -> float:
        began = time.perf_counter()
        output = subprocess.check_output([plugin, "precheck", "-n", namespace, "-o=json"])
        took = time.perf_counter() - began
        if json.loads(output)["summary"]["wouldBeWired"] != count or b"not checked" in output:
            raise SystemExit(f"not every workload was checked: {output[:1000]!r}")
        return took

    with kube.namespace("precheck") as namespace:
        namespace.create([deployment(f"app{number}") for number in range(count)])
        # The controller makes 20 requests a second, and would share the API server with the runs.
        observed = "--for=jsonpath={.status.observedGeneration}"
        namespace.kubectl("wait", observed, f"deployment/app{count - 1}", "--timeout=10m")
        return statistics.median(once(namespace.name) for _ in range(5))


def main() -> None:
    parser = kube.arguments(__doc__)
    parser.add_argument("--calls", type=int, default=2000, help="admissions of each kind")
    parser.add_argument("--pods", type=int, default=0, help="real pods to start and ask")
    parser.add_argument("--workloads", type=int, default=0, help="real Deployments to precheck")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    sidecar = harness.release_binary(args.binary, "probeshim")
    # With `--binary`, the other two programs are expected beside it.
    injector, plugin = (
        harness.release_binary(sidecar.with_name(build) if args.binary else None, build)
        for build in ("probeshim-injector", "kubectl-probeshim")
    )

    rows = [["", "Takes"], *measure_injector(injector, args.calls)]
    if args.pods:
        bare = [kube.pod(f"pod{number}", args.busybox, None) for number in range(args.pods)]
        pods = [kube.wired(pod, sidecar, args.image, kube.READY) for pod in bare]
        rows.append([f"`status -A`, {len(pods)} real pods", f"{real_seconds(plugin, pods):.2f} s"])
    if args.workloads:
        seconds = precheck_seconds(plugin, args.workloads)
        rows.append([f"`precheck`, {args.workloads:,} real Deployments", f"{seconds:.2f} s"])
    status = sidecar_status(sidecar)
    for count in (30, 250, 1000):
        seconds = asyncio.run(modelled_seconds(plugin, count, status))
        rows.append([f"`status -A`, {count:,} modelled pods", f"{seconds:.2f} s"])
    harness.publish("fleet", harness.table(rows), args.write)


if __name__ == "__main__":
    main()
