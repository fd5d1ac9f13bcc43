"""The Laplace kernel gives what LIBSVM gives on its precomputed matrix."""

import numpy as np
import pytest
from harness import Array, Service
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn import svm

PEERS = {
    "c_svc": (svm.SVC, {"C": 30}),
    "nu_svc": (svm.NuSVC, {"nu": 0.5}),
    "epsilon_svr": (svm.SVR, {"C": 30}),
    "nu_svr": (svm.NuSVR, {"C": 3, "nu": 0.4}),
    "one_class": (svm.OneClassSVM, {"nu": 0.2}),
}


def rows_with_copies(count: int, width: int, density: float) -> Array:
    """A quarter are exact copies and a quarter near ones, away from the origin if dense."""
    random = np.random.default_rng(width)
    x = random.normal(size=(count // 2, width)) * (random.random((count // 2, width)) < density)
    near = x[count // 4 :].copy()
    near[:, 0] += 10.0 ** random.uniform(-5, -1, len(near))
    return np.vstack([x, x[: count // 4], near]) + (50 if density == 1 else 0)


@pytest.mark.parametrize("kind", PEERS)
@pytest.mark.parametrize(
    ("count", "width", "density"), [(80, 3, 1), (800, 2, 1), (600, 64, 1), (400, 600, 0.02)]
)
def test_agrees(service: Service, kind: str, count: int, width: int, density: float) -> None:
    x, random = rows_with_copies(count, width, density), np.random.default_rng(0)
    signal = x[:, : width // 2 + 1].sum(axis=1)
    y = (signal - signal.mean()) / signal.std() + random.normal(0, 0.3, count)
    y = y > 0 if kind.endswith("svc") else y
    peer, options = PEERS[kind]
    model = service.train("model", x, y=y, type=kind, kernel="laplace", scale="none", **options)
    gamma = model["params"]["gamma"]
    assert gamma == pytest.approx((width * x.var()) ** -0.5)

    fitted = peer(kernel="precomputed", tol=1e-7, **options).fit(np.exp(-gamma * cdist(x, x)), y)
    queries = np.vstack([x, x[:50] + random.normal(0, 0.1, (50, width))])
    lines, answer = np.exp(-gamma * cdist(queries, x)), service.predict("model", queries)
    if kind.endswith("svr"):
        assert_allclose(answer["predictions"], fitted.predict(lines), rtol=0, atol=5e-3)
    else:
        assert_allclose(
            answer["decision_values"], fitted.decision_function(lines), rtol=0, atol=5e-3
        )
