"""Races training and batch prediction against the fastest peer, and compares the answers.

The service is timed over HTTP, upload and durable save included; the peers in process.
"""

from __future__ import annotations

import argparse
import math
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

import formats
import peers
from service import Service, succeeded
from timing import Timer, timed
from workloads import QUERY_ROWS, SUITES, Split, Workload

CHECKED_ROWS = 2000


@dataclass
class Run:
    name: str
    train_s: float
    predict_s: float
    predictions: np.ndarray
    decision_values: np.ndarray | None

    def __str__(self) -> str:
        return f"{self.name} {self.train_s:.3f}/{self.predict_s:.3f}"


@dataclass
class Outcome:
    name: str
    train: float
    predict: float
    agrees: bool


def is_exact(params: dict[str, Any]) -> bool:
    """Whether the model is free of random folds, so that decision values must match."""
    return "cv" not in params and "probability" not in params


def run_peer(
    peer: str,
    workload: Workload,
    data: Split,
    timed: Timer = timed,
    on_trained: Callable[[], None] = lambda: None,
) -> Run:
    x, queries = (peers.preferred_form(peer, rows) for rows in (data[0], data[2]))
    train_s, model = timed(lambda: peers.estimator(peer, workload.params).fit(x, data[1]))
    on_trained()
    predict_s, predictions = timed(lambda: model.predict(queries))
    values = None
    if peer == workload.peers[0] and is_exact(workload.params):
        values = getattr(model, "decision_function", model.predict)(queries[:CHECKED_ROWS])
    return Run(peer, train_s, predict_s, predictions, values)


def run_service(service: Service, workload: Workload, data: Split, timed: Timer = timed) -> Run:
    x, y, queries = data
    encode = formats.libsvm if scipy.sparse.issparse(x) else formats.npy
    query = {"scale": "none", "type": "c_svc", **workload.params}
    body = encode(x, None if query["type"] == "one_class" else y)
    train_s, made = timed(lambda: service.train("race", body, **query))

    def predict(rows: bytes, **options: str) -> Any:
        return succeeded(service.send("/models/race/predict", rows, body.media_type, **options))

    batch = encode(queries, None).content
    predict_s, reply = timed(lambda: predict(batch, outputs="predictions"))
    sample = predict(encode(queries[:CHECKED_ROWS], None).content).json()
    candidates = math.prod(len(value) for value in query.values() if isinstance(value, list))
    if candidates > 1 and len(made.json()["search"]) != candidates:
        raise RuntimeError("the search left out candidates")
    if "probability" in query and "probabilities" not in sample:
        raise RuntimeError("the answer has no probabilities")
    values = np.array(sample.get("decision_values", sample["predictions"]), dtype=float)
    return Run("widelane", train_s, predict_s, np.array(reply.json()["predictions"]), values)


def kernel_values(service: Service) -> float:
    """Those that the last training computed, over its rows times its support vectors."""
    jobs = succeeded(service.http.get(f"{service.url}/jobs")).json()["jobs"]
    training = succeeded(service.http.get(f"{service.url}/models/race")).json()["training"]
    count: int = jobs[0]["progress"]["kernel_values"]
    return count / int(training["rows"] * training["support_vectors"])


def same_predictions(run: Run, reference: Run, params: dict[str, Any]) -> bool:
    same = np.abs(run.predictions - reference.predictions) <= 0.02
    return bool(same.mean() >= (0.995 if is_exact(params) else 0.97))


def same_decision_values(run: Run, reference: Run) -> bool:
    """The bounds pass a tightly converged solver and fail one that stops at tol 0.1."""
    if reference.decision_values is None:
        return True
    error = np.abs(run.decision_values - reference.decision_values)
    if error.ndim > 1:  # one vote near zero moves a multiclass value by one
        return bool(np.median(error) <= 5e-5)
    error /= np.maximum(1, np.abs(reference.decision_values))
    return bool(np.median(error) <= 3e-3 and error.max() <= 0.05)


def exact(runs: list[Run]) -> list[Run]:
    """Without LIBLINEAR, which solves an easier problem and predicts with a bare dot product."""
    return [run for run in runs if run.name != "liblinear"]


def vetted(runs: list[Run], params: dict[str, Any]) -> tuple[list[Run], str]:
    """The runs whose answers are the first one's, and a report of them all."""
    wrong = [run.name for run in exact(runs)[1:] if not same_predictions(run, runs[0], params)]
    report = "".join(f"{run}  " for run in runs)
    report += "".join(f"({name} left out: its answers differ)  " for name in wrong)
    return [run for run in runs if run.name not in wrong], report


def agrees(run: Run, reference: Run, params: dict[str, Any]) -> bool:
    return same_predictions(run, reference, params) and same_decision_values(run, reference)


def race(binary: str | None, workload: Workload, folder: Path) -> Outcome | None:
    x, y, queries = workload.load(folder)
    if not scipy.sparse.issparse(queries) and queries.size < 10**6:
        queries = np.resize(queries, (QUERY_ROWS, queries.shape[1]))
    data = (x, y, queries)
    runs = [run_peer(peer, workload, data) for peer in workload.peers]
    runs, report = vetted(runs, workload.params)
    line = f"{workload.name:18}{report}"
    if binary is None:
        print(line, flush=True)
        return None
    with Service(binary) as service:
        ours = run_service(service, workload, data)
        memory, values = service.peak_memory_mb(), kernel_values(service)
    outcome = Outcome(
        workload.name,
        min(run.train_s for run in runs) / ours.train_s,
        min(run.predict_s for run in exact(runs)) / ours.predict_s,
        agrees(ours, runs[0], workload.params),
    )
    line += f"| {ours} {memory:.0f} MB {values:.2f} K "
    line += f"| train {outcome.train:.1f}x predict {outcome.predict:.1f}x"
    if len(exact(runs)) < len(runs):
        line += f" (train {min(r.train_s for r in exact(runs)) / ours.train_s:.1f}x exact peers)"
    print(line + ("" if outcome.agrees else "  ANSWERS DIFFER"), flush=True)
    return outcome


def race_all(binary: str | None, workloads: list[Workload], folder: Path) -> list[Outcome]:
    warnings.simplefilter("ignore")
    print("seconds to train/predict; ratios are the fastest peer's time over the service's")
    print("K is the kernel values computed in training, over rows times support vectors")
    outcomes = [outcome for workload in workloads if (outcome := race(binary, workload, folder))]
    if outcomes:
        train, predict = [o.train for o in outcomes], [o.predict for o in outcomes]
        print(
            f"train {statistics.geometric_mean(train):.1f}x (worst {min(train):.1f}x),"
            f" predict {statistics.geometric_mean(predict):.1f}x (worst {min(predict):.1f}x),"
            f" answers agree on {sum(o.agrees for o in outcomes)} of {len(outcomes)}"
        )
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="core, wide, shapes, or the names of workloads")
    parser.add_argument("--binary", help="the service's release build; without it, peers only")
    parser.add_argument("--data", type=Path, required=True, help="the folder of public sets")
    args = parser.parse_args()
    chosen = [
        workload
        for suite, workloads in SUITES.items()
        for workload in workloads
        if suite in args.names or workload.name in args.names
    ]
    if not chosen:
        parser.error("no such suite or workload")
    raise SystemExit(0 if all(o.agrees for o in race_all(args.binary, chosen, args.data)) else 1)


if __name__ == "__main__":
    main()
