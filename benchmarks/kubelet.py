#!/usr/bin/env python3
"""What the node pays for an exec probe, for an httpGet through probeshim, and for a label alone.

Run it on the machine of a quiet one-node cluster, with kubectl set up and both images loaded.
"""

import os
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

import harness
import kube

PODS, SECONDS, ROUNDS = 24, 30, 3
EXEC = {"exec": {"command": ["sh", "-c", f"wget -qO- {kube.URL} | grep -q RUNNING"]}}
EVERY_SECOND = {**EXEC, "periodSeconds": 1, "timeoutSeconds": 5}
USUAL_PROBE = {"httpGet": {"path": "/status", "port": 8080}}


def unused_seconds() -> float:
    """Idle, waiting or stolen. The kernel times these exactly, but only samples busy time."""
    ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    return (ticks[3] + ticks[4] + ticks[7]) / os.sysconf("SC_CLK_TCK")


def busy_cores(namespace: kube.Namespace, pods: Sequence[str]) -> float:
    namespace.create(pods)
    namespace.kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout=180s")
    time.sleep(15)
    samples = []
    for _ in range(ROUNDS):
        began, unused = time.monotonic(), unused_seconds()
        time.sleep(SECONDS)
        samples.append(
            (os.cpu_count() or 1) - (unused_seconds() - unused) / (time.monotonic() - began)
        )
    namespace.kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout=5s")
    namespace.delete_pods("--all", "--timeout=180s")
    return statistics.median(samples)


def main() -> None:
    args = kube.arguments(__doc__).parse_args()
    binary = harness.release_binary(args.binary, "probeshim")
    names = [f"pod{number}" for number in range(PODS)]
    probed = [kube.pod(name, args.busybox, EVERY_SECOND) for name in names]
    wired = [kube.wired(pod, binary, args.image, kube.READY) for pod in probed]
    usual = [kube.pod(name, args.busybox, USUAL_PROBE) for name in names]
    labelled = [kube.labelled(pod, binary, args.image) for pod in usual]
    with kube.namespace("kubelet") as namespace:
        unprobed = busy_cores(namespace, [kube.pod(name, args.busybox, None) for name in names])
        for_exec = busy_cores(namespace, probed) - unprobed
        for_wired = busy_cores(namespace, wired) - unprobed
        for_label = busy_cores(namespace, labelled) - busy_cores(namespace, usual)
    core_seconds = {
        "One exec probe: `sh -c 'wget -qO- URL \\| grep -q RUNNING'`": for_exec,
        "One probe of the same pod, wired by `inject`": for_wired,
        "One minute of a pod that has only the label": for_label * 60,
    }
    rows = [[name, harness.micros(used / PODS * 1e6)] for name, used in core_seconds.items()]
    harness.publish("kubelet", harness.table([["", "CPU of the node"], *rows]), args.write)


if __name__ == "__main__":
    main()
