//! A version that would break callers goes live only when that is asked for.

use std::sync::Barrier;

use serde_json::{Value, json};

use crate::data::{CSV, warning_codes};
use crate::harness::{Client, Database, Server};

on_both_databases!(racing_versions_never_both_go_live, a_rollback_says_what_it_breaks);

const FIRST: &str = "a,b,y,z\n0,1,no,no\n1,0,yes,no\n2,2,no,yes\n";

fn racing_versions_never_both_go_live(database: &Database) {
    let servers = [Server::on(database, &[]), Server::on(database, &[])];
    let tables = ["a,y\n0,no\n1,yes\n", "b,y\n0,no\n1,yes\n"];
    let files = tables.map(|table| {
        servers[0].train_csv("", table);
        servers[0].call("GET /models/m/export").bytes
    });
    for round in 0..100 {
        let barrier = Barrier::new(2);
        let send = |at: usize| {
            // Every other pair races within one process.
            let client: &Client = &servers[at * (round / 2 % 2)];
            barrier.wait();
            match round % 2 {
                0 => client.upload(&format!("/models?id=r{round}&target=y"), CSV, tables[at]),
                _ => client.upload(
                    &format!("/models/r{round}/import"),
                    "application/octet-stream",
                    &files[at],
                ),
            }
        };
        let replies = std::thread::scope(|scope| {
            [0, 1].map(|at| scope.spawn(move || send(at))).map(|thread| thread.join().unwrap())
        });
        let stored: Vec<Value> = replies
            .iter()
            .filter(|reply| reply.status != 409)
            .map(|reply| reply.expect(201))
            .collect();
        let (live, others): (Vec<&Value>, Vec<&Value>) =
            stored.iter().partition(|model| model["live"] == true);
        assert_eq!(live.len(), 1, "round {round}");
        assert_eq!(servers[1].get(&format!("/models/r{round}"))["version"], live[0]["version"]);
        assert!(others.iter().all(|model| warning_codes(model).contains(&"not_promoted")));
    }
}

#[test]
fn another_meaning_is_refused_unless_promote_is_given() {
    let server = Server::start();
    let train = |query: &str, table: &str| {
        server.upload(&format!("/models?id=m&features=a,b&{query}"), CSV, table)
    };
    train("target=y", FIRST).expect(201);
    for (query, table, words) in [
        ("target=y", FIRST.replace("yes", "maybe"), "differ in \"maybe\", \"yes\""),
        ("target=y", format!("{FIRST}3,3,maybe,no\n"), "differ in \"maybe\""),
        ("target=z", FIRST.into(), "predicts \"z\""),
        ("target=y&categorical=b", FIRST.into(), "a category or text as \"b\""),
    ] {
        train(query, &table).refused(409, "incompatible_version", words);
        assert_eq!(train(&format!("{query}&promote=false"), &table).expect(201)["live"], false);
    }
    assert_eq!(train("target=Y&c=5", FIRST).expect(201)["live"], true);
    assert_eq!(train("target=z&promote=true", FIRST).expect(201)["live"], true);
}

fn a_rollback_says_what_it_breaks(database: &Database) {
    let server = Server::on(database, &[]);
    server.train_csv("ignore=z", FIRST);
    server.train_csv("ignore=z", &FIRST.replace("yes", "maybe"));
    server.train_csv("ignore=z&c=2", &FIRST.replace("yes", "maybe"));
    let versions = server.get("/models/m/versions");
    let breaks: Vec<bool> = (0..3)
        .map(|at| versions["versions"][at]["breaks"].to_string().contains("classes"))
        .collect();
    assert_eq!(breaks, [true, false, false]);
    assert!(server.promote("m", 2).expect(200).get("breaks").is_none());
    let model = server.promote("m", 1).expect(200);
    assert_eq!(
        (&model["live"], &model["breaks"]),
        (&json!(true), &versions["versions"][0]["breaks"])
    );
    assert!(warning_codes(&model).contains(&"breaks_callers"));
}
