use serde_json::{Value, json};

use crate::data::{blobs, street, warning_codes, with};
use crate::harness::{Server, assert_close, numbers};

#[test]
fn the_worked_example() {
    let server = Server::start();
    let reply = server.post("/models", &street());
    let model = reply.expect(201);
    assert_eq!(reply.header("location"), "/models/street");
    assert_eq!(
        model["params"],
        json!({"type": "c_svc", "kernel": "linear", "c": "inf", "scale": "none", "tol": 0.001})
    );
    assert_eq!(server.get("/models/street"), model);
    assert_close(&model["training"]["objective"], &[4.0 / 9.0], 1e-6);

    let machine = &server.get("/models/street/solution")["machines"][0];
    assert_eq!([&machine["rows"], &machine["y"]], [&json!([0, 1, 2]), &json!([-1, -1, 1])]);
    assert_close(&machine["alpha"], &[1.0 / 9.0, 1.0 / 3.0, 4.0 / 9.0], 1e-6);
    assert_close(
        &json!([machine["w"], machine["b"], machine["margin_width"]]),
        &[2.0 / 3.0, -2.0 / 3.0, -1.0, 3.0 / 2f64.sqrt()],
        1e-6,
    );
    let answer = server.predict(&model, &json!([[3, 1], [0, 1]]));
    assert_eq!(answer["predictions"], json!([1, -1]));
    assert_close(&answer["decision_values"], &[1.0 / 3.0, -5.0 / 3.0], 1e-6);
    assert_eq!(server.predict(&model, &json!([3, 1]))["predictions"], json!([1]));
}

