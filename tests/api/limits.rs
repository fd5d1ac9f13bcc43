use std::io::{Read, Write};

use serde_json::json;

use crate::data::{CSV, LIBSVM, blobs, endless, gzip, street, threshold};
use crate::harness::Server;

#[test]
fn input_past_a_limit_is_refused_with_the_setting() {
    let server = Server::with(&[
        ("max_body", "100kB"),
        ("max_rows", "50"),
        ("max_classes", "3"),
        ("max_features", "20"),
    ]);
    server.upload("/models", CSV, vec![b'1'; 30_000_000]).refused(413, "too_large", "`max_body`");
    server
        .send("POST /models", &[("content-encoding", "gzip")], gzip(&vec![b' '; 5_000_000]))
        .refused(413, "too_large", "after decompression");
    server.post("/models", &blobs(51, 2, 1.0)).refused(413, "too_many_rows", "`max_rows`");
    server.post("/models", &blobs(40, 4, 1.0)).refused(422, "too_many_classes", "`max_classes`");
    server.upload("/models", LIBSVM, "1 2000000000:1\n0 1:1\n").refused(
        422,
        "too_many_features",
        "`max_features`",
    );
    let one_hot: String = (0..30).map(|row| format!("c{row},{}\n", row % 2)).collect();
    server.upload("/models?target=2&categorical=1", CSV, one_hot).refused(
        422,
        "too_many_features",
        "30 features",
    );
}

#[test]
fn the_memory_budget_refuses_what_does_not_fit_and_unloads_to_make_room() {
    let server = Server::with(&[("memory_limit", "8MiB")]);
    server.upload("/models", CSV, vec![b'1'; 9 << 20]).refused(413, "too_large", "`memory_limit`");
    let wide = |id: u32| json!({"id": id, "x": [{"indices": [0], "values": [1]}, {"indices": [20_000], "values": [1]}], "y": [0, 1]});
    let models: Vec<_> = (0..12).map(|id| server.train(&wide(id))).collect();
    assert!(server.metric("models_loaded") < 12.0);
    models.iter().for_each(|model| {
        assert_eq!(server.predict(model, &wide(0)["x"])["predictions"], json!([0, 1]))
    });
}

#[test]
fn a_full_queue_says_to_retry() {
    let server = Server::with(&[("max_trainings", "1"), ("max_queue", "1")]);
    server.train(&threshold("m", 1));
    server.until_solving(&server.queue(&endless("first")));
    let second = server.queue(&street());
    server.post("/models?wait=false", &street()).refused(429, "queue_full", "`max_queue`");
    assert_eq!(server.get(&second)["state"], "queued");
    server.predict(&json!({"id": "m"}), &json!([0]));
}

#[test]
fn a_slow_client_is_cut_off() {
    let server = Server::with(&[("body_timeout", "0.2"), ("header_timeout", "0.2")]);
    let answer_to = |request: &str| {
        let (mut client, mut answer) =
            (std::net::TcpStream::connect(&server.address).unwrap(), String::new());
        client.write_all(request.as_bytes()).unwrap();
        client.read_to_string(&mut answer).unwrap();
        answer
    };
    assert!(
        answer_to("POST /models HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99\r\n\r\n{")
            .starts_with("HTTP/1.1 408")
    );
    assert_eq!(answer_to("POST /models HTTP/1.1\r\nhost: loc"), "");
}
