use serde_json::{Value, json};

use crate::data::{CSV, blobs, churn, normal, table, warning_codes, with};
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

/// Two of ten columns decide a price, which spans orders of magnitude.
fn prices(rows: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(rows as u64);
    let x: Vec<[f64; 10]> = (0..rows).map(|_| [0; 10].map(|_| normal(&mut random))).collect();
    let y: Vec<f64> = x
        .iter()
        .map(|x| (5.0 + x[0] + (2.0 * x[1]).sin() + 0.02 * normal(&mut random)).exp())
        .collect();
    json!({"x": x, "y": y})
}

#[test]
fn auto_search_learns_what_counts_and_its_params_give_the_same_model() {
    let (server, data, later) = (Server::start(), prices(300), prices(500));
    let r2 = |model: &Value| {
        server
            .post(&format!("/models/{}/evaluate", model["id"].as_str().unwrap()), &later)
            .expect(200)["r2"]
            .as_f64()
            .unwrap()
    };
    let model = server.train(&with(&data, json!({"search": "auto"})));
    assert!(
        r2(&model) > 0.95 && r2(&server.train(&data)) < 0.6,
        "{} {}",
        r2(&model),
        model["params"]
    );
    let weight =
        |column: usize| model["params"]["column_weights"][format!("x{column}")].as_f64().unwrap();
    assert!(
        (3..=10).all(|noise| 3.0 * weight(noise) < weight(1).min(weight(2))),
        "{}",
        model["params"]
    );
    assert_eq!(model["params"]["target_transform"], "log");

    let again = server.train(&with(&data, model["params"].clone()));
    assert_eq!(again["params"], model["params"]);
    assert_eq!(
        server.predict(&again, &later["x"])["predictions"],
        server.predict(&model, &later["x"])["predictions"]
    );
}

#[test]
fn auto_search_leaves_alone_what_was_given() {
    let (server, data) = (Server::start(), with(&prices(150), json!({"search": "auto"})));
    let given = json!({"kernel": "rbf", "c": 3.0, "epsilon": 0.2, "column_weights": {"x1": 2.0}});
    let model =
        server.train(&with(&with(&data, given.clone()), json!({"target_transform": "none"})));
    assert_eq!(with(&model["params"], given), model["params"]);
    assert!(
        model["search"]
            .as_array()
            .unwrap()
            .iter()
            .all(|trial| trial["params"]["target_transform"].is_null()
                && trial["weighting"].is_null())
    );
    assert_eq!(
        server
            .call(&format!("GET /models/{}/export?format=libsvm", model["id"].as_str().unwrap()))
            .status,
        200
    );

    let params =
        &server.train(&with(&data, json!({"gamma": 0.05, "column_weights": "none"})))["params"];
    assert_eq!(
        (&params["kernel"], &params["gamma"], &params["column_weights"]),
        (&json!("rbf"), &json!(0.05), &Value::Null)
    );
    assert!(server.train_csv("search=auto&metric=auc&class_weight=none", &churn(300))["params"]["class_weight"].is_null());
}

#[test]
fn a_search_on_shuffled_labels_with_sixty_columns_validates_at_chance() {
    let server = Server::start();
    let mut random = fastrand::Rng::with_seed(60);
    let x: Vec<Vec<f64>> =
        (0..300).map(|_| [0; 60].map(|_| normal(&mut random)).to_vec()).collect();
    let mut y: Vec<bool> = (0..300).map(|row| row % 2 == 0).collect();
    let mut auc = |_| {
        random.shuffle(&mut y);
        let model = server.train(&json!({"x": x, "y": y, "search": "auto", "metric": "auc"}));
        assert!(warning_codes(&model).contains(&"no_better_than_baseline"));
        model["validation"]["auc"].as_f64().unwrap()
    };
    assert_close(&json!((0..3).map(&mut auc).sum::<f64>() / 3.0), &[0.5], 0.05);
}

#[test]
fn a_column_weight_is_a_factor_on_the_features() {
    let (server, data) =
        (Server::start(), with(&blobs(100, 2, 2.0), json!({"scale": "none", "tol": 1e-8})));
    let stretched: Vec<[f64; 2]> =
        numbers(&data["x"]).chunks(2).map(|x| [x[0], 3.0 * x[1]]).collect();
    let expected =
        server.predict(&server.train(&with(&data, json!({"x": stretched}))), &json!([0.2, 1.5]));
    for weights in [json!({"x2": 3}), json!("2:3")] {
        let model = server.train(&with(&data, json!({"column_weights": weights})));
        assert_close(
            &server.predict(&model, &json!([0.2, 0.5]))["decision_values"],
            &numbers(&expected["decision_values"]),
            1e-6,
        );
    }
    let rows = churn(200);
    server.train_csv("ignore=b&column_weights=plan:0", &rows);
    let values =
        numbers(&server.predict_csv("a,plan\n60,basic\n60,pro\n").expect(200)["decision_values"]);
    assert_eq!(values[0], values[1]);
    let train = |weights: &str| {
        server.upload(&format!("/models?target=y&column_weights={weights}"), CSV, &rows)
    };
    train("plam:2").refused(422, "unknown_column", "the nearest is \"plan\"");
    train("a:-1").refused(422, "invalid_option", "not negative");
    train("y:2").refused(422, "invalid_option", "the target");
}

#[test]
fn one_class_is_searched_when_labels_can_judge_it() {
    let server = Server::start();
    // The usual rows lie on a thin ring, which a wide kernel takes for a disc.
    let rows = table("a,b,y", 400, |row, random| {
        let (sine, cosine) = (7.0 * random.f64()).sin_cos();
        let (radius, label) = if row % 20 == 0 {
            (3.0 * random.f64(), "odd")
        } else {
            (5.0 + 0.1 * normal(random), "usual")
        };
        format!(
            "{:.3},{:.3},{}",
            radius * sine,
            radius * cosine,
            if row % 7 == 1 { "" } else { label }
        )
    });
    let model = server.train_csv("type=one_class&search=auto", &rows);
    assert!(
        model["validation"]["auc"].as_f64() > Some(0.97) && model["classes"].is_null(),
        "{}",
        model["validation"]
    );
    assert_eq!(model["training"]["rows"], 400);
    assert_eq!(server.predict_csv("a,b\n0,0\n0,5\n").expect(200)["predictions"], json!([-1, 1]));
    server.upload("/models?type=one_class&search=auto", CSV, &rows).refused(
        422,
        "invalid_option",
        "need labels",
    );
}

#[test]
fn progress_only_moves_forward() {
    let server = Server::start();
    let job =
        server.queue(&with(&blobs(1500, 2, 3.0), json!({"search": "auto", "probability": true})));
    let phases = ["waiting", "reading", "searching", "training", "calibrating", "saving", "done"];
    let mut seen: Vec<(usize, f64)> = Vec::new();
    crate::harness::eventually("the job ends", || {
        let progress = &server.get(&job)["progress"];
        let share = progress["candidates_done"].as_f64().unwrap()
            / progress["candidates"].as_f64().unwrap().max(1.0);
        seen.push((phases.iter().position(|phase| progress["phase"] == *phase).unwrap(), share));
        progress["phase"] == "done"
    });
    assert!(
        seen.is_sorted_by(|a, b| a.0 <= b.0 && a.1 <= b.1) && seen.last() == Some(&(6, 1.0)),
        "{seen:?}"
    );
    assert!(seen.iter().any(|&(_, share)| 0.0 < share && share < 1.0));
}