#[test]
fn xor_is_separated_by_rbf_and_by_a_quadratic() {
    let server = Server::start();
    let xor = json!({"x": [[1, 1], [-1, -1], [1, -1], [-1, 1]], "y": ["same", "same", "differ", "differ"], "c": "inf"});
    for kernel in
        [json!({"sigma": 1}), json!({"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1})]
    {
        let answer = server.predict(&server.train(&with(&xor, kernel)), &xor["x"]);
        assert_eq!(answer["predictions"], xor["y"]);
        assert_close(&answer["decision_values"], &[1.0, 1.0, -1.0, -1.0], 1e-3);
    }
    assert_eq!(server.train(&with(&xor, json!({"sigma": 2})))["params"]["gamma"], 0.125);
}

fn raw_measurements() -> Value {
    let body = blobs(90, 3, 0.8);
    let x: Vec<[f64; 3]> = numbers(&body["x"])
        .chunks(2)
        .map(|row| [5000.0 + 300.0 * row[0], row[1] / 50.0, 7.0])
        .collect();
    with(&body, json!({"x": x}))
}

#[test]
fn raw_measurements_are_scaled_and_the_solution_recomputes_their_decisions() {
    let server = Server::start();
    let body = with(
        &raw_measurements(),
        json!({"id": "raw", "y": (0..90).map(|row| row % 3 == 0).collect::<Vec<_>>()}),
    );
    let model = server.train(&body);
    assert_eq!(
        [&model["params"]["scale"], &model["classes"]],
        [&json!("standard"), &json!([false, true])]
    );
    let (solution, query) = (server.get("/models/raw/solution"), [5100.0, 0.01, 9.0]);
    let (offsets, factors) =
        (numbers(&solution["scaler"]["offsets"]), numbers(&solution["scaler"]["factors"]));
    let machine = &solution["machines"][0];
    let term = |(at, vector): (usize, &Value)| {
        let distance: f64 = numbers(vector)
            .iter()
            .enumerate()
            .map(|(j, x)| (x - (query[j] - offsets[j]) * factors[j]).powi(2))
            .sum();
        numbers(&machine["alpha"])[at]
            * numbers(&machine["y"])[at]
            * (-solution["gamma"].as_f64().unwrap() * distance).exp()
    };
    let by_hand =
        solution["support_vectors"].as_array().unwrap().iter().enumerate().map(term).sum::<f64>()
            + machine["b"].as_f64().unwrap();
    assert_close(&server.predict(&model, &json!(query))["decision_values"], &[by_hand], 1e-6);

    let model = server.train(&with(&body, json!({"kernel": "linear", "scale": "minmax"})));
    let plane = &server.get("/models/raw/solution")["machines"][0]["unscaled"];
    let by_hand = numbers(&plane["w"]).iter().zip(query).map(|(w, x)| w * x).sum::<f64>()
        + plane["b"].as_f64().unwrap();
    assert_close(&server.predict(&model, &json!(query))["decision_values"], &[by_hand], 1e-6);
}

#[test]
fn resolved_params_give_the_same_model_again() {
    let (server, data) = (Server::start(), raw_measurements());
    let amounts: Vec<f64> = numbers(&data["x"]).chunks(3).map(|row| row[0] * 100.5).collect();
    for body in [
        data.clone(),
        with(&data, json!({"c": [1, 10], "probability": true, "class_weight": "balanced"})),
        with(&blobs(90, 3, 0.8), json!({"y": amounts})),
    ] {
        let first = server.train(&body);
        let again =
            server.train(&with(&json!({"x": body["x"], "y": body["y"]}), first["params"].clone()));
        assert_eq!(first["training"]["objective"], again["training"]["objective"]);
        assert_eq!(
            server.predict(&first, &body["x"])["predictions"],
            server.predict(&again, &body["x"])["predictions"]
        );
    }
}

#[test]
fn weight_zero_leaves_a_row_out_and_weight_two_gives_it_twice() {
    let (server, data) = (Server::start(), blobs(60, 2, 1.5));
    let repeated = |times: &dyn Fn(usize) -> usize, key: &str| -> Value {
        (0..60).flat_map(|row| vec![data[key][row].clone(); times(row)]).collect()
    };
    let cases: [(&dyn Fn(usize) -> usize, Value); 2] = [
        (&|row| usize::from(row % 7 > 0), json!({"scale": "standard"})),
        (&|row| 1 + usize::from(row % 3 == 0), json!({"scale": "none", "gamma": 0.5})),
    ];
    for machine_type in ["c_svc", "nu_svc", "epsilon_svr", "nu_svr", "one_class"] {
        for (times, options) in &cases {
            let options = with(options, json!({"type": machine_type, "tol": 1e-7}));
            let values = |body: Value| {
                let answer =
                    server.predict(&server.train(&with(&body, options.clone())), &data["x"]);
                answer.get("decision_values").unwrap_or(&answer["predictions"]).clone()
            };
            let weighted = values(with(
                &data,
                json!({"sample_weight": (0..60).map(times).collect::<Vec<_>>()}),
            ));
            assert_close(
                &weighted,
                &numbers(&values(json!({"x": repeated(times, "x"), "y": repeated(times, "y")}))),
                1e-4,
            );
        }
    }
}

#[test]
fn labels_follow_the_probabilities_even_with_tiny_classes() {
    let server = Server::start();
    let queries = blobs(200, 4, 2.0);
    for (rows, classes) in [(4, 2), (7, 3), (10, 4), (150, 2), (150, 3)] {
        let body = with(&blobs(rows, classes, 0.5), json!({"probability": true}));
        let model = server.train(&body);
        assert_eq!(server.predict(&model, &body["x"])["predictions"], body["y"]);
        let answer = server.predict(&model, &queries["x"]);
        for (line, label) in
            numbers(&answer["probabilities"]).chunks(classes).zip(numbers(&answer["predictions"]))
        {
            assert!(
                line.iter().all(|&other| other <= line[label as usize])
                    && (line.iter().sum::<f64>() - 1.0).abs() < 1e-9
            );
        }
    }
}

#[test]
fn class_weight_moves_the_label_of_a_model_with_probabilities() {
    let (server, data) = (Server::start(), with(&blobs(300, 2, 3.0), json!({"probability": true})));
    let ones = |weight: f64| {
        numbers(
            &server.predict(
                &server.train(&with(&data, json!({"class_weight": {"1": weight}}))),
                &data["x"],
            )["predictions"],
        )
        .iter()
        .sum::<f64>()
    };
    assert!(ones(5.0) > ones(1.0) + 40.0);
}

#[test]
fn a_precomputed_kernel_gives_the_model_of_its_function() {
    let (server, data) = (Server::start(), blobs(45, 3, 1.0));
    let points = numbers(&data["x"]);
    let gram: Vec<Vec<f64>> = points
        .chunks(2)
        .map(|x| points.chunks(2).map(|z| x[0] * z[0] + x[1] * z[1]).collect())
        .collect();
    let options = json!({"tol": 1e-8, "cv": 3, "sample_weight": (0..45).map(|row| u8::from(row != 4)).collect::<Vec<_>>()});
    let linear = server
        .train(&with(&with(&data, options.clone()), json!({"kernel": "linear", "scale": "none"})));
    let precomputed =
        server.train(&with(&options, json!({"x": gram, "y": data["y"], "kernel": "precomputed"})));
    assert_eq!(precomputed["validation"], linear["validation"]);
    assert_close(
        &server.predict(&precomputed, &json!(gram))["decision_values"],
        &numbers(&server.predict(&linear, &data["x"])["decision_values"]),
        1e-5,
    );
}

#[test]
fn useless_models_get_a_warning_that_names_what_to_try() {
    let server = Server::start();
    let lopsided = with(
        &blobs(200, 2, 3.0),
        json!({"y": (0..200).map(|row| u8::from(row % 20 == 0)).collect::<Vec<_>>()}),
    );
    for (body, code, advice) in [
        (lopsided.clone(), "predicts_one_class", "`class_weight=balanced`"),
        (lopsided, "unequal_classes", "`class_weight=balanced`"),
        (with(&blobs(100, 2, 1.0), json!({"gamma": 1e4})), "mostly_support_vectors", "`gamma`"),
        (with(&raw_measurements(), json!({"scale": "none"})), "badly_scaled", "`scale=standard`"),
        (with(&blobs(60, 2, 0.5), json!({"kernel": "sigmoid"})), "not_convex", "`kernel=rbf`"),
        (blobs(60, 3, 0.5), "assumed_type", "`type=epsilon_svr`"),
        (with(&blobs(60, 2, 0.5), json!({"degree": 2})), "unused_option", "`degree`"),
    ] {
        let model = server.train(&body);
        let at = warning_codes(&model)
            .iter()
            .position(|found| *found == code)
            .unwrap_or_else(|| panic!("no {code} in {model}"));
        let is_serious = ["predicts_one_class", "badly_scaled"].contains(&code);
        assert_eq!(model["warnings"][at]["severity"], if is_serious { "serious" } else { "note" });
        assert!(model["warnings"][at]["message"].as_str().unwrap().contains(advice));
    }
    assert_eq!(server.train(&blobs(100, 2, 1.0))["warnings"], json!([]));
}
