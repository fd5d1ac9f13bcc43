use std::path::Path;

use serde_json::{Value, json};

use crate::data::{CSV, LIBSVM, blobs, street, with};
use crate::harness::{Database, Server, assert_close, numbers};

const FILE: &str = "application/octet-stream";

#[test]
fn an_export_comes_back_predicting_the_same() {
    let server = Server::start();
    for (classes, options) in [
        (3, json!({"probability": true})),
        (2, json!({"type": "nu_svc", "kernel": "poly"})),
        (2, json!({"type": "epsilon_svr"})),
        (2, json!({"type": "one_class"})),
    ] {
        let data =
            with(&blobs(90, classes, 1.0), with(&options, json!({"id": "from", "promote": true})));
        let expected = server.predict(&server.train(&data), &data["x"]);
        for format in ["native", "libsvm"] {
            let file = server.call(&format!("GET /models/from/export?format={format}")).bytes;
            let answer = server.predict(
                &server.upload("/models/to/import?promote=true", FILE, file).expect(201),
                &data["x"],
            );
            for field in ["predictions", "decision_values", "probabilities"]
                .into_iter()
                .filter(|field| expected.get(field).is_some())
            {
                assert_close(&answer[field], &numbers(&expected[field]), 1e-9);
            }
        }
    }
}

const TIED: &str = "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 3\nrho -1 1 -1\nlabel 5 1 3\nnr_sv 1 1 1\nSV\n1 1 1:1\n-1 1 1:2\n-1 -1 1:3\n";

#[test]
fn a_tie_goes_to_the_class_that_is_first_in_the_file() {
    let server = Server::start();
    let model = server.upload("/models/tied/import?format=libsvm", FILE, TIED).expect(201);
    assert_eq!(model["classes"], json!([1, 3, 5]));
    assert_eq!(
        server.upload("/models/tied/predict", LIBSVM, "0\n").expect(200)["predictions"],
        json!([5])
    );
    assert_eq!(
        server.call("GET /models/tied/export?format=libsvm").text().replace(" \n", "\n"),
        TIED
    );
}

#[test]
fn a_damaged_file_is_refused_with_its_line_or_field() {
    let server = Server::start();
    let import = |file: &[u8]| server.upload("/models/bad/import", FILE, file);
    for (file, words) in [
        (TIED.replace("-1 -1 1:3\n", ""), "after 2 support vectors"),
        (TIED.trim_end().into(), "line 11"),
        (TIED.replace("rho -1 1 -1", "rho 1"), "line 5: `rho` has 1 values"),
        (TIED.replace("nr_sv 1 1 1", "nr_sv 1 1 2"), "`nr_sv`"),
        (TIED.replace("linear", "rbf"), "no `gamma`"),
        (TIED.replace("1:2", "1:x"), "line 10"),
        (TIED.replace("5 1 3", "5 1 1"), "`label`"),
    ] {
        import(file.as_bytes()).refused(422, "invalid_model_file", words);
    }
    import(b"\x80\x04\x95 a pickle").refused(422, "invalid_model_file", "from_sklearn.py");
    server.train(&street());
    let mut native = server.call("GET /models/street/export").bytes;
    import(&native[..native.len() - 9]).refused(422, "invalid_model_file", "cut short");
    *native.iter_mut().nth_back(20).unwrap() ^= 1;
    import(&native).refused(422, "invalid_model_file", "`checksum`");
    assert_eq!(server.call("GET /models/bad").status, 404);
}

#[test]
fn a_format_that_cannot_hold_the_pipeline_says_why() {
    let server = Server::start();
    server.upload("/models?id=words&target=y", CSV, "a,b,y\n1,u,no\n2,v,yes\n").expect(201);
    server.call("GET /models/words/export?format=onnx").refused(
        422,
        "cannot_export",
        "column \"b\"",
    );
    server.upload("/models?id=named&target=y", CSV, "a,y\n100,no\n200,yes\n").expect(201);
    server.call("GET /models/named/export?format=libsvm").refused(422, "cannot_export", "\"no\"");
    server
        .upload("/models?id=scaled&target=y&scale=minmax", CSV, "a,y\n100,0\n200,1\n")
        .expect(201);
    assert!(
        server
            .call("GET /models/scaled/export?format=libsvm")
            .header("link")
            .contains("format=libsvm-range")
    );
    assert_eq!(
        server.call("GET /models/scaled/export?format=libsvm-range").text(),
        "x\n-1 1\n1 100 200\n"
    );
}

