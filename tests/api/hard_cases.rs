//! Small inputs that SVM libraries get wrong. The values come from closed forms or from the same
//! problem centred, and must not be made again with LIBSVM.

use serde_json::{Value, json};

use crate::data::{LIBSVM, sparse, warning_codes, with};
use crate::harness::{Database, Server, assert_close};

fn unscaled(body: Value) -> Value {
    with(&body, json!({"id": "case", "scale": "none", "promote": true}))
}

#[track_caller]
fn assert_decisions(server: &Server, body: Value, expected: &[f64]) {
    assert_close(
        &server.predict(&server.train(&unscaled(body.clone())), &body["x"])["decision_values"],
        expected,
        5e-3,
    );
}

#[test]
fn large_values() {
    let server = Server::start();
    assert_decisions(
        &server,
        json!({"x": [[70001, 2], [70001, 5]], "y": [0, 1], "kernel": "poly", "degree": 2, "gamma": 0.5}),
        &[-1.0, 1.0],
    );
    assert_decisions(
        &server,
        json!({"x": [[4097], [4098], [4099], [4100]], "y": [0, 0, 1, 1], "kernel": "linear", "c": 100}),
        &[-3.0, -1.0, 1.0, 3.0],
    );
    let machine = &server.get("/models/case/solution")["machines"][0];
    assert_close(&json!([machine["w"], machine["b"]]), &[2.0, -8197.0], 5e-3);
}

#[test]
fn timestamps_in_any_format_and_after_a_restart() {
    let (database, expected) = (Database::sqlite(), [-1.0, -1.0, 1.0, 1.0]);
    let server = Server::on(&database, &[]);
    let x = json!([[1700000000], [1700000010], [1700000020], [1700000030]]);
    assert_decisions(
        &server,
        json!({"x": x, "y": [0, 0, 1, 1], "gamma": 0.01, "c": 100000}),
        &expected,
    );
    let text = "0 1:1700000000\n0 1:1700000010\n1 1:1700000020\n1 1:1700000030\n";
    server.upload("/models?id=text&scale=none&gamma=0.01&c=100000", LIBSVM, text).expect(201);
    drop(server);
    let server = Server::on(&database, &[]);
    for id in ["case", "text"] {
        assert_close(
            &server.upload(&format!("/models/{id}/predict"), LIBSVM, text).expect(200)["decision_values"],
            &expected,
            5e-3,
        );
    }
    server.call("GET /models/case/export?format=onnx").refused(422, "cannot_export", "32 bits");
}

#[test]
fn a_lone_sparse_row() {
    let server = Server::start();
    let x = sparse(&json!([[0, 0, 1, 1], [1, 1, 0, 0], [0, 1, 0, 1], [1, 0, 0, 0]]));
    let model = server.train(&unscaled(json!({"x": x, "y": [0, 1, 0, 1], "gamma": 0.5})));
    let (lone, empty) =
        (json!({"indices": [2], "values": [1]}), json!({"indices": [], "values": []}));
    for (x, expected) in [
        (lone.clone(), &[-0.2880][..]),
        (json!([0, 0, 1, 0]), &[-0.2880]),
        (empty.clone(), &[0.1372]),
        (json!([empty, lone]), &[0.1372, -0.2880]),
    ] {
        assert_close(&server.predict(&model, &x)["decision_values"], expected, 5e-3);
    }
}

#[test]
fn a_class_with_no_weight() {
    let server = Server::start();
    let body = json!({"x": [[0], [1], [4], [5], [8], [9]], "y": ["a", "a", "b", "b", "c", "c"], "sample_weight": [0, 0, 1, 1, 1, 1], "kernel": "linear"});
    let model = server.train(&unscaled(body.clone()));
    assert_eq!(
        (&model["classes"], warning_codes(&model)),
        (&json!(["b", "c"]), vec!["class_dropped"])
    );
    assert_eq!(
        server.predict(&model, &body["x"])["predictions"],
        json!(["b", "b", "b", "b", "c", "c"])
    );
    assert_eq!(server.get("/models/case/solution")["machines"][0]["rows"], json!([3, 4]));
}

#[test]
fn one_row_a_class_and_a_tiny_nu() {
    let server = Server::start();
    let model = server
        .train(&unscaled(json!({"x": [[0], [10], [20]], "y": [0, 1, 2], "probability": true})));
    assert_eq!(server.predict(&model, &json!([[0], [10], [20]]))["predictions"], json!([0, 1, 2]));
    let model = server.train(&unscaled(json!({"x": [[0, 0], [1, 0], [0, 2], [2, 2]], "type": "one_class", "nu": 0.0001, "gamma": 0.5})));
    assert_eq!(
        server.predict(&model, &json!([[0, 0], [1, 0], [0, 2], [2, 2], [1, 1], [9, 9]]))["predictions"],
        json!([1, 1, 1, 1, 1, -1])
    );
}

#[test]
fn a_nu_without_a_margin_or_a_solution() {
    let server = Server::start();
    let alternating = json!({"x": [[0], [1], [2], [3], [4], [5]], "y": [0, 1, 0, 1, 0, 1], "type": "nu_svc", "nu": 0.2, "kernel": "linear"});
    server.post("/models", &unscaled(alternating)).refused(422, "vanishing_margin", "raise `nu`");
    let unequal = unscaled(
        json!({"x": (0..10).map(|x| [x]).collect::<Vec<_>>(), "y": [0, 0, 0, 0, 0, 0, 0, 0, 1, 1], "type": "nu_svc", "nu": 0.5, "gamma": 1}),
    );
    server.post("/models", &unequal).refused(422, "infeasible_nu", "feasible is 0.4");
    assert_eq!(
        server.predict(&server.train(&with(&unequal, json!({"nu": 0.4}))), &unequal["x"])["predictions"],
        unequal["y"]
    );
}
