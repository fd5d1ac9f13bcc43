//! Decision thresholds: given, chosen, stored and honoured.

use serde_json::{Value, json};

use crate::data::{CSV, blobs, churn, with};
use crate::harness::{Server, assert_close, numbers};

fn evaluate(server: &Server, rows: &str) -> Value {
    server.upload("/models/m/evaluate", CSV, rows).expect(200)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn a_recall_that_was_asked_for_is_reached_on_new_rows() {
    let (server, rows, later) = (Server::start(), churn(1500), churn(3000));
    for options in [
        "",
        "probability=true",
        "class_weight=balanced",
        "c=0.5,2",
        "probability=true&class_weight=yes:3&c=0.5,2",
    ] {
        let model = server.train_csv(&format!("min_recall=0.8&{options}"), &rows);
        let (threshold, validated) = (&model["threshold"], &model["validation"]["per_class"][1]);
        assert_close(&threshold["recall"], &[0.802], 0.003);
        assert_eq!(
            (&threshold["precision"], &threshold["value"]),
            (&validated["precision"], &model["params"]["threshold"])
        );
        assert_close(&evaluate(&server, &later)["per_class"][1]["recall"], &[0.8], 0.07);

        let answers = server.predict_csv(&later).expect(200);
        let mut again = model["params"].as_object().unwrap().iter().map(|(name, value)| {
            format!("{name}={}", value.as_str().map_or(value.to_string(), Into::into))
        });
        server
            .upload(
                &format!("/models?id=m&{}", again.by_ref().collect::<Vec<_>>().join("&")),
                CSV,
                &rows,
            )
            .expect(201);
        assert_eq!(server.predict_csv(&later).expect(200)["predictions"], answers["predictions"]);
    }
}

#[test]
fn a_precision_or_a_metric_chooses_the_threshold() {
    let (server, rows) = (Server::start(), churn(1500));
    let precise = server.train_csv("min_precision=0.55", &rows);
    assert!((0.55..0.58).contains(&number(&precise["threshold"]["precision"])));
    let both = server.train_csv("min_precision=0.3&min_recall=0.7", &rows);
    assert!(
        number(&both["threshold"]["precision"]) >= 0.3
            && number(&both["threshold"]["recall"]) >= 0.7
    );

    let plain = server.train_csv("cv=5", &rows);
    assert!(plain["threshold"].is_null());
    let (f1, balanced) =
        (server.train_csv("metric=f1", &rows), server.train_csv("metric=balanced_accuracy", &rows));
    let gain = |model: &Value, at: &str| {
        number(model.pointer(at).unwrap()) - number(plain.pointer(at).unwrap())
    };
    assert!(
        gain(&f1, "/validation/per_class/1/f1") > 0.03
            && gain(&balanced, "/validation/balanced_accuracy") > 0.03
    );

    // Sent again, its params must not begin to choose one.
    let implied = server.train_csv("class_weight=balanced&c=1,2", &rows);
    assert!(implied["threshold"].is_null() && implied["params"]["metric"].is_null());
}

#[test]
fn a_given_threshold_decides_for_either_class_on_every_route() {
    let (server, data) =
        (Server::start(), with(&blobs(400, 2, 3.0), json!({"id": "m", "promote": true})));
    let plain = server.predict(&server.train(&data), &data["x"]);
    for (positive, probability, threshold) in
        [(1, false, 0.6), (0, false, 0.6), (1, true, 0.2), (0, true, 0.2)]
    {
        let model = server.train(&with(
            &data,
            json!({"positive": positive, "probability": probability, "threshold": threshold}),
        ));
        let answer = server.predict(&model, &data["x"]);
        assert_close(&answer["decision_values"], &numbers(&plain["decision_values"]), 1e-2);
        let is_positive = |row: usize| match probability {
            true => number(&answer["probabilities"][row][positive]) >= threshold,
            false => (number(&answer["decision_values"][row]) >= threshold) == (positive == 1),
        };
        let expected: Value =
            (0..400).map(|row| if is_positive(row) { positive } else { 1 - positive }).collect();
        assert!(answer["predictions"] == expected && expected != plain["predictions"]);

        let rows = json!({"x": data["x"]});
        assert_eq!(
            server.post("/models/m/predict?outputs=predictions", &rows).expect(200)["predictions"],
            expected
        );
        let explained = server.post("/models/m/explain?top=0", &rows).expect(200);
        assert_eq!(
            explained["explanations"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["prediction"].clone())
                .collect::<Value>(),
            expected
        );
        let tensor = json!({"inputs": [{"name": "x", "shape": [400, 2], "datatype": "FP64", "data": data["x"]}]});
        assert_eq!(
            server.post("/v2/models/m/infer", &tensor).expect(200)["outputs"][0]["data"],
            expected
        );
        assert_eq!(
            server.post("/models/m/evaluate", &with(&rows, json!({"y": expected}))).expect(200)["accuracy"],
            1.0
        );

        for format in ["native", "libsvm"] {
            let file = server.call(&format!("GET /models/m/export?format={format}"));
            if probability && format == "libsvm" {
                file.refused(422, "cannot_export", "threshold");
                continue;
            }
            let copy = server
                .upload("/models/copy/import?promote=true", "application/octet-stream", file.bytes)
                .expect(201);
            assert_eq!(server.predict(&copy, &data["x"])["predictions"], expected);
        }
    }
    assert_eq!(server.promote("m", 2).expect(200)["threshold"]["value"], 0.6);
    assert!(server.promote("m", 1).expect(200)["threshold"].is_null());
    assert_eq!(server.predict(&data, &data["x"])["predictions"], plain["predictions"]);
}

#[test]
fn evaluation_ranks_the_positive_class() {
    let server = Server::start();
    let line = json!({"id": "m", "x": [[-1], [1]], "y": [0, 1], "kernel": "linear", "c": 100});
    let rows = json!({"x": [[4], [3], [2], [1], [-1]], "y": [1, 0, 1, 0, 0]});
    server.train(&line);
    let scores = server.post("/models/m/evaluate", &rows).expect(200);
    assert_close(
        &json!([scores["average_precision"], scores["auc"]]),
        &[(1.0 + 2.0 / 3.0) / 2.0, 5.0 / 6.0],
        1e-9,
    );
    let table = scores["precision_recall"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["threshold"], it["precision"], it["recall"]]));
    assert_close(&table.collect(), &[3.5, 1.0, 0.5, 1.5, 2.0 / 3.0, 1.0], 1e-2);

    server.train(&with(&line, json!({"positive": 0})));
    let scores = server.post("/models/m/evaluate", &rows).expect(200);
    assert_close(
        &json!([scores["positive"], scores["average_precision"], scores["auc"]]),
        &[0.0, 2.75 / 3.0, 5.0 / 6.0],
        1e-9,
    );
}

#[test]
fn a_threshold_that_cannot_be_had_is_refused_with_what_can() {
    let (server, rows) = (Server::start(), churn(600));
    let train = |query: &str| server.upload(&format!("/models?target=y&{query}"), CSV, &rows);
    let error = train("min_precision=0.9&min_recall=0.9").refused(
        422,
        "unreachable",
        "the best is a precision of 0.",
    );
    let best = error["error"]
        .as_str()
        .unwrap()
        .split("a precision of ")
        .nth(1)
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    train(&format!("min_precision={best}&min_recall=0.9")).expect(201);
    train("min_precision=0.99&features=b").refused(422, "unreachable", "at a recall of");
    for (query, words) in [
        ("min_recall=80", "at most 1"),
        ("threshold=1.5&probability=true", "is a probability"),
        ("threshold=0&min_recall=0.5", "cannot be given with"),
        ("positive=maybe", "the classes are"),
    ] {
        train(query).refused(422, "invalid_option", words);
    }
    for option in ["threshold", "min_recall", "positive"] {
        server.post("/models", &with(&blobs(60, 3, 1.0), json!({option: 1}))).refused(
            422,
            "invalid_option",
            "needs two classes, and the target has 3",
        );
    }
}
