"""Races generated problems against the fastest peer, varying one thing at a time."""

from __future__ import annotations

import multiprocessing
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import generated
from compute import Run, agrees, exact, run_peer, run_service, vetted
from options import arguments
from service import Service
from timing import BRIEF_S, growth, timed_briefly
from workloads import Split, Workload

ROWS = 5000
REFERENCE_S = 2  # LIBSVM's answers are worth this long a wait even when it has lost
SERVICE_CAPS = 5  # the service may train for this many times the peers' cap
RBF = ("libsvm", "onedal-f32")
LINEAR = (*RBF, "liblinear")
# A fresh process for each run, without the seconds that importing the peers takes.
PROCESSES = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Case:
    value: float | str  # a number is a place on an axis that runs from easy to hard
    make: Callable[[int], Split]
    params: dict[str, Any] = field(default_factory=dict)
    rows: int = ROWS
    peers: tuple[str, ...] = RBF


def typed(kind: str, make: Callable[[int], Split], **params: Any) -> Case:
    return Case(kind, make, {"type": kind, **params}, peers=RBF[:1] if kind == "one_class" else RBF)


def sized(rows: int, make: Callable[[int], Split], peers: tuple[str, ...], **params: Any) -> Case:
    """LIBSVM uses one core, and cannot win at 100,000 rows."""
    rivals = tuple(peer for peer in peers if peer != "libsvm" or rows < 100_000)
    return Case(rows, make, params, rows, rivals)


SIZES = (100, 1000, 10_000, 100_000, 500_000)
COSTS = (0.01, 1, 100, 10_000)
GROUPS = {
    "rows": [sized(n, generated.dense, RBF) for n in SIZES],
    "features": [Case(n, partial(generated.dense, features=n)) for n in (2, 20, 200, 2000)],
    "one-hot": [Case(n, partial(generated.one_hot, features=n)) for n in (60, 600, 6000)],
    "text": [Case(n, partial(generated.text, features=n)) for n in (500, 5000, 50_000)],
    "classes": [Case(n, partial(generated.dense, classes=n, clusters=2)) for n in (2, 10, 100)],
    "c": [Case(c, generated.dense, {"c": c}) for c in COSTS],
    "types": [
        typed("c_svc", generated.dense),
        typed("nu_svc", generated.dense, nu=0.2),
        typed("epsilon_svr", generated.regression),
        typed("nu_svr", generated.regression, nu=0.5),
        typed("one_class", generated.dense, nu=0.1),
    ],
    "kernels": [
        Case("rbf", generated.dense),
        Case("poly", generated.dense, {"kernel": "poly", "degree": 3, "coef0": 1}),
        Case("sigmoid", generated.linear, {"kernel": "sigmoid", "gamma": 0.005}),
        Case("precomputed", generated.gram, {"kernel": "precomputed"}, 2000, RBF[:1]),
    ],
    "linear-rows": [sized(n, generated.linear, LINEAR, kernel="linear", c=1) for n in SIZES],
    "linear-c": [
        Case(c, generated.linear, {"kernel": "linear", "c": c}, peers=LINEAR) for c in COSTS
    ],
}
LARGE = Case("500000 x 20", generated.dense, rows=500_000, peers=("onedal-f32",))


def peer_process(pipe: Connection, peer: str, params: dict[str, Any], data: Split) -> None:
    warnings.simplefilter("ignore")
    workload = Workload(peer, lambda _: data, params, (peer,))
    pipe.send("started")
    pipe.send(run_peer(peer, workload, data, timed_briefly, lambda: pipe.send("trained")))


def run_capped(peer: str, params: dict[str, Any], data: Split, cap: float | None) -> Run | None:
    """The peer's run, unless its training takes more than `cap` seconds."""
    pipe, far_end = PROCESSES.Pipe()
    process = PROCESSES.Process(target=peer_process, args=(far_end, peer, params, data))
    process.start()
    far_end.close()
    try:
        pipe.recv()
        if not pipe.poll(None if cap is None else cap + BRIEF_S):
            return None
        pipe.recv()
        run: Run = pipe.recv()
        return run
    finally:
        process.kill()
        process.join()


