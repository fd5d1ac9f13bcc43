//! Default settings give sound numbers: probabilities, biases, gaps, scales and outliers.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::data::{CSV, LIBSVM, blobs, normal, table, warning_codes, with};
use crate::harness::{Server, assert_close, numbers};

fn normal_rows(random: &mut Rng, len: usize, width: usize, scale: f64) -> Vec<Vec<f64>> {
    (0..len)
        .map(|_| (0..width).map(|_| (normal(random) * 1e3).round() / 1e3 * scale).collect())
        .collect()
}

fn evaluate(server: &Server, model: &Value, body: &Value) -> Value {
    server.post(&format!("/models/{}/evaluate", model["id"].as_str().unwrap()), body).expect(200)
}

#[test]
fn without_signal_the_probabilities_are_the_prior() {
    let server = Server::start();
    for (shares, options) in [
        (&[0.5, 0.5][..], json!({})),
        (&[0.85, 0.15], json!({"kernel": "linear"})),
        (&[0.5, 0.3, 0.2], json!({"class_weight": "balanced"})),
    ] {
        for seed in 0..20 {
            let mut random = Rng::with_seed(seed);
            let mut noise = |len: usize| {
                let class = |_| {
                    let mut left = random.f64();
                    shares
                        .iter()
                        .position(|share| {
                            left -= share;
                            left < 0.0
                        })
                        .unwrap_or(0)
                };
                let y: Vec<usize> = (0..len).map(class).collect();
                json!({"x": normal_rows(&mut random, len, 50, 1.0), "y": y})
            };
            let (model, held_out) = (
                server.train(&with(
                    &with(&noise(400), options.clone()),
                    json!({"probability": true}),
                )),
                noise(600),
            );
            let prior = numbers(&held_out["y"])
                .iter()
                .map(|&class| -f64::ln(shares[class as usize]))
                .sum::<f64>()
                / 600.0;
            let loss = numbers(&evaluate(&server, &model, &held_out)["log_loss"])[0];
            assert!(loss < 1.05 * prior, "{options}, seed {seed}: {loss} against {prior}");
        }
    }
}

#[test]
fn class_weights_move_the_label_and_not_the_probabilities() {
    let (server, mut random) = (Server::start(), Rng::with_seed(1));
    let y: Vec<usize> = (0..1000).map(|row| usize::from(row % 10 == 0)).collect();
    let x: Vec<[f64; 1]> = y.iter().map(|&class| [class as f64 + normal(&mut random)]).collect();
    let body = json!({"id": "m", "x": x, "y": y, "probability": true, "class_weight": "balanced", "kernel": "linear"});
    let answer = server.predict(&server.train(&body), &json!(x));
    let rare: Vec<f64> = numbers(&answer["probabilities"]).chunks(2).map(|line| line[1]).collect();
    assert_close(&json!(rare.iter().sum::<f64>() / 1000.0), &[0.1], 0.01);
    let by_weight: Vec<f64> = rare.iter().map(|&p| f64::from(9.0 * p > 1.0 - p)).collect();
    assert_eq!(numbers(&answer["predictions"]), by_weight);
    assert!(by_weight.iter().sum::<f64>() > 200.0);

    let copy = server
        .upload(
            "/models/copy/import",
            "application/octet-stream",
            server.call("GET /models/m/export").bytes,
        )
        .expect(201);
    assert_eq!(server.predict(&copy, &json!(x))["predictions"], answer["predictions"]);
    server.call("GET /models/m/export?format=libsvm").refused(
        422,
        "cannot_export",
        "class weights",
    );
}

/// Each machine's αᵢyᵢ for every training row, and its bias.
fn coefficients(server: &Server, len: usize) -> (Vec<f64>, f64) {
    let (machine, mut all) = (&server.get("/models/m/solution")["machines"][0], vec![0.0; len]);
    for ((row, alpha), y) in numbers(&machine["rows"])
        .into_iter()
        .zip(numbers(&machine["alpha"]))
        .zip(numbers(&machine["y"]))
    {
        all[row as usize] = alpha * y;
    }
    (all, numbers(&machine["b"])[0])
}

