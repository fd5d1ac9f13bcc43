use serde_json::{Value, json};

use crate::data::{CSV, threshold, with};
use crate::harness::{Client, Database, Server, eventually, numbers};

on_both_databases!(
    versions_are_kept_promoted_and_never_renumbered,
    lists_come_in_pages,
    text_and_large_models_are_stored_whole
);

/// The threshold of the version that answers, if one does.
pub fn served(client: &Client, path: &str) -> Option<u64> {
    let (id, query) = path.split_once('?').unwrap_or((path, ""));
    let reply = client.post(&format!("/models/{id}/predict?{query}"), &json!({"x": [0]}));
    (reply.status != 404)
        .then(|| (-numbers(&reply.expect(200)["decision_values"])[0]).round() as u64)
}

fn versions_are_kept_promoted_and_never_renumbered(database: &Database) {
    let server = Server::on(database, &[]);
    server.train(&threshold("m", 10));
    server.train(&threshold("m", 20));
    assert_eq!(server.train(&with(&threshold("m", 30), json!({"promote": false})))["live"], false);
    assert_eq!(
        ["m", "m?version=1", "m?version=3", "m?version=4"].map(|path| served(&server, path)),
        [Some(20), Some(10), Some(30), None]
    );

    assert_eq!(server.promote("m", 1).expect(200)["live"], true);
    server.promote("m", 9).refused(404, "not_found", "no version 9");
    server.call("DELETE /models/m/versions/1").refused(409, "version_is_live", "is live");
    server.call("DELETE /models/m/versions/3").expect(204);
    assert_eq!(["m", "m?version=3"].map(|path| served(&server, path)), [Some(10), None]);
    let history: Vec<Value> = server.get("/models/m/versions")["versions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|model| json!([model["version"], model["live"]]))
        .collect();
    assert_eq!(history, [json!([1, true]), json!([2, false])]);

    server.call("DELETE /models/m").expect(204);
    server.call("DELETE /models/m").expect(404);
    assert_eq!(["m", "m?version=2"].map(|path| served(&server, path)), [None, None]);
    assert_eq!(server.train(&with(&threshold("m", 40), json!({"promote": false})))["version"], 4);
    server.post("/models/m/predict", &json!({"x": [0]})).refused(
        404,
        "no_live_version",
        "?version=4",
    );
}

fn lists_come_in_pages(database: &Database) {
    let server = Server::on(database, &[]);
    ["b", "a-1", "B", "a"].iter().for_each(|id| _ = server.train(&threshold(id, 1)));
    let first = server.get("/models?limit=3");
    let second = server.get(&format!("/models?limit=3&cursor={}", first["next"].as_str().unwrap()));
    let ids: Vec<&Value> = [&first, &second]
        .iter()
        .flat_map(|page| page["models"].as_array().unwrap())
        .map(|model| &model["id"])
        .collect();
    assert!(ids == ["B", "a", "a-1", "b"] && second["next"].is_null(), "{ids:?}");
    assert_eq!(server.get("/jobs?model=B&state=succeeded")["jobs"].as_array().unwrap().len(), 1);
}

fn text_and_large_models_are_stored_whole(database: &Database) {
    let server = Server::on(database, &[]);
    let labels = json!(["nul \u{0}", "'); DROP TABLE models; --"]);
    // The scaler of so wide a model takes several pieces.
    let x = json!([{"indices": [0], "values": [50]}, {"indices": [600_000], "values": [70]}]);
    let model = server.train(&json!({"id": "wide", "x": x, "y": labels}));
    drop(server);
    let server = Server::on(database, &[]);
    assert_eq!(
        (server.get("/models/wide"), &server.predict(&model, &x)["predictions"]),
        (model, &labels)
    );
}

#[test]
fn a_version_that_would_break_callers_needs_promote() {
    let server = Server::start();
    let train = |query: &str, table: &str| {
        server.upload(&format!("/models?id=m&target=y&{query}"), CSV, table)
    };
    train("", "a,b,y\n0,1,no\n1,0,yes\n").expect(201);
    train("", "A,b,y\n0,1,no\n1,0,yes\n2,2,no\n").expect(201);
    train("", "a,c,y\n0,1,no\n1,0,yes\n").refused(409, "incompatible_version", "\"c\"");
    train("", "a,b,y\n0,1,0.5\n1,0,2.5\n").refused(409, "incompatible_version", "regression");
    assert_eq!(server.get("/jobs")["jobs"].as_array().unwrap().len(), 2);
    assert_eq!(train("promote=true", "a,c,y\n0,1,no\n1,0,yes\n").expect(201)["version"], 3);
}

#[test]
fn an_idle_model_is_unloaded_and_comes_back() {
    let server = Server::with(&[("model_idle_time", "0.1")]);
    server.train(&threshold("m", 7));
    eventually("it is unloaded", || {
        server.metric("models_loaded") == 0.0 && server.metric("memory_reserved_bytes") == 0.0
    });
    assert_eq!(served(&server, "m"), Some(7));
}
