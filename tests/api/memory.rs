//! Real memory, on an awkward input for each route.

use serde_json::{Value, json};

use crate::data::{CSV, LIBSVM, normal, table};
use crate::harness::{Server, eventually};

const LIMIT_MIB: f64 = 256.0;

fn start() -> Server {
    Server::with(&[("memory_limit", "256MiB")])
}

/// Every route that reads the model `m` must answer or refuse for good, and stay near the limit.
/// The result has those that refused for want of memory.
fn try_every_route(
    server: &Server,
    media_type: &str,
    rows: &str,
    few_rows: &str,
) -> Vec<&'static str> {
    let routes = [
        "POST /models/m/predict",
        "POST /models/m/evaluate",
        "POST /models/m/explain",
        "POST /tables/describe?type=c_svc",
        "GET /models",
        "GET /models/m",
        "GET /models/m/versions?limit=1000",
        "GET /v2/models/m",
        "GET /jobs",
        "GET /models/m/importance",
        "GET /models/m/solution",
        "GET /models/m/plot.svg",
        "GET /models/m/export",
        "GET /models/m/export?format=libsvm",
        "GET /models/m/export?format=onnx",
    ];
    let is_refused = |route: &&str| {
        let body = if route.starts_with("GET") {
            ""
        } else if route.ends_with("explain") {
            few_rows
        } else {
            rows
        };
        let mut reply = server.send(route, &[("content-type", media_type)], body);
        if *route == "GET /models/m/export" && reply.status == 200 {
            reply = server.upload("/models/copy/import", "application/octet-stream", reply.bytes);
            server.call("DELETE /models/copy");
        }
        let cannot_export = reply.status == 422 && route.contains("export");
        assert!(
            [200, 201, 413].contains(&reply.status) || cannot_export,
            "{route}: {} {}",
            reply.status,
            reply.text()
        );
        assert!(
            server.memory("VmHWM") <= 1.25 * LIMIT_MIB,
            "{route}: {} MiB",
            server.memory("VmHWM")
        );
        reply.status == 413
    };
    routes.into_iter().filter(is_refused).collect()
}

fn first_lines(rows: &str, count: usize) -> String {
    rows.split_inclusive('\n').take(count).collect()
}

#[test]
fn many_classes() {
    let server = start();
    let rows = table("a,b,y", 2800, |row, random| {
        format!(
            "{:.2},{:.2},{}",
            (row % 700 / 30) as f64 + 0.2 * normal(random),
            (row % 700 % 30) as f64 + 0.2 * normal(random),
            row % 700
        )
    });
    let centres: Vec<[usize; 2]> =
        (0..700).step_by(37).map(|class| [class / 30, class % 30]).collect();
    server.train_csv("type=c_svc&gamma=1&scale=none&c=10", &rows);
    assert_eq!(
        server.predict(&json!({"id": "m"}), &json!(centres))["predictions"],
        json!((0..700).step_by(37).collect::<Vec<_>>())
    );
    let refused = try_every_route(&server, CSV, &first_lines(&rows, 30), &first_lines(&rows, 3));
    assert!(
        !refused.iter().any(|route| route.starts_with("POST")
            || route.contains("plot")
            || route.contains("onnx")),
        "{refused:?}"
    );
}

#[test]
fn long_labels() {
    let server = start();
    let label = |row: usize| format!("{}{}", row % 5, "label ".repeat(1000));
    let rows = table("a,y", 100, |row, random| {
        format!("{:.2},{}", (row % 5) as f64 + normal(random), label(row))
    });
    server.train_csv("", &rows);
    let many = table("a", 3000, |_, random| format!("{:.2}", normal(random)));
    assert_eq!(try_every_route(&server, CSV, &rows, &many), ["POST /models/m/explain"]);
    server.upload("/models/m/predict", CSV, format!("a\n{}", "1\n".repeat(60_000))).expect(413);
    assert!(server.memory("VmHWM") <= 1.25 * LIMIT_MIB);
}

