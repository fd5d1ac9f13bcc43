//! Explanations and plots.

use serde_json::{Value, json};

use crate::data::{CSV, blobs, street, with};
use crate::harness::{Server, assert_close, numbers};

fn total(terms: &Value) -> f64 {
    terms.as_array().unwrap().iter().map(|term| term["term"].as_f64().unwrap()).sum()
}

#[test]
fn the_worked_example_is_explained_term_by_term() {
    let server = Server::start();
    server.train(&street());
    let machine = &server.post("/models/street/explain?top=1", &json!({"x": [3, 1]})).expect(200)["explanations"]
        [0]["machines"][0];
    let pull = &machine["support_vectors"][0];
    assert_close(
        &json!([pull["row"], pull["label"], pull["term"], machine["remainder"], machine["b"]]),
        &[2.0, 1.0, 4.0, -8.0 / 3.0, -1.0],
        1e-5,
    );
    assert_close(
        &json!([machine["features"][0]["term"], machine["features"][1]["term"]]),
        &[2.0, -2.0 / 3.0],
        1e-5,
    );
}

#[test]
fn all_the_terms_add_up_to_the_decision_value() {
    let server = Server::start();
    for (classes, options) in [
        (2, json!({})),
        (4, json!({"kernel": "poly"})),
        (2, json!({"type": "nu_svr", "kernel": "linear", "scale": "minmax"})),
        (2, json!({"type": "one_class"})),
    ] {
        let model = server.train(&with(&blobs(300, classes, 2.0), options));
        let x = json!([[0.3, -0.2], [1, 1]]);
        let answer = server.predict(&model, &x);
        let explained = server
            .post(
                &format!("/models/{}/explain", model["id"].as_str().unwrap()),
                &json!({"x": x, "top": 1000}),
            )
            .expect(200);
        for (row, explanation) in explained["explanations"].as_array().unwrap().iter().enumerate() {
            let machines = explanation["machines"].as_array().unwrap();
            assert_eq!(
                (&explanation["prediction"], machines.len()),
                (&answer["predictions"][row], classes - 1)
            );
            for machine in machines {
                let b = numbers(&machine["b"])[0];
                assert_close(
                    &machine["decision_value"],
                    &[total(&machine["support_vectors"]) + b],
                    1e-4,
                );
                assert_close(
                    &machine["decision_value"],
                    &[total(&machine["support_vectors"]) + b + numbers(&machine["remainder"])[0]],
                    1e-12,
                );
                assert!(
                    classes > 2
                        || machine["decision_value"]
                            == answer.get("decision_values").unwrap_or(&answer["predictions"])[row]
                );
            }
        }
    }
}

#[test]
fn a_plot_rings_the_support_vectors_and_keeps_names_as_text() {
    let server = Server::start();
    server.train(&street());
    let reply = server.call("GET /models/street/plot.svg");
    assert_eq!(
        (reply.header("content-type"), reply.text().matches("class=\"support-vector\"").count()),
        ("image/svg+xml", 3)
    );

    server
        .upload(
            "/models?id=odd&target=y",
            CSV,
            "<a>,b&,c,y\n1,2,3,<script>\n2,1,5,\u{1}ok\n3,5,4,<script>\n",
        )
        .expect(201);
    let svg = server.call("GET /models/odd/plot.svg?x=1&y=c").text();
    assert!(
        svg.contains("A slice through 2 of 3")
            && svg.contains("script&#62;")
            && !svg.contains("<script")
            && !svg.contains("<a>")
            && !svg.contains('\u{1}')
    );
    server.call("GET /models/odd/plot.svg?x=d").refused(422, "invalid_option", "the features are");
    server.train(&json!({"id": "fit", "x": [[0], [1], [2]], "y": [0.5, 1.5, 1.0]}));
    assert!(server.call("GET /models/fit/plot.svg").text().contains("edge of the tube"));
}
