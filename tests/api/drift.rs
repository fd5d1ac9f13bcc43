//! Rows that are unlike training's: out of range, drifted, and counted in the metrics.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::data::{CSV, blobs, normal, sparse, table, warning_codes, with};
use crate::harness::Server;

const COLUMNS: [&str; 8] = ["size", "income", "rare", "plan", "note", "vector", "clock", "day"];

/// Rows in which at most the column `moved` is not as usual.
fn rows(count: usize, seed: u64, moved: &str) -> Value {
    let random = &mut Rng::with_seed(seed);
    let by = |column: &str| f64::from(column == moved);
    let topics = [
        ["invoice", "refund", "charged", "payment", "twice", "card"],
        ["parcel", "courier", "arrived", "tracking", "late", "door"],
    ];
    let row = |_| {
        let topic = topics[usize::from(random.f64() < 0.3 + 0.5 * by("note"))];
        let words: Vec<&str> = (0..8).map(|_| topic[random.usize(..6)]).collect();
        let size = normal(random) + by("size");
        json!({
            "size": size,
            "income": (1.5 * normal(random)).exp() * (1.0 + 9.0 * by("income")),
            "rare": f64::from(random.f64() < 0.05) - 0.22 * by("rare"),
            "plan": if random.f64() < 0.2 + 0.4 * by("plan") { "pro" } else { "basic" },
            "note": words.join(" "),
            "vector": Vec::from_iter((0..6).map(|at| normal(random) + by("vector") * f64::from(at < 3))),
            "clock": format!("{:02}:{:02}", random.u32(6..14) + 6 * by("clock") as u32, random.u32(..60)),
            "day": (random.f64() >= 0.5 * by("day")).then(|| format!("{}-03-{:02}", 2026 + seed.min(1), random.u32(1..29))),
            "y": size + normal(random) > 0.0,
        })
    };
    json!({"x": Vec::from_iter((0..count).map(row))})
}

fn drifted(report: &Value) -> Vec<&str> {
    let moved = report["columns"].as_array().unwrap().iter().filter(|own| own["drifted"] == true);
    moved.map(|own| own["column"].as_str().unwrap()).collect()
}

#[test]
fn drift_names_the_one_column_of_any_kind_that_moved() {
    let server = Server::start();
    for query in ["", "cv=3"] {
        server.post(&format!("/models?id=m&target=y&{query}"), &rows(600, 0, "")).expect(201);
        for moved in COLUMNS {
            let report = server.post("/models/m/drift", &rows(500, 1, moved)).expect(200);
            assert_eq!(drifted(&report), [moved], "{report}");
            assert_eq!(report["columns"][0]["column"], moved);
            if ["size", "plan"].contains(&moved) {
                assert_eq!(report["predictions"]["drifted"], moved == "size");
            }
        }
    }
}

