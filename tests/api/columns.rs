//! Text, dates, vectors and the other kinds of column, through every route.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::data::{CSV, kinds, normal, table, warning_codes};
use crate::harness::{Server, assert_close, numbers};

const TOPICS: [[&str; 3]; 2] = [["refund", "invoice", "charged"], ["password", "login", "locked"]];
const FILLER: [&str; 8] = ["please", "help", "my", "account", "today", "again", "thanks", "the"];

fn ticket(topic: usize, random: &mut Rng) -> String {
    let mut words: Vec<&str> = (0..6).map(|_| FILLER[random.usize(..8)]).collect();
    words.insert(random.usize(..6), TOPICS[topic][random.usize(..3)]);
    words.join(" ")
}

fn tickets() -> String {
    table("message,y", 200, |row, random| {
        format!("{},{}", ticket(row % 2, random), ["billing", "access"][row % 2])
    })
}

fn validated(model: &Value, metric: &str) -> f64 {
    numbers(&model["validation"][metric])[0]
}

#[test]
fn text_alone_trains_a_linear_model_that_names_its_words() {
    let server = Server::start();
    let model = server.train_csv("cv=3", &tickets());
    assert_eq!(
        (kinds(&model), &model["params"]["kernel"], validated(&model, "accuracy")),
        (vec!["text"], &json!("linear"), 1.0)
    );
    let answer = server
        .predict(&model, &json!([["REFUNDS, now!"], ["pasword?"], [""], [null], ["zzz qqq"]]));
    assert_eq!(answer["predictions"].as_array().unwrap()[..2], ["billing", "access"]);
    assert_eq!((numbers(&answer["decision_values"]).len(), warning_codes(&answer)), (5, vec![]));
    assert_eq!(
        server.predict_csv("message\nhelp, a refund; please\nlocked | out\n").expect(200)["predictions"],
        json!(["billing", "access"])
    );

    let explained = server
        .post("/models/m/explain", &json!({"x": {"message": "please help, my invoice"}}))
        .expect(200);
    let machine = &explained["explanations"][0]["machines"][0];
    assert_eq!(machine["features"][0]["feature"], "message: invoice");
    let total: f64 =
        machine["features"].as_array().unwrap().iter().map(|term| numbers(&term["term"])[0]).sum();
    assert_close(&machine["decision_value"], &[total + numbers(&machine["b"])[0]], 1e-6);
    assert!(server.call("GET /models/m/plot.svg").text().contains(">refund</text>"));
    server.post("/models/m/predict", &json!({"x": ["a ".repeat(600_000)]})).refused(
        422,
        "text_too_long",
        "1 MiB",
    );
}

#[test]
fn text_without_spaces_and_messy_names_are_text() {
    let server = Server::start();
    let chinese = table("q,y", 120, |row, random| {
        let filler: String = (0..6)
            .map(|_| ['我', '的', '请', '今', '天', '你', '好', '吗'][random.usize(..8)])
            .collect();
        format!("{}{}{},{}", &filler[..9], ["退款", "密码"][row % 2], &filler[9..], row % 2)
    });
    let titles = table("title,n,y", 400, |row, random| {
        format!(
            "{}-{}{},{},{}",
            ["Engineer", "Nurse"][row % 2],
            char::from(b'a' + random.u8(..8)),
            char::from(b'a' + random.u8(..8)),
            random.u8(..9),
            row % 2
        )
    });
    for text in [chinese, titles] {
        let model = server.train_csv("cv=3", &text);
        assert_eq!((kinds(&model)[0], validated(&model, "accuracy")), ("text", 1.0));
    }
}

#[test]
fn a_folds_vocabulary_comes_from_its_own_rows() {
    // Each word is in two rows of one class. Held out, it is in at most one row that is learnt from.
    let word = |pair: usize| {
        (0..3)
            .map(|at| char::from_u32(0x4e00 + (3 * pair + at) as u32).unwrap())
            .collect::<String>()
    };
    let text = table("word,y", 200, |row, _| format!("x {},{}", word(row / 2), row / 2 % 2));
    let server = Server::start();
    assert!(validated(&server.train_csv("cv=5", &text), "accuracy") < 0.6);
    assert_eq!(server.upload("/models/m/evaluate", CSV, text).expect(200)["accuracy"], 1.0);
}