#[test]
fn without_free_variables_the_margins_lie_midway_as_in_libsvm() {
    let (server, mut checked) = (Server::start(), 0);
    for seed in 0..150 {
        let mut random = Rng::with_seed(seed);
        let y: Vec<usize> = (0..20).map(|row| row % 2).collect();
        let x: Vec<[f64; 1]> = y
            .iter()
            .map(|&class| [3.0 * class as f64 + (normal(&mut random) * 100.0).round() / 100.0])
            .collect();
        let model = server.train(&json!({"id": "m", "x": x, "y": y, "type": "nu_svc", "gamma": 0.3, "scale": "none", "tol": 1e-6}));
        let (terms, values) = (
            coefficients(&server, 20).0,
            numbers(&server.predict(&model, &json!(x))["decision_values"]),
        );
        let bound = terms.iter().fold(0.0, |largest, term| term.abs().max(largest));
        for (class, sign) in [(0, -1.0), (1, 1.0)] {
            let share = |row: usize| terms[row].abs() / bound;
            let rows = || (class..20).step_by(2);
            if rows().all(|row| share(row) < 1e-9 || share(row) > 1.0 - 1e-9) {
                let inside = rows()
                    .filter(|&row| share(row) > 0.5)
                    .map(|row| sign * values[row])
                    .fold(f64::MIN, f64::max);
                let outside = rows()
                    .filter(|&row| share(row) < 0.5)
                    .map(|row| sign * values[row])
                    .fold(f64::MAX, f64::min);
                assert!(
                    (inside.midpoint(outside) - 1.0).abs() < 1e-4,
                    "seed {seed}: {inside} and {outside}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > 50);
}

#[test]
fn a_reported_gap_holds_in_exact_arithmetic() {
    /// Coefficients up to 128 are whole multiples of this, to within far less than matters.
    const UNIT: f64 = (1u128 << 70) as f64;
    let (server, mut converged) = (Server::start(), 0);
    for (seed, scale) in (0..12).zip([1e5, 1e4, 1e3].into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let x: Vec<Vec<i128>> = normal_rows(&mut random, 300, 3, scale)
            .iter()
            .map(|row| row.iter().map(|&value| value as i128).collect())
            .collect();
        let y: Vec<f64> =
            x.iter().map(|row| (row[0] as f64 / scale + normal(&mut random)).signum()).collect();
        let reply = server.post(
            "/models",
            &json!({"id": "m", "x": x, "y": y, "kernel": "linear", "c": 100, "scale": "none"}),
        );
        if reply.status != 201 {
            reply.refused(422, "not_converged", "`scale=standard`");
            continue;
        }
        let (reported, terms) =
            (numbers(&reply.expect(201)["training"]["gap"])[0], coefficients(&server, 300).0);
        let w = [0, 1, 2].map(|at| {
            x.iter().zip(&terms).map(|(row, term)| row[at] * (term * UNIT) as i128).sum::<i128>()
        });
        let (mut rising, mut falling) = (f64::MIN, f64::MAX);
        for ((row, &term), &y) in x.iter().zip(&terms).zip(&y) {
            let score = y - row.iter().zip(w).map(|(value, weight)| value * weight).sum::<i128>()
                as f64
                / UNIT;
            rising = if term < (100.0 * y).max(0.0) { rising.max(score) } else { rising };
            falling = if term > (100.0 * y).min(0.0) { falling.min(score) } else { falling };
        }
        assert!(
            rising - falling <= reported && reported <= 1e-3,
            "seed {seed}: {} is reported as {reported}",
            rising - falling
        );
        converged += 1;
    }
    assert!(converged >= 8);
}

#[test]
fn a_steep_polynomial_ends_in_a_model_or_a_refusal() {
    let server = Server::start();
    for (seed, degree) in (0..9).zip([30, 20, 12].into_iter().cycle()) {
        let (x, y) = (
            normal_rows(&mut Rng::with_seed(seed), 60, 5, 1000.0),
            (0..60).map(|row| row % 2).collect::<Vec<_>>(),
        );
        let job = server.queue(&json!({"x": x, "y": y, "kernel": "poly", "degree": degree, "gamma": 1, "scale": "none", "time_limit": 20}));
        let job = server.until_ended(&job);
        assert!(job["progress"]["iterations"].as_u64() < Some(30_000_000), "{job}");
        assert!(
            job["state"] == "succeeded"
                || job["error"]["error"].as_str().unwrap().contains("`scale=standard`"),
            "{job}"
        );
    }
}

#[test]
fn a_precomputed_kernel_is_checked_in_any_format() {
    let server = Server::start();
    let train = |corner: &str| {
        server.upload(
            "/models?id=m&target=y&kernel=precomputed",
            CSV,
            format!("a,b,c,y\n1,0,0,0\n0,1,0.2,1\n0,{corner},1,1\n"),
        )
    };
    train("0.7").refused(422, "invalid_kernel", "symmetric");
    train("").refused(422, "not_finite", "row 3");
    train("0.2").expect(201);
    assert_eq!(server.predict_csv("a,b,c\n0,1,0.2\n").expect(200)["predictions"], json!([1]));
}

#[test]
fn rare_sparse_features_are_not_made_loud() {
    let (server, mut random) = (Server::start(), Rng::with_seed(2));
    let mut documents = |count: usize, price: bool| -> String {
        let document = |row: usize| {
            let mut counts = std::collections::BTreeMap::new();
            let common =
                (0..25).map(|_| 3000f64.powf(random.f64()) as usize + 20).collect::<Vec<_>>();
            let telling = (0..3).map(|_| 2 + 2 * random.usize(..8) + row % 2);
            common
                .into_iter()
                .chain(telling)
                .for_each(|word| *counts.entry(word).or_insert(0) += 1);
            counts.extend(price.then(|| (1, random.usize(..90_000))));
            counts
                .iter()
                .fold((row % 2).to_string(), |line, (word, count)| format!("{line} {word}:{count}"))
                + "\n"
        };
        (0..count).map(document).collect()
    };
    for price in [false, true] {
        let (training, held_out) = (documents(400, price), documents(400, price));
        server.upload("/models?id=m", LIBSVM, &training).expect(201);
        let accuracy =
            numbers(&server.upload("/models/m/evaluate", LIBSVM, held_out).expect(200)["accuracy"])
                [0];
        assert!(accuracy > 0.95, "{accuracy}");
        let unscaled =
            server.upload("/models?scale=none&time_limit=20", LIBSVM, training).expect(201);
        assert_eq!(warning_codes(&unscaled).contains(&"badly_scaled"), price);
    }
}

#[test]
fn a_few_wild_cells_cost_next_to_nothing_and_are_named() {
    let server = Server::start();
    let text = |wild: &[usize], value: f64| {
        table("months,charge,y", 600, |row, random| {
            let (months, charge) = (random.f64() * 72.0, 20.0 + random.f64() * 100.0);
            let leaves = charge / 40.0 - months / 15.0 + normal(random) > 0.0;
            format!("{:.0},{charge:.2},{leaves}", if wild.contains(&row) { value } else { months })
        })
    };
    for kernel in ["rbf", "linear"] {
        let query = format!("cv=5&kernel={kernel}");
        let clean = server.train_csv(&query, &text(&[], 0.0));
        assert_eq!(
            (&clean["params"]["scale"], warning_codes(&clean)),
            (&json!("standard"), vec![])
        );
        for (rows, value) in
            [(&[17][..], 20141013.0), (&[17, 99, 250, 400, 599], -1e6), (&[17], 5000.0)]
        {
            let model = server.train_csv(&query, &text(rows, value));
            assert_close(&model["validation"]["auc"], &numbers(&clean["validation"]["auc"]), 0.015);
            assert!(
                model["warnings"].to_string().contains(&format!(
                    "{} in \\\"months\\\" (the furthest is {value}",
                    rows.len()
                )),
                "{}",
                model["warnings"]
            );
        }
    }
    let mut points = with(&blobs(300, 2, 1.0), json!({"cv": 5}));
    points["x"][7][0] = json!(1e9);
    assert!(numbers(&server.train(&points)["validation"]["accuracy"])[0] > 0.95);
}

#[test]
fn a_heavy_tail_is_bent_unless_a_linear_fit_needs_it() {
    let server = Server::start();
    let text = |target: fn(f64) -> f64| {
        table("size,y", 900, |_, random| {
            let size = (4.0 + 1.8 * normal(random)).exp();
            format!("{size:.2},{:.2}", target(size))
        })
    };
    let r2 = |query: &str, text: &str| {
        numbers(&server.train_csv(&format!("cv=3&{query}"), text)["validation"]["r2"])[0]
    };
    assert!(r2("scale=standard", &text(f64::ln)) < 0.8 && r2("", &text(f64::ln)) > 0.9);
    server.call("GET /models/m/export?format=libsvm").refused(
        422,
        "cannot_export",
        "`scale=standard`",
    );
    assert!(r2("kernel=linear&epsilon=0.001", &text(|size| 3.0 * size)) > 0.99);
}

#[test]
fn one_class_flags_the_share_that_is_asked_for() {
    let (server, x) = (Server::start(), json!(normal_rows(&mut Rng::with_seed(3), 400, 3, 10.0)));
    let flagged = |options: Value| {
        let model = server.train(&with(&json!({"x": x, "type": "one_class"}), options));
        let again = server.train(&with(&json!({"x": x}), model["params"].clone()));
        let predictions = numbers(&server.predict(&model, &x)["predictions"]);
        assert_eq!(numbers(&server.predict(&again, &x)["predictions"]), predictions);
        assert_eq!(server.predict(&model, &json!([90, 90, 90]))["predictions"], json!([-1]));
        predictions.iter().filter(|&&answer| answer < 0.0).count()
    };
    assert_eq!(flagged(json!({})), 20);
    assert_eq!(flagged(json!({"contamination": 0.01})), 4);
    assert_eq!(flagged(json!({"contamination": 0.3, "nu": 0.1})), 120);
    assert_eq!(flagged(json!({"contamination": 0})), 0);
    assert!((190..=200).contains(&flagged(json!({"nu": 0.5}))));
    server.post("/models", &json!({"x": x, "type": "one_class", "contamination": 5})).refused(
        422,
        "invalid_option",
        "share",
    );
}
