"""The same rows, with or without targets, as a body in each format."""

from __future__ import annotations

import io
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import dump_svmlight_file

Targets = np.ndarray | None


class Body(NamedTuple):
    content: bytes
    media_type: str
    options: dict[str, str]  # what a request must say about it


def _table(rows: np.ndarray, targets: Targets) -> np.ndarray:
    return rows if targets is None else np.column_stack([rows, targets])


def _names(rows: np.ndarray, targets: Targets) -> list[str]:
    return [f"x{column + 1}" for column in range(rows.shape[1])] + ["y"] * (targets is not None)


def _target(name: str, targets: Targets) -> dict[str, str]:
    return {} if targets is None else {"target": name}


def json_arrays(rows: np.ndarray, targets: Targets) -> Body:
    fields = {"x": rows.tolist()} | ({} if targets is None else {"y": targets.tolist()})
    return Body(json.dumps(fields).encode(), "application/json", {})


def json_records(rows: np.ndarray, targets: Targets) -> Body:
    names = _names(rows, targets)
    records = [dict(zip(names, row, strict=True)) for row in _table(rows, targets).tolist()]
    return Body(json.dumps({"x": records}).encode(), "application/json", _target("y", targets))


def csv(rows: np.ndarray, targets: Targets) -> Body:
    body, header = io.BytesIO(), ",".join(_names(rows, targets))
    np.savetxt(body, _table(rows, targets), "%.7g", ",", header=header, comments="")
    return Body(body.getvalue(), "text/csv", _target("y", targets))


def libsvm(rows: Any, targets: Targets) -> Body:
    body = io.BytesIO()
    labels = np.zeros(rows.shape[0]) if targets is None else targets
    dump_svmlight_file(rows, labels, body, zero_based=False)
    return Body(body.getvalue(), "text/x-libsvm", {})


def npy(rows: np.ndarray, targets: Targets) -> Body:
    body = io.BytesIO()
    np.save(body, np.ascontiguousarray(_table(rows, targets), dtype=np.float32))
    return Body(body.getvalue(), "application/x-npy", _target("last", targets))


def repeated(table: Body, size: float) -> Body:
    """A CSV of about `size` bytes, made quickly by repeating a small one's rows."""
    header, lines = table.content.split(b"\n", 1)
    return table._replace(content=header + b"\n" + lines * max(1, round(size / len(lines))))


ALL: dict[str, Callable[[np.ndarray, Targets], Body]] = {
    "json": json_arrays,
    "records": json_records,
    "csv": csv,
    "libsvm": libsvm,
    "npy": npy,
}
