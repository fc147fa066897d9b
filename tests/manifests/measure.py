"""Prints how long `inject` and `lint` take on large inputs. Usage: measure.py BINARY"""

import json
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import yaml

APP = (Path(__file__).parent / "fixtures/app.yaml").read_text()
INJECT = ["inject", "--recipe=jira", "--image=probeshim:1", "--balancer=gke"]
RUNS = 3


def cpu_seconds(command: list[str], manifests: bytes) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, input=manifests, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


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
    binary = sys.argv[1]
    for name, make in shapes(binary).items():
        inputs = [make(size).encode() for size in (1_000_000, 10_000_000)]
        # Another config, so that the workload's document has to be written again.
        inject = [binary, *INJECT, "--workload=w0000", "--equals=RUNNING"]
        times = [
            min(cpu_seconds(command, manifests) for _ in range(RUNS))
            for command in (inject, [binary, "lint"])
            for manifests in inputs
        ]
        print(f"| {name} |", " | ".join(f"{seconds:.2f}" for seconds in times), "|")


if __name__ == "__main__":
    main()
