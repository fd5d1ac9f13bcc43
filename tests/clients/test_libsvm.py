"""Model files go both ways between the service and LIBSVM's own programs."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import KERNELS, ROOT, Array, Json, Service, in_raw_units, sample
from numpy.testing import assert_allclose, assert_array_equal

# In the order of svm-train's -s.
TYPES = ["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"]
# The type, the number of classes, and whether it gives probabilities.
TASKS = [(kind, count, odds) for kind in TYPES[:2] for count in (2, 4) for odds in (False, True)]
TASKS += [(kind, 0, False) for kind in TYPES[2:]]
# Not in sorted order, so that svm-train's order of classes differs from the service's.
LABELS = np.array([7, -2, 30, 4])

every_task = pytest.mark.parametrize(("kind", "classes", "probability"), TASKS)
every_kernel = pytest.mark.parametrize("kernel", KERNELS)


def run(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def write_rows(path: Path, x: Array, y: Array, first_index: int = 1) -> Path:
    entries = (" ".join(f"{i}:{v}" for i, v in enumerate(row, first_index) if v) for row in x)
    path.write_text("".join(f"{label} {row}\n" for label, row in zip(y, entries, strict=True)))
    return path


def problem(folder: Path, classes: int, raw: bool = False) -> tuple[Path, Path]:
    """Files to train and to test on, with a fifth of their entries left out."""
    x, y = sample(400, classes)
    x = (in_raw_units(x) if raw else x) * (np.abs(x) > 0.2)
    y = LABELS[y] if classes else y
    train = write_rows(folder / "train.libsvm", x[:150], y[:150])
    return train, write_rows(folder / "test.libsvm", x[150:], y[150:])


def save(service: Service, format: str, folder: Path) -> Path:
    path = folder / f"exported.{format}-file"
    path.write_bytes(service.export("model", format).content)
    return path


def svm_predict(model: Path, rows: Path, probability: bool = False) -> Path:
    answers = model.with_name("answers")
    run("svm-predict", "-b", int(probability), rows, model, answers)
    return answers


def assert_agrees(answer: Json, recorded: Path, tolerance: float = 1e-4) -> None:
    """Compares with the output of svm-predict. Labels may differ only at a near tie."""
    lines, ours = recorded.read_text().splitlines(), np.array(answer["predictions"])
    if not lines[0].startswith("labels"):
        theirs = np.loadtxt(lines)
        if "decision_values" not in answer:
            assert_allclose(ours, theirs, rtol=1e-5, atol=tolerance)
        else:
            values = np.array(answer["decision_values"])
            is_clear = np.abs(values) > 1e-6 if values.ndim == 1 else np.full(len(ours), True)
            assert is_clear.mean() > 0.9
            assert_array_equal(ours[is_clear], theirs[is_clear])
        return
    table = np.loadtxt(lines[1:])
    probabilities = table[:, 1:][:, np.argsort([float(word) for word in lines[0].split()[1:]])]
    assert_allclose(answer["probabilities"], probabilities, rtol=0, atol=tolerance)
    second, best = np.sort(probabilities)[:, -2:].T
    is_clear = best - second > 2 * tolerance
    assert_array_equal(ours[is_clear], table[is_clear, 0])


@every_kernel
@every_task
def test_svm_predict_reads_exports(
    service: Service, tmp_path: Path, kind: str, classes: int, probability: bool, kernel: str
) -> None:
    train, test = problem(tmp_path, classes)
    options = {"gamma": 0.3, "coef0": 0.2, "nu": 0.7, "scale": "none"}
    service.train("model", train, type=kind, kernel=kernel, probability=probability, **options)
    answers = svm_predict(save(service, "libsvm", tmp_path), test, probability)
    assert_agrees(service.predict("model", test), answers)


@every_kernel
@every_task
def test_imports_from_svm_train(
    service: Service, tmp_path: Path, kind: str, classes: int, probability: bool, kernel: str
) -> None:
    (train, test), model = problem(tmp_path, classes), tmp_path / "model"
    choices = ["-s", TYPES.index(kind), "-t", KERNELS.index(kernel), "-b", int(probability)]
    run("svm-train", *choices, "-g", 0.3, "-r", 0.2, "-n", 0.7, train, model)
    assert service.import_file("model", model)["params"]["type"] == kind
    answer = service.predict("model", test)
    assert_agrees(answer, svm_predict(model, test, probability))
    assert_agrees(answer, svm_predict(save(service, "libsvm", tmp_path), test, probability))


@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize(("kind", "classes"), [("c_svc", 4), ("epsilon_svr", 0)])
def test_scaled_model_goes_through_svm_scale(
    service: Service, tmp_path: Path, kind: str, classes: int, scale: str
) -> None:
    train, test = problem(tmp_path, classes, raw=True)
    service.train("model", train, type=kind, scale=scale, probability=classes > 0)
    assert "format=libsvm-range" in service.export("model", "libsvm").headers["link"]
    scaled = tmp_path / "scaled"
    scaled.write_text(run("svm-scale", "-r", save(service, "libsvm-range", tmp_path), test))
    answers = svm_predict(save(service, "libsvm", tmp_path), scaled, classes > 0)
    assert_agrees(service.predict("model", test), answers)


@pytest.mark.parametrize(("kind", "classes"), [("c_svc", 2), ("c_svc", 4), ("epsilon_svr", 0)])
@pytest.mark.parametrize("trainer", ["widelane", "svm-train"])
def test_precomputed(
    service: Service, tmp_path: Path, trainer: str, kind: str, classes: int
) -> None:
    x, y = sample(140, classes)
    numbered = np.column_stack([np.arange(1, 141), (x @ x[:80].T + 1) ** 2])
    train = write_rows(tmp_path / "train.libsvm", numbered[:80], y[:80], first_index=0)
    test = write_rows(tmp_path / "test.libsvm", numbered[80:], y[80:], first_index=0)
    if trainer == "widelane":
        service.train("model", train, type=kind, kernel="precomputed")
        model = save(service, "libsvm", tmp_path)
    else:
        run("svm-train", "-s", TYPES.index(kind), "-t", 4, train, model := tmp_path / "model")
        service.import_file("model", model)
    answers = svm_predict(model, test)
    assert_agrees(service.predict("model", test), answers)
    assert_agrees(service.predict("model", numbered[80:, 1:]), answers)


@pytest.mark.parametrize("options", [{"min_recall": 0.99}, {"threshold": 0.7, "positive": "first"}])
def test_threshold_and_learnt_weights_go_through_svm_scale(
    service: Service, tmp_path: Path, options: dict[str, object]
) -> None:
    train, test = problem(tmp_path, 2, raw=True)
    if "positive" in options:
        options = options | {"positive": service.train("plain", train)["classes"][0]}
    service.train("model", train, search="auto", kernel="rbf", scale="standard", **options)
    scaled = tmp_path / "scaled"
    scaled.write_text(run("svm-scale", "-r", save(service, "libsvm-range", tmp_path), test))
    answers = svm_predict(save(service, "libsvm", tmp_path), scaled)
    assert_agrees(service.predict("model", test), answers)


def test_refuses_what_the_format_cannot_hold(service: Service) -> None:
    service.train("words", [[0], [1]], y=["no", "yes"])
    assert "whole numbers" in service.export("words", "libsvm", 422).json()["error"]
    service.train("churn", ROOT / "examples/customers.csv", target="churn")
    assert "categories" in service.export("churn", "libsvm", 422).json()["error"]


def test_refuses_a_file_cut_short(service: Service, tmp_path: Path) -> None:
    run("svm-train", problem(tmp_path, 4)[0], model := tmp_path / "model")
    whole = model.read_bytes()
    for length in [40, len(whole) // 2, whole.rindex(b"\n", 0, -1) + 1, len(whole) - 3]:
        model.write_bytes(whole[:length])
        refusal = service.import_file("model", model, 422)
        assert refusal["code"] == "invalid_model_file" and "line" in refusal["error"]


def test_public_models(service: Service, data: Path, subtests: pytest.Subtests) -> None:
    models = sorted((data / "models").rglob("*.libsvm"))
    cases = [(m, m.with_name("problem.in"), m.with_suffix(".libsvm-predicted")) for m in models]
    java = data / "models/svmguide1.model"
    cases.append((java, data / "guide/svmguide1.t", java.with_suffix(".predict")))
    compared = sum(recorded.exists() for *_, recorded in cases)
    print(f"{len(cases)} models, {compared} with recorded predictions")
    assert compared > 1
    for number, (model, rows, recorded) in enumerate(cases):
        with subtests.test(str(model.relative_to(data))):
            service.import_file(f"m{number}", model)
            if recorded.exists():
                assert_agrees(service.predict(f"m{number}", rows, format="libsvm"), recorded)