/// A server on a copy of the data folder of the first format, after `damage` to its database.
pub fn open_first_format(damage: impl FnOnce(&mut Vec<u8>)) -> (Server, Database, Value) {
    let (fixture, database) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1"), Database::sqlite());
    let mut bytes = std::fs::read(fixture.join("widelane.db")).unwrap();
    damage(&mut bytes);
    std::fs::write(database.path().join("widelane.db"), bytes).unwrap();
    (
        Server::on(&database, &[]),
        database,
        serde_json::from_slice(&std::fs::read(fixture.join("expected.json")).unwrap()).unwrap(),
    )
}

/// Takes out the fields that answers have gained since the first format.
fn without_additions(mut reply: Value) -> Value {
    if let Some(validation) = reply.get_mut("validation").and_then(Value::as_object_mut) {
        assert!(validation.remove("average_precision").is_none_or(|value| value.is_null()));
    }
    let score = reply.as_object_mut().unwrap().shift_remove("score");
    assert_eq!(score.is_some(), reply.get("validation").is_some());
    for warning in reply.get_mut("warnings").and_then(Value::as_array_mut).into_iter().flatten() {
        assert!(warning.as_object_mut().unwrap().remove("severity").is_some());
    }
    reply
}

#[test]
fn a_data_folder_of_the_first_format_opens_whole() {
    let (server, _database, expected) = open_first_format(|_| ());
    for case in expected["versions"].as_array().unwrap() {
        let (id, version) = (case["model"]["id"].as_str().unwrap(), &case["model"]["version"]);
        assert_eq!(
            without_additions(server.get(&format!("/models/{id}?version={version}"))),
            case["model"]
        );
        let answer = server
            .post(&format!("/models/{id}/predict?version={version}"), &json!({"x": case["x"]}))
            .expect(200);
        let answer = without_additions(answer);
        for (field, recorded) in case["answer"].as_object().unwrap() {
            if answer[field] != *recorded {
                assert_close(&answer[field], &numbers(recorded), 1e-4);
            }
        }
    }
    assert_eq!(
        server.until_ended(&format!("/jobs/{}", expected["queued_job"].as_str().unwrap()))["state"],
        "succeeded"
    );
    assert_eq!(server.train(&with(&street(), json!({"id": "deleted"})))["version"], 2);
}

#[test]
fn a_file_of_the_first_format_reads_cells_as_it_did() {
    let server = Server::start();
    server
        .upload("/models/m/import", FILE, include_bytes!("../fixtures/format-1/orders.widelane"))
        .expect(201);
    let rows = "price;rate;zip;region\n2.400;1,50;02110;NA\n1250,5;2,25;90210;eu\n;3,5;10001;\n";
    let recorded = [-1.1302386830970963, -0.8614979977222144, 0.12639667297816898];
    assert_close(&server.predict_csv(rows).expect(200)["decision_values"], &recorded, 1e-9);
}

#[test]
fn a_live_version_of_the_first_format_is_protected_too() {
    let (server, _database, _) = open_first_format(|_| ());
    let customers = include_str!("../../examples/customers.csv");
    let train =
        |table: &str| server.upload("/models?id=churn&target=churn&probability=true", CSV, table);
    train(&customers.replace(",yes", ",left")).refused(409, "incompatible_version", "\"left\"");
    assert_eq!(train(customers).expect(201)["live"], true);
}

#[test]
fn a_live_version_that_cannot_be_compared_is_not_replaced_unasked() {
    let (server, _database, _) = open_first_format(|bytes| {
        let places: Vec<usize> = memchr::memmem::find_iter(bytes, b"\"inputs\":").collect();
        places.into_iter().for_each(|at| bytes[at + 1] = b'0');
    });
    server.post("/models", &street()).refused(409, "incompatible_version", "damaged");
    server.train(&with(&street(), json!({"promote": true})));
}

#[test]
fn a_damaged_stored_model_harms_no_other() {
    let (server, _database, _) = open_first_format(|bytes| {
        // Only the file of the one-class model has its task spelt like this.
        let places: Vec<usize> =
            memchr::memmem::find_iter(bytes, br#"{\"name\":\"one_class"#).collect();
        places.into_iter().for_each(|at| bytes[at + 12] = b'0');
    });
    server.post("/models/sensors/predict", &json!({"x": [60, 3, 1800]})).refused(
        500,
        "corrupt_model",
        "checksum",
    );
    server.predict(&street(), &json!([3, 1]));
    server.call("DELETE /models/sensors").expect(204);
}
