use serde_json::json;

use crate::data::{LIBSVM, NPY, blobs, npy, street, with};
use crate::harness::Server;

#[test]
fn a_bad_training_names_its_cause_and_changes_nothing() {
    let server = Server::start();
    let model = server.train(&street());
    let many: Vec<u32> = (1..=40).collect();
    for (change, code, words) in [
        (json!({"x": [[0, 0], [2], [3, 0]]}), "ragged_rows", "row 2 has 1 values, but row 1 has 2"),
        (json!({"x": [], "y": []}), "no_rows", "no rows"),
        (json!({"x": [[], [], []]}), "no_features", "no features"),
        (json!({"x": [[0, 0], [2, null], [3, 0]]}), "not_finite", "row 2, column 2"),
        (json!({"x": [[0, 0], 2, [3, 0]]}), "invalid_rows", "row 2"),
        (json!({"x": [[0, 0], [2, 1e200], [3, 0]], "scale": "none"}), "not_finite", "too large"),
        (json!({"x": [{"indices": [1, 1], "values": [1, 2]}]}), "invalid_rows", "index 1 twice"),
        (json!({"y": [1, 1, 1]}), "one_class", "one class"),
        (json!({"y": [1, -1]}), "length_mismatch", "3 rows, but `y` has 2"),
        (json!({"y": [1, "a", 1]}), "mixed_labels", "row 2"),
        (json!({"y": null}), "missing_target", "send `y`"),
        (json!({"c": 0}), "invalid_option", "`c` must be a number above 0"),
        (json!({"c": [1, -1]}), "invalid_option", "\"-1\""),
        (json!({"kernal": "rbf"}), "unknown_option", "`kernel`"),
        (json!({"kernel": "sigmoid"}), "invalid_option", "`inf`"),
        (json!({"gamma": 1, "sigma": 1}), "invalid_option", "one of them"),
        (json!({"id": "../up"}), "invalid_option", "`id`"),
        (json!({"x": [[0, 0], [2, 0], [1, 0]]}), "not_separable", "finite `c`"),
        (json!({"sample_weight": [1, -1, 1]}), "invalid_option", "row 2"),
        (json!({"class_weight": {"7": 2}}), "invalid_option", "unknown class \"7\""),
        (json!({"cv": 4}), "invalid_option", "more than the 3 rows"),
        (json!({"kernel": "precomputed"}), "invalid_kernel", "square"),
        (
            json!({"kernel": "precomputed", "x": [[1, 0, 0], [0.5, 1, 0], [0, 0, 1]]}),
            "invalid_kernel",
            "symmetric",
        ),
        (
            json!({"kernel": "rbf", "c": many, "gamma": many}),
            "too_many_candidates",
            "1600 candidates",
        ),
        (json!({"metric": "rmse"}), "invalid_option", "accuracy"),
        (blobs(80, 40, 1.0), "ambiguous_type", "`type=c_svc`"),
    ] {
        server.post("/models", &with(&street(), change)).refused(422, code, words);
    }
    assert_eq!(server.get("/models"), json!({"models": [model], "next": null}));
}

#[test]
fn an_unreadable_body_names_its_place() {
    let server = Server::start();
    let header =
        |shape: &str| format!("{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}, }}");
    for (media_type, body, status, code, words) in [
        ("application/json", b"{\"x\": [[NaN]]}".to_vec(), 400, "invalid_json", "no NaN"),
        ("application/json", b"{\"x\": [[1e999]]}".to_vec(), 422, "invalid_rows", "row 1"),
        ("application/json", Vec::new(), 400, "empty_body", "empty"),
        (
            "application/json",
            [&b"{\"x\":"[..], &[b'['; 100_000]].concat(),
            400,
            "invalid_json",
            "not valid JSON",
        ),
        ("image/png", b"1".to_vec(), 415, "unsupported_media_type", "text/csv"),
        (LIBSVM, b"1 1:2\n\n-1 1:nan\n".to_vec(), 400, "invalid_libsvm", "line 3"),
        (
            LIBSVM,
            b"1 1:2\r\n-1 5:1 2:1\r\n".to_vec(),
            400,
            "invalid_libsvm",
            "line 2: indices must rise",
        ),
        (LIBSVM, b"1,2 1:2\n".to_vec(), 400, "invalid_libsvm", "one number as its label"),
        (
            NPY,
            npy(&header("(1000000000, 1000000000)"), &[0; 16]),
            400,
            "invalid_npy",
            "16 bytes follow",
        ),
        (NPY, npy(&header("(2, 2, 2)"), &[0; 64]), 422, "invalid_npy", "rows × columns"),
        (NPY, npy(&header("(1, 2)").replace("<f8", "|O"), &[0; 16]), 422, "invalid_npy", "dtype"),
        (NPY, b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), 400, "invalid_npy", "header claims"),
    ] {
        server.upload("/models", media_type, body).refused(status, code, words);
    }
}

