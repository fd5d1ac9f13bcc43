use std::io::Write;

use serde_json::{Value, json};

use crate::data::{endless, slow, street, threshold, with};
use crate::harness::{Database, Server, eventually};

on_both_databases!(
    a_queued_job_streams_its_progress_and_publishes,
    a_training_can_be_stopped_in_every_way,
    a_retry_with_the_same_key_trains_once
);

fn a_queued_job_streams_its_progress_and_publishes(database: &Database) {
    let server = Server::on(database, &[]);
    server.post("/models?wait=false", &with(&street(), json!({"y": [1, 1, 1]}))).refused(
        422,
        "one_class",
        "one class",
    );
    let accepted =
        server.send("POST /models", &[("prefer", "respond-async")], slow("m", 30).to_string());
    accepted.expect(202);
    let stream = server.call(&format!("GET {}/events", accepted.header("location"))).text();
    let events: Vec<Value> = stream
        .lines()
        .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
        .collect();
    assert!(events.iter().any(|job| job["progress"]["phase"] == "validating"
        && job["progress"]["gap"].is_number()
        && job["progress"]["tol"] == 0.001));
    let last = events.last().unwrap();
    assert_eq!(
        [&last["state"], &last["version"], &last["progress"]["machines_done"]],
        [&json!("succeeded"), &json!(1), &json!(31)]
    );
    assert_eq!(server.get("/models/m")["validation"]["rows"], 3000);
    server.call(&format!("POST {}/cancel", accepted.header("location"))).refused(
        409,
        "job_finished",
        "succeeded",
    );

    let inseparable =
        server.until_ended(&server.queue(&with(&street(), json!({"x": [[0], [2], [1]]}))));
    assert_eq!([&inseparable["state"], &inseparable["error"]["code"]], ["failed", "not_separable"]);
}

fn a_training_can_be_stopped_in_every_way(database: &Database) {
    let server = Server::on(database, &[]);
    let ends_cancelled = |job: &str| {
        assert_eq!(server.until_ended(job)["state"], "cancelled");
        eventually("the work stops", || {
            server.metric("trainings_active") == 0.0
                && server.metric("memory_reserved_bytes") == 0.0
        });
    };
    for stop in ["POST {job}/cancel", "DELETE /models/m"] {
        let job = server.queue(&endless("m"));
        server.until_solving(&job);
        assert!(server.call(&stop.replace("{job}", &job)).status < 300);
        ends_cancelled(&job);
    }

    let (mut client, body) =
        (std::net::TcpStream::connect(&server.address).unwrap(), endless("left").to_string());
    write!(
        client,
        "POST /models HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    eventually("the training shows", || {
        server.get("/jobs?model=left")["jobs"][0]["waited"] == true
    });
    let job =
        format!("/jobs/{}", server.get("/jobs?model=left")["jobs"][0]["id"].as_str().unwrap());
    server.until_solving(&job);
    drop(client);
    ends_cancelled(&job);

    server.post("/models?time_limit=0.2", &endless("m")).refused(
        422,
        "not_converged",
        "`time_limit`",
    );
    assert_eq!(server.get("/models")["models"], json!([]));
}

fn a_retry_with_the_same_key_trains_once(database: &Database) {
    let server = Server::on(database, &[]);
    let send = |key: &str, body: &Value| {
        server.send("POST /models", &[("idempotency-key", key)], body.to_string())
    };
    let models: Vec<Value> = std::thread::scope(|scope| {
        let retries: Vec<_> =
            (0..4).map(|_| scope.spawn(|| send("one", &slow("m", 3)).expect(201))).collect();
        retries.into_iter().map(|retry| retry.join().unwrap()).collect()
    });
    assert!(models.iter().all(|model| *model == models[0] && model["version"] == 1));
    send("one", &threshold("m", 1)).refused(422, "idempotency_mismatch", "different request");
    let queued = with(&threshold("q", 1), json!({"wait": false}));
    assert_eq!(send("two", &queued).expect(202)["id"], send("two", &queued).expect(202)["id"]);
}

#[test]
fn finished_jobs_expire() {
    let server = Server::with(&[("job_retention", "0.5")]);
    let job = server.queue(&street());
    eventually("the job is forgotten", || server.call(&format!("GET {job}")).status == 404);
    server.get("/models/street");
}