@dataclass
class Sweep:
    """One group of cases, in order."""

    binary: str
    cap: float | None
    scale: float
    flags: tuple[str, ...] = ()
    # A peer that was stopped would be stopped again further along the axis.
    stopped: dict[str, float] = field(default_factory=dict)
    previous: tuple[float, float, float] | None = None  # value, seconds, memory

    def run_peers(self, case: Case, params: dict[str, Any], data: Split) -> list[Run]:
        on_axis = not isinstance(case.value, str)
        self.stopped = {p: s for p, s in self.stopped.items() if on_axis and p in case.peers}
        runs: list[Run] = []
        # LIBSVM goes last: it never wins a batch prediction, so it can stop once it is behind.
        for peer in reversed(case.peers):
            cap = self.cap
            if cap and peer == "libsvm" and exact(runs):
                cap = min(cap, max(REFERENCE_S, *(run.train_s for run in exact(runs))))
            if cap and self.stopped.get(peer, 0) >= cap:
                continue
            if run := run_capped(peer, params, data, cap):
                runs.insert(0, run)
                self.stopped.pop(peer, None)
            elif cap:
                self.stopped[peer] = cap
        return runs

    def ratios(self, ours: Run, runs: list[Run]) -> str:
        if rivals := exact(runs):
            train = min([*(run.train_s for run in rivals), *self.exact_bounds()])
            bound = ">" if train in self.exact_bounds() else ""
            predict = min(run.predict_s for run in rivals) / ours.predict_s
            report = f"train {bound}{train / ours.train_s:.1f}x predict {predict:.1f}x"
        else:
            report = f"train >{min(self.exact_bounds()) / ours.train_s:.1f}x, answers unchecked"
        for run in runs[len(rivals) :]:
            report += f" ({run.train_s / ours.train_s:.2f}x {run.name})"
        return report

    def exact_bounds(self) -> list[float]:
        return [seconds for peer, seconds in self.stopped.items() if peer != "liblinear"]

    def race(self, case: Case) -> bool:
        """Prints one line, and tells whether the service answered, as the peers did."""
        data = case.make(max(100, int(case.rows * self.scale)))
        params = case.params
        runs, report = vetted(self.run_peers(case, params, data), params)
        report += "".join(f"{peer} >{seconds:.0f}  " for peer, seconds in self.stopped.items())
        limit = {"time_limit": self.cap * SERVICE_CAPS} if self.cap else {}
        workload = Workload("sweep", lambda _: data, params | limit)
        print(f"  {case.value:<12}{report}| ", end="", flush=True)
        with Service(self.binary, *self.flags) as service:
            try:
                ours = run_service(service, workload, data, timed_briefly)
            except RuntimeError as error:
                print(f"FAILED {error}", flush=True)
                return False
            memory = service.peak_memory_mb()
            training = service.http.get(f"{service.url}/models/race").json()["training"]
        share = training["support_vectors"] / training["rows"]
        line = f"{ours} {memory:.0f} MB {share:.0%} SV | {self.ratios(ours, runs)}"
        if not isinstance(case.value, str):
            if self.previous:
                value, seconds, before = self.previous
                line += f" | time {growth((value, seconds), (case.value, ours.train_s))}"
                line += f" memory {growth((value, before), (case.value, memory))}"
            self.previous = (case.value, ours.train_s, memory)
        same = not exact(runs) or agrees(ours, runs[0], params)
        print(line + ("" if same else f"  ANSWERS DIFFER from {runs[0].name}"), flush=True)
        return same


def main() -> None:
    parser = arguments(__doc__, [*GROUPS, "large"])
    parser.add_argument("--cap", type=float, default=20, help="seconds for a peer to train")
    args = parser.parse_args()
    PROCESSES.set_forkserver_preload(["sklearnex.svm", "sklearn.datasets", "requests"])
    print("seconds to train/predict; ratios are the fastest exact peer's time over the service's")
    passed: list[bool] = []
    for name in args.names or GROUPS:
        print(name, flush=True)
        if name == "large":
            flags = ("--memory-limit", "2GiB")
            passed.append(Sweep(args.binary, None, args.scale, flags).race(LARGE))
        else:
            passed += map(Sweep(args.binary, args.cap, args.scale).race, GROUPS[name])
    print(f"{passed.count(False)} of {len(passed)} failed or differ")
    raise SystemExit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