/// Demand that has a morning peak on weekdays, a summer high and a rise, every five hours from 2024.
fn demand(spell: impl Fn([usize; 4]) -> String) -> String {
    table("when,y", 1760, |row, _| {
        let (day, hour) = (5 * row / 24, 5 * row % 24);
        let lengths = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31];
        let (month, first) = (0..)
            .map(|month| (month, lengths[..month].iter().sum::<usize>()))
            .find(|&(month, first)| day < first + lengths[month])
            .unwrap();
        let peak =
            if day % 7 < 5 { 50.0 * (-(hour as f64 - 8.0).powi(2) / 4.0).exp() } else { 0.0 };
        let season = 20.0 * (day as f64 / 366.0 * std::f64::consts::PI).sin();
        format!(
            "{},{:.1}",
            spell([2024 + month / 12, month % 12 + 1, day - first + 1, hour]),
            peak + season + day as f64 / 50.0
        )
    })
}

fn iso([year, month, day, hour]: [usize; 4]) -> String {
    format!("{year}-{month:02}-{day:02} {hour:02}:00:00")
}

#[test]
fn dates_give_one_model_however_they_are_spelt() {
    let server = Server::start();
    assert!(validated(&server.train_csv("cv=3", &demand(iso)), "r2") > 0.9);
    let expected = server.train_csv("id=m", &demand(iso));
    let answers = server.predict_csv(&demand(iso)).expect(200)["predictions"].clone();
    let months =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let spellings: [&dyn Fn([usize; 4]) -> String; 6] = [
        &|[y, m, d, h]| format!("{y}-{m:02}-{d:02}T{h:02}:00:00.000+02:00"),
        &|[y, m, d, h]| format!("{d:02}.{m:02}.{y} {h}:00"),
        &|[y, m, d, h]| {
            format!(
                "{m}/{d}/{:02} {}:00 {}",
                y % 100,
                (h + 11) % 12 + 1,
                if h < 12 { "AM" } else { "PM" }
            )
        },
        &|[y, m, d, h]| format!("\"{} {d}, {y} {h:02}:00\"", months[m - 1]),
        &|[y, m, d, h]| format!("{y}{m:02}{d:02}T{h:02}0000"),
        &|[y, m, d, h]| format!("{y}{m:02}{d:02}{h:02}0000"),
    ];
    for spell in spellings {
        let model = server.train_csv("", &demand(spell));
        assert_eq!(
            model["training"]["objective"],
            expected["training"]["objective"],
            "{}",
            spell([2024, 1, 2, 3])
        );
        for text in [demand(spell), demand(iso)] {
            assert_eq!(server.predict_csv(&text).expect(200)["predictions"], answers);
        }
    }
    assert_close(
        &server.predict(&expected, &json!([1_704_067_200_000u64]))["predictions"],
        &numbers(&answers[0]),
        1e-4,
    );
    assert!(server.call("GET /models/m/plot.svg").text().contains(">2024-"));
}

#[test]
fn a_trend_is_held_beyond_training_unless_the_kernel_is_linear() {
    let server = Server::start();
    let text = table("day,y", 28, |row, _| format!("2026-02-{:02},{}.5", row + 1, row));
    let mondays = json!([["2026-03-02"], ["2026-03-30"]]);
    let held = numbers(&server.predict(&server.train_csv("", &text), &mondays)["predictions"]);
    assert_eq!(held[0], held[1]);
    assert_close(
        &server.predict(&server.train_csv("kernel=linear&epsilon=0.001&c=100", &text), &mondays)["predictions"],
        &[29.5, 57.5],
        0.5,
    );
}

#[test]
fn the_order_of_a_date_is_asked_for_only_when_no_cell_settles_it() {
    let server = Server::start();
    let text = table("day,y", 24, |row, _| {
        format!("{:02}/{:02}/2026,{}", row % 12 + 1, row / 12 + 1, row / 12)
    });
    let train = |query: &str, text: &str| {
        server.upload(&format!("/models?id=m&target=y&promote=true&{query}"), CSV, text)
    };
    assert_eq!(train("", &text).refused(422, "ambiguous_date", "`date_order=dmy`")["row"], 2);
    assert_eq!(
        train("date_order=mdy", &text).expect(201)["columns"][0]["range"],
        json!(["2026-01-01", "2026-12-02"])
    );
    train("", &format!("{text}13/01/2026,0\n01/13/2026,1\n")).refused(
        422,
        "not_a_date",
        "another order",
    );
    train("", &format!("{text}13/01/2026,0\nsoon,1\n")).refused(
        422,
        "not_a_date",
        "row 26 (line 27), column \"day\": \"soon\"",
    );

    assert_eq!(
        train("", &format!("{text}13/01/2026,0\n")).expect(201)["columns"][0]["date_order"],
        "dmy"
    );
    let value = |day: &str| {
        server.predict_csv(&format!("day\n{day}\n")).expect(200)["decision_values"].clone()
    };
    assert_eq!(value("01/02/2026"), value("2026-02-01"));
    server.predict_csv("day\n01/13/2026\n").refused(422, "not_a_date", "`date_order=mdy`");
    server.predict_csv("day\n2026-02-30\n").refused(422, "not_a_date", "row 1");
    assert_eq!(warning_codes(&server.predict_csv("day\nNA\n").expect(200)), ["filled_in"]);

    train("", &demand(iso)).expect(201);
    server.predict_csv("when\n25/12/2024\n01/02/2024\n").refused(422, "ambiguous_date", "row 2");
}

