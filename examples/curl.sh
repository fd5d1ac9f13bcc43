#!/bin/sh
# Trains on a CSV, predicts, and saves the model. Usage: examples/curl.sh [URL]
set -eu
url=${1:-http://127.0.0.1:8080}
examples=$(dirname "$0")

call() { curl --silent --show-error --fail-with-body --write-out '\n' "$@"; }

# Train on the file as it is, and validate with five folds.
call "$url/models" -F data=@"$examples/customers.csv" -F id=churn -F target=churn -F cv=5

# Predict one row.
call "$url/models/churn/predict" -d '{"x": {"contract": "monthly", "internet": "fibre",
  "months": 3, "monthly_charge": 95, "support_calls": 4}}'

# Predict a file, and get a table that keeps each row's id.
call "$url/models/churn/predict?keep=customer_id" -F data=@"$examples/new_customers.csv" \
  -H 'accept: text/csv'

# Save the whole model in the current folder.
call "$url/models/churn/export" --output churn.widelane
