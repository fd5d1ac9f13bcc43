//! One client cannot hurt another.

use std::io::{Read, Write};
use std::time::Duration;

use serde_json::json;

use crate::data::{CSV, blobs, gzip, street, threshold, with};
use crate::harness::{Database, Server, eventually};

on_both_databases!(an_accepted_job_waits_for_memory_without_spending_attempts);

const MIB: usize = 1 << 20;

#[test]
fn a_stalled_upload_holds_only_what_it_has_sent_and_no_place_in_the_queue() {
    let server = Server::with(&[("memory_limit", "64MiB"), ("max_queue", "2")]);
    let model = server.train(&street());
    let _stalled: Vec<_> =
        (0..104).map(|at| server.stall_upload(if at == 0 { 60 * MIB } else { 1000 }, 4)).collect();
    server.train(&threshold("waited", 1));
    assert_eq!(server.until_ended(&server.queue(&threshold("queued", 1)))["state"], "succeeded");
    server.predict(&model, &json!([3, 1]));
    assert!(server.metric("memory_reserved_bytes") < 1e6 && server.metric("models_loaded") == 3.0);
}

#[test]
fn large_work_is_told_to_retry_and_evicts_no_model_in_use() {
    let server = Server::with(&[("memory_limit", "16MiB")]);
    let wide = |id: &str| json!({"id": id, "x": [{"indices": [0], "values": [1]}, {"indices": [60_000], "values": [1]}], "y": [0, 1]});
    let (used, _unused) = (server.train(&wide("used")), server.train(&wide("unused")));
    let ask = || server.predict(&used, &wide("")["x"]);
    ask();
    let holder = server.stall_upload(13 * MIB, 12 * MIB);
    eventually("the body is reserved", || {
        server.metric("models_loaded") == 1.0 && server.metric("memory_reserved_bytes") > 14e6
    });
    let rows = format!("a,y\n{}", format!("1,0{:2000}\n2,1\n", "").repeat(1500));
    let refused = server.upload("/models?target=y", CSV, &rows);
    refused.refused(503, "memory_full", "retry");
    assert_eq!((refused.header("retry-after"), server.metric("models_loaded")), ("2", 1.0));
    ask();
    drop(holder);
    eventually("a retry succeeds", || server.upload("/models?target=y", CSV, &rows).status == 201);
}

#[test]
fn models_in_use_that_fill_the_memory_still_answer() {
    let server = Server::with(&[("memory_limit", "256KiB")]);
    for id in 0..70 {
        let model = server.post("/models", &threshold(&format!("m{id}"), 1));
        if model.status == 201 {
            server.predict(&model.expect(201), &json!([0]));
        }
    }
    let loaded = server.metric("models_loaded");
    server.predict(&json!({"id": "m0"}), &json!(vec![[0]; 4000]));
    assert!(server.metric("models_loaded") < loaded);
}

#[test]
fn work_that_cannot_fit_even_alone_is_a_413_that_evicts_nothing() {
    let server = Server::with(&[("memory_limit", "16MiB")]);
    server.train(&street());
    // No one step of this is over the limit, and together they are.
    let rows = "0.25,0.5,0.75,1,0\n1,0.75,0.5,0.25,1\n".repeat(30_000);
    server.upload("/models?target=last&kernel=linear", CSV, rows).refused(
        413,
        "too_large",
        "`memory_limit`",
    );
    assert_eq!(server.metric("models_loaded"), 1.0);
}

fn an_accepted_job_waits_for_memory_without_spending_attempts(database: &Database) {
    let worker = Server::on(database, &[("memory_limit", "16MiB"), ("job_lease", "2")]);
    let holder = worker.stall_upload(15 * MIB + 1, 15 * MIB);
    eventually("the body is reserved", || worker.metric("memory_reserved_bytes") >= 15.7e6);
    let job = Server::on(database, &[("role", "api")])
        .queue(&with(&blobs(12_000, 2, 0.2), json!({"kernel": "linear"})));
    eventually("it has waited often", || worker.log().matches("waiting for memory").count() > 3);
    drop(holder);
    let job = worker.until_ended(&job);
    assert_eq!([&job["state"], &job["attempts"]], [&json!("succeeded"), &json!(1)]);
}

#[test]
fn small_work_passes_large_work_that_fills_every_lane() {
    let server = Server::start();
    server.train(&street());
    let data = with(&blobs(3000, 2, 4.0), json!({"id": "large"}));
    server.train(&data);
    // Explaining these takes minutes, and stops when their clients leave.
    let rows = "0.5,0.5\n".repeat(200_000);
    let head = format!(
        "POST /models/large/explain HTTP/1.1\r\nhost: localhost\r\ncontent-type: text/csv\r\ncontent-length: {}\r\n\r\n",
        rows.len()
    );
    let before = server.metric("memory_reserved_bytes");
    let large: Vec<_> = (0..10).map(|_| server.stall((head.clone() + &rows).as_bytes())).collect();
    eventually("they are under way", || server.metric("memory_reserved_bytes") > before + 5e7);
    let row = json!({"x": [3, 1]});
    server.post("/models/street/explain", &row).expect(200);
    server
        .send(
            "POST /models/street/predict",
            &[("content-encoding", "gzip")],
            gzip(row.to_string().as_bytes()),
        )
        .expect(200);
    server.get("/models/street/solution");
    server.train(&threshold("small", 1));
    assert_eq!(
        server.metric("http_request_duration_seconds_count{route=\"/models/{id}/explain\"}"),
        1.0
    );
    drop(large);
    eventually("they stop", || server.metric("memory_reserved_bytes") < before + 1e6);
}

#[test]
fn a_small_body_that_unpacks_to_a_large_one_is_still_answered() {
    let server = Server::start();
    server.train(&street());
    let headers = [("content-encoding", "gzip"), ("content-type", CSV)];
    let answer = server.send(
        "POST /models/street/predict?outputs=predictions",
        &headers,
        gzip("3,1\n".repeat(400_000).as_bytes()),
    );
    assert_eq!(answer.expect(200)["predictions"].as_array().unwrap().len(), 400_000);
}

#[test]
fn silent_connections_do_not_use_up_the_open_files() {
    for limit in ["ulimit -S -n 64", "ulimit -n 64"] {
        let database = Database::sqlite();
        let server = Server::after(limit, &database, &[("header_timeout", "100000")]);
        let _silent: Vec<_> = (0..100).map(|_| server.stall(b"")).collect();
        server.get("/health");
        assert_eq!(server.log().contains("cannot accept"), !limit.contains("-S"));
    }
}

#[test]
fn an_idle_connection_outlasts_the_time_for_headers() {
    let health = "GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n";
    let answers = |settings: &[(&str, &str)], then: &str| {
        let (server, mut answers) = (Server::with(settings), String::new());
        let mut client = server.stall(health.as_bytes());
        std::thread::sleep(Duration::from_secs(2));
        _ = client.write_all(then.as_bytes());
        _ = client.read_to_string(&mut answers);
        answers.matches("200 OK").count()
    };
    let quick = ("header_timeout", "0.5");
    assert_eq!(
        answers(
            &[quick],
            &format!(
                "{health}GET /health HTTP/1.1\r\nconnection: close\r\nhost: localhost\r\n\r\n"
            )
        ),
        3
    );
    assert_eq!(answers(&[quick], "GET /hea"), 1);
    assert_eq!(answers(&[quick, ("idle_timeout", "0.5")], ""), 1);
}