fn embeddings(count: usize) -> (Vec<Vec<f64>>, Vec<usize>) {
    let mut random = Rng::with_seed(4);
    let vector = |row: usize| {
        (0..12)
            .map(|at| {
                (normal(&mut random) * 20.0).round() / 100.0 + if at == row % 2 { 0.9 } else { 0.0 }
            })
            .collect()
    };
    ((0..count).map(vector).collect(), (0..count).map(|row| row % 2).collect())
}

#[test]
fn a_vector_column_gives_the_model_of_its_matrix() {
    let (server, (x, y)) = (Server::start(), embeddings(80));
    let expected = server.predict(&server.train(&json!({"x": x, "y": y, "scale": "none"})), &json!(x))["decision_values"].clone();
    let text = table("e,y", 80, |row, _| {
        format!("{},{}", format!("{:?}", x[row]).replace(',', ""), y[row])
    });
    let model = server.train_csv("", &text);
    assert_eq!((kinds(&model), &model["columns"][0]["length"]), (vec!["vector"], &json!(12)));
    for rows in [json!(x), json!({"e": x}), x.iter().map(|e| json!({"e": e})).collect()] {
        assert_eq!(server.predict(&model, &rows)["decision_values"], expected);
    }
    assert_eq!(server.predict(&model, &json!({"e": x[0]}))["decision_values"][0], expected[0]);
    let predict = |rows: Value| server.post("/models/m/predict", &json!({"x": rows}));
    predict(json!([{"e": x[0]}, {"e": [1, 2]}])).refused(
        422,
        "invalid_vector",
        "row 2, column \"e\": \"[1,2]\" has 2 values",
    );
    predict(json!([{"e": "abc"}])).refused(422, "invalid_vector", "12 finite numbers");
    assert_eq!(warning_codes(&predict(json!([{"e": null}])).expect(200)), ["filled_in"]);
    server.upload("/models?target=y", CSV, format!("{text}[1 2 3],0\n")).refused(
        422,
        "invalid_vector",
        "row 81",
    );
}

#[test]
fn every_kind_works_together_in_every_route() {
    let (server, (vectors, y), mut random) = (Server::start(), embeddings(90), Rng::with_seed(5));
    let record = |row: usize| {
        json!({
            "n": row % 7, "store_id": 100 + row % 4, "message": ticket(y[row], &mut random), "day": format!("2026-03-{:02}", 1 + row % 28),
            "e": vectors[row].iter().map(|value| value * 500.0).collect::<Vec<_>>(), "tags": ["a"], "y": y[row]
        })
    };
    let records: Vec<Value> = (0..90).map(record).collect();
    let body = json!({"id": "m", "x": records, "target": "y", "cv": 3});
    let (described, model) =
        (server.post("/tables/describe", &body).expect(200), server.train(&body));
    assert_eq!(kinds(&model), ["number", "category", "text", "date", "vector", "nested"]);
    assert_eq!(
        [&described["columns"], &described["warnings"], &described["rows"]],
        [&model["columns"], &model["warnings"], &json!(90)]
    );
    assert!(validated(&model, "accuracy") > 0.95);
    assert_eq!(server.post("/models/m/evaluate", &json!(records)).expect(200)["accuracy"], 1.0);

    let expected = server.predict(&model, &records[0])["decision_values"].clone();
    let copy = server
        .upload(
            "/models/copy/import",
            "application/octet-stream",
            server.call("GET /models/m/export").bytes,
        )
        .expect(201);
    let again = server.train(&crate::data::with(&json!({"x": records}), model["params"].clone()));
    for other in [copy, again] {
        assert_eq!(server.predict(&other, &records[0])["decision_values"], expected);
    }
    let tensor = |input: &Value| {
        let cell = &records[0][input["name"].as_str().unwrap()];
        let data = if input["datatype"] == "BYTES" && cell.is_number() {
            json!([cell.to_string()])
        } else {
            json!([cell])
        };
        json!({"name": input["name"], "datatype": input["datatype"], "shape": [1, input["shape"][1]], "data": data})
    };
    let inputs: Vec<Value> =
        server.get("/v2/models/m")["inputs"].as_array().unwrap().iter().map(tensor).collect();
    let answer = server
        .post(
            "/v2/models/m/infer",
            &json!({"inputs": inputs, "outputs": [{"name": "decision_function"}]}),
        )
        .expect(200);
    assert_eq!(answer["outputs"][0]["data"], expected);
    assert_eq!(
        server.post("/models/m/explain", &json!({"x": records[0]})).expect(200)["explanations"][0]
            ["machines"][0]["decision_value"],
        expected[0]
    );
    for axes in ["", "x=day&y=message", "x=e%5B1%5D&y=store_id"] {
        server.call(&format!("GET /models/m/plot.svg?{axes}")).expect(200);
    }
    for (column, held) in [("message", "text"), ("day", "dates"), ("e", "vectors")] {
        server.train(&json!({"id": column, "x": records, "target": "y", "features": [column]}));
        for format in ["onnx", "libsvm"] {
            server.call(&format!("GET /models/{column}/export?format={format}")).refused(
                422,
                "cannot_export",
                held,
            );
        }
    }
}

