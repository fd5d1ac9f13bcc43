"""Parquet, Excel and JSON as their usual writers make them give the CSV's model."""

import datetime
import io
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import Json, Service
from msoffcrypto.format.ooxml import OOXMLFile

Writer = Callable[[pd.DataFrame, Path], object]


def orders() -> pd.DataFrame:
    random, rows = np.random.default_rng(0), 300
    words = ["late", "again", "thanks", "broken", "größe", "refund", "please", "退款"]
    weight = random.uniform(0, 9, rows).round(3)
    minutes = pd.to_timedelta(random.integers(0, 800_000, rows), "min")
    return pd.DataFrame(
        {
            "weight": np.where(random.random(rows) < 0.1, np.nan, weight),
            "price": random.lognormal(3, 1.5, rows).round(2),
            "items": random.integers(-3, 9, rows),
            "zip": random.choice(["02110", "90210", None], rows),
            "gift": random.random(rows) < 0.5,
            "placed": pd.Timestamp("2025-01-05") + minutes,
            "born": pd.Timestamp("1960-01-01") + pd.to_timedelta(np.arange(rows) * 41, "D"),
            "note": [" ".join(random.choice(words, 6)) for _ in range(rows)],
            "place": [random.normal(size=3).round(2).tolist() for _ in range(rows)],
            "y": np.where(weight + random.normal(size=rows) > 4, "late", "in time"),
        }
    )


def with_duckdb(options: str) -> Writer:
    columns = "* REPLACE (price::DECIMAL(12, 2) AS price, born::DATE AS born)"
    return lambda table, file: duckdb.from_df(table).query(
        "orders", f"COPY (SELECT {columns} FROM orders) TO '{file}' (FORMAT parquet{options})"
    )


def as_spark_does(table: pd.DataFrame, file: Path) -> None:
    """INT96 timestamps, decimals in bytes and the older names for a list's parts."""
    prices = [Decimal(f"{price:.2f}") for price in table["price"]]
    arrow = pa.table(table).set_column(1, "price", pa.array(prices, pa.decimal128(20, 2)))
    pq.write_table(arrow, file, flavor="spark", version="1.0", use_compliant_nested_type=False)


WRITERS: dict[str, Writer] = {
    "pandas.parquet": lambda table, file: table.to_parquet(file),
    "gzip.parquet": lambda table, file: table.to_parquet(file, compression="gzip"),
    "lz4.parquet": lambda table, file: table.to_parquet(file, compression="lz4"),
    "pages.parquet": lambda table, file: table.astype({"zip": "category"}).to_parquet(
        file, data_page_version="2.0", data_page_size=200, write_batch_size=9, row_group_size=77
    ),
    "polars.parquet": lambda table, file: pl.from_pandas(table).write_parquet(file),
    "arrays.parquet": lambda table, file: (
        pl.from_pandas(table).cast({"place": pl.Array(pl.Float64, 3)}).write_parquet(file)
    ),
    "duckdb.parquet": with_duckdb(""),
    "duckdb-2.parquet": with_duckdb(", PARQUET_VERSION v2, COMPRESSION zstd"),
    "spark.parquet": as_spark_does,
    "openpyxl.xlsx": lambda table, file: table.to_excel(file, index=False, engine="openpyxl"),
    "xlsxwriter.xlsx": lambda table, file: table.to_excel(file, index=False, engine="xlsxwriter"),
    "default.json": lambda table, file: table.to_json(file),
    "split.json": lambda table, file: table.to_json(file, orient="split"),
    "records.json": lambda table, file: table.to_json(file, orient="records", date_format="iso"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_one_model(service: Service, tmp_path: Path, name: str) -> None:
    orders().to_csv(csv := tmp_path / "orders.csv", index=False)
    WRITERS[name](orders(), file := tmp_path / name)
    expected, model = service.train("csv", csv, target="y"), service.train("m", file, target="y")
    kinds = ["number"] * 3 + ["category"] * 2 + ["date", "date", "text", "vector"]
    assert [column["kind"] for column in model["columns"]] == kinds
    assert model["columns"] == expected["columns"]
    answers = service.predict("csv", csv)["decision_values"]
    for id, rows in [("m", file), ("m", csv), ("csv", file)]:
        assert service.predict(id, rows)["decision_values"] == answers


def describe(service: Service, file: Path, expect: int = 200) -> Json:
    return service.send("/tables/describe", expect, file, {})


def test_other_types_and_a_saved_index(service: Service, tmp_path: Path) -> None:
    rows = np.arange(40)
    table = pd.DataFrame(
        {
            "long": 2**63 + rows.astype(np.uint64) % 3,
            "half": (rows / 4).astype(np.float16),
            "clock": [datetime.time(row % 24, 30) for row in rows],
            "zoned": pd.date_range("2026-01-01", periods=40, freq="7h", tz="Europe/Paris"),
            "address": [{"street": "a", "number": 1}] * 40,
            "tags": [["a"] * (row % 3) for row in rows],
            "nothing": None,
        },
        index=rows[::-1] ** 2,
    )
    table.to_parquet(file := tmp_path / "table.parquet")
    columns = describe(service, file)["columns"]
    kinds = ["category", "number", "date", "date", "nested", "nested", "empty", "row_number"]
    assert [column["kind"] for column in columns] == kinds
    assert columns[0]["categories"] == [str(2**63 + last) for last in range(3)]
    assert columns[2]["range"] == ["00:30:00", "23:30:00"]


def test_encrypted_and_unsupported(service: Service, tmp_path: Path) -> None:
    orders().to_excel(plain := io.BytesIO())
    with (file := tmp_path / "secret.xlsx").open("wb") as out:
        OOXMLFile(plain).encrypt("secret", out)
    assert "password" in describe(service, file, 400)["error"]
    orders().to_parquet(file := tmp_path / "brotli.parquet", compression="brotli")
    assert "zstd" in describe(service, file, 400)["error"]


@pytest.mark.parametrize("flags", [("--memory-limit", "64MiB"), ("--memory-limit", "4GiB")])
def test_small_files_that_unpack_too_far(
    start_service: Callable[..., Service], tmp_path: Path, flags: tuple[str, str]
) -> None:
    service, rows = start_service(*flags), 3_000_000
    repeated = pa.DictionaryArray.from_arrays(np.zeros(3000, np.int32), ["x" * 1_000_000])
    zeros = pa.array(np.zeros(rows, np.int8))
    for table in [pa.table({"text": repeated}), pa.table({f"c{at}": zeros for at in range(50)})]:
        pq.write_table(table, file := tmp_path / "small.parquet", compression="zstd")
        assert file.stat().st_size < 1_000_000
        assert describe(service, file, 413)["code"] == "too_large"
