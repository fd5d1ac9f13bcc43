use serde_json::{Value, json};

use crate::data::{CSV, LIBSVM, NPY, blobs, gzip, npy, sparse, with};
use crate::harness::{Server, assert_close, numbers};

#[test]
fn the_same_rows_give_the_same_model_in_every_format() {
    let (server, data) = (Server::start(), blobs(260, 3, 1.0));
    let rows: Vec<[f64; 3]> = numbers(&data["x"])
        .chunks(2)
        .zip(numbers(&data["y"]))
        .map(|(x, y)| [40.0 * x[0], x[1].max(0.0), y])
        .collect();
    let x = json!(rows.iter().map(|row| &row[..2]).collect::<Vec<_>>());
    let lines = |line: &dyn Fn(&[f64; 3]) -> String| {
        rows.iter().map(|row| line(row) + "\n").collect::<String>()
    };
    let csv = format!("a,b,y\n{}", lines(&|[a, b, y]| format!("{a},{b},{y}")));
    let records: Vec<Value> =
        rows.iter().map(|[a, b, y]| json!({"a": a, "b": b, "y": y})).collect();
    let by_rows: Vec<u8> =
        rows.iter().flatten().flat_map(|&value| (value as f32).to_le_bytes()).collect();
    let by_columns: Vec<u8> =
        (0..3).flat_map(|at| rows.iter().flat_map(move |row| row[at].to_be_bytes())).collect();
    let form = format!(
        "--B\r\nContent-Disposition: form-data; name=\"target\"\r\n\r\ny\r\n--B\r\nContent-Disposition: form-data; name=\"data\"; filename=\"t.CSV\"\r\n\r\n{csv}\r\n--B--\r\n"
    );

    let decisions = |model: &Value| {
        (model["classes"].clone(), server.predict(model, &x)["decision_values"].clone())
    };
    let expected = decisions(&server.train(&with(&data, json!({"x": x}))));
    for (query, media_type, encoding, body) in [
        (
            "",
            "application/x-www-form-urlencoded",
            "",
            json!({"X": sparse(&x), "y": data["y"], "C": 1}).to_string().into_bytes(),
        ),
        ("target=y", "application/json", "", json!(records).to_string().into()),
        (
            "target=y",
            "application/x-ndjson",
            "",
            records.iter().map(|record| format!("{record}\n")).collect::<String>().into(),
        ),
        ("", LIBSVM, "", lines(&|[a, b, y]| format!("+{y} 1:{a} 2:{b} # note")).into()),
        (
            "format=libsvm",
            "text/plain",
            "",
            lines(&|[a, b, y]| format!("{y}.0 0:{a}\t1:{b}")).into(),
        ),
        (
            "target=last",
            NPY,
            "",
            npy("{'descr': '<f4', 'fortran_order': False, 'shape': (260, 3), }", &by_rows),
        ),
        (
            "target=3",
            NPY,
            "",
            npy("{'descr': '>f8', 'fortran_order': True, 'shape': (260, 3), }", &by_columns),
        ),
        ("target=y", CSV, "", csv.clone().into()),
        (
            "target=first",
            "text/tab-separated-values",
            "",
            lines(&|[a, b, y]| format!("{y}\t{a}\t{b}")).into(),
        ),
        (
            "target=y",
            CSV,
            "gzip",
            [gzip(&csv.as_bytes()[..999]), gzip(&csv.as_bytes()[999..])].concat(),
        ),
        ("target=y", CSV, "zstd", zstd::encode_all(csv.as_bytes(), 1).unwrap()),
        ("", "multipart/form-data; boundary=B", "", form.into()),
    ] {
        let model = server
            .send(
                &format!("POST /models?{query}"),
                &[("content-type", media_type), ("content-encoding", encoding)],
                body,
            )
            .expect(201);
        assert!(decisions(&model) == expected, "{media_type} {encoding} {query}");
    }
}

