//! A model's life: retraining it the same way, keeping a bad version out, and knowing its origin.

use serde_json::{Value, json};

use crate::data::{CSV, FORM, blobs, form, gzip, normal, street, warning_codes, with};
use crate::harness::{Database, Server};

on_both_databases!(a_quarter_of_churn, a_queued_job_takes_after_the_version_that_was_live);

#[derive(Clone, Copy, PartialEq)]
enum Month {
    Usual,
    ShuffledLabels,
    Cents,
    Older,
}

fn customers(month: u64, kind: Month) -> String {
    let mut random = fastrand::Rng::with_seed(month);
    let line = |row: usize| {
        let (charge, age, is_pro) = (normal(&mut random), normal(&mut random), random.bool());
        let risk = if kind == Month::ShuffledLabels { normal(&mut random) } else { charge };
        let leaves = risk + 0.7 * normal(&mut random) > 1.1;
        format!(
            "2026-{month:02}-{:02},{:.2},{:.0},{},{}\n",
            1 + row % 28,
            (60.0 + 12.0 * charge) * if kind == Month::Cents { 100.0 } else { 1.0 },
            40.0 + 8.0 * (age + f64::from(kind == Month::Older)),
            if is_pro { "pro" } else { "basic" },
            if leaves { "yes" } else { "no" }
        )
    };
    std::iter::once("seen,charge,age,plan,churn\n".to_owned()).chain((0..500).map(line)).collect()
}

fn warning<'a>(model: &'a Value, code: &str) -> &'a str {
    let found = model["warnings"].as_array().unwrap().iter().find(|own| own["code"] == code);
    found.unwrap_or_else(|| panic!("no {code} in {model}"))["message"].as_str().unwrap()
}

