"""What the benchmarks on a real cluster share: kubectl, a namespace, and pods to wire."""

import argparse
import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import harness

URL = "http://127.0.0.1:8080/status"
READY = {"ready": [{"json": "$.state", "equals": "RUNNING"}]}


@dataclass
class Namespace:
    name: str

    def command(self, *arguments: str) -> list[str]:
        return ["kubectl", "-n", self.name, *arguments]

    def kubectl(self, *arguments: str, stdin: str = "") -> None:
        command = self.command(*arguments)
        subprocess.run(command, input=stdin, text=True, check=True, stdout=subprocess.DEVNULL)

    def create(self, manifests: Sequence[str]) -> None:
        self.kubectl("create", "--validate=false", "-f-", stdin="\n---\n".join(manifests))

    def delete_pods(self, *which: str) -> None:
        """Leaves them no time to drain."""
        self.kubectl("delete", "pods", "--grace-period=1", *which)


@contextmanager
def namespace(name: str) -> Iterator[Namespace]:
    made = Namespace(f"probeshim-benchmark-{name}")
    made.kubectl("create", "namespace", made.name)
    try:
        made.kubectl("wait", "--for=create", "serviceaccount/default")
        yield made
    finally:
        made.delete_pods("--all")
        subprocess.run(["kubectl", "delete", "namespace", made.name, "--wait=false"], check=True)


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = harness.arguments(description)
    parser.add_argument("--image", default="probeshim:benchmark", help="an image of that build")
    parser.add_argument("--busybox", default="busybox:1", help="an image with sh, httpd and wget")
    return parser


def pod(name: str, busybox: str, readiness: Mapping[str, object] | None, delay: float = 0) -> str:
    """Its app starts to serve `URL` after `delay` seconds."""
    serve = 'echo \'{"state":"RUNNING"}\' >/tmp/status; exec httpd -f -p 8080 -h /tmp'
    command = ["sh", "-c", f"sleep {delay:.2f}; {serve}"]
    app = {"name": "app", "image": busybox, "command": command, "ports": [{"containerPort": 8080}]}
    spec = {"containers": [{**app, "readinessProbe": readiness} if readiness else app]}
    document = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    return json.dumps(document)


def wired(manifest: str, binary: Path, image: str, lists: Mapping[str, object] | None) -> str:
    """As `inject` wires it, with a check of `URL` that has `lists`, or else by adoption."""
    config = json.dumps({"checks": {"app": {"http": URL, **(lists or {})}}})
    if lists:
        return inject(manifest, binary, image, [], {"PROBESHIM_CONFIG_TEXT": config})
    return inject(manifest, binary, image, ["--adopt"], {})


def labelled(manifest: str, binary: Path, image: str) -> str:
    """As the injector wires it when it has only the label."""
    return inject(manifest, binary, image, ["--adopt", "--probes=none"], {})


def inject(manifest: str, binary: Path, image: str, flags: list[str], env: dict[str, str]) -> str:
    command = [str(binary), "inject", f"--image={image}", *flags]
    done = subprocess.run(command, input=manifest, env=env, text=True, capture_output=True)
    if done.returncode or "initContainers" not in done.stdout:
        raise SystemExit(f"not wired: {done.stderr}")
    return done.stdout
