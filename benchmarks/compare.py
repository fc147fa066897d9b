#!/usr/bin/env python3
"""Measures probeshim beside HAProxy, nginx with njs and blackbox_exporter, taking turns."""

import os
import random
import statistics
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import harness
import peers
from chart import bar_chart
from harness import BAD_EVERY, Bench, Server, micros

OURS, HAPROXY, NGINX, BLACKBOX = "probeshim", "HAProxy", "nginx+njs", "blackbox_exporter"
TOOLS = [OURS, HAPROXY, NGINX, BLACKBOX]
JOBS = {
    "cached": "Cached verdict",
    "small": "50 B body",
    "regex": "1 MB body, regex",
    "json": "1 MB body, one JSON field",
}
CANNOT = {(NGINX, "cached"), (BLACKBOX, "cached"), (BLACKBOX, "json")}
CASES = [(tool, job) for job in JOBS for tool in TOOLS if (tool, job) not in CANNOT]
PERIOD, COPIES = 5, 3
SIDECARS, IDLE_SECONDS = 20, 10
SHARE, PRIVATE = f"Memory each, with {SIDECARS} running (PSS)", "Private memory"
AFTER_LARGE = "Private memory after 1 MB bodies"
RESIDENT, DISK, WAKE_UPS = "Resident memory", "Program and libraries", "Wake-ups in an idle minute"
PACE_GOALS = {"cached": 1.0, "small": 1.0, "regex": 0.45, "json": 0.33}
LOAD_GOALS = {"cached": 1.0, "small": 1.0, "regex": 0.5, "json": 0.5}

# A value for each row, and in it for each tool.
Results = dict[str, dict[str, float]]


@dataclass
class Case:
    """One process of a tool, set up for one job."""

    tool: str
    job: str
    server: Server
    path: str


def start(bench: Bench, tool: str, job: str) -> Case:
    page = {"cached": "steady", "small": "small"}.get(job, "large")
    if tool == HAPROXY:
        server = peers.haproxy(bench, large=page == "large", cached=job == "cached")
        return Case(tool, job, server, f"/{job}")
    if tool == NGINX:
        return Case(tool, job, peers.nginx(bench), f"/{job}")
    if tool == BLACKBOX:
        return Case(tool, job, peers.blackbox(bench), f"/probe?target=127.0.0.1:{bench.app}/{page}")
    rule = {"json": "$.state", "equals": "RUNNING"} if job == "json" else {"matches": peers.REGEX}
    check = {"http": f"http://localhost:{bench.app}/{page}", "ready": [rule]}
    config = {"checks": {"app": {**check, "interval": 10 if job == "cached" else 0}}}
    return Case(tool, job, bench.probeshim(config), "/readyz")


class Kubelet:
    """Sends one probe at a time, and stops the run on a wrong verdict."""

    def __init__(self, bench: Bench) -> None:
        harness.fetch(bench.app, "/reset")
        self.fetches: dict[bool, int] = defaultdict(int)

    def probe(self, case: Case) -> None:
        status, body = harness.probe(case.server.port, case.path)
        passed = b"\nprobe_success 1" in body if case.tool == BLACKBOX else status == 200
        is_well = True
        if case.job != "cached":
            self.fetches[case.job == "small"] += 1
            is_well = self.fetches[case.job == "small"] % BAD_EVERY != 0
        if passed != is_well:
            raise SystemExit(f"{case.tool} gave a wrong verdict on {case.path}: {body!r}")


def medians(samples: list[tuple[str, str, float]]) -> Results:
    grouped = defaultdict(list)
    for row, tool, value in samples:
        grouped[row, tool].append(value)
    results: Results = defaultdict(dict)
    for (row, tool), values in grouped.items():
        results[row][tool] = statistics.median(values)
    return results


