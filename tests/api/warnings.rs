//! Warnings that a careful person would give.

use crate::data::{churn, normal, table, warning_codes};
use crate::harness::Server;

fn message(server: &Server, query: &str, rows: &str, code: &str) -> Option<String> {
    let model = server.train_csv(query, rows);
    let found = warning_codes(&model).iter().position(|own| *own == code)?;
    Some(model["warnings"][found]["message"].as_str().unwrap().into())
}

/// `leak` makes the cells of `p` and `q`, and the target, from two normal numbers.
fn with_leak(leak: impl Fn(f64, f64, usize) -> String) -> String {
    table("a,b,c,p,q,y", 400, |row, random| {
        let [a, b, c, first, second] = [0; 5].map(|_| (normal(random) * 100.0).round() / 100.0);
        format!("{a},{b},{c},{}", leak(first + a / 2.0, second, row))
    })
}

#[test]
fn a_column_or_two_that_give_the_target_away_are_named() {
    let server = Server::start();
    let alone = [
        with_leak(|u, v, _| {
            format!("{},{v},{}", if u > 0.5 { "refunded" } else { "paid" }, u > 0.5)
        }),
        with_leak(|u, v, row| {
            format!(
                "{},{v},{}",
                if u > 0.5 { format!("2026-03-{:02}", row % 28 + 1) } else { String::new() },
                u > 0.5
            )
        }),
        with_leak(|u, v, _| format!("{:.2},{v},{:.2}", 1.2 * (5.0 + u).exp(), (5.0 + u).exp())),
    ];
    for rows in alone {
        assert!(message(&server, "", &rows, "possible_leak").unwrap().starts_with("\"p\" alone"));
        assert_eq!(message(&server, "ignore=p", &rows, "possible_leak"), None);
    }
    let together = [
        with_leak(|u, v, _| format!("{u:.3},{v},{:.3}", u + v)),
        with_leak(|u, v, _| format!("{:.3},{:.3},{:.3}", u.exp(), v.exp(), (u + v).exp())),
        with_leak(|u, v, _| format!("{},{},{}", u > 0.0, v > 0.0, (u > 0.0) == (v > 0.0))),
    ];
    for rows in together {
        let message = message(&server, "", &rows, "possible_leak").unwrap();
        assert!(
            message.contains("\"p\"") && message.contains("\"q\"") && message.contains("together"),
            "{message}"
        );
    }
}

#[test]
fn strong_columns_sorted_files_and_repeated_rows_are_no_leak() {
    let server = Server::start();
    let strong = with_leak(|u, v, row| {
        format!("{u:.3},{v},{:.3}", u + 0.3 * normal(&mut fastrand::Rng::with_seed(row as u64)))
    });
    let sorted = table("a,name,y", 400, |row, random| {
        format!("{:.3},firm number {row},{}", normal(random), row < 200)
    });
    let repeated = table("a,b,c,y", 900, |row, _| {
        let mut own = fastrand::Rng::with_seed(row as u64 % 30);
        format!("{},{},{},{}", own.f32(), own.f32(), own.f32(), own.bool())
    });
    let easy = table("a,b,c,y", 150, |row, random| {
        let [a, b, c] = [0; 3].map(|_| (row % 3) as f64 + 0.27 * normal(random));
        format!("{a:.2},{b:.2},{c:.2},{}", ["small", "tall", "vast"][row % 3])
    });
    for rows in [easy, strong, sorted, repeated, churn(500)] {
        assert_eq!(message(&server, "", &rows, "possible_leak"), None);
    }
}

#[test]
fn a_minority_that_is_mostly_missed_is_named_with_or_without_folds() {
    let (server, rows) = (Server::start(), churn(1000));
    for query in ["", "cv=5"] {
        assert!(
            message(&server, query, &rows, "low_recall").unwrap().contains("% of class \"yes\"")
        );
    }
    for query in ["class_weight=balanced", "min_recall=0.7"] {
        assert_eq!(message(&server, query, &rows, "low_recall"), None);
    }
}

#[test]
fn a_model_of_noise_is_no_better_than_the_baseline() {
    let server = Server::start();
    let targets: [fn(f64) -> String; 3] = [
        |u| (u > 0.0).to_string(),
        |u| ["x", "y", "z"][(u + 1.5).clamp(0.0, 2.0) as usize].into(),
        |u| format!("{u:.3}"),
    ];
    for target in targets {
        let rows = with_leak(|u, v, _| format!("{v},{:.2},{}", u.sin(), target(v + u)));
        assert!(message(&server, "cv=5&features=b,c", &rows, "no_better_than_baseline").is_some());
        assert_eq!(message(&server, "cv=5", &rows, "no_better_than_baseline"), None);
    }
}

#[test]
fn rare_classes_do_not_make_a_good_model_look_like_luck() {
    let rows = table("a,y", 300, |row, random| {
        let class = if row < 6 { 2 + row / 2 } else { row % 2 };
        format!("{:.2},c{class}", (row % 2) as f64 + 0.6 * normal(random))
    });
    assert_eq!(message(&Server::start(), "cv=5", &rows, "no_better_than_baseline"), None);
}
