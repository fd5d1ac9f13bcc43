"""The programs in examples/ run, and do what they say."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from harness import ROOT, Service, sample
from scipy.sparse import csr_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC

EXAMPLES = ROOT / "examples"
move = runpy.run_path(str(EXAMPLES / "from_sklearn.py"))["move"]


def run(name: str, service: Service, folder: Path) -> str:
    interpreter = [sys.executable] if name.endswith(".py") else []
    command = [*interpreter, str(EXAMPLES / name), service.url]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_curl(service: Service, tmp_path: Path) -> None:
    output = run("curl.sh", service, tmp_path)
    assert '"predictions":["yes"]' in output and "\nC0601," in output
    service.import_file("copy", tmp_path / "churn.widelane")
    original, copy = (service.predict(id, EXAMPLES / "customers.csv") for id in ["churn", "copy"])
    assert copy == original | {"model": "copy"}


def test_with_pandas(service: Service, tmp_path: Path) -> None:
    _, header, *rows = run("with_pandas.py", service, tmp_path).splitlines()
    assert header.split()[:2] == ["customer_id", "prediction"]
    expected = service.predict("churn-pandas", EXAMPLES / "new_customers.csv")["predictions"]
    assert [row.split()[1] for row in rows] == expected


def test_from_sklearn(service: Service, tmp_path: Path) -> None:
    assert run("from_sklearn.py", service, tmp_path).count("the same answers") == 7


@pytest.mark.parametrize("classes", [2, 4])
def test_from_sklearn_with_sparse_rows_and_an_empty_last_column(
    service: Service, classes: int
) -> None:
    x, y = sample(100, classes)
    x[:, -1] = 0
    move(service.url, "model", SVC().fit(csr_matrix(x), y), csr_matrix(sample(100, 0, seed=1)[0]))


@pytest.mark.parametrize(
    ("scaler", "labels"),
    [
        (StandardScaler(), [False, True]),
        (StandardScaler(with_mean=False), ["a, b", "c", "é"]),
        (MinMaxScaler((-1, 1)), [3, 7]),
        (RobustScaler(), ["no", "yes"]),
        (MaxAbsScaler(), [False, True]),
    ],
)
def test_from_sklearn_keeps_a_pipeline_with_its_names_and_labels(
    service: Service, scaler, labels
) -> None:
    x, y = sample(120, len(labels))
    table = pd.DataFrame(40 * x + 100).rename(columns="size, {}".format)
    model = make_pipeline(scaler, SVC(C=10)).fit(
        table, np.array(labels)[np.unique(y, return_inverse=True)[1]]
    )
    move(service.url, "model", model, table)
    shuffled = table[table.columns[::-1]].to_dict("records")
    answer = requests.post(f"{service.url}/models/model/predict", json={"x": shuffled}).json()
    assert json.dumps(answer["predictions"]) == json.dumps(model.predict(table).tolist())


def test_from_sklearn_leaves_the_live_version_if_answers_differ_or_callers_break(
    service: Service,
) -> None:
    x, y = sample(100, 2)
    move(service.url, "model", SVC().fit(x, y), x)
    altered = SVC().fit(x, y)
    altered.intercept_ = altered.intercept_ + 0.1
    with pytest.raises(RuntimeError, match="100 of 100 answers differ"):
        move(service.url, "model", altered, x)
    with pytest.raises(RuntimeError, match="replace=True"):
        move(service.url, "model", SVC().fit(x, y == y[0]), x)
    versions = requests.get(f"{service.url}/models/model/versions").json()["versions"]
    assert [(one["version"], one["live"]) for one in versions] == [(1, True)]


def test_from_sklearn_sends_its_key(start_service) -> None:
    url, (x, y) = start_service("--api-key", "a-long-secret").url, sample(50, 2)
    with pytest.raises(RuntimeError, match="key"):
        move(url, "model", SVC().fit(x, y), x)
    move(url, "model", SVC().fit(x, y), x, key="a-long-secret")


def test_the_alert_rules_name_metrics_that_exist(service: Service) -> None:
    service.train("m", [[0], [1]], y=[0, 1])
    service.predict("m", [[0]])
    named = set(re.findall(r"widelane_\w+", (ROOT / "deploy/alerts.yaml").read_text()))
    served = set(re.findall(r"^\w+", service.call("GET", "/metrics").text, re.MULTILINE))
    assert named and named <= served