def at_a_kubelets_pace(bench: Bench, minutes: int) -> Results:
    """Microseconds of CPU in each minute, with all that is done between the probes."""
    cases = [start(bench, *case) for case in CASES * COPIES]
    random.Random(1).shuffle(cases)
    time.sleep(2)
    kubelet, due = Kubelet(bench), time.monotonic()

    def run(seconds: int) -> None:
        nonlocal due
        for case in cases * (seconds // PERIOD):
            due += PERIOD / len(cases)
            time.sleep(max(due - time.monotonic(), 0))
            kubelet.probe(case)

    run(2 * PERIOD)
    samples = []
    for _ in range(minutes):
        before = [case.server.cpu_seconds() for case in cases]
        run(60)
        for case, used in zip(cases, before, strict=True):
            samples.append((case.job, case.tool, (case.server.cpu_seconds() - used) * 1e6))
    return medians(samples)


def on_a_node(bench: Bench) -> Results:
    """Memory and wake-ups. No other process of these programs may run meanwhile."""
    cases = [start(bench, tool, "small") for tool in TOOLS * SIDECARS]
    kubelet = Kubelet(bench)
    for case in cases:
        for _ in range(100):
            kubelet.probe(case)
    time.sleep(2)
    before = [case.server.wake_ups() for case in cases]
    time.sleep(IDLE_SECONDS)
    samples = []
    for case, woken in zip(cases, before, strict=True):
        values = {
            WAKE_UPS: (case.server.wake_ups() - woken) * 60 / IDLE_SECONDS,
            SHARE: case.server.share_mib(),
            PRIVATE: case.server.memory_mib("RssAnon"),
            RESIDENT: case.server.memory_mib("VmRSS"),
            DISK: case.server.disk_mib(),
        }
        samples += [(row, case.tool, value) for row, value in values.items()]
    return medians(samples)


def back_to_back(bench: Bench, rounds: int) -> tuple[Results, Results, Results]:
    """Microseconds of CPU for each probe, the p99 latencies, and the memory left afterwards."""
    cases = [start(bench, *case) for case in CASES]
    cpu, p99 = [], []
    for case in cases * rounds:
        bad_every, in_body = 0 if case.job == "cached" else BAD_EVERY, case.tool == BLACKBOX
        load = bench.load(case.server, case.path, 2, bad_every=bad_every, verdict_in_body=in_body)
        cpu.append((case.job, case.tool, load.cpu_microseconds))
        p99.append((case.job, case.tool, load.p99_microseconds))
    time.sleep(2)
    large = [case for case in cases if case.job in ("regex", "json")]
    left = [(AFTER_LARGE, case.tool, case.server.memory_mib("RssAnon")) for case in large]
    return medians(cpu), medians(p99), medians(left)


def curl_and_grep(bench: Bench, runs: int = 96) -> float:
    script = f"curl -sf --noproxy '*' http://127.0.0.1:{bench.app}/small | grep -qE '{peers.REGEX}'"
    harness.fetch(bench.app, "/reset")
    before = harness.children_cpu_seconds()
    for number in range(1, runs + 1):
        passed = subprocess.run(["sh", "-c", script], check=False).returncode == 0
        if passed != bool(number % BAD_EVERY):
            raise SystemExit("curl | grep gave a wrong verdict")
    return (harness.children_cpu_seconds() - before) / runs * 1e6


def shown(row: str, value: float | None) -> str:
    if value is None:
        return "–"
    if row == WAKE_UPS:
        return f"{value:.0f}"
    return micros(value) if row in JOBS else f"{value:.2f} MiB"


def table(title: str, results: Results, rows: list[str], goals: dict[str, float]) -> str:
    lines = [[title, *TOOLS, "Ratio to the best peer", "Goal"]]
    for row in rows:
        values = results[row]
        best = min(value for tool, value in values.items() if tool != OURS)
        goal = goals.get(row)
        is_met = goal is not None and values[OURS] <= goal * best
        lines.append(
            [
                JOBS.get(row, row),
                *(shown(row, values.get(tool)) for tool in TOOLS),
                f"{values[OURS] / best:.2f}" if best else "–",
                "–" if goal is None else f"{goal:g}, {'met' if is_met else '**missed**'}",
            ]
        )
    return harness.table(lines if goals else [line[:-2] for line in lines])


def draw(pace: Results, node: Results, page: Path) -> None:
    rows = {f"CPU a minute, {JOBS[job]}": (job, pace[job]) for job in ["small", "regex", "json"]}
    rows |= {row: (row, node[row]) for row in [SHARE, PRIVATE, DISK]}
    panels = {
        title: [(tool, values[tool], shown(row, values[tool])) for tool in TOOLS if tool in values]
        for title, (row, values) in rows.items()
    }
    page.write_text(bar_chart(panels, OURS))


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--minutes", type=int, default=3, help="at a kubelet's pace")
    parser.add_argument("--rounds", type=int, default=5, help="back to back")
    args = parser.parse_args()
    binary = harness.release_binary(args.binary)
    responses = harness.status_responses("small", 50) | harness.status_responses("large", 1_000_000)
    responses["steady.good"] = responses["small.good"]
    os.sched_setaffinity(0, map(int, harness.OTHER_CORES.split(",")))
    with harness.bench(binary, responses) as bench:
        pace = at_a_kubelets_pace(bench, args.minutes)
    with harness.bench(binary, responses) as bench:
        node = on_a_node(bench)
    with harness.bench(binary, responses) as bench:
        (cpu, p99, left), shell = back_to_back(bench, args.rounds), curl_and_grep(bench)
    node_rows = [SHARE, PRIVATE, AFTER_LARGE, RESIDENT, DISK, WAKE_UPS]
    parts = [
        table(f"CPU in a minute, one probe every {PERIOD} s", pace, list(JOBS), PACE_GOALS),
        table("On a node", node | left, node_rows, {SHARE: 0.25, DISK: 0.5, WAKE_UPS: 0}),
        table("CPU for each probe, back to back", cpu, list(JOBS), LOAD_GOALS),
        table("p99 latency, back to back", p99, list(JOBS), {}),
        f"One `sh -c 'curl | grep'` of the 50 B body takes {micros(shell)} of CPU."
        f" Measured on {harness.machine()}.",
    ]
    harness.publish("compare", "\n\n".join(parts), args.write)
    if args.write:
        draw(pace, node, harness.ROOT / "docs" / "images" / "benchmarks.svg")


if __name__ == "__main__":
    main()
