# Example Prometheus rules. Name this file in `rule_files`, and fit the numbers to your traffic.
groups:
  - name: widelane-models
    rules:
      - alert: WidelaneValuesOutOfRange
        expr: >-
          sum by (model) (increase(widelane_model_cells_total{kind="out_of_range"}[1h]))
          > 0.02 * sum by (model) (increase(widelane_model_rows_total[1h]))
          and sum by (model) (increase(widelane_model_rows_total[1h])) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} gets values far outside its training data. Has a unit changed?"
      - alert: WidelaneMissingOrUnseenCells
        expr: >-
          sum by (model, kind) (increase(widelane_model_cells_total{kind=~"filled|unseen"}[1h]))
          / on (model) group_left () (sum by (model) (increase(widelane_model_rows_total[1h])) > 100)
          > 0.1 + sum by (model, kind) (increase(widelane_model_cells_total[7d] offset 1h))
          / on (model) group_left () sum by (model) (increase(widelane_model_rows_total[7d] offset 1h))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} gets more {{ $labels.kind }} cells than in the week before."
      - alert: WidelanePredictionsShifted
        expr: >-
          abs(
            sum by (model, class) (increase(widelane_model_predictions_total[6h]))
            / on (model) group_left () (sum by (model) (increase(widelane_model_rows_total[6h])) > 500)
            - sum by (model, class) (increase(widelane_model_predictions_total[7d] offset 6h))
            / on (model) group_left () sum by (model) (increase(widelane_model_rows_total[7d] offset 6h))
          ) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} predicts {{ $labels.class }} at another rate than in the week before. Post recent rows to its /drift."
  - name: widelane-service
    rules:
      - alert: WidelaneDatabaseDown
        expr: widelane_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database, so only loaded models predict."
      - alert: WidelaneServerErrors
        expr: >-
          sum(rate(widelane_http_requests_total{status=~"5.."}[10m]))
          > 0.01 * sum(rate(widelane_http_requests_total[10m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests get a 5xx.
      - alert: WidelaneTrainingsFail
        expr: sum(increase(widelane_trainings_total{state="failed"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: A training failed. GET /jobs?state=failed gives the reason.
