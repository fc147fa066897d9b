#!/usr/bin/env python3
"""What one probe costs the node: an exec probe against an httpGet through probeshim.

Run it on the machine of a quiet one-node cluster, with kubectl set up and both images loaded.
"""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

import harness

NAMESPACE = "probeshim-benchmark"
PODS, SECONDS, ROUNDS = 24, 30, 3
URL = "http://127.0.0.1:8080/status"
PROBES: dict[str, dict[str, object]] = {
    "none": {},
    "Exec: `sh -c 'wget -qO- URL \\| grep -q RUNNING'`": {
        "exec": {"command": ["sh", "-c", f"wget -qO- {URL} | grep -q RUNNING"]}
    },
    "`httpGet` through probeshim": {"httpGet": {"path": "/readyz", "port": 18503}},
}


def kubectl(*arguments: str, stdin: str = "") -> str:
    command = ["kubectl", "-n", NAMESPACE, *arguments]
    return subprocess.run(
        command, input=stdin, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def pod(number: int, probe: dict[str, object], app_image: str, image: str) -> object:
    serve = 'echo \'{"state":"RUNNING"}\' >/tmp/status; exec httpd -f -p 8080 -h /tmp'
    app: dict[str, object] = {"name": "app", "image": app_image, "command": ["sh", "-c", serve]}
    if probe:
        app["readinessProbe"] = {**probe, "periodSeconds": 1, "timeoutSeconds": 5}
    rule = ["--json", "$.state", "--equals", "RUNNING"]
    sidecar = {"name": "probeshim", "image": image, "args": ["serve", URL, *rule]}
    spec = {"containers": [app, sidecar], "terminationGracePeriodSeconds": 1}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"pod{number}"}, "spec": spec}


def unused_seconds() -> float:
    """Idle, waiting or stolen. The kernel times these exactly, but only samples busy time."""
    ticks = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    return (ticks[3] + ticks[4] + ticks[7]) / os.sysconf("SC_CLK_TCK")


def busy_cores(probe: dict[str, object], app_image: str, image: str) -> float:
    pods = [pod(number, probe, app_image, image) for number in range(PODS)]
    kubectl(
        "create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})
    )
    kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout=180s")
    time.sleep(15)
    samples = []
    for _ in range(ROUNDS):
        began, unused = time.monotonic(), unused_seconds()
        time.sleep(SECONDS)
        samples.append(
            (os.cpu_count() or 1) - (unused_seconds() - unused) / (time.monotonic() - began)
        )
    kubectl("wait", "pods", "--all", "--for=condition=Ready", "--timeout=5s")
    kubectl("delete", "pods", "--all", "--timeout=180s")
    return statistics.median(samples)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--image", required=True, help="probeshim's image")
    parser.add_argument("--busybox", required=True, help="an image with sh, httpd and wget")
    args = parser.parse_args()
    kubectl("create", "namespace", NAMESPACE)
    try:
        cores = {
            name: busy_cores(probe, args.busybox, args.image) for name, probe in PROBES.items()
        }
    finally:
        kubectl("delete", "namespace", NAMESPACE)
    unprobed = cores.pop("none")
    rows = [[name, harness.micros((used - unprobed) / PODS * 1e6)] for name, used in cores.items()]
    harness.publish("kubelet", harness.table([["Probe", "CPU of the node"], *rows]), args.write)


if __name__ == "__main__":
    main()
