"""Triton's and KServe's clients get the same answers as /predict."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Any

import httpx
import kserve
import numpy as np
import pandas as pd
import pytest
import tritonclient.http as triton
from harness import ROOT, Array, Json, Service, sample
from numpy.testing import assert_allclose
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

X, Y = sample(150, 3)
ROWS = sample(40, 3, seed=1)[0]
# Each model's targets, and the datatype of its answers.
MODELS = {
    "numbers": (Y * 10 - 10, "INT64"),
    "strings": (np.array(["ash", "björk", "red cedar"])[Y], "BYTES"),
    "booleans": (Y > 0, "BOOL"),
    "regression": (sample(150, 0)[1], "FP64"),
}
FIELDS = {
    "predict": "predictions",
    "decision_function": "decision_values",
    "predict_proba": "probabilities",
}


@pytest.fixture(scope="module")
def served(start_service: Callable[..., Service]) -> Service:
    service = start_service()
    for name, (y, _) in MODELS.items():
        service.train(name, X, y=y, probability=name == "strings")
    service.train("churn", ROOT / "examples/customers.csv", target="churn", probability=True)
    service.train("twice", X, y=Y)
    service.train("twice", X, y=2 - Y)
    return service


def connect(service: Service) -> Any:
    return triton.InferenceServerClient(service.url.removeprefix("http://"))


@pytest.fixture
def client(served: Service) -> Iterator[Any]:
    with connect(served) as connected:
        yield connected


def tensor(values: Array, name: str = "input-1", binary: bool = True) -> Any:
    made = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return made.set_data_from_numpy(values, binary_data=binary)


def assert_same(output: Array, answer: Json, name: str = "predict") -> None:
    expected = np.array(answer[FIELDS[name]])
    expected = expected.reshape(len(expected), -1)
    assert output.shape == expected.shape
    if expected.dtype.kind == "f":
        assert_allclose(output, expected, rtol=0, atol=1e-9)
    else:
        cells = [cell.decode() if isinstance(cell, bytes) else cell for cell in output.flat]
        assert cells == expected.ravel().tolist()


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("model", MODELS)
def test_triton_defaults(served: Service, client: Any, model: str, compression: str | None) -> None:
    result = client.infer(
        model,
        [tensor(ROWS)],
        request_id="first",
        request_compression_algorithm=compression,
        response_compression_algorithm=compression,
    )
    response = result.get_response()
    assert (response["id"], response["model_name"]) == ("first", model)
    [output] = response["outputs"]
    assert output["datatype"] == MODELS[model][1]
    assert "binary_data_size" in output["parameters"]
    assert_same(result.as_numpy("predict"), served.predict(model, ROWS))


@pytest.mark.parametrize("dtype", ["float16", "float32", "int8", "int64", "uint16", "bool"])
def test_triton_input_datatypes(served: Service, client: Any, dtype: str) -> None:
    rows = (np.abs(ROWS) * 2).round(1).astype(dtype)
    result = client.infer("regression", [tensor(rows)])
    assert_same(result.as_numpy("predict"), served.predict("regression", rows.astype(float)))


@pytest.mark.parametrize("binary", [(True, True, True), (False, False, False), (True, False, True)])
def test_triton_outputs_on_request(served: Service, client: Any, binary: tuple[bool, ...]) -> None:
    outputs = map(triton.InferRequestedOutput, FIELDS, binary)
    result = client.infer("strings", [tensor(ROWS, binary=binary[0])], outputs=list(outputs))
    for name in FIELDS:
        assert_same(result.as_numpy(name), served.predict("strings", ROWS), name)


@pytest.mark.parametrize("binary", [True, False])
def test_triton_named_columns(served: Service, client: Any, binary: bool) -> None:
    table = pd.read_csv(ROOT / "examples/customers.csv").dropna().head(50)
    inputs = client.get_model_metadata("churn")["inputs"]
    assert {column["name"] for column in inputs if column["datatype"] == "BYTES"} == {
        "contract",
        "internet",
    }
    names = [column["name"] for column in reversed(inputs)]
    result = client.infer(
        "churn",
        [tensor(table[[name]].to_numpy(), name, binary) for name in names],
        outputs=[triton.InferRequestedOutput(name) for name in FIELDS],
    )
    for name in FIELDS:
        assert_same(result.as_numpy(name), served.predict("churn", table.to_dict("records")), name)


def test_triton_metadata(client: Any) -> None:
    assert client.is_server_live() and client.is_server_ready()
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.is_model_ready("strings") and not client.is_model_ready("absent")
    metadata = client.get_model_metadata("strings")
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP64", "shape": [-1, 5]}]
    assert metadata["outputs"] == [
        {"name": "predict", "datatype": "BYTES", "shape": [-1, 1]},
        {"name": "decision_function", "datatype": "FP64", "shape": [-1, 3]},
        {"name": "predict_proba", "datatype": "FP64", "shape": [-1, 3]},
    ]
    index = {entry["name"]: entry["version"] for entry in client.get_model_repository_index()}
    assert index == {**dict.fromkeys(MODELS, "1"), "churn": "1", "twice": "2"}


@pytest.mark.parametrize(("asked", "version"), [("", "2"), ("1", "1"), ("2", "2")])
def test_triton_versions(served: Service, client: Any, asked: str, version: str) -> None:
    assert client.is_model_ready("twice", asked) and not client.is_model_ready("twice", "3")
    assert version in client.get_model_metadata("twice", asked)["versions"]
    result = client.infer("twice", [tensor(ROWS)], model_version=asked)
    assert result.get_response()["model_version"] == version
    path = f"/models/twice/predict?version={version}"
    assert_same(result.as_numpy("predict"), served.send(path, 200, ROWS, {}))


def test_triton_shows_errors(client: Any) -> None:
    with pytest.raises(InferenceServerException, match=r"\[422\].*takes 5"):
        client.infer("numbers", [tensor(ROWS[:, :4])])
    with pytest.raises(InferenceServerException, match=r"\[422\].*predict_proba"):
        outputs = [triton.InferRequestedOutput("predict_proba")]
        client.infer("numbers", [tensor(ROWS)], outputs=outputs)


def ask_kserve(service: Service, method: str, *arguments: Any) -> Any:
    async def ask() -> Any:
        async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")) as client:
            return await getattr(client, method)(service.url, *arguments)

    return asyncio.run(ask())


def kserve_infer(service: Service, model: str, rows: Array, binary: bool) -> Any:
    rows_in = kserve.InferInput("input-0", list(rows.shape), "FP64")
    rows_in.set_data_from_numpy(rows, binary_data=binary)
    request = kserve.InferRequest(model, [rows_in], parameters={"binary_data_output": binary})
    return ask_kserve(service, "infer", request, model)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("model", MODELS)
def test_kserve_infers(served: Service, model: str, binary: bool) -> None:
    [output] = kserve_infer(served, model, ROWS, binary).outputs
    assert output.datatype == MODELS[model][1]
    assert_same(output.as_numpy(), served.predict(model, ROWS))


def test_kserve_health_and_errors(served: Service) -> None:
    assert ask_kserve(served, "is_server_live") and ask_kserve(served, "is_server_ready")
    assert ask_kserve(served, "is_model_ready", "numbers")
    assert not ask_kserve(served, "is_model_ready", "absent")
    with pytest.raises(httpx.HTTPStatusError, match="takes 5"):
        kserve_infer(served, "numbers", ROWS[:, :4], binary=False)
