"""How work is timed."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

Timer = Callable[[Callable[[], Any]], tuple[float, Any]]
BRIEF_S = 0.3


def _median(work: Callable[[], Any], again: Callable[[list[float]], bool]) -> tuple[float, Any]:
    times: list[float] = []
    while again(times):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def once(work: Callable[[], Any]) -> tuple[float, Any]:
    return _median(work, lambda times: not times)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The median of five runs, or of fewer when they are long."""
    return _median(
        work, lambda times: len(times) < 5 and sum(times) < (10 if len(times) < 3 else 2)
    )


def timed_briefly(work: Callable[[], Any]) -> tuple[float, Any]:
    """The median of the runs that start within BRIEF_S, so a long one runs once."""
    return _median(work, lambda times: len(times) < 25 and sum(times) < BRIEF_S)


def growth(before: tuple[float, float], after: tuple[float, float]) -> str:
    """From two (size, cost) points, the power of size that cost follows: n^1.0 is linear."""
    return f"n^{math.log(after[1] / before[1]) / math.log(after[0] / before[0]):.1f}"
