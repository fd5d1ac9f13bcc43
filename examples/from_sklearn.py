"""Moves fitted scikit-learn models into the service. Usage: python from_sklearn.py [URL]

`move` takes an SVC, NuSVC, SVR, NuSVR or OneClassSVM with a linear, poly, rbf or sigmoid kernel,
alone or in a Pipeline after a scaler. It leaves probabilities behind. A service that needs a key
gets it from `key`, or from WIDELANE_API_KEY.
"""

import json
import os
import sys
from typing import Any

import numpy as np
import pandas as pd
import requests
from scipy import sparse
from sklearn import preprocessing, svm
from sklearn.pipeline import Pipeline, make_pipeline

TOLERANCE = 1e-3


def steps(model: Any) -> tuple[Any, Any]:
    """The scaler, or None, and the machine."""
    parts = [step for _, step in model.steps] if isinstance(model, Pipeline) else [model]
    *before, machine = (part for part in parts if part not in (None, "passthrough"))
    if len(before) > 1 or not hasattr(machine, "support_vectors_"):
        raise TypeError("give a fitted SVC, SVR or the like, alone or in a Pipeline after a scaler")
    if machine.kernel not in ("linear", "poly", "rbf", "sigmoid"):
        raise TypeError("the kernel must be linear, poly, rbf or sigmoid")
    return (before[0] if before else None), machine


def offsets_and_factors(scaler: Any) -> dict[str, list[float]]:
    """The service's scaler, which gives (value - offset) * factor."""
    match scaler:
        case preprocessing.StandardScaler():
            offsets, sizes = (scaler.mean_ if scaler.with_mean else None), scaler.scale_
        case preprocessing.RobustScaler():
            offsets, sizes = scaler.center_, scaler.scale_
        case preprocessing.MaxAbsScaler() if not getattr(scaler, "clip", False):
            offsets, sizes = None, scaler.scale_
        case preprocessing.MinMaxScaler(clip=False):
            offsets, sizes = -scaler.min_ / scaler.scale_, 1 / scaler.scale_
        case _:
            raise TypeError(
                f"{scaler} is not a Standard, Robust, MaxAbs or unclipped MinMax scaler"
            )
    width = scaler.n_features_in_
    return {
        "offsets": (np.zeros(width) if offsets is None else offsets).tolist(),
        "factors": (np.ones(width) if sizes is None else 1 / sizes).tolist(),
    }


def to_libsvm(model: Any) -> str:
    """The model file of a machine. Labels that are not numbers become 0, 1, ..."""
    vectors, rho = sparse.csr_matrix(model.support_vectors_).sorted_indices(), -model.intercept_
    coefficients = sparse.csr_matrix(model.dual_coef_).toarray()
    classes = getattr(model, "classes_", np.array([]))
    if len(classes) == 2:
        # With two classes, and only then, scikit-learn turns LIBSVM's signs around.
        coefficients, rho = -coefficients, -rho
    header = {
        "svm_type": [model._impl],
        "kernel_type": ["polynomial" if model.kernel == "poly" else model.kernel],
        "degree": [model.degree],
        "gamma": [model._gamma],  # The number that "scale" or "auto" came to.
        "coef0": [model.coef0],
        "nr_class": [max(len(classes), 2)],
        "total_sv": [vectors.shape[0]],
        "rho": rho,
    }
    if len(classes):
        labels = classes if classes.dtype.kind in "iuf" else range(len(classes))
        header |= {"label": labels, "nr_sv": model.n_support_}
    lines = [[key, *values] for key, values in header.items()] + [["SV"]]
    for weights, vector in zip(coefficients.T, vectors, strict=True):
        entries = dict(zip(vector.indices + 1, vector.data, strict=True))
        # The largest index gives the model's width.
        entries.setdefault(vectors.shape[1], 0)
        lines.append([*weights, *(f"{index}:{value}" for index, value in entries.items())])
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def attachments(model: Any) -> dict[str, str]:
    """What a LIBSVM file has no place for, as form fields."""
    scaler, machine = steps(model)
    names = getattr(scaler or machine, "feature_names_in_", None)
    fields = {
        "scaler": scaler and offsets_and_factors(scaler),
        "columns": None if names is None else names.tolist(),
        "classes": machine.classes_.tolist() if hasattr(machine, "classes_") else None,
    }
    return {name: json.dumps(value) for name, value in fields.items() if value}


