"""Validates the GKE object on stdin against its schema in the folder given as the argument."""

import json
import sys
from pathlib import Path
from typing import Any

import jsonschema

import yaml


def closed(schema: Any) -> Any:
    """Refuses the unknown fields that an API server would silently drop."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **inner} if "properties" in schema else inner


def schema_for(kind: str, folder: Path) -> Any:
    if kind == "BackendConfig":
        return json.loads((folder / "backendconfig_v1.json").read_text())
    crd = yaml.safe_load((folder / "networking.gke.io_healthcheckpolicies.yaml").read_text())
    version = next(version for version in crd["spec"]["versions"] if version["name"] == "v1")
    return version["schema"]["openAPIV3Schema"]


def main() -> None:
    resource = json.load(sys.stdin)
    schema = closed(schema_for(resource["kind"], Path(sys.argv[1])))
    jsonschema.validate({"spec": resource["spec"]}, {**schema, "required": ["spec"]})


if __name__ == "__main__":
    main()
