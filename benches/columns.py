"""Times text, dates, vectors and Parquet, from raw files."""

from __future__ import annotations

import io
import json
import lzma
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import generated
from formats import Body
from options import arguments
from service import Service, succeeded
from timing import growth, timed, timed_briefly

LABELS_ONLY = "/models/m/predict?outputs=predictions"


def as_csv(table: pandas.DataFrame) -> Body:
    return Body(table.to_csv(index=False).encode(), "text/csv", {"target": "y"})


def predict(service: Service, content: bytes, media_type: str) -> list[Any]:
    answers: list[Any] = succeeded(service.send(LABELS_ONLY, content, media_type)).json()[
        "predictions"
    ]
    return answers


def compare(name: str, ours: float, theirs: float) -> None:
    print(
        f"  {name:24} scikit-learn {theirs * 1e3:9.2f} ms, widelane {ours * 1e3:8.2f} ms,"
        f" {theirs / ours:.1f}x",
        flush=True,
    )


def fit_pipeline(file: bytes, target: str) -> Any:
    table = pandas.read_csv(io.BytesIO(file))
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    labels = table.pop(target)
    return make_pipeline(make_union(words, letters), LinearSVC()).fit(table.iloc[:, 0], labels)


def race_text(service: Service, folder: Path, name: str, target: str) -> None:
    train, test = (
        lzma.decompress((folder / f"{name}.{part}.csv.xz").read_bytes())
        for part in ("train", "test")
    )
    table = pandas.read_csv(io.BytesIO(test))
    truth, column = table.pop(target), table.columns[0]
    body = Body(train, "text/csv", {"target": target})

    theirs, pipeline = timed(partial(fit_pipeline, train, target))
    compare(f"{name} training", timed(partial(service.train, "m", body, promote=True))[0], theirs)

    theirs, their_labels = timed(
        lambda: pipeline.predict(pandas.read_csv(io.BytesIO(test))[column])
    )
    ours, our_labels = timed(partial(predict, service, test, "text/csv"))
    compare(f"{name} test file", ours, theirs)

    message = table[column][0]
    row = json.dumps({"x": {column: message}}).encode()
    compare(
        f"{name} one message",
        timed_briefly(partial(post_on_one_socket(service), row))[0],
        timed_briefly(lambda: pipeline.predict([message]))[0],
    )
    print(
        f"  {name} accuracy: scikit-learn {np.mean(truth == their_labels):.4f},"
        f" widelane {np.mean(truth == our_labels):.4f}"
    )


def post_on_one_socket(service: Service) -> Callable[[bytes], None]:
    """`requests` alone takes several times as long as the service does for one row."""
    connection = service.connection()

    def post(row: bytes) -> None:
        connection.request("POST", LABELS_ONLY, row)
        with connection.getresponse() as reply:
            if b"predictions" not in reply.read():
                raise RuntimeError(f"status {reply.status}")

    return post


def text(binary: str, data: Path | None, _: float) -> bool:
    """Against TF-IDF of words and characters with LinearSVC, both from the CSV's bytes."""
    if data is None:
        sys.exit("text needs --data")
    with Service(binary) as service:
        race_text(service, data / "quality", "sms", "type")
        race_text(service, data / "quality", "banking77", "category")
    return True


def column_of(kind: str, y: np.ndarray) -> Any:
    """Cells that tell the classes apart plainly, so that encoding counts for more than solving."""
    random, rows = np.random.default_rng(0), len(y)
    if kind == "text":
        words = ["".join(letters) for letters in random.choice(list("aeioubdklmnrst"), (20_000, 6))]
        picks = random.zipf(1.3, (rows, 12)) % len(words)
        return [
            " ".join([["alpha", "omega"][label], *(words[at] for at in row)])
            for label, row in zip(y, picks, strict=True)
        ]
    if kind == "date":
        return pandas.to_datetime(1.5e9 + 2e8 * y + random.uniform(0, 5e7, rows).round(), unit="s")
    vectors = (random.normal(size=(rows, 64)) + 2 * y[:, None]).round(4)
    return [str(vector) for vector in vectors.tolist()]


def most_reserved_mb(service: Service, work: Callable[[], Any]) -> float:
    """Sampled while the work runs, so the true peak is no lower."""
    connection, most = service.connection(), 0.0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not running.done():
            connection.request("GET", "/metrics")
            page = connection.getresponse().read().decode()
            most = max(most, *map(float, re.findall(r"memory_reserved_bytes ([\d.e+]+)", page)))
        running.result()
    return most / 2**20


def encoding(binary: str, _: Path | None, scale: float) -> bool:
    """A linear model of one column at two sizes. Memory is what training added to the process."""
    passed = True
    for kind in ("text", "date", "vector"):
        trainings, predictions = [], []
        for rows in (int(20_000 * scale), int(200_000 * scale)):
            y = np.arange(rows) % 2
            body = as_csv(pandas.DataFrame({"cell": column_of(kind, y), "y": y}))
            with Service(binary) as service:
                train = partial(service.train, "m", body, kernel="linear")
                # The first training starts threads and pages in code, which no job reserves.
                few = pandas.DataFrame({"cell": column_of(kind, y[:200]), "y": y[:200]})
                service.train("m", as_csv(few), kernel="linear")
                idle = service.peak_memory_mb()
                reserved = most_reserved_mb(service, train)
                used = service.peak_memory_mb() - idle
                trainings.append((rows, timed(train)[0]))
                predictions.append((rows, timed(partial(predict, service, *body[:2]))[0]))
            print(
                f"  {kind:7}{rows:>8} rows: training {trainings[-1][1]:.3f} s, prediction"
                f" {predictions[-1][1]:.3f} s; {used:.0f} MB used, {reserved:.0f} MB reserved"
            )
        passed &= used <= reserved
        print(f"  {kind:7} training {growth(*trainings)}, prediction {growth(*predictions)}")
    return passed


def parquet(binary: str, _: Path | None, scale: float) -> bool:
    """Rows of 20 numbers as pandas writes them, uploaded and predicted by a linear model."""
    x, y, _ = generated.linear(int(1_000_000 * scale))
    table = pandas.DataFrame(x[:, :20].astype(float)).add_prefix("x")
    files = {
        "text/csv": as_csv(table).content,
        "application/vnd.apache.parquet": table.to_parquet(),
    }
    with Service(binary) as service:
        service.train("m", as_csv(table[:500].assign(y=y[:500])), kernel="linear")
        (slow, expected), (fast, answers) = (
            timed(partial(predict, service, file, media_type)) for media_type, file in files.items()
        )
    print(f"  {len(table)} rows: CSV {slow:.3f} s, Parquet {fast:.3f} s, {slow / fast:.1f}x")
    return bool(answers == expected)


GROUPS = {group.__name__: group for group in (text, encoding, parquet)}


def main() -> None:
    parser = arguments(__doc__, GROUPS)
    parser.add_argument("--data", type=Path, help="the data folder, for text")
    args, passed = parser.parse_args(), True
    for name in args.names or GROUPS:
        print(f"{name}. {GROUPS[name].__doc__}", flush=True)
        passed &= GROUPS[name](args.binary, args.data, args.scale)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