fn a_quarter_of_churn(database: &Database) {
    let server = Server::on(database, &[]);
    let send = |route: &str, month: u64, kind: Month| {
        let body = form(&format!("month-{month}.csv"), "", customers(month, kind).as_bytes());
        server.upload(route, FORM, body)
    };
    let answers =
        || send("/models/churn/predict", 9, Month::Usual).expect(200)["predictions"].clone();
    let first = send(
        "/models?id=churn&target=churn&min_recall=0.85&c=0.5,2&metadata=by:ops",
        1,
        Month::Usual,
    )
    .expect(201);
    let first_answers = answers();
    assert_eq!(first["metadata"], json!({"by": "ops"}));

    let second = send("/models?id=churn&like=live", 2, Month::Usual).expect(201);
    assert_eq!((&second["live"], &second["like"]), (&json!(true), &json!(1)));
    assert_eq!(second["options"], json!({"target": "churn", "min_recall": "0.85", "c": "0.5,2"}));
    assert_eq!(second["search"].as_array().unwrap().len(), 2);
    assert!(second["threshold"]["recall"].as_f64() >= Some(0.85));
    assert_ne!(second["threshold"]["value"], first["threshold"]["value"]);
    assert!(
        second.get("metadata").is_none() && !warning_codes(&second).contains(&"options_dropped")
    );

    let bad = send("/models?id=churn&like=live", 3, Month::ShuffledLabels).expect(201);
    assert_eq!(bad["live"], false);
    assert!(warning(&bad, "not_promoted").contains("no better than chance"));
    assert_eq!(server.get("/models/churn")["version"], 2);

    let usual = send("/models/churn/predict?strict=true", 4, Month::Usual).expect(200);
    assert_eq!(warning_codes(&usual), [""; 0]);
    let cents = send("/models/churn/predict", 4, Month::Cents).expect(200);
    assert_eq!(warning_codes(&cents), ["out_of_range"]);
    assert!(warning(&cents, "out_of_range").contains("499 more rows"));
    let refusal = send("/models/churn/predict?strict=true", 4, Month::Cents).refused(
        422,
        "out_of_range",
        "far outside",
    );
    assert_eq!(refusal["column"], "charge");
    assert_eq!(server.metric(r#"model_cells_total{model="churn",kind="out_of_range"}"#), 500.0);

    assert_eq!(send("/models/churn/drift", 4, Month::Usual).expect(200)["drifted"], false);
    let drift = send("/models/churn/drift", 4, Month::Older).expect(200);
    let moved = drift["columns"].as_array().unwrap().iter().filter(|own| own["drifted"] == true);
    assert_eq!(Vec::from_iter(moved.map(|own| &own["column"])), ["age"]);
    assert_eq!(drift["drifted"], true);

    let forgetful = send("/models?id=churn&target=churn", 5, Month::Usual).expect(201);
    assert!(warning(&forgetful, "options_dropped").contains("`min_recall=0.85`, `c=0.5,2`"));
    let versions = server.get("/models/churn/versions")["versions"].clone();
    let changed = |version: &Value| {
        Vec::from_iter(version["changes"].as_array().unwrap().iter().map(|own| own["name"].clone()))
    };
    assert_eq!(changed(&versions[1]), ["data"]);
    assert_eq!(changed(&versions[3]), ["min_recall", "c", "data"]);
    assert_eq!(versions[3]["changes"][2]["to"]["name"], "month-5.csv");
    assert_eq!(server.get("/models/churn/versions?cursor=3")["versions"][0], versions[3]);
    assert_eq!(versions[0]["score"]["metric"], "average_precision");
    assert!(versions[2]["score"]["value"].as_f64() < versions[1]["score"]["value"].as_f64());

    assert_ne!(answers(), first_answers);
    assert_eq!(server.promote("churn", 1).expect(200)["threshold"], first["threshold"]);
    assert_eq!(answers(), first_answers);
}

fn a_queued_job_takes_after_the_version_that_was_live(database: &Database) {
    let api = Server::on(database, &[("role", "api")]);
    api.train(&with(&blobs(40, 2, 0.5), json!({"id": "m", "c": 7})));
    let job = api.queue(&with(&blobs(60, 2, 0.5), json!({"id": "m", "like": "live"})));
    api.train(&with(&blobs(40, 2, 0.5), json!({"id": "m", "c": 3})));
    api.call("DELETE /models/m/versions/1").expect(204);
    let _worker = Server::on(database, &[("role", "worker")]);
    assert_eq!(api.until_ended(&job)["state"], "succeeded");
    assert_eq!(api.get("/models/m?version=3")["params"]["c"], 7.0);
}

#[test]
fn options_given_now_replace_or_drop_those_of_the_earlier_version() {
    let server = Server::start();
    let train =
        |more: Value| server.post("/models?id=m&promote=false", &with(&blobs(60, 2, 0.8), more));
    let weights = vec![2; 60];
    train(json!({"gamma": 2, "min_recall": 0.9, "c": 5, "sample_weight": weights})).expect(201);
    train(json!({"like": "live"})).refused(422, "invalid_option", "`like=1`");
    train(json!({"like": 9})).refused(404, "not_found", "no version 9");
    let model = train(json!({"like": 1, "sigma": 1, "threshold": 0.2, "c": ""})).expect(201);
    assert_eq!(model["options"], json!({"sigma": 1, "threshold": 0.2}));
    assert!(warning(&model, "options_dropped").contains("`sample_weight`"));
    let three = with(&blobs(60, 3, 0.8), json!({"id": "m", "like": 1}));
    server.post("/models", &three).refused(422, "invalid_option", "`min_recall=` drops it");
    server.post("/models?like=live", &blobs(9, 2, 1.0)).refused(422, "invalid_option", "`id`");
}

#[test]
fn a_retraining_reads_each_body_by_its_own_format_and_charset() {
    let server = Server::start();
    let latin = b"town,y\nM\xfcnster,a\nK\xf6ln,b\n";
    server
        .upload("/models?id=m&target=y&format=csv", "text/plain; charset=latin1", latin)
        .expect(201);
    server.upload("/models?id=m&like=live", CSV, "town,y\nMünster,a\nKöln,b\n").expect(201);
    let body = json!({"x": {"town": ["Münster", "Köln"]}, "y": ["a", "b"]});
    server.post("/models?id=m&like=1", &body).expect(201);
    for model in server.get("/models/m/versions")["versions"].as_array().unwrap() {
        assert_eq!(model["columns"][0]["categories"], json!(["Köln", "Münster"]));
    }
}

#[test]
fn min_score_holds_a_version_back_in_the_direction_of_its_metric() {
    let server = Server::start();
    let classes = with(&blobs(200, 2, 2.0), json!({"id": "m"}));
    let model = server.train(&with(&classes, json!({"min_score": 0.99, "promote": true})));
    assert_eq!((&model["live"], &model["params"]["cv"]), (&json!(false), &json!(5)));
    assert!(warning(&model, "not_promoted").contains("`min_score` of 0.99"));
    assert!(!warning_codes(&server.promote("m", 1).expect(200)).contains(&"not_promoted"));
    assert_eq!(
        server.train(&with(&classes, json!({"min_score": model["score"]["value"]})))["live"],
        true
    );
    server.post("/models?min_score=90", &classes).refused(422, "invalid_option", "`accuracy`");
    let values = with(&classes, json!({"id": "v", "type": "epsilon_svr", "metric": "rmse"}));
    for (most, is_live) in [(0.01, false), (0.6, true)] {
        assert_eq!(server.train(&with(&values, json!({"min_score": most})))["live"], is_live);
    }
}

#[test]
fn a_version_at_chance_goes_live_only_when_it_is_first_or_forced() {
    let server = Server::start();
    let train = |query: &str| {
        let route = format!("/models?id=m&target=churn&cv=3&{query}");
        server.upload(&route, CSV, customers(1, Month::ShuffledLabels)).expect(201)["live"].clone()
    };
    assert_eq!([train(""), train(""), train("promote=true")], [true, false, true]);
    let file = server.call("GET /models/m/export").bytes;
    assert_eq!(server.upload("/models/m/import", "", file).expect(201)["live"], false);
}

#[test]
fn a_version_records_its_data_and_metadata_and_takes_them_along() {
    let server = Server::start();
    let body = form("a.csv.gz", "", &gzip(b"a,y\n0,no\n1,yes\n"));
    let model =
        server.upload("/models?id=m&target=y&metadata=url:http://a,run:7", FORM, body).expect(201);
    let sha256 = "94f012892d559d242c67d80a6fc5e3948d3f4694b10c1ff73e1f43f91ab1a404";
    assert_eq!(model["data"], json!({"sha256": sha256, "bytes": 15, "name": "a.csv.gz"}));
    assert_eq!(model["metadata"], json!({"url": "http://a", "run": "7"}));
    let file = server.call("GET /models/m/export").bytes;
    let copy = server.upload("/models/copy/import?metadata=from:m", "", file).expect(201);
    assert_eq!((&copy["data"], &copy["metadata"]), (&model["data"], &json!({"from": "m"})));
    for (metadata, words) in [
        (json!({"a": [1]}), "a string"),
        (json!({"a": "x".repeat(5000)}), "4096"),
        (json!(3), "map"),
    ] {
        server.post("/models", &with(&street(), json!({"metadata": metadata}))).refused(
            422,
            "invalid_option",
            words,
        );
    }
}

#[test]
fn an_import_says_what_it_lacks_and_can_be_given_names_labels_and_a_scaler() {
    let server = Server::start();
    server.train(&street());
    let file = server.call("GET /models/street/export?format=libsvm").bytes;
    let import = |query: &str| server.upload(&format!("/models/m/import?{query}"), "", &file);
    for (query, words) in [
        ("columns=a", "for 1 features"),
        ("columns=a,a", "twice"),
        ("classes=[true,false]", "sorted"),
        ("classes=[1,2,3]", "3 labels"),
        ("scaler=3", "offsets"),
    ] {
        import(query).refused(422, "invalid_option", words);
    }
    let scaler = "%7B%22offsets%22:[100,0],%22factors%22:[0.1,1]%7D";
    import(&format!("columns=a,b&classes=[false,true]&scaler={scaler}")).expect(201);
    let rows = json!({"x": [{"b": 1, "a": 130}, {"b": 1, "a": 100}]});
    assert_eq!(
        server.post("/models/m/predict", &rows).expect(200)["predictions"],
        json!([true, false])
    );
    server.post("/models/m/drift", &rows).refused(422, "no_summary", "train it again");
    server.post("/models?id=m&like=live", &blobs(9, 2, 1.0)).refused(422, "no_options", "`params`");
}
