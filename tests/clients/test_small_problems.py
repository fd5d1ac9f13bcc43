"""Generated small problems agree with tightly converged LIBSVM, bias included.

A problem that differs must do so for one of the reasons in `explain`.
"""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import requests
from harness import Array, Json
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from threadpoolctl import threadpool_limits

PROBLEMS = 2500
AGREEMENT = 0.01
MACHINES = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
    "one_class": OneClassSVM,
}


@dataclass
class Problem:
    type: str
    x: Array
    y: Array
    queries: Array
    kernel: Json
    options: Json
    weights: Array | None
    class_weight: dict[int, float] | None

    def gram(self, rows: Array, others: Array) -> Array:
        parameters = {**self.kernel}
        values: Array = pairwise_kernels(
            rows, others, parameters.pop("kernel"), filter_params=True, **parameters
        )
        return values


def generate(seed: int) -> Problem:
    random = np.random.default_rng(seed)
    kind, kernel = list(MACHINES)[seed % 5], ["rbf", "linear", "poly"][seed // 5 % 3]
    rows, width = int(random.choice([8, 20, 40, 90, 260])), int(random.integers(1, 7))
    classes = int(random.choice([2, 2, 3, 4]))
    y = np.arange(rows) % classes
    centres = random.normal(size=(classes, width)) * random.choice([1.0, 2.5])
    x = (centres[y] + random.normal(size=(rows, width))).round(2) / np.sqrt(width)
    if kind.endswith("svr"):
        y = (np.sin(x.sum(axis=1)) + random.normal(0, 0.2, rows)).round(3)
    options = {
        "C": float(random.choice([0.1, 1, 10])),
        "nu": float(random.choice([0.3, 0.5, 0.62])),
        "epsilon": float(random.choice([0.01, 0.1])),
    }
    accepted = MACHINES[kind]().get_params()
    return Problem(
        kind,
        x,
        y,
        np.vstack([x[:10], x[:10] + random.normal(0, 0.2, x[:10].shape)]),
        {"kernel": kernel, "gamma": float(random.choice([0.1, 0.3])), "degree": 2, "coef0": 1},
        {name: value for name, value in options.items() if name in accepted},
        random.choice([0.7, 1.0, 1.4], rows) if random.random() < 0.4 else None,
        {0: 2.5} if kind == "c_svc" and random.random() < 0.4 else None,
    )


def by_libsvm(problem: Problem) -> tuple[Array, Any]:
    """A column of decision values for each machine, positive for the later class, and the model."""
    extra: dict[str, Any] = {"class_weight": problem.class_weight} if problem.class_weight else {}
    if problem.type.endswith("svc"):
        extra["decision_function_shape"] = "ovo"
    # Its 32-bit kernel values can keep LIBSVM from the tighter tolerance for ever.
    for tol, steps in [(1e-9, 200_000), (1e-5, 3_000_000)]:
        model = MACHINES[problem.type](
            tol=tol, max_iter=steps, **problem.kernel, **problem.options, **extra
        )
        if not model.fit(problem.x, problem.y, sample_weight=problem.weights).fit_status_:
            break
    if problem.type.endswith("svr"):
        return model.predict(problem.queries)[:, None], model
    values = model.decision_function(problem.queries)
    return values[:, None] if values.ndim == 1 else -values, model


def by_service(
    http: requests.Session, url: str, problem: Problem, tol: float | None = None
) -> list[Json] | str:
    """The machines, or the code of a refusal."""
    body = {
        "x": problem.x.tolist(),
        "y": problem.y.tolist(),
        "sample_weight": None if problem.weights is None else problem.weights.tolist(),
        "class_weight": problem.class_weight,
        "tol": tol,
        **problem.kernel,
        **problem.options,
    }
    query = {"id": "m", "promote": "true", "scale": "none", "type": problem.type}
    reply = http.post(f"{url}/models", json=body, params=query)
    if not reply.ok:
        return str(reply.json()["code"])
    machines: list[Json] = http.get(f"{url}/models/m/solution").json()["machines"]
    if len(machines) == 1:
        answer = http.post(f"{url}/models/m/predict", json={"x": problem.queries.tolist()}).json()
        served = answer.get("decision_values", answer["predictions"])
        assert np.allclose(served, decisions(problem, machines[0]), atol=1e-3, rtol=1e-4)
    return machines


def decisions(problem: Problem, machine: Json) -> Array:
    terms = np.array(machine["alpha"]) * machine["y"]
    sums = problem.gram(problem.queries, problem.x[machine["rows"]]) @ terms if len(terms) else 0
    return np.zeros(len(problem.queries)) + sums + machine["b"]


def difference(problem: Problem, machines: list[Json], theirs: Array) -> Array:
    """For each machine, the largest."""
    ours = np.column_stack([decisions(problem, machine) for machine in machines])
    largest: Array = np.abs(ours - theirs).max(axis=0)
    return largest


def has_a_range_of_biases(problem: Problem, machine: Json, theirs: Array) -> bool:
    """Whether a group has no variable between its bounds, and the two differ only in what that
    leaves open: the bias and, for nu-SVC, the margin that the solution is divided by."""
    rows, signs = np.array(machine["rows"]), np.array(machine["y"])
    bounds = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    bounds = bounds * [(problem.class_weight or {}).get(label, 1) for label in problem.y[rows]]
    shares = machine["alpha"] / bounds
    shares /= shares.max() if problem.type == "nu_svc" else problem.options.get("C", 1)
    groups = [signs > 0, signs < 0] if problem.type.startswith("nu_") else [signs != 0]
    ours = decisions(problem, machine)
    scale = np.polyfit(ours, theirs, 1)[0] if problem.type == "nu_svc" else 1
    is_pinned = any((shares[group] > 1 - 1e-9).all() for group in groups)
    return is_pinned and bool(np.ptp(scale * ours - theirs) <= AGREEMENT)


def explain(http: requests.Session, url: str, problem: Problem) -> str:
    machines = by_service(http, url, problem)
    try:
        theirs, model = by_libsvm(problem)
    except ValueError:
        assert problem.type == "nu_svc" and isinstance(machines, str), "only LIBSVM refuses it"
        return "both refuse"
    if not isinstance(machines, str) and difference(problem, machines, theirs).max() <= AGREEMENT:
        return "agree"
    # LIBSVM rounds kernel values to 32 bits, and nu-SVC divides by a margin that may be as small.
    largest = np.abs(problem.gram(problem.x, problem.x)).max()
    rounding = 2.0**-24 * largest * np.abs(model.dual_coef_).sum(axis=1).max()
    if problem.type == "nu_svc" and (rounding > AGREEMENT / 100 or model.fit_status_):
        return "the margin is within LIBSVM's rounding"
    machines = by_service(http, url, problem, tol=1e-7)
    assert not isinstance(machines, str), machines
    differing = np.flatnonzero(difference(problem, machines, theirs) > AGREEMENT)
    if len(differing) == 0:
        return "agree at a tighter tol"
    # The service takes the middle, as LIBSVM means to. A residue of 1e-17 puts LIBSVM at an end.
    assert all(has_a_range_of_biases(problem, machines[at], theirs[:, at]) for at in differing)
    return "a range of biases is optimal"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("precision", ["i16", "f32", "f64"])
def test_decision_values(start_service, tmp_path: Path, precision: str) -> None:
    (tmp_path / "settings.toml").write_text(f'first_precision = "{precision}"')
    service = start_service("--config", str(tmp_path / "settings.toml"))
    outcomes: Counter[str] = Counter()
    with requests.Session() as http, threadpool_limits(1):
        for seed in range(PROBLEMS):
            try:
                outcomes[explain(http, service.url, generate(seed))] += 1
            except AssertionError as failure:
                outcomes[f"seed {seed} differs: {failure}"[:200]] += 1
    print(dict(outcomes))
    assert outcomes["agree"] >= 2000 and not any("differs" in outcome for outcome in outcomes)