#[test]
fn unchanged_rows_are_not_drift_however_few_and_their_tails_are_in_range() {
    let server = Server::start();
    server.post("/models?id=m&target=y", &rows(600, 0, "")).expect(201);
    for (seed, count) in (1..).zip([1, 2, 5, 10, 30, 100, 400].repeat(4)) {
        let report = server.post("/models/m/drift", &rows(count, seed, "")).expect(200);
        assert_eq!(report["drifted"], false, "{report}");
    }
    server.post("/models/m/predict", &rows(2000, 99, "")).expect(200);
    assert!(server.metric(r#"model_cells_total{model="m",kind="out_of_range"}"#) < 10.0);
    assert_eq!(
        drifted(&server.post("/models/m/drift", &rows(30, 1, "rare")).expect(200)),
        ["rare"]
    );
}

#[test]
fn far_values_are_noticed_in_numbers_early_dates_and_vectors() {
    let server = Server::start();
    server.post("/models?id=m&target=y", &rows(300, 0, "")).expect(201);
    let predict = |column: &str, value: Value| {
        let row = with(&rows(1, 0, "")["x"][0], json!({column: value}));
        server.post("/models/m/predict?strict=true", &json!({"x": row}))
    };
    for (column, value, words) in [
        ("size", json!(-40), "is -40, far outside"),
        ("size", json!(1e300), "is 1e300,"),
        ("day", json!("1970-01-01"), "long before"),
        ("vector", json!([100, 100, 0, 0, 0, 0]), "from the mean vector"),
    ] {
        assert_eq!(predict(column, value).refused(422, "out_of_range", words)["column"], column);
    }
    predict("day", json!("2099-01-01")).expect(200);
    predict("size", json!(5)).expect(200);
}

#[test]
fn a_matrix_is_checked_alike_in_dense_and_sparse_rows() {
    let server = Server::start();
    let x =
        Vec::from_iter((0..200).map(|row| [37.0 + f64::from(row) / 50.0, f64::from(row % 7), 1.0]));
    server.train(&json!({"id": "m", "x": x, "y": Vec::from_iter((0..200).map(|row| row % 2))}));
    let queries = json!([[38, 3, 9], [0, 3, 1], [38, 300, 1], [0, 0, 1]]);
    for x in [sparse(&queries), queries] {
        let answer = server.post("/models/m/predict", &json!({"x": x})).expect(200);
        let messages = [0, 1].map(|at| answer["warnings"][at]["message"].as_str().unwrap());
        assert_eq!(warning_codes(&answer), ["out_of_range"; 2]);
        assert!(
            messages[0].starts_with("row 2, column \"x1\" is 0") && messages[0].contains("1 more")
        );
        assert!(messages[1].starts_with("row 3, column \"x2\" is 300"));
    }
}

#[test]
fn a_very_wide_matrix_is_compared_as_a_whole() {
    let server = Server::start();
    let rows = |seed: u64, second_share: f64| {
        let random = &mut Rng::with_seed(seed);
        let row = |_| {
            let first = if random.f64() < second_share { 5000 } else { 0 };
            json!({"indices": Vec::from_iter((0..10).map(|at| first + 4 * at + random.u32(..4))), "values": vec![1; 10]})
        };
        json!({"x": Vec::from_iter((0..400).map(row))})
    };
    server.train(&with(&rows(0, 0.5), json!({"id": "m", "type": "one_class"})));
    let drift = |share: f64| server.post("/models/m/drift", &rows(1, share)).expect(200);
    assert_eq!((drifted(&drift(0.5)), drifted(&drift(1.0))), (vec![], vec!["x"]));
}

#[test]
fn metrics_count_each_models_rows_classes_and_cells() {
    let server = Server::start();
    let line = |row: usize, _: &mut Rng| {
        format!("{},{}", row % 2, ["a,\"say \"\"no\"\"\n\"", "b,yes"][row % 2])
    };
    server.train_csv("", &table("n,kind,y", 40, line));
    server.predict_csv("n,kind\n0,a\n1,b\n,b\n1,c\n900,c\n").expect(200);
    let tensor = |name: &str, datatype: &str, value: Value| json!({"name": name, "shape": [1], "datatype": datatype, "data": [value]});
    let inputs = [tensor("n", "FP64", json!(0)), tensor("kind", "BYTES", json!("a"))];
    server.post("/v2/models/m/infer", &json!({"inputs": inputs})).expect(200);
    let cells = ["filled", "unseen", "out_of_range"]
        .map(|kind| server.metric(&format!(r#"model_cells_total{{model="m",kind="{kind}"}}"#)));
    let classes = [r#"say \"no\""#, "yes"].map(|class| {
        server.metric(&format!(r#"model_predictions_total{{model="m",class="{class}"}}"#))
    });
    assert_eq!((server.metric(r#"model_rows_total{model="m"}"#), cells), (6.0, [1.0, 2.0, 1.0]));
    assert!(classes[0] >= 2.0 && classes[0] + classes[1] == 6.0, "{classes:?}");
    server.upload("/models/m/drift", CSV, "n,kind\n0,a\n").expect(200);
    assert_eq!(server.metric("predicted_rows_total"), 6.0);
    server.call("DELETE /models/m").expect(204);
    assert!(!server.call("GET /metrics").text().contains("model=\"m\""));
}

#[test]
fn the_number_of_series_is_bounded() {
    let server = Server::start();
    for at in 0..110 {
        let classes = if at == 0 { 30 } else { 2 };
        let model = server.train(&with(&blobs(60, classes, 0.1), json!({"id": format!("m{at}")})));
        server.predict(&model, &json!([0, 0]));
    }
    let text = server.call("GET /metrics").text();
    assert_eq!(text.matches("widelane_model_rows_total{").count(), 101);
    assert_eq!(text.matches("widelane_model_predictions_total{model=\"m0\"").count(), 21);
    assert_eq!(server.metric(r#"model_rows_total{model="(other)"}"#), 10.0);
}