#[test]
fn options_settle_a_columns_kind_and_features_only_chooses() {
    let server = Server::start();
    let text = table("zip,code,day,plan,message,y", 60, |row, random| {
        format!(
            "{},{},{},{},{},{}",
            10_001 + row % 5,
            row % 9,
            46_000 + row,
            ["basic", "pro"][row % 2],
            ticket(0, random),
            row % 2
        )
    });
    let describe = |query: &str| server.upload(&format!("/tables/describe?{query}"), CSV, &text);
    assert_eq!(
        kinds(&describe("").expect(200)),
        ["category", "category", "number", "category", "text", "number"]
    );
    let query = "target=y&numeric=zip,code&dates=day&text=plan&categorical=message";
    assert_eq!(
        kinds(&describe(query).expect(200)),
        ["number", "number", "date", "text", "category"]
    );
    assert_eq!(kinds(&describe("target=y&features=message").expect(200))[3..], ["ignored", "text"]);
    describe("numeric=plan").refused(422, "not_a_number", "row 1");
    describe("dates=plan").refused(422, "not_a_date", "row 1");
    describe("text=plan&dates=plan").refused(422, "invalid_option", "another option");
    assert_eq!(server.get("/jobs")["jobs"], json!([]));
}

#[test]
fn a_gap_is_a_feature_if_training_had_gaps() {
    let server = Server::start();
    let text = table("income,y", 200, |row, random| match row % 2 {
        0 => ",declined".into(),
        _ => format!("{:.0},told", 50.0 + normal(random) / 2.0),
    });
    assert_eq!(validated(&server.train_csv("cv=3", &text), "accuracy"), 1.0);
    assert!(validated(&server.train_csv("cv=3&scale=standard", &text), "accuracy") < 0.8);
}

#[test]
fn a_log_target_answers_in_the_callers_units() {
    let server = Server::start();
    let text =
        table("x,y", 200, |row, _| format!("{},{}", row as f64 / 20.0, (row as f64 / 20.0).exp()));
    let model = server.train_csv("target_transform=log&kernel=linear&epsilon=0.0001&cv=3", &text);
    assert!(validated(&model, "r2") > 0.999 && model["params"]["target_transform"] == "log");
    let prediction = server.predict(&model, &json!([5]))["predictions"].clone();
    assert_close(&prediction, &[5f64.exp()], 0.2);
    assert_eq!(
        server.post("/models/m/explain", &json!({"x": [5]})).expect(200)["explanations"][0]["prediction"],
        prediction[0]
    );
    assert!(numbers(&server.upload("/models/m/evaluate", CSV, &text).expect(200)["r2"])[0] > 0.999);
    server.call("GET /models/m/export?format=libsvm").refused(422, "cannot_export", "logarithms");
    let with_zero =
        server.train_csv("target_transform=log&kernel=linear", &format!("{text}-1,0\n"));
    assert_eq!(server.predict(&with_zero, &json!([-50]))["predictions"], json!([0.0]));
    server.upload("/models?target=y&target_transform=log", CSV, format!("{text}1,-2\n")).refused(
        422,
        "invalid_option",
        "row 201",
    );
}
