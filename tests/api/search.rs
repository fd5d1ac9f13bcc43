use serde_json::{Value, json};

use crate::data::{blobs, with};
use crate::harness::{Server, assert_close, numbers};

#[test]
fn leave_one_out_equals_training_without_each_row() {
    let (server, data) = (Server::start(), blobs(14, 2, 3.0));
    // One far row would show in every fold's scaler if held-out rows leaked into it.
    let x: Vec<[f64; 2]> = numbers(&data["x"])
        .chunks(2)
        .enumerate()
        .map(|(row, x)| [if row == 3 { 900.0 } else { x[0] }, x[1]])
        .collect();
    let y: Vec<f64> = x.iter().map(|x| x[1] + x[0].min(2.0) + 0.1).collect();
    let options = json!({"scale": "standard", "tol": 1e-8});
    let error = |out: usize| {
        let rest = || (0..14).filter(|&row| row != out);
        let model = server.train(&with(&options, json!({"x": rest().map(|row| x[row]).collect::<Vec<_>>(), "y": rest().map(|row| y[row]).collect::<Vec<_>>()})));
        (numbers(&server.predict(&model, &json!(x[out]))["predictions"])[0] - y[out]).abs()
    };
    let validated = server.train(&with(&options, json!({"x": x, "y": y, "cv": 14})));
    assert_close(&validated["validation"]["mae"], &[(0..14).map(error).sum::<f64>() / 14.0], 1e-6);
}

#[test]
fn a_grid_scores_each_candidate_as_it_would_alone_and_refits_the_best() {
    let (server, data) = (
        Server::start(),
        with(&blobs(240, 2, 2.5), json!({"metric": "auc", "seed": 3, "tol": 1e-6})),
    );
    let model = server.train(&with(
        &data,
        json!({"kernel": ["linear", "rbf"], "c": [10, 0.1, 1], "gamma": [0.1, 30]}),
    ));
    let trials = model["search"].as_array().unwrap();
    assert_eq!(trials.len(), 3 + 6);
    for trial in trials {
        let alone = server.train(&with(&with(&data, trial["params"].clone()), json!({"cv": 5})));
        assert_close(&alone["validation"]["auc"], &numbers(&trial["score"]), 1e-3);
        assert!(trial["score"].as_f64() <= model["validation"]["auc"].as_f64());
    }
    let best = trials.iter().find(|trial| trial["status"] == "best").unwrap();
    assert_eq!(with(&model["params"], best["params"].clone()), model["params"]);
}

#[test]
fn auto_search_beats_the_defaults_and_says_what_it_gave_up() {
    let (server, data) = (Server::start(), blobs(600, 2, 3.0));
    let stripes: Vec<bool> =
        numbers(&data["x"]).chunks(2).map(|x| (2.5 * x[0]).sin() > 0.0).collect();
    let accuracy = |model: &Value| model["validation"]["accuracy"].as_f64().unwrap();
    let striped = with(&data, json!({"y": stripes, "cv": 5}));
    let searched = server.train(&with(&striped, json!({"search": "auto"})));
    assert!(
        accuracy(&searched) > 0.9 && accuracy(&searched) > accuracy(&server.train(&striped)) + 0.1,
        "{}",
        accuracy(&searched)
    );
    assert!(
        searched["search"]
            .as_array()
            .unwrap()
            .iter()
            .any(|trial| trial["status"] == "hopeless" && trial["folds"].as_u64() < Some(5))
    );

    let mut random = fastrand::Rng::with_seed(5);
    let shuffled = server.train(&with(
        &data,
        json!({"y": (0..600).map(|_| random.bool()).collect::<Vec<_>>(), "search": "auto"}),
    ));
    assert!((accuracy(&shuffled) - 0.5).abs() < 0.07, "{}", accuracy(&shuffled));
}

#[test]
fn a_candidate_that_fails_does_not_end_the_search() {
    let server = Server::start();
    let model =
        server.train(&with(&blobs(100, 2, 4.0), json!({"kernel": "linear", "c": [1, "inf"]})));
    assert_eq!([&model["search"][0]["status"], &model["search"][1]["status"]], ["best", "failed"]);
    let rare = server.train(&json!({"x": [[0], [1], [2], [3], [9]], "y": ["a", "a", "a", "a", "b"], "cv": 2, "probability": true}));
    assert_eq!(rare["validation"]["confusion"][1], json!([1, 0]));
}
