//! Files as people really save them.

use serde_json::{Value, json};

use crate::data::{CSV, kinds, warning_codes};
use crate::harness::{Server, numbers};

const HEADER: [&str; 8] =
    ["order_id", "placed", "note", "region", "code", "weight", "price", "late"];

fn orders() -> Vec<Vec<String>> {
    let order = |row: usize| {
        let (weight, region) =
            ((row * 37 % 50) as f64 / 4.0 + 0.125, ["EU", "NA", "Asia, East"][row % 3]);
        let cells = [
            (5000 + 7 * row).to_string(),
            format!("2026-03-{:02}", 1 + row % 28),
            format!("left at door {row}"),
            region.into(),
            ["007", "7", "B2"][row / 2 % 3].into(),
            if row % 11 == 5 { String::new() } else { weight.to_string() },
            format!("{}.5", 990 + 13 * row),
            if weight + (row % 3) as f64 > 7.0 { "yes" } else { "no" }.into(),
        ];
        cells.to_vec()
    };
    [HEADER.map(String::from).to_vec()].into_iter().chain((0..48).map(order)).collect()
}

fn write(rows: &[Vec<String>], separator: &str, cell: impl Fn(usize, &str) -> String) -> String {
    let quote = |text: String| {
        if text.contains(separator.trim_end_matches(' ')) { format!("\"{text}\"") } else { text }
    };
    rows.iter()
        .map(|row| {
            row.iter()
                .enumerate()
                .map(|(at, text)| quote(cell(at, text)))
                .collect::<Vec<_>>()
                .join(separator)
                + "\n"
        })
        .collect()
}

fn plain(separator: &str) -> String {
    write(&orders(), separator, |_, text| text.into())
}

fn train(server: &Server, query: &str, body: impl AsRef<[u8]>) -> Value {
    server.upload(&format!("/models?{query}"), CSV, body).expect(201)
}

#[test]
fn columns_are_sorted_into_their_kinds_unless_overridden() {
    let server = Server::start();
    let model = train(&server, "target=Late", plain(","));
    assert_eq!(
        kinds(&model),
        ["identifier", "date", "text", "category", "category", "number", "number"]
    );
    assert_eq!(warning_codes(&model), ["column_left_out", "filled_in"]);
    assert_eq!(model["columns"][4]["categories"], json!(["007", "7", "B2"]));
    let model = train(
        &server,
        "target=8&features=order_id,weight,7&categorical=price&ignore=weight",
        plain(","),
    );
    assert_eq!(
        kinds(&model),
        ["number", "ignored", "ignored", "ignored", "ignored", "ignored", "category"]
    );
    server.upload("/models?target=lte", CSV, plain(",")).refused(
        422,
        "unknown_column",
        "the nearest is \"late\"",
    );
}

