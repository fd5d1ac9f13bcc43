"""Puts one JSON request under load with wrk."""

from __future__ import annotations

import json
import re
import subprocess
import tempfile
from typing import Any, NamedTuple

import requests

from service import succeeded


class Load(NamedTuple):
    per_second: float
    p99_ms: float


def load(url: str, body: Any, seconds: int = 5, connections: int = 32) -> Load:
    succeeded(requests.post(url, json=body, timeout=30))
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write('wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n')
        script.write(f"wrk.body = [==[{json.dumps(body)}]==]\n")
        script.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--latency"]
        report = subprocess.check_output([*command, "-s", script.name, url], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(f"requests failed under load:\n{report}")
    rate = re.findall(r"Requests/sec:\s+([\d.]+)", report)[0]
    p99, unit = re.findall(r"99%\s+([\d.]+)(us|ms|s)", report)[0]
    return Load(float(rate), float(p99) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit])