#[test]
fn libsvm_rows_count_as_the_models_did() {
    let server = Server::start();
    let value = |id: &str, line: &str| {
        server.upload(&format!("/models/{id}/predict"), LIBSVM, line).expect(200)["decision_values"]
            .clone()
    };
    server.upload("/models?id=one&gamma=1", LIBSVM, "1 1:1\n-1 2:1\n").expect(201);
    server.upload("/models?id=zero&gamma=1", LIBSVM, "1 0:1\n-1 1:1\n").expect(201);
    let near = 1.0 - (-2.0f64).exp();
    assert_close(
        &json!([value("one", "1:1"), value("zero", "7 1:1"), value("one", "5")]),
        &[near, -near, 0.0],
        1e-9,
    );
    // A feature that training never saw moves the row away from every support vector.
    assert_close(&value("one", "1:1 2000000000:1"), &[near * (-1.0f64).exp()], 1e-9);
}

#[test]
fn wide_sparse_rows_are_scaled_without_losing_their_zeros() {
    let server = Server::start();
    let text: String = (0..60)
        .map(|row| format!("{} {}:{} {}:50\n", row % 2, 1 + row % 2, 100 + row, 1000 + 50 * row))
        .collect();
    assert_eq!(
        server.upload("/models?id=text&kernel=linear", LIBSVM, &text).expect(201)["params"]["scale"],
        "robust"
    );
    assert_eq!(
        server.get("/models/text/solution")["support_vectors"][0]["indices"],
        json!([0, 999])
    );
    assert_eq!(server.upload("/models/text/evaluate", LIBSVM, &text).expect(200)["accuracy"], 1.0);
}

/// Long enough to be read in pieces, with text that looks like the end of a row.
#[test]
fn long_json_reads_as_short_json_does() {
    let server = Server::start();
    let record = |row: usize, note: &str| json!({"a": row % 7, "note": format!("{note}{}", row % 2), "b": row as f64 / 8.0});
    for note in ["plain", "}, {\"a\": ], [\\"] {
        let records =
            |rows: std::ops::Range<usize>| Vec::from_iter(rows.map(|row| record(row, note)));
        let model = server
            .train(&json!({"x": records(0..40), "y": Vec::from_iter((0..40).map(|row| row % 2))}));
        let route = format!("/models/{}/predict", model["id"].as_str().unwrap());
        let (mut all, answers) = (records(0..30_000), |reply: Value| {
            reply["decision_values"].as_array().unwrap().clone()
        });
        let expected: Vec<Value> = all
            .chunks(3000)
            .flat_map(|part| answers(server.predict(&model, &json!(part))))
            .collect();
        let arrays: Vec<Value> =
            all.iter().map(|row| json!([row["a"], row["note"], row["b"]])).collect();
        let lines: String = all.iter().map(|row| format!("{row}\n")).collect();
        all[20_000]["late"] = json!([[1], [2]]);
        for (media_type, body) in [
            (
                "application/json",
                json!({"keep": ["a"], "x": records(0..30_000), "strict": false}).to_string(),
            ),
            ("application/json", serde_json::to_string_pretty(&all).unwrap()),
            ("application/json", json!({"x": arrays}).to_string()),
            ("application/x-ndjson", lines),
        ] {
            assert!(answers(server.upload(&route, media_type, body).expect(200)) == expected);
        }
    }
}

#[test]
fn a_fault_deep_in_long_json_is_found_at_its_place() {
    let server = Server::start();
    server.train(&json!({"id": "m", "x": [[0, 0], [1, 1]], "y": [0, 1]}));
    let send = |fault: &str| {
        let rows = (0..90_000).map(|row| if row == 80_000 { fault } else { "[0.25, 0.75]" });
        let body = format!("{{\n\"x\": [\n{}\n]}}", Vec::from_iter(rows).join(",\n"));
        server.upload("/models/m/predict", "application/json", body)
    };
    assert_eq!(send("[1, 2]").expect(200)["predictions"].as_array().unwrap().len(), 90_000);
    assert_eq!(send("[1, 2, 3]").refused(422, "wrong_width", "3 values")["row"], 80_001);
    for fault in ["[1, NaN]", "[1 2]", ""] {
        assert_eq!(send(fault).refused(400, "invalid_json", "not valid JSON")["line"], 80_003);
    }
}
