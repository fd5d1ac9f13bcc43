"""Trains on one DataFrame and predicts another. Usage: python with_pandas.py [URL]"""

import io
import sys
from pathlib import Path

import pandas as pd
import requests


def post(url: str, table: pd.DataFrame, accept: str, **options: str) -> requests.Response:
    response = requests.post(
        url,
        params=options,
        data=table.to_csv(index=False).encode(),
        headers={"content-type": "text/csv", "accept": accept},
    )
    if not response.ok:
        sys.exit(response.json()["error"])
    return response


def main(url: str = "http://127.0.0.1:8080") -> None:
    customers = pd.read_csv(Path(__file__).with_name("customers.csv"))
    options = {"id": "churn-pandas", "target": "churn", "probability": "true", "cv": "5"}
    model = post(f"{url}/models", customers, "application/json", **options).json()
    print(f"validated accuracy: {model['validation']['accuracy']:.3f}")

    new = pd.read_csv(Path(__file__).with_name("new_customers.csv"))
    answer = post(f"{url}/models/{model['id']}/predict", new, "text/csv", keep="customer_id")
    print(pd.read_csv(io.StringIO(answer.text)).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
