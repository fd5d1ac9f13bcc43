"""Checks that the service stays quick beside large work, and within its memory under uploads."""

from __future__ import annotations

import gzip
import json
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from threading import Event

import numpy as np
import requests

import formats
import generated
from options import arguments
from service import Service, succeeded
from wrk import load

P99_MS = 10
CROWDED_P99_MS = 50
UPLOADS = 20
OVERSHOOT = 1.25
REFUSALS = {"413", "422", "429", "503"}


def cpu_seconds(service: Service) -> float:
    fields = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def latency(binary: str, scale: float) -> bool:
    """Single rows on 8 connections, alone and then beside a training on every core."""
    x, y, queries = generated.dense(2000)
    # Classes that nearly coincide keep the solver busy for far longer than the load lasts.
    hard = formats.npy(*generated.dense(200_000, distance=1)[:2])
    with Service(binary) as service:
        service.train("served", formats.npy(x, y))

        def measure(name: str) -> float:
            url, row = f"{service.url}/models/served/predict", {"x": [queries[0].tolist()]}
            result = load(url, row, max(1, int(10 * scale)), connections=8)
            print(f"  {name}: {result.per_second:.0f}/s, p99 {result.p99_ms:.2f} ms", flush=True)
            return result.p99_ms

        measure("idle")
        job = service.train("long", hard, c=100, wait=False).json()["id"]
        time.sleep(2)
        before = cpu_seconds(service)
        time.sleep(1)
        print(f"  the training uses {cpu_seconds(service) - before:.1f} of {os.cpu_count()} CPUs")
        p99 = measure("training")
        state = succeeded(service.http.get(f"{service.url}/jobs/{job}")).json()["state"]
        if state != "running":
            raise RuntimeError(f"the training did not outlast the load: it is {state}")
    return p99 < P99_MS


def flood(binary: str, limit_mb: int, name: str, path: str, content: bytes, count: int) -> bool:
    """Sends a CSV `count` times at once to a new server."""
    headers = {"content-type": "text/csv"}
    if content.startswith(b"\x1f\x8b"):
        headers["content-encoding"] = "gzip"
    with Service(binary, "--memory-limit", f"{limit_mb}MiB") as service:
        x, y, _ = generated.linear(500)
        service.train("served", formats.csv(x, y), kernel="linear")

        def upload(_: int) -> str:
            try:
                reply = requests.post(service.url + path, content, headers=headers, timeout=120)
                return str(reply.status_code)
            except requests.RequestException as error:
                return type(error).__name__

        start = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            statuses = Counter(pool.map(upload, range(count)))
        line = f"  {name}: {dict(statuses)} in {time.perf_counter() - start:.1f} s"
        if service.process.poll() is not None:
            print(f"{line}, THE PROCESS DIED")
            return False
        peak = service.peak_memory_mb()
        serves = service.http.post(
            f"{service.url}/models/served/predict", json={"x": x[0].tolist()}
        )
    print(
        f"{line}, alive, next prediction {serves.status_code},"
        f" peak {peak:.0f} MB, {peak / limit_mb:.2f} of the limit",
        flush=True,
    )
    return serves.ok and peak <= OVERSHOOT * limit_mb and set(statuses) <= {"200", "201", *REFUSALS}


def memory(binary: str, scale: float) -> bool:
    """With a limit of 1 GiB: twenty 200 MB uploads at once, and 4 GB in a small gzip."""
    limit_mb = int(1024 * scale)
    table = formats.csv(*generated.linear(1000)[:2])
    upload = formats.repeated(table, 200e6 * scale).content
    bomb = gzip.compress((b"0," * 20 + b"0\n") * 250_000) * int(400 * scale)
    predict = "/models/served/predict?outputs=predictions"
    # The time limit ends the trainings that are let in.
    train = "/models?target=last&time_limit=5"
    rounds = [
        ("uploads to predict", predict, upload, UPLOADS),
        ("uploads to train", train, upload, UPLOADS),
        ("gzip bomb", train, bomb, 1),
    ]
    return all([flood(binary, limit_mb, *each) for each in rounds])


def small_requests(row: list[float]) -> dict[str, tuple[str, bytes, dict[str, str]]]:
    body = json.dumps({"x": row}).encode()
    return {
        "plain": ("/models/served/predict", body, {}),
        "gzip": ("/models/served/predict", gzip.compress(body), {"content-encoding": "gzip"}),
        "explain": ("/models/served/explain", body, {}),
    }


def stall_upload(service: Service, declared: int) -> HTTPConnection:
    connection = service.connection()
    connection.request("POST", "/models", b"{   ", {"content-length": str(declared)})
    return connection


def neighbours(binary: str, scale: float) -> bool:
    """Small requests in turn, beside 200 stalled uploads, three large batches and a training."""
    x, y, queries = generated.dense(5000)
    batch = formats.npy(np.resize(queries, (int(1_000_000 * scale), x.shape[1])), None)
    hard = formats.npy(*generated.dense(100_000, distance=1)[:2])
    asked, stopped = small_requests(queries[0].tolist()), Event()
    millis: dict[str, list[float]] = {name: [] for name in asked}
    statuses: Counter[int] = Counter()
    with Service(binary, "--memory-limit", "1GiB") as service, ThreadPoolExecutor(3) as pool:
        service.train("served", formats.npy(x, y))
        stalled = [stall_upload(service, 900 << 20 if at < 4 else 1000) for at in range(200)]
        job = service.train("long", hard, c=100, wait=False).json()["id"]

        def send_batches() -> Counter[int]:
            connection, answers = service.connection(), Counter[int]()
            while not stopped.is_set():
                headers = {"content-type": batch.media_type}
                connection.request("POST", asked["plain"][0], batch.content, headers)
                reply = connection.getresponse()
                answers[reply.status] += bool(reply.read())
            return answers

        batches = [pool.submit(send_batches) for _ in range(3)]
        connection, end, fewest_loaded = service.connection(), time.monotonic() + 20 * scale, 1.0
        while time.monotonic() < end:
            for name, request in asked.items():
                start = time.perf_counter()
                connection.request("POST", *request)
                reply = connection.getresponse()
                statuses[reply.status] += bool(reply.read())
                millis[name].append(1e3 * (time.perf_counter() - start))
            fewest_loaded = min(fewest_loaded, service.metric("models_loaded"))
            time.sleep(0.02)
        state = succeeded(service.http.get(f"{service.url}/jobs/{job}")).json()["state"]
        stopped.set()
        batch_statuses = sum((batch.result() for batch in batches), Counter[int]())
        peak = service.peak_memory_mb()
    p99 = {name: float(np.percentile(times, 99)) for name, times in millis.items()}
    print("  p99:", ", ".join(f"{name} {value:.1f} ms" for name, value in p99.items()))
    print(
        f"  small {dict(statuses)}, batches {dict(batch_statuses)}, {len(stalled)} stalled, the"
        f" training {state}, at least {fewest_loaded:.0f} model loaded, peak {peak:.0f} MB"
    )
    all_succeed = set(statuses + batch_statuses) == {200} and state == "running"
    return all_succeed and fewest_loaded == 1 and max(p99.values()) < CROWDED_P99_MS


GROUPS = {group.__name__: group for group in (latency, neighbours, memory)}


def main() -> None:
    args = arguments(__doc__, GROUPS).parse_args()
    passed = []
    for name in args.names or GROUPS:
        print(f"{name}. {GROUPS[name].__doc__}", flush=True)
        passed.append(GROUPS[name](args.binary, args.scale))
        print("  passed" if passed[-1] else "  FAILED")
    raise SystemExit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
