#!/usr/bin/env python3
"""The time from creating a pod to Ready, with no sidecar and as `inject` wires it.

Run it on a quiet cluster, with kubectl set up and both images loaded.
"""

import random
import statistics
import subprocess
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from threading import Event

import harness
import kube

ROUNDS = 6
MAX_WAIT = 60  # seconds
OWN_PROBE = {"httpGet": {"path": "/status", "port": 8080}, "periodSeconds": 5}
LIVE = {"live": [{"not": {"json": "$.state", "equals": "DEADLOCKED"}}]}
BARE, LABELLED, ADOPTED = "No sidecar", "Only the label", "`--adopt`"
CONFIGS: dict[str, Mapping[str, object]] = {
    "Only `ready`": kube.READY,
    "With `live`": {**kube.READY, **LIVE},
}
WAYS = [BARE, LABELLED, *CONFIGS, ADOPTED]
EVENT = '{.metadata.name} {.status.conditions[?(@.status=="True")].type}{"\\n"}'


@dataclass(frozen=True)
class App:
    name: str
    has_probe: bool
    is_slow: bool

    def delay(self, turn: int) -> float:
        """The turns spread a slow start over one whole period of the probe."""
        return 2 + 5 * (turn + 0.5) / ROUNDS if self.is_slow else 0

    def can_be_timed(self, way: str) -> bool:
        """With no probe there is nothing to adopt, and a slow app is Ready before it serves."""
        return self.has_probe or way in CONFIGS or (way != ADOPTED and not self.is_slow)


APPS = [
    App("Serves at once, has a probe", has_probe=True, is_slow=False),
    App("Serves at once, has no probe", has_probe=False, is_slow=False),
    App("Serves after 2 to 7 s, has a probe", has_probe=True, is_slow=True),
    App("Serves after 2 to 7 s, has no probe", has_probe=False, is_slow=True),
]


@dataclass
class Trial:
    app: App
    way: str
    turn: int
    manifest: str
    created: float | None = None
    seconds: float | None = None
    has_sandbox: Event = field(default_factory=Event)


def follow(events: Iterable[str], trials: Mapping[str, Trial]) -> None:
    """Reads both ends of each time from one watch, until every pod has been Ready."""
    for line in events:
        now, (name, *conditions) = time.monotonic(), line.split()
        trial = trials[name]
        trial.created = trial.created or now
        if "PodReadyToStartContainers" in conditions:
            trial.has_sandbox.set()
        if "Ready" in conditions and trial.seconds is None:
            trial.seconds = now - trial.created - trial.app.delay(trial.turn)
        if all(trial.seconds is not None for trial in trials.values()):
            return


def run(namespace: kube.Namespace, trials: Mapping[str, Trial]) -> None:
    watch = namespace.command("get", "pods", "--watch", f"-o=jsonpath={EVENT}")
    with (
        subprocess.Popen(watch, stdout=subprocess.PIPE, text=True) as process,
        ThreadPoolExecutor() as pool,
    ):
        following, running = pool.submit(follow, process.stdout or (), trials), list[str]()
        try:
            for name, trial in trials.items():
                # The kubelet looks at its containers once a second, and has just reported a
                # sandbox. So all the pods of a turn come at the same point of that second.
                time.sleep((trial.turn + 0.5) / ROUNDS)
                namespace.create([trial.manifest])
                running.append(name)
                if done := [pod for pod in running if trials[pod].seconds is not None]:
                    namespace.delete_pods("--wait=false", *done)
                    running = [pod for pod in running if pod not in done]
                if not trial.has_sandbox.wait(MAX_WAIT):
                    raise SystemExit(f"{name} did not start")
            if not wait([following], MAX_WAIT).done:
                raise SystemExit("a pod did not become Ready; are both images loaded?")
            following.result()
        finally:
            process.kill()


def row(app: App, times: Mapping[tuple[App, str], list[float]]) -> list[str]:
    medians = {way: statistics.median(times[app, way]) for way in WAYS if (app, way) in times}

    def cell(way: str) -> str:
        if way not in medians:
            return ""
        has_base = way != BARE and BARE in medians
        more = f" ({medians[way] - medians[BARE]:+.1f})" if has_base else ""
        return f"{medians[way]:.1f} s{more}"

    return [app.name, *map(cell, WAYS)]


def main() -> None:
    args = kube.arguments(__doc__).parse_args()
    binary = harness.release_binary(args.binary, "probeshim")
    cases = [(app, way) for app in APPS for way in WAYS if app.can_be_timed(way)]
    trials: dict[str, Trial] = {}
    for turn in range(ROUNDS):
        for app, way in random.Random(turn).sample(cases, len(cases)):
            name, delay = f"pod{len(trials)}", app.delay(turn)
            pod = kube.pod(name, args.busybox, OWN_PROBE if app.has_probe else None, delay)
            if way == LABELLED:
                pod = kube.labelled(pod, binary, args.image)
            elif way != BARE:
                pod = kube.wired(pod, binary, args.image, CONFIGS.get(way))
            trials[name] = Trial(app, way, turn, pod)

    with kube.namespace("startup") as namespace:
        run(namespace, trials)
    times: dict[tuple[App, str], list[float]] = {case: [] for case in cases}
    for trial in trials.values():
        assert trial.seconds is not None
        times[trial.app, trial.way].append(trial.seconds)
    for (app, way), samples in times.items():
        print(f"{app.name}; {way}:", *(f"{sample:.1f}" for sample in samples))
    rows = [["The app", *WAYS], *(row(app, times) for app in APPS)]
    harness.publish("startup", harness.table(rows), args.write)


if __name__ == "__main__":
    main()
