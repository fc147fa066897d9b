#!/usr/bin/env python3
"""Times `inject` and `lint` on large inputs of several shapes. Needs PyYAML."""

import json
import subprocess
from collections.abc import Callable

import harness

import yaml

APP = (harness.ROOT / "tests/manifests/fixtures/app.yaml").read_text()
INJECT = ["inject", "--recipe=jira", "--image=probeshim:1", "--balancer=gke"]


def copies(text: str, size: int) -> str:
    """Each copy has names and labels of its own."""
    return "".join(text.replace("web", f"w{n:04}") for n in range(size // len(text)))


def shapes(binary: str) -> dict[str, Callable[[int], str]]:
    wired = subprocess.check_output([binary, *INJECT], input=APP, text=True)
    objects = list(yaml.safe_load_all(wired))
    items = yaml.safe_dump(objects)
    json_items = json.dumps(objects)[1:-1] + ","
    tiny = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata: {a: b}\n"
    return {
        "Wired workloads, a document for each object": lambda size: copies(f"---\n{wired}", size),
        "The same, as one List": lambda size: f"kind: List\nitems:\n{copies(items, size)}",
        "The same, as one JSON List": lambda size: (
            f'{{"kind": "List", "items": [{copies(json_items, size)[:-1]}]}}'
        ),
        "One workload and 70-byte documents": lambda size: (
            APP.replace("web", "w0000") + copies(tiny, size)
        ),
    }


def main() -> None:
    args = harness.arguments(__doc__).parse_args()
    binary = str(harness.release_binary(args.binary))
    rows = [["CPU on", "`inject`, 1 MB", "`inject`, 10 MB", "`lint`, 1 MB", "`lint`, 10 MB"]]
    for name, make in shapes(binary).items():
        inputs = [make(size).encode() for size in (1_000_000, 10_000_000)]
        # Another config, so that the workload's document has to be written again.
        inject = [binary, *INJECT, "--workload=w0000", "--equals=RUNNING"]
        commands = [inject, [binary, "lint"]]
        rows.append(
            [name, *(harness.cpu_of(command, text, 3) for command in commands for text in inputs)]
        )
    harness.publish("manifests", harness.table(rows), args.write)


if __name__ == "__main__":
    main()
