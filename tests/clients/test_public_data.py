"""Published and promised figures on public data. Run with `--data FOLDER -s` to see them."""

import json
import lzma
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from harness import Json, Service
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import log_loss
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC


def measured(name: str, figure: float) -> float:
    print(f"\n{name}: {figure:.6f}", end=" ")
    return figure


def guide_accuracy(service: Service, data: Path, name: str, **options: Any) -> float:
    service.train("model", data / "guide" / name, format="libsvm", **options)
    scores = service.evaluate("model", data / "guide" / f"{name}.t", format="libsvm")
    return measured(f"{name} {options} test accuracy", scores["accuracy"])


def read_dense(path: Path) -> tuple[Any, Any]:
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
        x, y = load_svmlight_file(file)
    return x.toarray(), y


@pytest.mark.parametrize(
    ("name", "options", "percent"),
    [
        ("svmguide1", {"scale": "none", "gamma": "auto"}, 66.925),
        ("svmguide1", {"scale": "minmax", "c": 2, "gamma": 2}, 96.875),
        ("svmguide3", {"scale": "minmax", "c": 128, "gamma": 0.125}, 87.8049),
    ],
)
def test_practical_guide(
    data: Path, service: Service, name: str, options: Json, percent: float
) -> None:
    assert round(100 * guide_accuracy(service, data, name, **options), 4) == percent


def test_practical_guide_with_a_row_on_the_boundary(data: Path, service: Service) -> None:
    """The guide's 96.15% counts a row whose exact decision value, 0.0002, is within `tol` of 0.

    LIBSVM gets that row right at its default `tol`, and wrong at any tighter one.
    """
    service.train(
        "model", data / "guide/svmguide1", format="libsvm", scale="minmax", gamma="auto", tol=1e-6
    )
    x, y = read_dense(data / "guide/svmguide1.t")
    values = np.array(service.predict("model", x)["decision_values"])
    right, undecided = (values >= 0) == (y == 1), np.abs(values) < 1e-3
    assert undecided.sum() == 1
    assert round(100 * (right | undecided).mean(), 4) == 96.15


def test_no_options(data: Path, service: Service) -> None:
    assert guide_accuracy(service, data, "svmguide1") >= 0.96


def test_search_on_svmguide1(data: Path, service: Service) -> None:
    assert guide_accuracy(service, data, "svmguide1", search="auto") >= 0.965


def test_search_on_svmguide2(data: Path, service: Service) -> None:
    x, y = read_dense(data / "guide/svmguide2")
    accuracy = service.train("model", x, y=y, search="auto")["validation"]["accuracy"]
    assert measured("svmguide2 validated accuracy", accuracy) >= 0.83


def test_search_finds_nothing_in_shuffled_labels(data: Path, service: Service) -> None:
    x, y = read_dense(data / "guide/svmguide2")
    model = service.train("model", x, y=np.random.default_rng(0).permutation(y), search="auto")
    chance = measured("largest class", np.unique(y, return_counts=True)[1].max() / len(y))
    standard_error = np.sqrt(chance * (1 - chance) / len(y))
    accuracy = measured("shuffled validated accuracy", model["validation"]["accuracy"])
    assert abs(accuracy - chance) <= 2 * standard_error


@pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")
@pytest.mark.parametrize(
    ("train", "test"),
    [("guide/svmguide1", "guide/svmguide1.t"), ("libsvm/usps.xz", "libsvm/usps.t.xz")],
)
def test_log_loss(data: Path, service: Service, train: str, test: str) -> None:
    (x, y), (rows, truth) = read_dense(data / train), read_dense(data / test)
    scaler = MinMaxScaler((-1, 1)).fit(x)
    x, rows = scaler.transform(x), scaler.transform(rows)
    service.train("model", x, y=y, scale="none", probability=True)
    ours = log_loss(truth, service.predict("model", rows)["probabilities"])
    theirs = log_loss(truth, SVC(probability=True, random_state=0).fit(x, y).predict_proba(rows))
    assert measured(f"{test} log loss", ours) <= 1.05 * measured("scikit-learn's", theirs)


def test_regression_on_raw_cadata(data: Path, service: Service) -> None:
    x, y = read_dense(data / "libsvm/cadata.xz")
    held_out = np.random.default_rng(0).random(len(y)) < 0.2
    service.train("model", x[~held_out], y=y[~held_out], type="epsilon_svr")
    assert measured("cadata R²", service.evaluate("model", x[held_out], y=y[held_out])["r2"]) >= 0.7


def validated(service: Service, data: Path, name: str, target: str, **options: Any) -> Json:
    return service.train(name, data / "tables" / name, target=target, cv=5, **options)


def assert_reaches(model: Json, metric: str, least: float) -> None:
    assert measured(f"{model['id']} {metric}", model["validation"][metric]) >= least


def column(model: Json, name: str) -> Json:
    found: Json = next(column for column in model["columns"] if column["name"] == name)
    return found


