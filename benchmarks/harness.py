"""What the benchmarks share: the app, servers under test, load, and measuring."""

import argparse
import json
import os
import platform
import random
import re
import resource
import socket
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
BAD_EVERY = 16
MARK = "@@@@@@@@"
MIB = 1 << 20
# Left to the scheduler, a server's CPU time swings by a third with where its callers run.
_CORES = [str(core) for core in sorted(os.sched_getaffinity(0))]
SERVER_CORES, OTHER_CORES = _CORES[0], ",".join(_CORES[1:] or _CORES)


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=Path, help="measure this build instead of making one")
    parser.add_argument("--write", action="store_true", help="put the results in the docs")
    return parser


def release_binary(given: Path | None, build: str = "sidecar") -> Path:
    """The binary to measure: the one given, or else that build of `.ci/build-static`."""
    if given:
        return given.resolve()
    return Path(subprocess.check_output([ROOT / ".ci" / "build-static", build], text=True).strip())


def status_body(size: int, state: str, seed: int = 1) -> str:
    """A JSON status page of about `size` bytes, with the state last, so that all must be read."""
    rng = random.Random(seed)
    parts: list[str] = []
    length = 60
    while length < size:
        part = {
            "name": f"worker-{rng.getrandbits(32):x}",
            "status": rng.choice(["UP", "IDLE", "BUSY"]),
            "queue": rng.randrange(1000),
            "load": round(rng.random(), 4),
            "tags": [rng.choice(["eu-west", "us-east", "ap-south"]), f"v{rng.randrange(40)}"],
        }
        parts.append(json.dumps(part, separators=(",", ":")))
        length += len(parts[-1]) + 1
    return f'{{"serial":"{MARK}","parts":[{",".join(parts)}],"state":"{state}"}}'


def response(body: str | bytes, *headers: str) -> bytes:
    data = body.encode() if isinstance(body, str) else body
    lines = ["HTTP/1.1 200 OK", f"Content-Length: {len(data)}", "Connection: close", *headers]
    if not any(header.startswith("Content-Type") for header in headers):
        lines.append("Content-Type: application/json")
    return "\r\n".join([*lines, "", ""]).encode() + data


def status_responses(name: str, size: int, seed: int = 1) -> dict[str, bytes]:
    return {
        f"{name}.good": response(status_body(size, "RUNNING", seed)),
        f"{name}.bad": response(status_body(size, "STOPPED", seed)),
    }


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def fetch(port: int, path: str) -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://127.0.0.1:{port}{path}", timeout=10) as answer:
        return str(answer.read().decode())


def probe(port: int, path: str) -> tuple[int, bytes]:
    """The status and body of one request, made as the kubelet makes it."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        headers = {"User-Agent": "kube-probe/1.34", "Connection": "close"}
        connection.request("GET", path, headers=headers)
        answer = connection.getresponse()
        return answer.status, answer.read()


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def cpu_seconds(self) -> float:
        """The scheduler's run time for all of its threads, ended ones too."""
        return time.clock_gettime((~self.process.pid << 3) | 2)

    def memory_mib(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    def share_mib(self) -> float:
        """PSS: its own memory, and its share of what other processes have mapped too."""
        sums = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text()
        return int(re.findall(r"\bPss:\s*(\d+)", sums)[0]) / 1024

    def disk_mib(self) -> float:
        """The program and the libraries that it has mapped."""
        maps = Path(f"/proc/{self.process.pid}/maps").read_text()
        files = set(re.findall(r" r-xp \S+ \S+ \S+ +(/\S+)$", maps, re.MULTILINE))
        return sum(os.path.getsize(file) for file in files) / MIB

    def wake_ups(self) -> int:
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[2]) for task in tasks)

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


@dataclass
class Load:
    probes: int
    cpu_microseconds: float
    p99_microseconds: float


