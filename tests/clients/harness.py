"""A running service, the calls that the tests share, and generated data."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import requests
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
KERNELS = ["linear", "poly", "rbf", "sigmoid"]
MEDIA_TYPES = {".csv": "text/csv", ".jsonl": "application/x-ndjson", ".libsvm": "text/x-libsvm"}

Array = NDArray[Any]
Json = dict[str, Any]


@dataclass
class Service:
    url: str
    log: Path

    def call(
        self, method: str, path: str, expect: int | None = 200, **request: Any
    ) -> requests.Response:
        response = requests.request(method, self.url + path, timeout=900, **request)
        assert expect in (None, response.status_code), f"{method} {path}: {response.text[:2000]}"
        return response

    def send(self, path: str, expect: int, body: Any, options: Json) -> Json:
        """Posts a file with `options` in the query, or rows as JSON with `options` beside them."""
        if isinstance(body, Path):
            media_type = MEDIA_TYPES.get(body.suffix, "application/octet-stream")
            request = {
                "data": body.read_bytes(),
                "params": {
                    k: str(v).lower() if isinstance(v, bool) else v for k, v in options.items()
                },
                "headers": {"content-type": media_type},
            }
        else:
            fields = {"x": body, **options}.items()
            request = {
                "json": {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in fields}
            }
        answer: Json = self.call("POST", path, expect, **request).json()
        return answer

    def train(self, id: str, body: Any, **options: Any) -> Json:
        return self.send("/models", 201, body, {"id": id, **options})

    def predict(self, id: str, body: Any, **options: Any) -> Json:
        return self.send(f"/models/{id}/predict", 200, body, options)

    def evaluate(self, id: str, body: Any, **options: Any) -> Json:
        return self.send(f"/models/{id}/evaluate", 200, body, options)

    def import_file(self, id: str, file: Path, expect: int = 201) -> Json:
        return self.send(f"/models/{id}/import", expect, file, {})

    def export(self, id: str, format: str, expect: int | None = 200) -> requests.Response:
        return self.call("GET", f"/models/{id}/export", expect, params={"format": format})


@contextmanager
def running(program: Path, folder: Path, *flags: str) -> Iterator[Service]:
    """The system picks the port, and the service's log says which."""
    log = folder / "log"
    command = [str(program), "--listen", "127.0.0.1:0", "--data-dir", str(folder / "data"), *flags]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("WIDELANE_")}
    with log.open("wb") as out:
        process = subprocess.Popen(command, stdout=out, stderr=out, env=environment)
    try:
        deadline = time.monotonic() + 60
        while not (found := re.search(r'listening on (http://[\d.:]+)"', log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.01)
        yield Service(found[1], log)
    finally:
        process.kill()
        process.wait()


def sample(rows: int, classes: int, seed: int = 0) -> tuple[Array, Array]:
    """Five features in [-1, 1], and overlapping classes from 0; with no classes, a number."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 5)).round(4)
    signal = x @ [1.0, -0.8, 0.5, 0.0, 0.3] + x[:, 0] * x[:, 3] + random.normal(0, 0.2, rows)
    if classes == 0:
        return x, signal.round(4)
    return x, np.digitize(signal, np.linspace(-1.2, 1.2, classes + 1)[1:-1])


def in_raw_units(x: Array) -> Array:
    """The features of `sample` as measurements that need scaling."""
    raw: Array = (x * [300.0, 0.02, 15.0, 1.0, 4000.0] + [1000.0, 0.0, -40.0, 0.0, 9000.0]).round(6)
    return raw
