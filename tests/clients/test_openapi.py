"""openapi.yaml is valid, and the service keeps to it whatever it is sent."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import pytest
from harness import ROOT, Json, Service
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from openapi_spec_validator.readers import read_from_filename

FILE = ROOT / "openapi.yaml"
API = read_from_filename(str(FILE))[0]
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]
# Made-up ids would only ever meet a 404, and imports must not replace the model under test.
CONFIG = """
[[operations]]
include-path-regex = "/models/"
[operations.parameters]
"path.id" = "street"
"path.version" = 1
"query.version" = 1
"query.promote" = "false"
"""


def test_description_is_valid() -> None:
    validate(API)


def with_examples(node: Any, place: str = "") -> Iterator[tuple[str, Json]]:
    if isinstance(node, dict) and {"schema", "example"} <= node.keys():
        yield place, node
    elif isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from with_examples(child, f"{place} {key}")


def test_examples_match_their_schemas() -> None:
    found = dict(with_examples(API["paths"]))
    assert len(found) > 40
    validator = Draft202012Validator(API)
    faults = [
        f"{place}: {error.json_path}: {error.message}"
        for place, node in found.items()
        for error in validator.evolve(schema=node["schema"]).iter_errors(node["example"])
    ]
    assert not faults, "\n".join(faults)


def fuzz(service: Service, folder: Path, phases: str, *flags: str) -> set[str]:
    """Runs Schemathesis, and returns the requests that succeeded, as `METHOD /path`."""
    (folder / "schemathesis.toml").write_text(CONFIG)
    command = [sys.executable, "-m", "schemathesis.cli", "run", str(FILE), "--url", service.url]
    command += ["--checks", ",".join(CHECKS), "--seed", "1", "--max-examples", "15", "--no-shrink"]
    command += ["--generation-database", "none", "--suppress-health-check", "all"]
    command += [
        "--phases",
        phases,
        "--report-har-path",
        "calls.har",
        "--continue-on-failure",
        *flags,
    ]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    calls = json.loads((folder / "calls.har").read_text())["log"]["entries"]
    print(f"{len(calls)} requests")
    return {
        f"{call['request']['method']} {urlsplit(call['request']['url']).path}"
        for call in calls
        if call["response"]["status"] < 300
    }


@pytest.mark.parametrize(
    ("options", "phases"),
    [
        ({"y": [-1, -1, 1] * 2, "kernel": "linear", "c": "inf"}, "examples,coverage,fuzzing"),
        ({"y": [-1, 0, 1] * 2, "probability": True, "c": [1, 10], "cv": 2}, "examples,fuzzing"),
        ({"y": [0.5, 1.5, 4.0] * 2, "scale": "standard", "cv": 2}, "examples,fuzzing"),
    ],
    ids=["two classes", "searched", "regression"],
)
def test_schemathesis_finds_nothing(
    service: Service, tmp_path: Path, options: Json, phases: str
) -> None:
    for _ in range(2):
        service.train("street", [[0, 0], [2, 2], [3, 0]] * 2, **options)
    # Deletions come last, so that every other route meets the model.
    succeeded = fuzz(service, tmp_path, phases, "--exclude-method", "DELETE")
    succeeded |= fuzz(service, tmp_path, phases, "--include-method", "DELETE")
    expected = {
        f"{method.upper()} {path.format(id='street', version=1)}"
        for path, item in API["paths"].items()
        for method in item
        if "/models" in path and not (method == "delete" and "{version}" in path)
    }
    assert expected - succeeded == set()
