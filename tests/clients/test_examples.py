"""The programs in examples/ run, and do what they say."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, Service, sample
from scipy.sparse import csr_matrix
from sklearn.svm import SVC

EXAMPLES = ROOT / "examples"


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
    assert run("from_sklearn.py", service, tmp_path).count("the same answers") == 6


@pytest.mark.parametrize("classes", [2, 4])
def test_from_sklearn_with_sparse_rows_and_an_empty_last_column(
    service: Service, classes: int
) -> None:
    x, y = sample(100, classes)
    x[:, -1] = 0
    move = runpy.run_path(str(EXAMPLES / "from_sklearn.py"))["move"]
    move(service.url, "model", SVC().fit(csr_matrix(x), y), sample(100, 0, seed=1)[0])