class Bench:
    """A scratch folder and the processes of one run, all ended on exit."""

    def __init__(self, stack: ExitStack, binary: Path, responses: Mapping[str, bytes]) -> None:
        self.stack = stack
        self.binary = binary
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (self.folder / "responses").mkdir()
        for name, data in responses.items():
            (self.folder / "responses" / name).write_bytes(data)
        app = self.folder / "app"
        subprocess.run(["rustc", "-O", "--edition=2024", HERE / "app.rs", "-o", app], check=True)
        process = self._spawn([app, self.folder / "responses"], subprocess.PIPE, {}, OTHER_CORES)
        assert process.stdout
        self.app = int(process.stdout.readline())

    def write(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def start(
        self,
        command: Sequence[str | Path],
        port: int,
        env: Mapping[str, str] | None = None,
        cores: str = SERVER_CORES,
    ) -> Server:
        process = self._spawn(command, subprocess.DEVNULL, env or {}, cores)
        deadline = time.monotonic() + 20
        while process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as attempt:
                if attempt.connect_ex(("127.0.0.1", port)) == 0:
                    return Server(process, port)
            time.sleep(0.0005)
        raise SystemExit(f"{command[0]} did not start")

    def probeshim(self, config: object, env: Mapping[str, str] | None = None) -> Server:
        port = free_port()
        path = self.write(f"{port}.yaml", json.dumps(config))
        listen = ["--listen", f"127.0.0.1:{port}", "--admin", "0"]
        return self.start([self.binary, "serve", "-c", path, *listen], port, env)

    def load(
        self,
        server: Server,
        path: str,
        seconds: int,
        *,
        bad_every: int = BAD_EVERY,
        callers: int = 1,
        verdict_in_body: bool = False,
    ) -> Load:
        """Probes on a new connection each, and stops the run on any wrong verdict."""
        # The last run's final fetch may still be under way.
        time.sleep(0.3)
        fetch(self.app, "/reset")
        before = server.cpu_seconds()
        command = [
            "taskset",
            "-c",
            OTHER_CORES,
            "wrk",
            "-t1",
            f"-c{callers}",
            f"-d{seconds}s",
            "--timeout",
            "10s",
        ]
        command += ["-H", "Connection: close", "-H", "User-Agent: kube-probe/1.34"]
        command += ["-s", str(HERE / "verdicts.lua"), f"http://127.0.0.1:{server.port}{path}"]
        command += ["--", str(bad_every), "body" if verdict_in_body else "status"]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        used = server.cpu_seconds() - before
        probes, wrong, p99 = map(int, output.split("result ")[1].split())
        if wrong or not probes:
            raise SystemExit(f"{wrong} of {probes} verdicts wrong: {server.process.args!r} {path}")
        return Load(probes, used / probes * 1e6, p99)

    def _spawn(
        self, command: Sequence[str | Path], stdout: int, env: Mapping[str, str], cores: str
    ) -> subprocess.Popen[bytes]:
        pinned = ["taskset", "-c", cores, *command]
        process = subprocess.Popen(pinned, stdout=stdout, env={**os.environ, **env})
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process


@contextmanager
def bench(binary: Path, responses: Mapping[str, bytes]) -> Iterator[Bench]:
    with ExitStack() as stack:
        yield Bench(stack, binary, responses)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_of(command: Sequence[str | Path], stdin: bytes = b"", runs: int = 5) -> str:
    def once() -> float:
        before = children_cpu_seconds()
        subprocess.run(command, input=stdin, check=True, capture_output=True)
        return children_cpu_seconds() - before

    return micros(statistics.median(once() for _ in range(runs)) * 1e6)


def micros(value: float) -> str:
    if value < 1000:
        return f"{value:.0f} µs"
    return f"{value / 1000:.1f} ms" if value < 100_000 else f"{value / 1000:.0f} ms"


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernel = ".".join(platform.release().split(".")[:2])
    return f"{os.cpu_count()} cores of {model[0] if model else platform.machine()}, Linux {kernel}"


def publish(section: str, text: str, write: bool, page: str = "benchmarks.md") -> None:
    """Prints `text`, and with `write` puts it between the docs' markers for `section`."""
    print(text)
    if write:
        start, end = f"<!-- {section} -->", f"<!-- /{section} -->"
        path = ROOT / "docs" / page
        before, rest = path.read_text().split(start)
        path.write_text(f"{before}{start}\n{text}\n{end}{rest.split(end)[1]}")
