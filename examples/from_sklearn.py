"""Moves fitted scikit-learn models into the service. Usage: python from_sklearn.py [URL]

`to_libsvm` takes an SVC, NuSVC, SVR, NuSVR or OneClassSVM with a linear, poly, rbf or sigmoid
kernel, and numbers for labels. It leaves probabilities behind.
"""

import sys
from typing import Any

import numpy as np
import requests
from sklearn import svm


def to_libsvm(model: Any) -> str:
    if not hasattr(model, "support_vectors_"):
        raise TypeError("give a fitted SVC, SVR or the like; of a Pipeline, its last step")
    if any(isinstance(label, str) for label in getattr(model, "classes_", [])):
        raise TypeError("a LIBSVM file's labels are numbers; fit on encoded labels")
    vectors, coefficients, rho = model.support_vectors_, model.dual_coef_, -model.intercept_
    if hasattr(vectors, "toarray"):
        vectors, coefficients = vectors.toarray(), coefficients.toarray()
    classes = getattr(model, "classes_", [])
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
        "total_sv": [len(vectors)],
        "rho": rho,
    }
    if len(classes):
        header |= {"label": classes, "nr_sv": model.n_support_}
    lines = [[key, *values] for key, values in header.items()] + [["SV"]]
    for weights, vector in zip(coefficients.T, vectors, strict=True):
        # Zeros are written too, because the largest index gives the model's width.
        lines.append([*weights, *(f"{index}:{value}" for index, value in enumerate(vector, 1))])
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def post(url: str, **request: Any) -> Any:
    response = requests.post(url, **request)
    if not response.ok:
        sys.exit(response.json()["error"])
    return response.json()


def move(url: str, id: str, model: Any, rows: Any) -> None:
    """Imports the model, and checks that the service answers `rows` as it does."""
    post(f"{url}/models/{id}/import?format=libsvm", data=to_libsvm(model))
    answer = post(f"{url}/models/{id}/predict", json={"x": rows.tolist()})
    np.testing.assert_allclose(answer["predictions"], model.predict(rows), atol=1e-4)
    if "decision_values" in answer:
        expected = model.decision_function(rows)
        np.testing.assert_allclose(answer["decision_values"], expected, atol=1e-4)
    print(f"{id}: the same answers for {len(rows)} rows")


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


if __name__ == "__main__":
    main(*sys.argv[1:])