@pytest.mark.parametrize(
    ("name", "target", "accuracy"),
    [("penguins.csv", "species", 0.97), ("winequality-red.csv", "quality", 0.60)],
)
def test_plain_tables(
    data: Path, service: Service, name: str, target: str, accuracy: float
) -> None:
    assert_reaches(validated(service, data, name, target), "accuracy", accuracy)


def test_titanic(data: Path, service: Service) -> None:
    model = validated(service, data, "titanic_train.csv", "Survived")
    assert_reaches(model, "accuracy", 0.80)
    assert len(service.predict(model["id"], data / "tables/titanic_test.csv")["predictions"]) == 418


def test_bank_in_two_dialects(data: Path, service: Service) -> None:
    solutions = []
    for name in ["bank.csv", "bank_bom_commas.csv"]:
        model = validated(service, data, name, "y")
        assert_reaches(model, "accuracy", 0.89)
        assert_reaches(model, "auc", 0.86)
        solutions.append(service.call("GET", f"/models/{name}/solution").json()["machines"])
    assert solutions[0] == solutions[1]


def test_telco(data: Path, service: Service) -> None:
    model = validated(service, data, "Telco-Customer-Churn.csv", "Churn")
    assert_reaches(model, "accuracy", 0.78)
    assert column(model, "TotalCharges")["kind"] == "number"


@pytest.mark.parametrize("options", [{}, {"probability": True}, {"search": "auto"}])
@pytest.mark.parametrize(("name", "target"), [("telco", "Churn"), ("bank", "y")])
def test_a_chosen_recall_holds_on_new_rows(
    data: Path, service: Service, tmp_path: Path, name: str, target: str, options: Json
) -> None:
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    for file in [train, test]:
        file.write_bytes(lzma.decompress((data / f"quality/{name}.{file.name}.xz").read_bytes()))
    service.train("model", train, target=target, min_recall=0.8, **options)
    recall = service.evaluate("model", test)["per_class"][1]["recall"]
    assert abs(measured(f"{name} {options} recall", recall) - 0.8) <= 0.06


def test_low_recall_on_bank(data: Path, service: Service) -> None:
    warnings = service.train("model", data / "tables/bank.csv", target="y")["warnings"]
    assert "low_recall" in [warning["code"] for warning in warnings]


def test_a_wild_cell_in_telco(data: Path, service: Service, tmp_path: Path) -> None:
    table = pd.read_csv(data / "tables/Telco-Customer-Churn.csv")
    table = table[["tenure", "MonthlyCharges", "Churn"]]
    scores = []
    for tenure in [table.loc[9, "tenure"], 20141013]:
        table.loc[9, "tenure"] = tenure
        table.to_csv(file := tmp_path / "rows.csv", index=False)
        model = service.train("model", file, target="Churn", cv=5)
        scores.append(measured(f"AUC with {tenure}", model["validation"]["auc"]))
    assert scores[1] >= scores[0] - 0.01 and "20141013" in str(model["warnings"])


def test_balanced_probabilities_on_bank(data: Path, service: Service) -> None:
    file, options = data / "tables/bank.csv", {"class_weight": "balanced", "probability": True}
    service.train("model", file, target="y", ignore="duration", **options)
    probabilities = np.array(service.predict("model", file)["probabilities"])
    assert abs(measured("mean P(yes)", probabilities[:, 1].mean()) - 0.115) < 0.015


def test_breast_cancer(data: Path, service: Service) -> None:
    model = validated(service, data, "breast_cancer_data.csv", "diagnosis")
    assert_reaches(model, "accuracy", 0.96)
    assert column(model, "id")["reason"]


def test_adult(data: Path, service: Service) -> None:
    assert_reaches(validated(service, data, "adult.data", "last", format="csv"), "accuracy", 0.84)
    rows = data / "tables/adult.test"
    assert len(service.predict("adult.data", rows, format="csv")["predictions"]) == 16_281
    refusal = service.send("/models/adult.data/evaluate", 422, rows, {"format": "csv"})
    assert "50K." in refusal["error"]


def test_air_quality(data: Path, service: Service) -> None:
    model = validated(service, data, "AirQualityUCI.csv", "T", missing=-200)
    assert model["training"]["rows"] == 8991
    assert_reaches(model, "r2", 0.98)
    unmarked = service.train("unmarked", data / "tables/AirQualityUCI.csv", target="T")
    assert any("missing=-200" in warning["message"] for warning in unmarked["warnings"])


@pytest.mark.parametrize(
    ("name", "target"), [("penguins.csv", "species"), ("titanic_train.csv", "Survived")]
)
def test_formats_give_one_model(
    data: Path, service: Service, tmp_path: Path, name: str, target: str
) -> None:
    table = pd.read_csv(data / "tables" / name)
    table.to_json(lines := tmp_path / "rows.jsonl", orient="records", lines=True)
    bodies = [data / "tables" / name, json.loads(table.to_json(orient="records")), lines]
    results = []
    for number, body in enumerate(bodies):
        service.train(f"m{number}", body, target=target)
        machines = service.call("GET", f"/models/m{number}/solution").json()["machines"]
        answer = service.predict(f"m{number}", body)
        results.append((machines, answer["predictions"], answer["decision_values"]))
    assert results[0] == results[1] == results[2]
