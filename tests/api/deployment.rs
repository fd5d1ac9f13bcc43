//! Settings as platforms give them, what proxies and browsers need, and the log.

use std::process::Command;

use serde_json::{Value, json};

use crate::data::{street, threshold};
use crate::harness::{BINARY, Database, Server, eventually, refusal};

#[test]
fn a_syntax_error_names_its_line_and_not_the_secret_on_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("settings.toml");
    for line in [
        "api_key = hunter2",
        "database_url = \"postgres://me:hunter2@host/db",
        "api_key = 'hunter2' x",
    ] {
        std::fs::write(&file, format!("threads = 1\n{line}\n")).unwrap();
        let said = refusal(&["--config", file.to_str().unwrap()]);
        assert!(said.contains("line 2") && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_key_that_ends_in_a_newline_matches() {
    let server = Server::with(&[("api_key", "from-a-file\n")]);
    server.send("GET /models", &[("authorization", "Bearer from-a-file")], "").expect(200);
    server.call("GET /models").expect(401);
}

#[test]
fn in_the_image_port_sets_a_default_that_a_file_beats() {
    assert!(include_str!("../../Dockerfile").contains("\nENV WIDELANE_IN_IMAGE=1\n"));
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let is_healthy = |port: &str, file: &str| {
        std::fs::write(folder.path().join("settings.toml"), file).unwrap();
        let mut command = Command::new(BINARY);
        command
            .current_dir(&folder)
            .args(["health", "--config", "settings.toml"])
            .envs([("WIDELANE_IN_IMAGE", "1"), ("PORT", port)]);
        command.output().unwrap().status.success()
    };
    assert!(is_healthy(server.address.rsplit(':').next().unwrap(), ""));
    assert!(is_healthy("0", &format!("listen = '{}'", server.address)) && !is_healthy("0", ""));
}

/// In a mount namespace of its own, the process is shown the files that a systemd unit would have.
#[test]
#[ignore = "needs to mount a file system"]
fn the_memory_limit_follows_a_mounted_cgroup_of_the_process() {
    let (database, folder) = (Database::sqlite(), tempfile::tempdir().unwrap());
    let script = r#"mkdir -p tree/slice/unit && cd tree && touch cgroup.controllers && for group in slice slice/unit; do
            echo max > $group/memory.max; echo 0 > $group/memory.current; echo 'anon 0' > $group/memory.stat
        done
        echo 400000000 > slice/unit/memory.max
        echo 0::/slice/unit > ../cgroup && echo "1 0 0:1 / $PWD rw - cgroup2 cgroup2 rw" > ../mountinfo
        for file in cgroup mountinfo; do mount --bind ../$file /proc/$$/$file; done
        exec "$0""#;
    let mut command = Command::new("unshare");
    command.current_dir(&folder).args(["--mount", "sh", "-ec", script, BINARY]);
    assert_eq!(Server::spawn(command, &database, &[]).metric("memory_limit_bytes"), 3e8);
}

#[test]
fn headers_say_what_clients_need() {
    let server = Server::with(&[("cors_origins", "https://app.example")]);
    server.train(&street());
    for (accept, expected) in [
        ("text/csv;q=0, application/json", "application/json"),
        ("text/csv; q=0", "application/json"),
        ("application/json;q=0.5, TEXT/CSV", "text/csv"),
        ("text/csv, application/json", "text/csv"),
        ("*/*", "application/json"),
    ] {
        let reply = server.send(
            "POST /models/street/predict",
            &[("accept", accept), ("origin", "https://app.example")],
            "{\"x\": [1, 2]}",
        );
        assert!(reply.header("content-type").starts_with(expected), "{accept}");
        assert!(reply.header("access-control-expose-headers").contains("widelane-warnings"));
    }
    let wrong = server.call("PUT /models/street");
    wrong.refused(405, "method_not_allowed", "it takes GET, DELETE");
    assert!(wrong.header("allow").contains("DELETE"));
}

#[test]
fn v2_lists_every_version_and_only_what_it_can_do() {
    let server = Server::start();
    (1..=3).for_each(|version| _ = server.train(&threshold("m", version)));
    server.call("DELETE /models/m/versions/2").expect(204);
    assert_eq!(server.get("/v2/models/m")["versions"], json!(["1", "3"]));
    assert_eq!(server.get("/v2/")["extensions"], json!(["binary_tensor_data"]));
}

#[test]
fn a_request_and_its_job_carry_the_callers_trace_in_the_log() {
    let (database, trace) = (Database::sqlite(), "4bf92f3577b34da6a3ce929d0e0e4736");
    let (api, worker) =
        (Server::on(&database, &[("role", "api")]), Server::on(&database, &[("role", "worker")]));
    let parent = format!("00-{trace}-00f067aa0ba902b7-01");
    let headers = [("traceparent", parent.as_str()), ("x-request-id", "mine")];
    let job = api.send("POST /models?wait=false", &headers, street().to_string()).expect(202);
    api.send("POST /models/absent/predict", &headers, "").expect(404);
    api.send("GET /nowhere", &[("traceparent", "00-0-0-00")], "").expect(404);
    let span = |server: &Server, words: &str| {
        eventually(words, || server.log().contains(words));
        serde_json::from_str::<Value>(
            server.log().lines().find(|line| line.contains(words)).unwrap(),
        )
        .unwrap()["span"]
            .take()
    };
    let of_job = span(&worker, "training succeeded");
    assert_eq!(of_job["job"], job["id"]);
    for span in [of_job, span(&api, "training accepted"), span(&api, "/models/absent")] {
        assert_eq!(
            [&span["request_id"], &span["trace_id"], &span["parent_id"]],
            ["mine", trace, "00f067aa0ba902b7"]
        );
    }
    assert!(span(&api, "/nowhere")["trace_id"].is_null());
}
