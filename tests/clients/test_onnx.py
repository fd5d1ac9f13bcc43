"""ONNX Runtime predicts with an export as the service does."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from harness import KERNELS, ROOT, Array, Service, in_raw_units, sample
from numpy.testing import assert_allclose
from onnx.reference import ReferenceEvaluator

ROWS = sample(2000, 0, seed=1)[0]
LABELS = {
    "two numbers": [-1, 1],
    "two strings": ["yes", "no"],
    "two booleans": [False, True],
    "many numbers": [7, -2, 30, 4],
    "many strings": ["oak", "ash", "björk"],
}


def run_onnx(file: bytes, rows: Array) -> dict[str, Array]:
    onnx.checker.check_model(onnx.load_from_string(file), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": rows.astype(np.float32)}), strict=True))


def assert_agrees(service: Service, rows: Array) -> None:
    outputs = run_onnx(service.export("model", "onnx").content, rows)
    answer = service.predict("model", np.where(np.isnan(rows), np.array(None), rows))
    ours = np.array(answer["predictions"])
    assert len(set(ours)) > 1
    theirs = outputs["label"] if "label" in outputs else outputs["prediction"][:, 0]
    if "decision_values" in answer:
        agrees = theirs == ours
    else:
        agrees = np.abs(theirs - ours) <= 1e-4 * np.ptp(ours)
    assert agrees.mean() >= 0.999
    if "probabilities" in answer:
        assert_allclose(outputs["probabilities"], answer["probabilities"], rtol=0, atol=1e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("labels", LABELS)
def test_classifiers(service: Service, labels: str, probability: bool, kernel: str) -> None:
    x, y = sample(200, len(LABELS[labels]))
    y = np.array(LABELS[labels])[y]
    service.train("model", x, y=y, kernel=kernel, gamma=0.3, coef0=0.2, probability=probability)
    assert_agrees(service, ROWS)


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.parametrize("probability", [False, True])
def test_threshold_and_column_weights(service: Service, probability: bool, positive: str) -> None:
    x, y = sample(300, 2)
    options = {"positive": positive, "min_recall": 0.99, "column_weights": {"x1": 2, "x4": 0.5}}
    service.train("model", x, y=np.array(["yes", "no"])[y], probability=probability, **options)
    assert_agrees(service, ROWS)


def test_one_class_threshold(service: Service) -> None:
    service.train("model", sample(300, 0)[0], type="one_class", threshold=4)
    assert_agrees(service, ROWS)


def test_laplace_is_refused(service: Service) -> None:
    service.train("model", [[0], [1]], y=[0, 1], kernel="laplace")
    for format in ["onnx", "libsvm"]:
        assert "`kernel=rbf`" in service.export("model", format, 422).json()["error"]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", ["nu_svc", "epsilon_svr", "nu_svr", "one_class"])
def test_other_types(service: Service, kind: str, kernel: str) -> None:
    x, y = sample(200, 3 if kind == "nu_svc" else 0)
    # Around the origin, a linear one-class machine has w = 0 and answers with rounding noise.
    shift = 0.7 if kind == "one_class" else 0
    service.train(
        "model", x + shift, y=y, type=kind, kernel=kernel, gamma=0.3, coef0=0.2, scale="none"
    )
    assert_agrees(service, ROWS + shift)


@pytest.mark.parametrize("scale", ["auto", "standard", "minmax"])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_scaler_and_missing_values(
    service: Service, tmp_path: Path, classes: int, scale: str
) -> None:
    x, y = sample(2200, classes)
    x, chance = in_raw_units(x), np.random.default_rng(2).random(x.shape)
    x[chance < 0.05], x[chance > 0.95] = np.nan, -200
    table = pd.DataFrame(x[:200], columns=list("abcde")).assign(y=y[:200])
    table.to_csv(file := tmp_path / "rows.csv", index=False)
    service.train("model", file, target="y", scale=scale, missing=-200)
    assert_agrees(service, x[200:])


@pytest.mark.parametrize("probability", [False, True])
@pytest.mark.parametrize("order", ["1 -1", "9 1 5"])
def test_imported_order_of_classes(
    service: Service, tmp_path: Path, order: str, probability: bool
) -> None:
    """A LIBSVM file may list its classes in any order; the columns of probabilities stay sorted."""
    x, y = sample(200, len(order.split()))
    service.train("trained", x, y=y, probability=probability)
    text, count = re.subn("label .*", f"label {order}", service.export("trained", "libsvm").text)
    assert count == 1
    (file := tmp_path / "model").write_text(text)
    service.import_file("model", file)
    assert_agrees(service, ROWS)


def test_probabilities_in_the_reference_evaluator(service: Service) -> None:
    x, y = sample(150, 3)
    service.train("model", x, y=y, probability=True)
    model, rows = onnx.load_from_string(service.export("model", "onnx").content), ROWS[:100]
    labels, probabilities = ReferenceEvaluator(model).run(None, {"X": rows.astype(np.float32)})
    answer = service.predict("model", rows)
    assert labels.tolist() == answer["predictions"]
    # It couples pairs by a formula of its own, so only ONNX Runtime's values are compared.
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_class_weights_decide_the_label(service: Service, classes: int) -> None:
    x, y = sample(200, classes)
    service.train("model", x, y=y, probability=True, class_weight={"1": 6})
    assert_agrees(service, ROWS)


@pytest.mark.parametrize("classes", [0, 2])
def test_heavy_tails_wild_cells_and_a_log_target(service: Service, classes: int) -> None:
    x, y = sample(1400, classes)
    x[:, 0], x[::150, 1] = np.exp(3 * x[:, 0] + 2 * x[:, 2]), 1e6
    options = {"y": y[:400]} if classes else {"y": np.exp(y[:400]), "target_transform": "log"}
    service.train("model", x[:400], **options)
    bends = service.call("GET", "/models/model/solution").json()["scaler"]["bends"]
    assert bends[0]["asinh_unit"] and bends[1]["clip"]
    assert_agrees(service, x[400:])


def test_timestamps_agree_or_are_refused(service: Service) -> None:
    x, y = 1_700_000_000 + np.array([[0], [10], [20], [30]]), [0, 0, 1, 1]
    service.train("model", x, y=y, gamma=0.01, c=100_000, scale="none")
    response = service.export("model", "onnx", expect=None)
    if response.ok:
        assert run_onnx(response.content, x)["label"].tolist() == y
    else:
        assert (response.status_code, response.json()["code"]) == (422, "cannot_export")


def test_refuses_what_the_format_cannot_hold(service: Service) -> None:
    service.train("churn", ROOT / "examples/customers.csv", target="churn")
    assert "categories" in service.export("churn", "onnx", 422).json()["error"]
    service.train("gram", np.eye(2), y=[0, 1], kernel="precomputed")
    assert "no operator" in service.export("gram", "onnx", 422).json()["error"]