#[test]
fn long_text() {
    let server = start();
    let rows = table("text,y", 60, |row, random| {
        let words: Vec<String> =
            (0..800).map(|_| (0..4).map(|_| random.lowercase()).collect()).collect();
        format!("{},{}", words.join(" "), row % 3)
    });
    server.train_csv("", &rows);
    try_every_route(&server, CSV, &rows, &first_lines(&rows, 6));
    let reply = server.upload(
        "/models?target=y",
        CSV,
        rows.replace('a', "é").replace('b', "b x").repeat(40).replace("\ntext,y", ""),
    );
    assert!([201, 413].contains(&reply.status) && server.memory("VmHWM") <= 1.25 * LIMIT_MIB);
}

#[test]
fn wide_sparse_rows_of_many_classes() {
    let server = start();
    let line = |row: usize| {
        format!("{} {}:1 {}:1 {}:1\n", row % 60, row % 60 + 1, 100 + row, 50_000 + row % 7)
    };
    let rows: String = (0..600).map(line).collect();
    server.upload("/models?id=m&kernel=linear&type=c_svc", LIBSVM, &rows).expect(201);
    let refused = try_every_route(&server, LIBSVM, &rows, &first_lines(&rows, 100));
    assert!(!refused.iter().any(|route| route.starts_with("POST")), "{refused:?}");
}

#[test]
fn many_versions_of_many_columns() {
    let server = start();
    let header: Vec<String> =
        (0..3000).map(|at| format!("{at} {}", "column ".repeat(30))).collect();
    let rows = table(&format!("{},y", header.join(",")), 4, |row, _| {
        format!("{}{}", format!("{row}.5,").repeat(3000), row % 2)
    });
    server.train_csv("", &rows);
    let file = server.call("GET /models/m/export").bytes;
    (1..60).for_each(|_| {
        _ = server.upload("/models/m/import", "application/octet-stream", &file).expect(201)
    });
    assert_eq!(try_every_route(&server, CSV, &rows, &rows), [""; 0]);
    assert!(server.get("/models/m/versions")["next"].is_string());
    let (mut listed, mut cursor) = (0, Some(String::new()));
    while let Some(from) = cursor {
        let page = server.get(&format!("/models/m/versions?cursor={from}"));
        (listed, cursor) = (
            listed + page["versions"].as_array().unwrap().len(),
            page["next"].as_str().map(Into::into),
        );
    }
    assert!(
        listed == 60 && server.memory("VmHWM") <= 1.25 * LIMIT_MIB,
        "{listed} in {} MiB",
        server.memory("VmHWM")
    );
}

#[test]
fn records_that_each_have_a_key_of_their_own() {
    let server = start();
    let records: Vec<Value> =
        (0..10_000).map(|row| json!({"a": row % 7, format!("key{row}"): 1})).collect();
    let y: Vec<usize> = (0..10_000).map(|row| row % 7 / 4).collect();
    let model = server.train(&json!({"x": records, "y": y, "kernel": "linear"}));
    assert!(model["warnings"].to_string().contains("10000 keys are each in only one record"));
    assert_eq!(server.predict(&model, &json!(records))["predictions"], json!(y));
    let paired: Vec<Value> =
        (0..10_000).map(|row| json!({"a": row % 7, format!("key{}", row / 2): 1})).collect();
    server.post("/models", &json!({"x": paired, "y": y})).refused(
        422,
        "too_many_keys",
        "sparse rows",
    );
    assert_eq!(server.predict(&model, &json!(paired))["predictions"], json!(y));
    assert!(server.memory("VmHWM") < 0.5 * LIMIT_MIB, "{} MiB", server.memory("VmHWM"));
}

#[test]
fn memory_goes_back_once_the_server_is_idle() {
    let server = Server::start();
    server.train_csv("", "a,b,y\n0,0,0\n1,1,1\n");
    let idle = server.memory("VmRSS");
    server
        .upload(
            "/models/m/predict",
            CSV,
            format!("a,b\n{}", format!("0.5,0.{:060}\n", 1).repeat(800_000)),
        )
        .expect(200);
    server.call("DELETE /models/m").expect(204);
    assert!(server.memory("VmHWM") > idle + 100.0);
    eventually("it is returned", || server.memory("VmRSS") < idle + 25.0);
}