def to_json(rows: Any, names: list[str] | None) -> Any:
    if sparse.issparse(rows):
        lines = sparse.csr_matrix(rows).sorted_indices()
        return [{"indices": row.indices.tolist(), "values": row.data.tolist()} for row in lines]
    if names and isinstance(rows, pd.DataFrame):
        return rows[names].astype(float).to_dict("list")
    return np.asarray(rows, dtype=float).tolist()


def count_differences(model: Any, rows: Any, answer: dict[str, Any]) -> int:
    """The rows whose answers differ by more than rounding."""
    machine, expected = steps(model)[1], model.predict(rows)
    if "decision_values" not in answer:
        margin = TOLERANCE * max(np.std(expected), TOLERANCE * np.abs(expected).max())
        return int(np.sum(np.abs(answer["predictions"] - expected) > margin))
    values = model.decision_function(rows)
    differs = np.array(answer["predictions"], dtype=object) != expected.astype(object)
    if values.ndim == 1:
        differs &= np.abs(values) > TOLERANCE
        differs |= ~np.isclose(answer["decision_values"], values, TOLERANCE, TOLERANCE)
    elif machine.decision_function_shape == "ovr":
        # Rounding can turn a close vote, which moves a score by a whole number.
        errors = np.array(answer["decision_values"]) - values
        differs &= ~np.round(errors).any(axis=1)
        differs |= (np.abs(errors - np.round(errors)) > TOLERANCE).any(axis=1)
    return int(differs.sum())


def move(
    url: str, id: str, model: Any, rows: Any, key: str | None = None, replace: bool = False
) -> None:
    """Imports the model, and makes it live once the service answers `rows` as it does.

    Unless it may `replace` it, a live version whose callers would break stays live.
    """
    key = key or os.environ.get("WIDELANE_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}

    def call(method: str, path: str, **request: Any) -> Any:
        response = requests.request(method, f"{url}/models/{id}{path}", headers=headers, **request)
        if not response.ok:
            raise RuntimeError(response.json()["error"])
        return response.json() if response.content else None

    fields = attachments(model)
    form = {"format": "libsvm", "promote": "false", **fields}
    file = {"data": ("model", to_libsvm(steps(model)[1]))}
    version = call("POST", "/import", data=form, files=file)["version"]
    try:
        x = to_json(rows, json.loads(fields.get("columns", "null")))
        answer = call("POST", f"/predict?version={version}", json={"x": x})
        count = len(answer["predictions"])
        if differences := count_differences(model, rows, answer):
            raise RuntimeError(f"{differences} of {count} answers differ")
        listed = call("GET", f"/versions?cursor={version - 1}&limit=1")["versions"][0]
        if listed.get("breaks") and not replace:
            raise RuntimeError(f"it {listed['breaks'][0]}; give replace=True to go on")
    except BaseException:
        call("DELETE", f"/versions/{version}")
        raise
    call("PUT", "/live", json={"version": version})
    print(f"{id}: the same answers for {count} rows")


def main(url: str = "http://127.0.0.1:8080") -> None:
    x, new = np.random.default_rng(0).normal(size=(2, 200, 4))
    y = x[:, 0] + x[:, 1] * x[:, 2]
    two, three = np.sign(y), np.digitize(y, [-0.5, 0.5])
    move(url, "sklearn-svc-two", svm.SVC().fit(x, two), new)
    move(url, "sklearn-svc-three", svm.SVC(kernel="linear").fit(x, three), new)
    move(url, "sklearn-nu-svc", svm.NuSVC(kernel="poly", coef0=1).fit(x, three), new)
    move(url, "sklearn-svr", svm.SVR().fit(x, y), new)
    move(url, "sklearn-nu-svr", svm.NuSVR(kernel="sigmoid", gamma=0.05).fit(x, y), new)
    move(url, "sklearn-one-class", svm.OneClassSVM(nu=0.1).fit(x), new)
    table, later = (pd.DataFrame(50 + 10 * part, columns=list("abcd")) for part in (x, new))
    pipeline = make_pipeline(preprocessing.StandardScaler(), svm.SVC()).fit(table, y > 0)
    move(url, "sklearn-pipeline", pipeline, later)


if __name__ == "__main__":
    main(*sys.argv[1:])
