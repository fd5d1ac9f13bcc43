//! Importance and reasons, on planted effects.

use serde_json::{Value, json};

use crate::data::{CSV, blobs, normal, sparse, table, with};
use crate::harness::{Server, assert_close, numbers};

const HEADER: &str = "size,age,noise,plan,note,y";

/// The target rises with `size`, falls half as fast with `age`, and is higher for the `pro` plan.
fn planted(target: impl Fn(f64) -> String) -> String {
    table(HEADER, 400, |row, random| {
        let [size, age, noise, luck] = [0; 4].map(|_| normal(random));
        let (plan, note) = (["basic", "pro"][row % 2], ["red", "green", "blue"][random.usize(..3)]);
        let level = 2.0 * size - age + 1.5 * (row % 2) as f64 + 0.2 * luck;
        format!(
            "{:.1},{:.2},{noise:.2},{plan},{note},{}",
            1000.0 + 200.0 * size,
            40.0 + 5.0 * age,
            target(level)
        )
    })
}

fn field(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

/// Checks that each row's reasons add up, and returns the explanations.
fn explain(server: &Server, media_type: &str, rows: &str) -> Value {
    let answer = server.upload("/models/m/predict", media_type, rows).expect(200);
    let explanations =
        server.upload("/models/m/explain?top=1000", media_type, rows).expect(200)["explanations"]
            .take();
    for (row, explanation) in explanations.as_array().unwrap().iter().enumerate() {
        let expected = match &answer["decision_values"][row] {
            Value::Null => &answer["predictions"][row],
            Value::Array(scores) => {
                &scores[answer["classes"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .position(|class| *class == answer["predictions"][row])
                    .unwrap()]
            }
            value => value,
        };
        let effects = numbers(&field(&explanation["reasons"], "effect"));
        assert!(effects.is_sorted_by(|a, b| a.abs() >= b.abs()));
        assert_close(
            expected,
            &[explanation["baseline"].as_f64().unwrap() + effects.iter().sum::<f64>()],
            1e-6,
        );
    }
    explanations
}

fn effect(explanation: &Value, column: &str) -> f64 {
    let reasons = explanation["reasons"].as_array().unwrap();
    reasons.iter().find(|reason| reason["column"] == column).unwrap()["effect"].as_f64().unwrap()
}

#[test]
fn planted_effects_are_found_with_their_signs_for_every_kernel_and_type() {
    let server = Server::start();
    let (values, prices) = (
        planted(|level| format!("{level:.3}")),
        planted(|level| format!("{:.2}", (9.0 + level / 5.0).exp())),
    );
    let (two, three) = (
        planted(|level| (level > 0.7).to_string()),
        planted(|level| ["a", "b", "c"][(level / 2.0 + 1.1).clamp(0.0, 2.0) as usize].into()),
    );
    let cases = [
        ("", &values),
        ("type=nu_svr", &values),
        ("target_transform=log", &prices),
        ("", &two),
        ("type=nu_svc&nu=0.3&probability=true", &two),
        ("", &three),
    ];
    for kernel in ["rbf", "laplace", "linear", "poly&coef0=1", "sigmoid&gamma=0.03"] {
        for (options, rows) in cases {
            server.train_csv(&format!("kernel={kernel}&{options}"), rows);
            let importance = &server.get("/models/m/importance")["importance"];
            let (columns, shares) =
                (field(importance, "column"), numbers(&field(importance, "share")));
            assert_eq!(
                columns.as_array().unwrap()[..3],
                ["size", "age", "plan"],
                "{kernel} {options}"
            );
            assert!(
                shares[3] < shares[2] / 2.0 && (shares.iter().sum::<f64>() - 1.0).abs() < 1e-9,
                "{kernel} {options}: {shares:?}"
            );

            let explanations = explain(
                &server,
                CSV,
                "size,age,noise,plan,note\n1300,46,0.5,pro,red\n700,34,,basic,blue\n",
            );
            // With three classes, each row's reasons are for its own: the highest, and the lowest.
            for (explanation, sign) in [
                (&explanations[0], 1.0),
                (&explanations[1], if rows == &three { 1.0 } else { -1.0 }),
            ] {
                let [size, age, plan, noise] = ["size", "age", "plan", "noise"]
                    .map(|column| sign * effect(explanation, column));
                assert!(
                    size > 0.0 && age < 0.0 && plan > 0.0 && noise.abs() < size / 5.0,
                    "{kernel} {options}: {explanation}"
                );
            }
        }
    }
}

#[test]
fn reasons_are_in_the_callers_columns_and_units() {
    let server = Server::start();
    server.train_csv(
        "kernel=linear&column_weights=size:3,noise:0",
        &planted(|level| format!("{level:.3}")),
    );
    let explanation = &explain(&server, CSV, "note;plan;noise;age;size\nred;pro;7;45,5;1400\n")[0];
    assert_eq!(field(&explanation["reasons"], "value"), json!([1400, 45.5, "pro", "red", 7]));
    assert_close(&field(&explanation["reasons"], "effect"), &[4.0, -1.1, 0.75, 0.0, 0.0], 0.25);
    let top = server
        .upload("/models/m/explain?top=2", CSV, "size,age,noise,plan,note\n1400,45.5,7,pro,red\n")
        .expect(200);
    assert_eq!(
        top["explanations"][0]["reasons"].as_array().unwrap(),
        &explanation["reasons"].as_array().unwrap()[..2]
    );
}

#[test]
fn text_dates_and_vectors_are_one_reason_each() {
    let server = Server::start();
    let rows = table("message,day,embedding,y", 200, |row, random| {
        let word = ["refund", "thanks"][row % 2];
        format!(
            "ticket {row} says {word} to us,2026-01-{:02},\"[{:.2},{:.2}]\",{word}",
            random.usize(1..29),
            random.f64(),
            random.f64()
        )
    });
    server.train_csv("", &rows);
    assert_eq!(server.get("/models/m/importance")["importance"][0]["column"], "message");
    let explanation =
        &explain(&server, CSV, "message,day,embedding\nplease refund,2026-01-09,\"[0.5,0.5]\"\n")
            [0];
    assert_eq!(
        (&explanation["reasons"][0]["value"], explanation["reasons"].as_array().unwrap().len()),
        (&json!("please refund"), 3)
    );
    assert!(effect(explanation, "message") < 0.0);
}

#[test]
fn an_outlier_is_blamed_on_its_odd_column() {
    let server = Server::start();
    server.train_csv("type=one_class&features=size,age,noise", &planted(|_| "1".into()));
    let explanation = &explain(&server, CSV, "size,age,noise\n1000,70,0\n")[0];
    assert_eq!(
        (&explanation["prediction"], &explanation["reasons"][0]["column"]),
        (&json!(-1), &json!("age"))
    );
    assert!(effect(explanation, "age") < 0.0);
}

#[test]
fn sparse_precomputed_and_imported_models_have_reasons_too() {
    let (server, data) =
        (Server::start(), with(&blobs(80, 2, 1.5), json!({"id": "m", "promote": true})));
    let json = |x: Value| json!({"x": x}).to_string();
    server.train(&with(&data, json!({"x": sparse(&data["x"]), "kernel": "laplace"})));
    let wider = explain(
        &server,
        "application/json",
        &json(json!([{"indices": [0, 6], "values": [1.5, 2]}])),
    );
    assert!(effect(&wider[0], "x1") < 0.0 && effect(&wider[0], "x7") != 0.0);

    server.train(&data);
    let file = server.call("GET /models/m/export?format=libsvm").bytes;
    server.upload("/models/m/import?promote=true", "text/plain", file).expect(201);
    assert!(effect(&explain(&server, "application/json", &json(json!([[1.5, 0]])))[0], "x1") < 0.0);
    assert_eq!(server.get("/models/m/importance")["importance"][0]["column"], "x1");

    let points = numbers(&data["x"]);
    let gram: Vec<Vec<f64>> = points
        .chunks(2)
        .map(|x| points.chunks(2).map(|z| x[0] * z[0] + x[1] * z[1]).collect())
        .collect();
    server.train(&with(&data, json!({"x": gram, "kernel": "precomputed"})));
    explain(&server, "application/json", &json(json!(gram[..3])));
    assert_eq!(server.get("/models/m/importance")["importance"].as_array().unwrap().len(), 80);
}
