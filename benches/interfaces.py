"""Times every way into and out of the service, at small and large sizes."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas

import formats
import generated
from options import arguments
from service import Service, succeeded
from timing import growth, once, timed, timed_briefly

Work = Callable[[], Any]


def report(name: str, sizes: Iterable[int], prepare: Callable[[int], Work]) -> None:
    """One line: the time at each size, and the growth over the last step."""
    points = [(size, timed_briefly(prepare(size))[0]) for size in sizes]
    times = "".join(f"{size:>9}: {seconds * 1e3:8.2f} ms" for size, seconds in points)
    print(f"  {name:20}{times}  {growth(*points[-2:])}", flush=True)


@cache
def sample(rows: int) -> tuple[np.ndarray, np.ndarray]:
    x, y, _ = generated.dense(max(rows, 100))
    return x[:rows], y[:rows]


@cache
def body(name: str, rows: int, labelled: bool = False) -> formats.Body:
    x, y = sample(rows)
    return formats.ALL[name](x, y if labelled else None)


def post(service: Service, path: str, content: bytes, headers: dict[str, str]) -> Work:
    return lambda: succeeded(service.http.post(service.url + path, content, headers=headers))


def get(service: Service, path: str) -> Work:
    return lambda: succeeded(service.http.get(service.url + path))


def training(service: Service, scale: float) -> None:
    """Rows; the classes are far apart, so that reading counts for more than solving."""
    problem = cache(lambda rows: generated.dense(rows, clusters=1, distance=20)[:2])

    def prepare(name: str, rows: int) -> Work:
        return partial(service.train, name, formats.ALL[name](*problem(rows)), scale="none")

    for name in formats.ALL:
        report(name, (100, int(10_000 * scale), int(100_000 * scale)), partial(prepare, name))


def batches(service: Service, scale: float) -> None:
    """Rows in a request, to an RBF model of 2,000 rows and 20 features."""
    sizes = (1, 100, int(100_000 * scale))
    for name in formats.ALL:
        service.train(name, body(name, 2000, labelled=True))

    def ask(route: str, name: str, rows: int, accept: str = "application/json") -> Work:
        sent = body(name, rows, labelled=route == "evaluate")
        headers = {"content-type": sent.media_type, "accept": accept}
        return post(service, f"/models/{name}/{route}", sent.content, headers)

    def infer(binary: bool, rows: int) -> Work:
        x = sample(rows)[0]
        raw = x.astype("<f4").tobytes() if binary else b""
        tensor: dict[str, Any] = {"name": "x", "shape": x.shape, "datatype": "FP32"}
        tensor |= (
            {"parameters": {"binary_data_size": len(raw)}} if raw else {"data": x.ravel().tolist()}
        )
        head = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": binary}})
        headers = {"inference-header-content-length": str(len(head))} if binary else {}
        return post(service, "/v2/models/npy/infer", head.encode() + raw, headers)

    for name in formats.ALL:
        report(f"predict {name}", sizes, partial(ask, "predict", name))
    report("predict csv to csv", sizes, partial(ask, "predict", "csv", accept="text/csv"))
    report("v2 json", sizes, partial(infer, False))
    report("v2 binary", sizes, partial(infer, True))
    report("evaluate csv", sizes, partial(ask, "evaluate", "csv"))
    report("explain json", (1, 100, int(10_000 * scale)), partial(ask, "explain", "json"))


def files(service: Service, scale: float) -> None:
    """Support vectors in the model."""
    models = {}
    for rows in (100, int(2000 * scale), int(20_000 * scale)):
        # So small a C makes nearly every row a support vector.
        made = service.train(f"m{rows}", body("npy", rows, labelled=True), c=1e-4, scale="none")
        models[made.json()["training"]["support_vectors"]] = f"/models/m{rows}"

    def export(name: str, size: int) -> Work:
        return get(service, f"{models[size]}/export?format={name}")

    def bring_in(name: str, size: int) -> Work:
        path = f"{models[size]}-{name}/import?format={name}"
        return post(service, path, export(name, size)().content, {})

    for name in ("native", "libsvm", "onnx"):
        report(f"export {name}", models, partial(export, name))
    for name in ("native", "libsvm"):
        report(f"import {name}", models, partial(bring_in, name))
    report("solution", models, lambda size: get(service, f"{models[size]}/solution"))
    report("plot", models, lambda size: get(service, f"{models[size]}/plot.svg"))


def startup(service: Service, scale: float) -> None:
    """Stored models; from starting the process to /ready, then the first prediction."""
    stored = 0
    for count in (1, int(100 * scale), int(1000 * scale)):
        for index in range(stored, count):
            service.train(f"m{index}", body("npy", 500, labelled=True))
        stored = count
        ready, first = [], []
        for _ in range(3):
            service.kill()
            ready.append(once(service.start)[0])
            first.append(once(post(service, "/models/m0/predict", body("json", 1).content, {}))[0])
        print(
            f"  {count:>5}: ready {np.median(ready) * 1e3:.1f} ms,"
            f" first prediction {np.median(first) * 1e3:.1f} ms, {service.peak_memory_mb():.0f} MB",
            flush=True,
        )


def reading(service: Service, scale: float) -> None:
    """A numeric CSV, uploaded and predicted by a linear model, against pandas.read_csv alone."""
    service.train("m", formats.csv(*generated.linear(500)[:2]), kernel="linear")
    points = []
    for size in (10e6 * scale, 100e6 * scale):
        table = formats.repeated(body("csv", 1000), size).content
        service.kill()  # for a peak of this size's own
        service.start()
        path, headers = "/models/m/predict?outputs=predictions", {"content-type": "text/csv"}
        ours, reply = timed(post(service, path, table, headers))
        theirs, frame = timed(partial(lambda text: pandas.read_csv(io.BytesIO(text)), table))
        if len(reply.json()["predictions"]) != len(frame):
            raise RuntimeError("the service and pandas read different numbers of rows")
        memory = service.peak_memory_mb()
        print(
            f"  {len(table) / 1e6:.0f} MB: widelane {ours:.3f} s, pandas {theirs:.3f} s,"
            f" {theirs / ours:.1f}x; peak {memory:.0f} MB,"
            f" {memory * 2**20 / len(table):.1f}x the file"
        )
        points.append((len(table), ours))
    print(f"  time {growth(*points)}")


GROUPS = {group.__name__: group for group in (training, batches, files, startup, reading)}


def main() -> None:
    args = arguments(__doc__, GROUPS).parse_args()
    for name in args.names or GROUPS:
        print(f"{name}. {GROUPS[name].__doc__}", flush=True)
        with Service(args.binary) as service:
            GROUPS[name](service, args.scale)


if __name__ == "__main__":
    main()
