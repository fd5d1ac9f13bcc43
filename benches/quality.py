"""Compares the error of models made from raw CSV files with scikit-learn's, and times searches."""

from __future__ import annotations

import io
import json
import lzma
import re
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import pandas
from sklearn import ensemble, metrics, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.preprocessing import StandardScaler
from skrub import tabular_pipeline

from columns import as_csv, fit_pipeline
from formats import Body
from options import arguments
from service import Service, succeeded


@dataclass
class Task:
    name: str
    train: bytes
    test: bytes
    options: dict[str, str]

    def __post_init__(self) -> None:
        self.rows, self.queries = (
            pandas.read_csv(io.BytesIO(file)) for file in (self.train, self.test)
        )
        self.y, self.truth = (
            table.pop(self.options["target"]) for table in (self.rows, self.queries)
        )
        self.regresses = self.options["type"] == "epsilon_svr"
        self.is_ranked = not self.regresses and self.y.nunique() == 2

    def error(self, answers: Any) -> float:
        """1 - AUC of decision values for two classes, and otherwise 1 - accuracy or 1 - R²."""
        if self.is_ranked:
            return 1 - float(metrics.roc_auc_score(self.truth, answers))
        score = metrics.r2_score if self.regresses else metrics.accuracy_score
        return 1 - float(score(self.truth, answers))

    def peer_error(self, classifier: Any, regressor: Any) -> float:
        """Behind skrub's encoders. For text alone, TF-IDF with LinearSVC if that does better."""
        np.random.seed(0)
        pipeline = tabular_pipeline(regressor if self.regresses else classifier)
        rivals: list[tuple[Any, Any]] = [(pipeline.fit(self.rows, self.y), self.queries)]
        if self.rows.shape[1] == 1:
            rivals.append((fit_pipeline(self.train, str(self.y.name)), self.queries.iloc[:, 0]))
        method = "decision_function" if self.is_ranked else "predict"
        return min(self.error(getattr(model, method)(queries)) for model, queries in rivals)


def read_tasks(data: Path | None) -> Iterator[Task]:
    if data is None:
        sys.exit("this needs --data")
    folder = data / "quality"
    for name, options in json.loads((folder / "tasks.json").read_text()).items():
        train, test = (folder / f"{name}.{part}.csv.xz" for part in ("train", "test"))
        yield Task(
            name, lzma.decompress(train.read_bytes()), lzma.decompress(test.read_bytes()), options
        )


def train(service: Service, body: Body, **options: Any) -> tuple[float, dict[str, Any]]:
    start = time.perf_counter()
    model = service.train("m", body, promote=True, **options).json()
    return time.perf_counter() - start, model


def compare(binary: str, data: Path | None, peers: tuple[Any, Any], searches: bool) -> None:
    ratios = []
    with Service(binary) as service:
        for task in read_tasks(data):
            asked = {"search": "auto"} | ({"metric": "auc"} if task.is_ranked else {})
            body = Body(task.train, "text/csv", task.options)
            seconds, model = train(service, body, **(asked if searches else {}))
            answer = succeeded(service.send("/models/m/predict", task.test, "text/csv")).json()
            ours = task.error(answer["decision_values" if task.is_ranked else "predictions"])
            theirs = task.peer_error(*peers)
            ratios.append(ours / theirs)
            print(
                f"  {task.name:12} peer {theirs:.4f}, widelane {ours:.4f}, ratio {ratios[-1]:.2f};"
                f" {model['params']['kernel']} in {seconds:.1f} s",
                flush=True,
            )
    print(f"  geometric mean {geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


def default(binary: str, data: Path | None, _: float) -> None:
    """With no option but the target and its type, against an untuned SVC or SVR."""
    regressor = TransformedTargetRegressor(svm.SVR(), transformer=StandardScaler())
    compare(binary, data, (svm.SVC(), regressor), searches=False)


def search(binary: str, data: Path | None, _: float) -> None:
    """With `search=auto`, against untuned histogram gradient boosting."""
    classifier = ensemble.HistGradientBoostingClassifier(random_state=0)
    regressor = ensemble.HistGradientBoostingRegressor(random_state=0)
    compare(binary, data, (classifier, regressor), searches=True)


def growth(binary: str, _: Path | None, scale: float) -> None:
    """`search=auto` on 20 generated columns at two sizes, and the final fit alone."""
    with Service(binary) as service:
        for rows in (int(20_000 * scale), int(200_000 * scale)):
            random = np.random.default_rng(0)
            x = random.normal(size=(rows, 20)).round(4)
            signal = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3:8].sum(axis=1) / 3
            y = signal + random.normal(0, 0.5, rows) > 0
            body = as_csv(pandas.DataFrame(x).add_prefix("x").assign(y=y))
            seconds, model = train(service, body, search="auto")
            params = {name: value for name, value in model["params"].items() if name != "cv"}
            params["column_weights"] = json.dumps(params.get("column_weights", {}))
            print(
                f"  {rows:>7} rows: {seconds:.1f} s, of which the final fit takes"
                f" {train(service, body, **params)[0]:.1f} s",
                flush=True,
            )


def drift(binary: str, data: Path | None, _: float) -> None:
    """Alarms on held-out rows, and how many number columns are found when moved by a deviation."""
    with Service(binary) as service:

        def drifted(rows: bytes) -> list[str]:
            report = succeeded(service.send("/models/m/drift", rows, "text/csv")).json()
            shifts = [*report["columns"], {"column": "(predictions)", **report["predictions"]}]
            return [shift["column"] for shift in shifts if shift["drifted"]]

        for task in read_tasks(data):
            model = train(service, Body(task.train, "text/csv", task.options))[1]
            answer = succeeded(service.send("/models/m/predict", task.test, "text/csv")).json()
            notes = [
                w["message"] for w in answer.get("warnings", []) if w["code"] == "out_of_range"
            ]
            far = len(notes) + sum(map(int, re.findall(r"in (\d+) more rows", " ".join(notes))))
            numbers = [column["name"] for column in model["columns"] if column["kind"] == "number"]
            rows = task.queries.sample(min(500, len(task.queries)), random_state=0)
            seen, usual = (
                part[numbers].apply(pandas.to_numeric, errors="coerce")
                for part in (task.rows, rows)
            )
            moved = usual + seen.std()
            missed = [
                name
                for name, values in moved.items()
                if name
                not in drifted(rows.assign(**{str(name): values}).to_csv(index=False).encode())
            ]
            print(
                f"  {task.name:12} out of range {far / len(task.queries):.2%} at most;"
                f" drifted {drifted(task.test)}; of {len(numbers)} moved columns, missed {missed}",
                flush=True,
            )


GROUPS = {group.__name__: group for group in (default, search, growth, drift)}


def main() -> None:
    parser = arguments(__doc__, GROUPS)
    parser.add_argument("--data", type=Path, help="the data folder, for all but growth")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.names or GROUPS:
        print(f"{name}. {GROUPS[name].__doc__}", flush=True)
        GROUPS[name](args.binary, args.data, args.scale)


if __name__ == "__main__":
    main()
