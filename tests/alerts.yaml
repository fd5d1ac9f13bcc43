# For `promtool test rules`. After a day of usual traffic, a model's rows change in three ways.
rule_files: [../deploy/alerts.yaml]
evaluation_interval: 10m
tests:
  - interval: 2m
    input_series:
      - series: widelane_model_rows_total{model="m"}
        values: 0+100x1000
      - series: widelane_model_cells_total{model="m",kind="out_of_range"}
        values: 0+0x700 0+50x300
      - series: widelane_model_cells_total{model="m",kind="filled"}
        values: 0+20x700 14020+60x300
      - series: widelane_model_predictions_total{model="m",class="yes"}
        values: 0+10x700 7010+50x300
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 20h
        exp_samples: []
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 29h
        exp_samples: [{labels: "{}", value: 3}]
