#!/usr/bin/env python3
"""Times the verbs that read manifests, on large inputs of several shapes. Needs PyYAML."""

import json
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import harness

import yaml

Objects = Sequence[dict[str, Any]]

FIXTURES = harness.ROOT / "tests/manifests/fixtures"
SIZES = {"1 MB": 1_000_000, "10 MB": 10_000_000}
NAMESPACE = "n000000"
ADOPT = ["inject", "--adopt", "--image=probeshim:1"]
# Each verb's arguments, and whether its input is wired already.
VERBS = {
    "`inject`": (["inject", "--image=probeshim:2"], True),
    "`uninject`": (["uninject"], True),
    "`lint`": (["lint"], True),
    "`inject --adopt`": (ADOPT, False),
    "`inject --adopt --output patch`": ([*ADOPT, "--output=patch"], False),
    "`adopt`": (["adopt", f"--workload={NAMESPACE}/Deployment/web"], False),
}


@dataclass
class Shape:
    name: str
    objects: Objects
    # Writes the objects as text of about this size.
    fill: Callable[[Objects, int], str]
    # More flags for `inject`.
    flags: Sequence[str] = ()


def in_namespace(text: str) -> Objects:
    objects = [found for found in yaml.safe_load_all(text) if found]
    for found in objects:
        found["metadata"]["namespace"] = NAMESPACE
    return objects


def copies(text: str, size: int) -> str:
    """Each copy has a namespace of its own."""
    return "".join(text.replace(NAMESPACE, f"n{n:06}") for n in range(size // len(text)))


def documents(objects: Objects, size: int) -> str:
    return copies(yaml.safe_dump_all(objects, explicit_start=True), size)


def one_list(objects: Objects, size: int) -> str:
    return f"kind: List\nitems:\n{copies(yaml.safe_dump(objects), size)}"


def json_list(objects: Objects, size: int) -> str:
    items = copies(json.dumps(objects)[1:-1] + ",", size)
    return f'{{"kind": "List", "items": [{items[:-1]}]}}'


def among_tiny_documents(objects: Objects, size: int) -> str:
    tiny = f"---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {NAMESPACE}}}\ndata: {{a: b}}\n"
    return yaml.safe_dump_all(objects) + copies(tiny, size)


def behind_one_service(objects: Objects, size: int) -> str:
    """Copies only the Deployment. The copies differ in their names, and share one namespace."""
    shared = [found for found in objects if found["kind"] != "Deployment"]
    first = next(found for found in objects if found["kind"] == "Deployment")
    other = {**first, "metadata": {**first["metadata"], "name": "w000000"}}
    text = yaml.safe_dump(other, explicit_start=True)
    others = (text.replace("w000000", f"w{n:06}") for n in range(size // len(text)))
    return yaml.safe_dump_all([*shared, first]) + "".join(others)


def shapes() -> list[Shape]:
    alerts = (harness.ROOT / "charts/probeshim/files/alerts.yaml").read_text()
    beside = [
        {"kind": "PrometheusRule", "metadata": {"name": "web"}, "spec": yaml.safe_load(alerts)},
        {"kind": "ConfigMap", "metadata": {"name": "files"}, "data": {"alerts.yaml": alerts}},
    ]
    workloads = (FIXTURES / "adoptable.yaml").read_text()
    chart = in_namespace(workloads + yaml.safe_dump_all(beside, explicit_start=True))
    app = in_namespace((FIXTURES / "app.yaml").read_text())
    return [
        Shape("Charts, a document for each object", chart, documents),
        Shape("The same, as one List", chart, one_list),
        Shape("The same, as one JSON List", chart, json_list),
        Shape("Only workloads and Services, with `--balancer`", app, one_list, ["--balancer=gke"]),
        Shape("The same, behind one Service", app, behind_one_service, ["--balancer=gke"]),
        Shape("One workload among other documents of 70 bytes", app, among_tiny_documents),
    ]


def measure(binary: str, shape: Shape) -> list[list[str]]:
    plain = yaml.safe_dump_all(shape.objects)
    wiring = subprocess.run(
        [binary, *ADOPT, *shape.flags], input=plain, text=True, check=True, capture_output=True
    )
    objects = {False: shape.objects, True: in_namespace(wiring.stdout)}
    rows = []
    for label, size in SIZES.items():
        inputs = {is_wired: shape.fill(own, size).encode() for is_wired, own in objects.items()}
        times = []
        for arguments, is_wired in VERBS.values():
            flags = shape.flags if "inject" in arguments else []
            times.append(harness.cpu_of([binary, *arguments, *flags], inputs[is_wired], runs=1))
        rows.append([f"{shape.name}, {label}", *times])
    return rows


def main() -> None:
    args = harness.arguments(__doc__).parse_args()
    binary = str(harness.release_binary(args.binary, "probeshim"))
    rows = [["Input", *VERBS], *(row for shape in shapes() for row in measure(binary, shape))]
    harness.publish("manifests", harness.table(rows), args.write)


if __name__ == "__main__":
    main()