#[test]
fn a_bad_prediction_names_its_cause() {
    let server = Server::start();
    server.train(&street());
    let predict = |body| server.post("/models/street/predict", &body);
    assert_eq!(
        predict(json!({"x": [[1, 2], [1, 2], [1]]})).refused(
            422,
            "wrong_width",
            "row 3 has 1 value, the model takes 2"
        )["row"],
        3
    );
    predict(json!({"x": [1, 2, 3]})).refused(422, "wrong_width", "takes 2");
    predict(json!({"x": [1, null]})).refused(422, "not_finite", "column 2");
    predict(json!({"x": [1, "two"]})).refused(422, "not_a_number", "\"two\"");
    predict(json!({"x": [1.7e308, -1.7e308]})).refused(422, "not_finite", "row 1");
    predict(json!({"x": {"a": 1, "b": 2}})).refused(422, "unnamed_features", "array of 2");
    predict(json!({"x": [1, 2], "outputs": "probabilities"})).refused(
        422,
        "invalid_option",
        "`probability=true`",
    );
    server.post("/models/street/predict?format=csv", &json!({"x": [1, 2]})).refused(
        400,
        "invalid_csv",
        "`Accept: text/csv`",
    );
    assert_eq!(
        server.upload("/models/street/predict", "text/csv", "b,a\n1,2\n").expect(200)["warnings"]
            [0]["code"],
        "header_ignored"
    );
    server.upload("/models/street/predict", LIBSVM, "0 0:1\n").refused(
        400,
        "invalid_libsvm",
        "count from 1",
    );
}

#[test]
fn the_routers_own_errors_are_json_too() {
    let server = Server::start();
    server.call("GET /nowhere").refused(404, "no_route", "/docs");
    server.call("GET /models/none").refused(404, "not_found", "\"none\"");
    server.call("GET /jobs/%00").refused(404, "not_found", "no job");
    server.call("GET /jobs/%ff").refused(400, "bad_request", "cannot be read");
    assert_eq!(
        server.post("/models/none/predict", &json!({"x": [1]})).header("connection"),
        "close"
    );
    assert_eq!(server.post("/models", &json!({"x": [1]})).header("connection"), "");
    let reply = server.call("PUT /models");
    reply.refused(405, "method_not_allowed", "PUT");
    assert!(reply.header("allow").contains("POST"));
}

#[test]
fn no_damage_to_a_request_gives_a_server_error() {
    let server = Server::start();
    let table = "id,kind,size,y\n1,a,1.5,no\n2,b,2.5,yes\n3,a,0.5,no\n4,\"b\",,yes\n";
    server.upload("/models?id=table&target=y", "text/csv", table).expect(201);
    server.train(&street());
    let export =
        |format: &str| server.call(&format!("GET /models/street/export?format={format}")).bytes;
    let tensor =
        json!({"inputs": [{"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [3, 1]}]})
            .to_string();
    let requests = [
        (
            "/models",
            "application/json",
            with(&street(), json!({"id": null, "cv": 2, "c": 10, "probability": true}))
                .to_string()
                .into_bytes(),
        ),
        ("/models?target=y", "text/csv", table.into()),
        ("/models?type=nu_svr", LIBSVM, "1 1:2 3:4\n-1 2:1\n2 1:1e3\n".into()),
        (
            "/models?target=last",
            NPY,
            npy("{'descr': '|u1', 'fortran_order': False, 'shape': (2, 2), }", &[1, 0, 2, 1]),
        ),
        ("/models/table/evaluate", "text/csv", table.into()),
        (
            "/models/table/explain",
            "application/json",
            r#"{"x": [{"kind": "a", "size": 1}, {"size": null}]}"#.into(),
        ),
        ("/models/copy/import?promote=true", "text/plain", export("libsvm")),
        ("/v2/models/street/infer", "application/json", tensor.into()),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (path, media_type, body) in requests.iter().cycle().take(1600) {
        let mut body = body.clone();
        for _ in 0..random.usize(1..4) {
            let (at, sign) =
                (random.usize(..body.len()), *random.choice(b"0019-.,;:e\"[]{} \n\xff").unwrap());
            match random.u8(..4) {
                0 => body[at] = sign,
                1 => body.insert(at, sign),
                _ => drop(body.drain(at.max(1)..body.len().min(at + random.usize(1..6)))),
            }
        }
        let reply = server.upload(path, media_type, &body);
        assert!(reply.status < 500, "{path}: {}", String::from_utf8_lossy(&body));
    }
}
