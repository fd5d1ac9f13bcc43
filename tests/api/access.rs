use std::process::Command;

use crate::data::street;
use crate::harness::{BINARY, Server, eventually};

#[test]
fn each_key_reaches_its_own_routes_and_is_never_logged() {
    let server = Server::with(&[
        ("api_key", "0042"),
        ("predict_key", "second-secret"),
        ("log_level", "debug"),
    ]);
    let status = |route: &str, key: &str, body: &str| {
        server
            .send(
                route,
                &[("authorization", &format!("Bearer {key}")), ("x-request-id", "trace-me")],
                body,
            )
            .status
    };
    assert_eq!(
        ["", "42", "second-secret", "0042"].map(|key| status(
            "POST /models",
            key,
            &street().to_string()
        )),
        [401, 401, 403, 201]
    );
    assert_eq!(
        ["", "second-secret", "0042"].map(|key| status(
            "POST /models/street/predict",
            key,
            "{\"x\": [1, 2]}"
        )),
        [401, 200, 200]
    );
    assert_eq!(status("GET /v2/models/street", "second-secret", ""), 200);
    for route in [
        "GET /models/street/solution",
        "POST /models/street/explain",
        "GET /models/street/plot.svg",
        "GET /models/street/export",
        "GET /metrics",
        "GET /jobs",
    ] {
        assert_eq!(status(route, "second-secret", ""), 403, "{route}");
    }
    assert_eq!(
        ["/health", "/ready", "/", "/docs/"].map(|path| status(&format!("GET {path}"), "", "")),
        [200; 4]
    );
    eventually("the requests are logged", || server.log().contains("/docs/"));
    let log = server.log();
    assert!(
        log.contains("\"request_id\":\"trace-me\"")
            && !log.contains("second-secret")
            && !log.contains("Bearer")
    );
}

#[test]
fn without_a_key_a_web_page_cannot_drive_the_service() {
    let server = Server::with(&[("cors_origins", "https://app.example")]);
    let train =
        |headers: &[(&str, &str)]| server.send("POST /models", headers, street().to_string());
    train(&[("origin", "https://evil.example")]).refused(403, "cross_site", "`cors_origins`");
    train(&[("origin", "null")]).expect(403);
    train(&[("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")]).expect(403);
    server.send("GET /models", &[("host", "evil.example")], "").refused(
        403,
        "foreign_host",
        "--api-key",
    );
    train(&[("origin", &format!("http://{}", server.address))]).expect(201);
    let allowed = train(&[("origin", "https://app.example"), ("sec-fetch-site", "cross-site")]);
    assert_eq!(
        (allowed.status, allowed.header("access-control-allow-origin")),
        (201, "https://app.example")
    );
    assert_eq!(
        server
            .send("GET /models", &[("origin", "https://evil.example")], "")
            .header("access-control-allow-origin"),
        ""
    );
}

#[test]
fn unsafe_or_unknown_settings_stop_the_start() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("typo.toml"), "max_row = 5").unwrap();
    for (arguments, words) in [
        (["--listen", "0.0.0.0:0"], "docker run"),
        (["--predict-key", "k"], "API key"),
        (["--config", "typo.toml"], "max_row"),
        (["--memory-limit", "lots"], "2GiB"),
    ] {
        let output = Command::new(BINARY).current_dir(&folder).args(arguments).output().unwrap();
        assert!(
            !output.status.success() && String::from_utf8_lossy(&output.stderr).contains(words),
            "{output:?}"
        );
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let database = crate::harness::Database::sqlite();
    let file = database.path().join("settings.toml");
    std::fs::write(&file, "memory_limit = '1GiB'\nmax_rows = 1\nmax_features = 1").unwrap();
    let mut command = Command::new(BINARY);
    command.args(["serve", "--memory-limit", "3GB", "--config"]).arg(file);
    let server = Server::spawn(
        command,
        &database,
        &[("memory_limit", "2GB"), ("max_rows", "9"), ("port", "set by Kubernetes")],
    );
    assert_eq!(server.metric("memory_limit_bytes"), 3e9);
    server.post("/models", &street()).refused(422, "too_many_features", "the limit is 1");

    let is_healthy = |address: &str| {
        Command::new(BINARY)
            .args(["health", "--listen", address])
            .output()
            .unwrap()
            .status
            .success()
    };
    let address = server.address.clone();
    assert!(is_healthy(&address));
    assert_eq!(
        server.metric("http_requests_total{route=\"/models\",method=\"POST\",status=\"422\"}"),
        1.0
    );
    drop(server);
    assert!(!is_healthy(&address));
}
