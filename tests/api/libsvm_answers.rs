//! Every type and kernel against LIBSVM's answers, which `tests/fixtures/make_answers.py` records.

use serde_json::{Value, json};

use crate::data::{sparse, with};
use crate::harness::{Server, numbers};

#[test]
fn objectives_and_decision_values_are_libsvms() {
    let sets: Vec<Value> = serde_json::from_str(include_str!("../fixtures/answers.json")).unwrap();
    let (server, mut checked) = (Server::start(), 0);
    for set in &sets {
        let rows =
            |key: &str| if set["name"] == "sparse" { sparse(&set[key]) } else { set[key].clone() };
        for case in set["cases"].as_array().unwrap() {
            let weights = if case["weighted"] == true { &set["weights"] } else { &Value::Null };
            let data = json!({"x": rows("x"), "y": set[case["target"].as_str().unwrap()], "sample_weight": weights, "scale": "none"});
            let model = server.train(&with(&data, case["options"].clone()));
            let context = format!(
                "{} {} weighted {} {}",
                set["name"], case["target"], case["weighted"], case["options"]
            );

            let (objective, expected) =
                (numbers(&model["training"]["objective"])[0], numbers(&case["objective"])[0]);
            assert!(
                (objective - expected).abs() <= 1e-4 * expected.abs().max(0.01),
                "{context}: the objective {objective} is not {expected}"
            );
            let answer = server.predict(&model, &rows("queries"));
            let (values, expected) = (
                numbers(answer.get("decision_values").unwrap_or(&answer["predictions"])),
                numbers(&case["values"]),
            );
            assert!(
                values.len() == expected.len()
                    && values.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 5e-3),
                "{context}: {values:?} are not {expected:?}"
            );
            checked += 1;
        }
    }
    assert_eq!(checked, 2 * 7 * 4 * 2);
}
