"""The workloads: public data with its usual parameters, and shapes that those sets lack."""

from __future__ import annotations

import gzip
import io
import lzma
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_files, make_classification

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian: dataset-fashion-mnist
QUERY_ROWS = 20_000
EITHER = ("libsvm", "onedal-f32")
ONEDAL = ("onedal-f64", "onedal-f32")

Split = tuple[Any, np.ndarray, Any]  # training rows, their targets, rows to predict


@dataclass(frozen=True)
class Workload:
    name: str
    load: Callable[[Path], Split]  # from the data folder
    params: dict[str, Any]
    # The peers that can win it. The first one's answers are the reference.
    peers: tuple[str, ...] = EITHER


def standardized(x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> Split:
    mean, spread = x.mean(axis=0), x.std(axis=0)
    spread[spread == 0] = 1
    return (x - mean) / spread, y, (queries - mean) / spread


def sparse(data: Path, train: str, test: str) -> Split:
    files = [(data / name).read_bytes() for name in (train, test)]
    if train.endswith(".xz"):
        files = [lzma.decompress(file) for file in files]
    x, y, queries, _ = load_svmlight_files([io.BytesIO(file) for file in files])
    for matrix in (x, queries):
        matrix.indices = matrix.indices.astype(np.int32)
        matrix.indptr = matrix.indptr.astype(np.int32)
    return x, y, queries[:QUERY_ROWS]


def dense(data: Path, train: str, test: str) -> Split:
    x, y, queries = sparse(data, train, test)
    return x.toarray(), y, queries.toarray()


def pair(name: str) -> tuple[str, str]:
    return f"libsvm/{name}.xz", f"libsvm/{name}.t.xz"


def raw_measurements(data: Path, name: str) -> Split:
    return standardized(*dense(data, f"libsvm/{name}.xz", f"libsvm/{name}.xz"))


def regression(data: Path, name: str) -> Split:
    x, y, queries = raw_measurements(data, name)
    return x, (y - y.mean()) / y.std(), queries


def svmguide1(data: Path) -> Split:
    return standardized(*dense(data, "guide/svmguide1", "guide/svmguide1.t"))


def fashion(rows: int) -> Split:
    def read(name: str, header: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, -1, header)

    x = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:rows] / 255
    queries = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784) / 255
    return x, read("train-labels-idx1-ubyte.gz", 8)[:rows].astype(float), queries


CORE = [
    Workload("a9a", lambda data: sparse(data, *pair("a9a")), {"c": 1, "gamma": 0.05}, ONEDAL),
    Workload("a9a-c32", lambda data: sparse(data, *pair("a9a")), {"c": 32, "gamma": 0.05}, ONEDAL),
    Workload("w7a", lambda data: sparse(data, *pair("w7a")), {"c": 5, "gamma": 0.05}, ONEDAL),
    Workload("ijcnn1", lambda data: dense(data, *pair("ijcnn1")), {"c": 32, "gamma": 2}),
    Workload(
        "cod-rna", lambda data: raw_measurements(data, "cod-rna"), {"c": 10, "gamma": 0.125}, ONEDAL
    ),
    Workload("letter", lambda data: dense(data, *pair("letter.scale")), {"c": 16, "gamma": 4}),
    Workload("usps", lambda data: dense(data, *pair("usps")), {"c": 10, "gamma": 2**-7}),
    Workload("fashion", lambda _: fashion(60_000), {"c": 10, "gamma": 0.01}, ONEDAL),
]

GRID = {"c": [0.5, 2, 8, 32, 128], "gamma": [2**-5, 2**-3, 0.5, 2], "cv": 5}
SECTOR = ("libsvm/sector.scale.xz", "libsvm/sector.t.scale.xz")

WIDE = [
    Workload(
        "usps-poly",
        lambda data: dense(data, *pair("usps")),
        {"kernel": "poly", "degree": 3, "gamma": 2**-8, "coef0": 1, "c": 10},
    ),
    Workload("reuters-rbf", lambda data: sparse(data, *pair("reuters")), {"c": 10, "gamma": 1}),
    Workload(
        "a9a-linear",
        lambda data: sparse(data, *pair("a9a")),
        {"kernel": "linear", "c": 1},
        (*ONEDAL, "liblinear"),
    ),
    Workload(
        "sector-linear",
        lambda data: sparse(data, *SECTOR),
        {"kernel": "linear", "c": 1},
        ("libsvm", "liblinear"),
    ),
    Workload(
        "w7a-nu",
        lambda data: sparse(data, *pair("w7a")),
        {"type": "nu_svc", "nu": 0.03, "gamma": 0.05},
    ),
    Workload(
        "cadata-svr",
        lambda data: regression(data, "cadata"),
        {"type": "epsilon_svr", "c": 10, "gamma": 0.25, "epsilon": 0.1},
    ),
    Workload(
        "cpusmall-nu-svr",
        lambda data: regression(data, "cpusmall"),
        {"type": "nu_svr", "c": 10, "gamma": 0.1, "nu": 0.5},
    ),
    Workload(
        "ijcnn1-one-class",
        lambda data: dense(data, *pair("ijcnn1")),
        {"type": "one_class", "nu": 0.05, "gamma": 2},
        ("libsvm",),
    ),
    Workload(
        "usps-probability",
        lambda data: dense(data, *pair("usps")),
        {"c": 10, "gamma": 2**-7, "probability": True},
    ),
    Workload(
        "svmguide1-search",
        svmguide1,
        GRID,
    ),
]


def embeddings(data: Path) -> Split:
    with np.load(data / "banking77-embeddings.npz") as file:
        x, y, queries = (file[name].astype(float) for name in ("x", "y", "queries"))
    return x, y, queries


def mixture(_: Path, rows: int, columns: int, cells: str) -> Split:
    """Noisy views of a two-class problem in 20 dimensions, recoded as `cells`."""
    total, noise = rows + 5000, np.random.default_rng(columns)
    hidden, labels = make_classification(total, n_informative=12, flip_y=0.05, random_state=1)
    views = hidden @ noise.normal(0, 1 / 8, (hidden.shape[1], columns))
    views += noise.normal(0, 1 / 2, views.shape)
    views /= views.std(axis=0)
    if cells == "heavy tails":
        views = np.sinh(views)
    elif cells == "rare flags":
        views = 1.0 * (views > 1.8)
    elif cells == "five levels":
        levels = np.searchsorted([-1, -0.3, 0.3, 1], views)
        views = 1.0 * (levels[..., None] == np.arange(5)).reshape(total, -1)
    return views[:rows], 1.0 * labels[:rows], views[rows:]


SHAPES = [
    Workload("sentences", embeddings, {"c": 10, "gamma": 1}),
    *(
        Workload(name, partial(mixture, rows=rows, columns=columns, cells=cells), params, rivals)
        for name, rows, columns, cells, params, rivals in [
            ("dense-768", 15_000, 768, "numbers", {"gamma": 2**-10}, ONEDAL),
            ("dense-64", 30_000, 64, "numbers", {"gamma": 2**-6}, ONEDAL),
            ("bits", 10_000, 2048, "rare flags", {"c": 4, "gamma": 0.005}, ONEDAL),
            ("survey", 8000, 80, "five levels", {"c": 8, "gamma": 0.01}, ONEDAL),
            ("small", 3000, 50, "heavy tails", {"c": 50, "gamma": 0.005}, EITHER),
        ]
    ),
]

SUITES = {"core": CORE, "wide": WIDE, "shapes": SHAPES}
