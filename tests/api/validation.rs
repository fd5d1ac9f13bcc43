//! Folds that fit the data: by group and in order.

use serde_json::Value;

use crate::data::{CSV, churn, normal, table, warning_codes};
use crate::harness::{Server, assert_close, numbers};

/// Eight near-copies of each of 100 people, whose labels are random.
fn near_copies() -> String {
    table("person,a,b,c,d,y", 800, |row, random| {
        let mut own = fastrand::Rng::with_seed(row as u64 % 100 + 1);
        let cells = [0; 4].map(|_| format!("{:.3}", normal(&mut own) + 0.02 * normal(random)));
        format!("{}{},{},{}", ["p", "P"][row / 100 % 2], row % 100, cells.join(","), own.bool())
    })
}

fn score(model: &Value, metric: &str) -> f64 {
    model["validation"][metric].as_f64().unwrap()
}

#[test]
fn near_copies_in_one_group_cannot_vouch_for_each_other() {
    let (server, rows) = (Server::start(), near_copies());
    assert!(score(&server.train_csv("ignore=person&gamma=5&cv=5", &rows), "accuracy") > 0.95);
    for options in ["gamma=5", "search=auto"] {
        let model = server.train_csv(&format!("group=person&{options}"), &rows);
        assert_close(&model["validation"]["accuracy"], &[0.5], 0.13);
        assert!(warning_codes(&model).contains(&"no_better_than_baseline"));
        assert_eq!(
            (&model["columns"][0]["used"], &model["params"]["group"]),
            (&false.into(), &"person".into())
        );
    }
    server.train_csv("group=person&gamma=5&probability=true", &rows);
    let probabilities = numbers(&server.predict_csv(&rows).expect(200)["probabilities"]);
    assert!(probabilities.iter().all(|probability| (0.15..0.85).contains(probability)));
    assert!(
        server.train_csv("group=person&gamma=5&min_recall=0.9", &rows)["threshold"]["precision"]
            .as_f64()
            < Some(0.7)
    );
}

#[test]
fn each_fold_in_order_learns_only_from_earlier_rows() {
    let server = Server::start();
    let line = |day: usize| {
        format!(
            "2026-{:02}-{:02},{},{}.5\n",
            day / 20 + 1,
            day % 20 + 1,
            day * 7 % 11,
            day * 7 % 11 + day / 4
        )
    };
    let days = |days: &mut dyn Iterator<Item = usize>| {
        format!("day,a,y\n{}", days.map(line).collect::<String>())
    };
    let options = "features=a&scale=standard&tol=1e-8&type=epsilon_svr";
    let model = server.train_csv(
        &format!("order_by=day&cv=3&metric=mae&{options}"),
        &days(&mut (0..80).map(|at| at * 37 % 80)),
    );
    let by_hand = [20, 40, 60].map(|known| {
        server.train_csv(options, &days(&mut (0..known)));
        server.upload("/models/m/evaluate", CSV, days(&mut (known..known + 20))).expect(200)["mae"]
            .as_f64()
            .unwrap()
    });
    assert_close(&model["validation"]["folds"], &by_hand, 1e-5);
    assert_eq!(model["validation"]["rows"], 60);
}

#[test]
fn groups_and_an_order_can_both_be_kept() {
    let server = Server::start();
    let rows: String = near_copies()
        .lines()
        .enumerate()
        .map(|(at, line)| format!("{},{line}\n", if at == 0 { "t".into() } else { at.to_string() }))
        .collect();
    let model =
        server.train_csv("group=person&order_by=t&ignore=t&gamma=5&probability=true", &rows);
    assert_close(&model["validation"]["accuracy"], &[0.5], 0.17);
    assert_eq!(numbers(&model["validation"]["folds"]).len(), 5);
}

#[test]
fn validation_has_each_folds_score_and_a_baseline() {
    let (server, rows) = (Server::start(), churn(500));
    let validation = &server.train_csv("cv=4", &rows)["validation"];
    let folds = numbers(&validation["folds"]);
    assert_close(&validation["accuracy"], &[folds.iter().sum::<f64>() / 4.0], 1e-9);
    assert_close(&validation["baseline"], &[rows.matches(",no").count() as f64 / 500.0], 1e-9);
    assert_eq!(server.train_csv("cv=4&metric=auc", &rows)["validation"]["baseline"], 0.5);
    let regression = server.upload("/models?target=a&cv=3", CSV, &rows).expect(201);
    assert_close(&regression["validation"]["baseline"], &[0.0], 1e-9);
}

#[test]
fn folds_that_cannot_be_filled_are_refused() {
    let server = Server::start();
    let rows = table("site,t,note,a,y", 40, |row, _| {
        format!(
            "s{},{},{},{row}.5,{}",
            row % 3,
            if row == 7 { String::new() } else { row.to_string() },
            row % 4,
            row % 2
        )
    });
    let train = |query: &str| server.upload(&format!("/models?target=y&{query}"), CSV, &rows);
    train("group=site").refused(
        422,
        "invalid_option",
        "has 3 groups, which is fewer than the 5 folds",
    );
    train("group=site&cv=3&probability=true").expect(201);
    train("group=sight").refused(422, "unknown_column", "`group`");
    train("group=y").refused(422, "invalid_option", "cannot be the target");
    train("order_by=note").refused(422, "invalid_option", "values: 4, where 5 folds need 6");
    train("order_by=note&cv=3").expect(201);
    assert_eq!(train("order_by=t").refused(422, "missing_time", "`order_by`")["line"], 9);
    assert_eq!(train("order_by=site").expect(422)["field"], "order_by");
}

#[test]
fn a_class_that_its_fold_never_learnt_from_is_not_found_by_luck() {
    let server = Server::start();
    let rows = table("g,t,a,y", 120, |row, random| {
        format!("g{},{row},{:.2},{}", row / 10, normal(random), row / 10 == 7)
    });
    for query in [
        "group=g&ignore=t",
        "group=g&ignore=t&search=auto&metric=auc",
        "order_by=t&ignore=g,t&cv=2",
    ] {
        let model = server.train_csv(query, &rows);
        assert!(
            score(&model, "auc") < 0.55
                && warning_codes(&model).contains(&"no_better_than_baseline"),
            "{query}"
        );
    }
    server.upload("/models?target=y&group=g&min_recall=0.8", CSV, &rows).refused(
        422,
        "unreachable",
        "only one group",
    );
    let model =
        server.train_csv("order_by=t&ignore=g,t&cv=2&probability=true&min_recall=0.8", &rows);
    assert!(
        model["threshold"]["value"].as_f64() > Some(0.0)
            && model["threshold"]["precision"].as_f64() < Some(0.2)
    );
}