#[test]
fn a_file_saved_another_way_gives_the_clean_files_model_and_predictions() {
    let (server, rows, clean) = (Server::start(), orders(), plain(","));
    let marked = |marker: &str| {
        write(&rows, ",", |_, text| if text.is_empty() { marker } else { text }.into())
    };
    let grouped = |at: usize, text: &str| {
        if at == 6 && text.len() == 6 {
            format!("${},{}", &text[..1], &text[1..])
        } else {
            text.into()
        }
    };
    let mut variants: Vec<Vec<u8>> = [
        plain(";"),
        plain("\t"),
        plain(", "),
        write(&rows, ";", |_, text| text.replace('.', ",")),
        write(&rows, ",", |_, text| text.replace('.', ",")),
        write(&rows, ",", grouped),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        format!("{},,,,,,,\n", clean.replace('\n', "\n\n")),
        clean.replace('\n', ",,\n"),
        clean.replacen('\n', ",\n", 1),
        format!("Orders, March\n\n{clean}"),
        format!("Orders;;;;;;;\n;;;;;;;\n{}", plain(";")),
        format!("sep=;\n{}", plain(";")),
        clean.replacen("region,code,weight", " Region ,CODE,Weight", 1),
    ]
    .into_iter()
    .chain(["NA", "N/A", "NaN", "null", "?", " "].map(marked))
    .map(String::into_bytes)
    .collect();
    variants.push(
        "\u{feff}"
            .encode_utf16()
            .chain(plain("\t").encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect(),
    );

    let expected = train(&server, "id=clean&target=late", &clean)["training"]["objective"].clone();
    let predict = |body: &[u8]| {
        server.upload("/models/clean/predict", CSV, body).expect(200)["decision_values"].clone()
    };
    for variant in variants {
        let start = String::from_utf8_lossy(&variant[..200]).into_owned();
        assert_eq!(
            train(&server, "target=late", &variant)["training"]["objective"],
            expected,
            "{start}"
        );
        assert_eq!(predict(&variant), predict(clean.as_bytes()), "{start}");
    }
    let headerless = clean.split_once('\n').unwrap().1;
    assert_eq!(
        train(&server, "target=last&ignore=1", headerless)["training"]["objective"],
        expected
    );
    assert_eq!(predict(headerless.as_bytes()), predict(clean.as_bytes()));
}

#[test]
fn records_and_json_lines_give_the_csvs_model() {
    let (server, rows) = (Server::start(), orders());
    let cell = |at: usize, text: &String| {
        if text.is_empty() {
            Value::Null
        } else {
            text.parse::<f64>().ok().filter(|_| at == 0 || at == 5).map_or(json!(text), Value::from)
        }
    };
    let records: Vec<Value> = rows[1..]
        .iter()
        .map(|row| {
            HEADER
                .into_iter()
                .zip(row.iter().enumerate().map(|(at, text)| cell(at, text)))
                .collect()
        })
        .collect();
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let expected = train(&server, "id=csv&target=late", plain(","));
    let from_csv =
        server.upload("/models/csv/predict", CSV, plain(",")).expect(200)["decision_values"]
            .clone();
    for model in [
        server.train(&json!({"x": records, "target": "late"})),
        server.upload("/models?target=late", "application/x-ndjson", lines).expect(201),
    ] {
        assert_eq!(model["columns"], expected["columns"]);
        assert_eq!(server.predict(&model, &json!(records))["decision_values"], from_csv);
    }
}

#[test]
fn one_row_means_what_it_meant_in_training() {
    let server = Server::start();
    let model = train(&server, "id=orders&target=late&ignore=placed,note", plain(","));
    let batch = numbers(
        &server.upload("/models/orders/predict", CSV, plain(",")).expect(200)["decision_values"],
    );
    let from_csv = server
        .upload(
            "/models/orders/predict",
            CSV,
            "PRICE,weight,code,region,extra\n1003.5,9.375,007,NA,x\n",
        )
        .expect(200);
    let from_record = server.predict(
        &model,
        &json!({"code": "007", "price": "1003.5", "region": "NA", "weight": 9.375}),
    );
    for answer in
        [from_csv, from_record, server.predict(&model, &json!(["NA", "007", 9.375, 1003.5]))]
    {
        assert!(
            (numbers(&answer["decision_values"])[0] - batch[1]).abs() < 1e-9
                && answer.get("warnings").is_none(),
            "{answer}"
        );
    }
    let odd = json!({"code": 7, "price": 1000, "region": "Mars", "weight": null});
    assert_eq!(warning_codes(&server.predict(&model, &odd)), ["unseen_category", "filled_in"]);
    server.post("/models/orders/predict?strict=true", &json!({"x": odd})).refused(
        422,
        "unseen_category",
        "\"Mars\"",
    );
    server
        .post(
            "/models/orders/predict",
            &json!({"x": {"code": 7, "price": 1, "region": "EU", "wieght": 1}}),
        )
        .refused(422, "missing_column", "\"weight\"");
}

#[test]
fn what_could_be_misread_is_refused_with_its_place() {
    let (server, clean) = (Server::start(), plain(","));
    let post = |query: &str, body: &[u8]| server.upload(&format!("/models?{query}"), CSV, body);
    let error = post("target=late", clean.replace("1029.5", "free").as_bytes()).refused(
        422,
        "not_a_number",
        "\"free\"",
    );
    assert_eq!(
        [&error["row"], &error["line"], &error["column"]],
        [&json!(4), &json!(5), &json!("price")]
    );
    post("target=late", clean.replace("1029.5,", "").replace('\n', "\r\n").as_bytes()).refused(
        422,
        "ragged_rows",
        "row 4 (line 5)",
    );
    post("target=late", clean.replace('\n', "").as_bytes()).refused(
        400,
        "no_line_ends",
        "--data-binary",
    );
    server
        .upload("/models?target=late", "application/x-www-form-urlencoded", clean.replace('\n', ""))
        .refused(400, "invalid_json", "--data-binary");
    post("target=y", b"a,y\n1,no\n2,\"yes\n3,no\n").refused(400, "invalid_csv", "line 3");

    let ambiguous = b"a;y\n1,250;no\n2,500;yes\n";
    post("target=y", ambiguous).refused(422, "not_a_number", "`decimal=comma`");
    assert_eq!(
        post("target=y&decimal=comma", ambiguous).expect(201)["columns"][0]["median"],
        1.875
    );
    let latin = b"a,y\n1,caf\xe9\n2,tea\n";
    post("target=y", latin).refused(400, "invalid_text", "`charset=windows-1252`");
    assert_eq!(
        post("target=y&charset=windows-1252", latin).expect(201)["classes"],
        json!(["café", "tea"])
    );
    post("target=last", b"0,1,2\n0.5,0.1,1\n0.7,0.9,0\n").refused(
        422,
        "ambiguous_file",
        "`header=true`",
    );
}

#[test]
fn odd_files_lose_no_row_and_gain_none() {
    let server = Server::start();
    let post = |query: &str, body: &str| server.upload(&format!("/models?{query}"), CSV, body);
    let body = "1,2,a\n2,3,a\n5,6,b\n6,8,b\n";
    for (query, text, first_median) in [
        ("target=y", format!("Sales, by region, 2024\nExported:,2024-01-01,\nw,h,y\n{body}"), 3.5),
        ("target=y", format!("w,h,y\n{}", body.replace("5,6", "\u{feff}w,h,y\n5,6")), 3.5),
        ("target=y", "w,h,y\n1.100,\"0,4\",a\n2.100,\"1,5\",a\n2.100,1,b\n9,1,b\n".into(), 2.1),
        ("target=y", "w, kg;h, cm;y\n1,5;2,5;a\n2,5;3,1;a\n2,5;6,2;b\n6,3;8,1;b\n".into(), 2.5),
        ("target=y&delimiter=space", format!("w h y\n {}", body.replace(',', "   ")), 3.5),
        ("target=last", format!("Na,h,y\n{body}"), 3.5),
        ("target=last", body.replace("1,2,a", ",,a"), 5.0),
    ] {
        let model = post(query, &text).expect(201);
        assert_eq!(
            [&model["training"]["rows"], &model["columns"][0]["median"]],
            [&json!(4), &json!(first_median)],
            "{text}"
        );
    }
    assert_eq!(
        kinds(&post("target=y", "w,y\n1,7,a\n2,5,a\n3,1,b\n").expect(201)),
        ["row_number", "number"]
    );
    post("target=last", &format!("2020,2021,label\n{}", body.repeat(3))).refused(
        422,
        "ambiguous_file",
        "`header=true`",
    );
    post("target=a", body).refused(422, "unknown_column", "no names");
    post("target=y", "w,n,y\n1,ok,a\n2,\"big,a\n3,ok,a\n5,\"x,b\n6,ok,b\n").refused(
        400,
        "invalid_csv",
        "line 3",
    );
    post("target=y", "w,y\n1,a\n#DIV/0!,a\n2,b\n").refused(422, "not_a_number", "row 2");
    post("target=y", "w,y,y\n1,a,a\n2,b,b\n").refused(422, "duplicate_column", "\"y\"");

    post("id=one&target=y", "w;y\n1.500;0,0\n2,5;1,0\n").expect(201);
    let predict =
        |media_type: &str, body: &str| server.upload("/models/one/predict", media_type, body);
    assert_eq!(
        predict(CSV, "w\n1.500\n\"\"\n2\n").expect(200)["predictions"].as_array().unwrap()[..1],
        [0]
    );
    assert_eq!(
        predict(CSV, "w\n1\n\"\"\n2\n").expect(200)["predictions"].as_array().unwrap().len(),
        3
    );
    assert_eq!(
        predict("application/json", r#"[{"w": "1.500"}, {"W": 1500}, {"w": 1.500}]"#).expect(200)["predictions"],
        json!([0, 0, 1])
    );
    predict(CSV, "1,500\n6,500\n").refused(422, "wrong_width", "takes 1");
    assert_eq!(
        server.upload("/models/one/evaluate", CSV, "w;y\n1.500;0,0\n2,5;1,0\n").expect(200)["accuracy"],
        1.0
    );
}

#[test]
fn a_long_file_is_read_in_pieces_as_if_it_were_one() {
    let server = Server::start();
    train(&server, "id=m&target=y&kernel=linear", "a,kind,y\n-1,1,no\n1,\"b, c\",yes\n");
    let kind = |row: i32| if row > 50_000 && row % 3 == 0 { "\"b, c\"" } else { "1" };
    let text = format!(
        "a,kind\r\n{}",
        (0..90_000).map(|row| format!("{}.25,{}\r\n", row % 7 - 3, kind(row))).collect::<String>()
    );
    let predict = |text: &str| server.upload("/models/m/predict?strict=true", CSV, text);
    // A cell that spans two lines keeps a file in one piece.
    let whole = predict(&text.replacen("-3.25,1", "-3.25,\"1\n\"", 1)).expect(200);
    assert!(
        predict(&text).expect(200) == whole && numbers(&whole["decision_values"]).len() == 90_000
    );
    predict(&format!("{text}1\n")).refused(422, "ragged_rows", "row 90001 (line 90002)");
    predict(&format!("{text}oops,1\n")).refused(422, "not_a_number", "row 90001 (line 90002)");
}

#[test]
fn a_missing_marker_is_pointed_at_and_then_remembered() {
    let server = Server::start();
    let row = |at: u32| {
        format!(
            "{},{}\n",
            if at.is_multiple_of(9) { -200 } else { (at * 7 % 40) as i32 },
            if at % 20 == 3 { -200.0 } else { f64::from(at * 7 % 40) / 3.0 }
        )
    };
    let text = format!("a,t\n{}", (0..60).map(row).collect::<String>());
    assert!(train(&server, "target=t", &text)["warnings"].to_string().contains("`missing=-200`"));
    let model = train(&server, "target=t&missing=-200", &text);
    assert_eq!([&model["training"]["rows"], &model["training"]["skipped_rows"]], [57, 3]);
    assert_eq!(
        server.predict(&model, &json!([-200]))["predictions"],
        server.predict(&model, &json!([null]))["predictions"]
    );
}

#[test]
fn a_csv_answer_has_a_line_for_each_row_and_no_formulas() {
    let server = Server::start();
    train(&server, "id=signs&target=y", "a,y\n-2,=low()\n-1,=low()\n1,-5\n2,-5\n3,@x\n");
    let headers = [("content-type", CSV), ("accept", CSV)];
    let reply = server.send(
        "POST /models/signs/predict?keep=%2Bref,A&outputs=predictions",
        &headers,
        "+ref,a\n007,-2\n\"=1,2\",1.50\nNA,2\n",
    );
    assert_eq!(reply.text(), "'+ref,a,prediction\n007,-2,'=low()\n\"'=1,2\",1.50,-5\nNA,2,-5\n");
}

#[test]
fn evaluation_finds_the_target_and_refuses_foreign_labels() {
    let server = Server::start();
    train(&server, "id=signs&target=y&kernel=linear", "a,y\n-2,low\n-1,low\n1,high\n2,high\n");
    let evaluate = |body: &str| server.upload("/models/signs/evaluate", CSV, body);
    let scores = evaluate("Y,a\nlow,-3\nlow,-2\nlow,3\nhigh,2\n,1\n").expect(200);
    assert_eq!(
        [&scores["accuracy"], &scores["confusion"], &scores["per_class"][0]["precision"]],
        [&json!(0.75), &json!([[1, 0], [1, 2]]), &json!(0.5)]
    );
    crate::harness::assert_close(
        &json!([scores["auc"], scores["balanced_accuracy"], scores["per_class"][1]["f1"]]),
        &[2.0 / 3.0, 5.0 / 6.0, 0.8],
        1e-12,
    );
    assert_eq!(evaluate("a,y\n-3,low\n").expect(200)["auc"], Value::Null);
    evaluate("a,y\n-3,low.\n3,high.\n").refused(422, "unknown_labels", "not the model's");
    evaluate("a\n1\n").refused(422, "missing_target", "\"y\"");
}
