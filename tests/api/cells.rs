//! A cell's value depends on its own text and on what the model knows of its column.

use serde_json::{Value, json};

use crate::data::{CSV, FORM, form, kinds, normal, table, warning_codes};
use crate::harness::{Server, numbers};

fn decisions(answer: &Value) -> Vec<f64> {
    numbers(&answer["decision_values"])
}

/// `cells` in turn, each with a class of its own, from `a` on.
fn by_category(name: &str, cells: &[&str]) -> String {
    table(&format!("{name},w,y"), 10 * cells.len(), |row, random| {
        let at = row % cells.len();
        format!("{},{:.2},{}", cells[at], random.f64(), char::from(b'a' + at as u8))
    })
}

fn infer(server: &Server, name: &str, datatype: &str, data: Value) -> Value {
    let tensor = |name: &str, datatype: &str, data: Value| json!({"name": name, "datatype": datatype, "shape": [1], "data": data});
    let inputs =
        json!({"inputs": [tensor(name, datatype, data), tensor("w", "FP64", json!([0.5]))]});
    let answer = server.post("/v2/models/m/infer", &inputs).expect(200);
    assert!(answer.get("parameters").is_none(), "{answer}");
    answer["outputs"][0]["data"][0].clone()
}

#[test]
fn an_unused_column_does_not_change_how_a_price_is_read() {
    let server = Server::start();
    let prices = table("price,rate,y", 40, |row, _| {
        format!("\"{},{}50\",0.5,{}", 1 + row / 10, row % 10, if row < 20 { "low" } else { "high" })
    });
    let model = server.train_csv("", &prices);
    let expected = decisions(&server.predict(&model, &json!({"price": 1250, "rate": 0.5})));
    for text in ["price,rate,sizes\n\"1,250\",1,\"8,10\"\n", "sizes;rate;price\n8,10;1;1,250\n"] {
        assert_eq!(decisions(&server.predict_csv(text).expect(200)), expected);
    }
}

#[test]
fn a_mark_that_could_group_thousands_has_one_reading_in_every_format() {
    let server = Server::start();
    let visits = table("visits;rate;y", 40, |row, _| match row % 2 {
        0 => format!("{};0,{row};few", 700 + row),
        _ => format!("3.{};0,{row};many", 200 + 10 * row),
    });
    let model = server.train_csv("", &visits);
    let expected = decisions(&server.predict(&model, &json!({"visits": 2400, "rate": 0.5})));
    assert_eq!(
        decisions(&server.predict(&model, &json!({"visits": "2.400", "rate": "0,5"}))),
        expected
    );
    for text in ["visits;rate\n2.400;0,5\n", "visits,rate\n2.400,0.5\n"] {
        assert_eq!(decisions(&server.predict_csv(text).expect(200)), expected);
    }

    let kilos = table("kg;w;y", 40, |row, _| {
        format!("{},{};0,{row};{}", 1 + 2 * (row % 2), 10 + row, row % 2)
    });
    let model = server.train_csv("", &kilos);
    let expected = decisions(&server.predict(&model, &json!({"kg": 1.25, "w": 0})));
    for text in ["kg,w\n1.250,0\n", "kg;w\n1.250;0\n", "kg;w\n1,250;0\n"] {
        assert_eq!(decisions(&server.predict_csv(text).expect(200)), expected);
    }
}

#[test]
fn a_cell_that_the_column_does_not_settle_is_refused() {
    let server = Server::start();
    server.train_csv(
        "",
        &table("n,wide,y", 40, |row, _| {
            format!("{},{}.5,{}", 900 + 70 * row, row * row * 3, row % 2)
        }),
    );
    server.predict_csv("n;wide\n2.400;7\n").refused(422, "not_a_number", "`decimal=comma`");
    server.predict_csv("n;wide\n2400;1,250\n").refused(422, "not_a_number", "`decimal=comma`");
    assert_eq!(
        server.upload("/models/m/predict?decimal=comma", CSV, "n;wide\n2.400;1,250\n").expect(200),
        server.predict_csv("n,wide\n\"2,400\",1.25\n").expect(200)
    );
}

#[test]
fn a_row_of_empty_cells_is_answered_in_its_place() {
    let server = Server::start();
    let model = server.train_csv("", "a,b,y\n0,1,no\n,,\n1,0,no\n3,1,yes\n4,0,yes\n");
    assert_eq!((&model["training"]["rows"], warning_codes(&model)), (&json!(4), vec![]));
    let expected = decisions(&server.predict(&model, &json!([[0, 1], [null, null], [3, 1]])));
    for text in
        ["a,b\n0,1\n,\n3,1\n", "a;b\r\n\r\n0;1\r\n ; \r\n\r\n3;1\r\n;\r\n;\r\n", "0,1\n,\n3,1"]
    {
        assert_eq!(decisions(&server.predict_csv(text).expect(200)), expected, "{text}");
    }
    for text in ["a,b\n,\n3,1\n", ",\n3,1\n"] {
        assert_eq!(decisions(&server.predict_csv(text).expect(200)), expected[1..], "{text}");
    }
}

#[test]
fn one_sent_column_never_stands_for_two() {
    let server = Server::start();
    let twins =
        table("t,T,y", 20, |row, _| format!("{},{},{}", row * 7 % 20, 5 + 30 * (row % 2), row % 2));
    let model = server.train_csv("", &twins);
    server.post("/models/m/predict", &json!({"x": {"t": 45}})).refused(
        422,
        "missing_column",
        "\"T\"",
    );
    server.predict_csv("T\n45\n").refused(422, "missing_column", "\"t\"");
    assert_eq!(
        decisions(&server.predict(&model, &json!([{"t": 3}, {"T": 35}]))),
        decisions(&server.predict(&model, &json!([[3, null], [null, 35]])))
    );
    server.train_csv("ignore=T", &twins);
    server.predict_csv("T,other\n45,1\n").refused(422, "missing_column", "\"t\"");
}

#[test]
fn codes_keep_their_spelling() {
    let server = Server::start();
    let long = ["12345678901234567891", "12345678901234567892"];
    for (query, codes) in [
        ("categorical=code", &["2.1", "2.10", "2.9"][..]),
        ("", &["2.1", "2.10"]),
        ("", &["30E1", "3E2", "4K1"]),
        ("", &long),
    ] {
        let model = server.train_csv(query, &by_category("code", codes));
        assert_eq!(model["columns"][0]["categories"], json!(codes));
        let as_numeral = format!("{{\"x\": [[{}, 0.5]]}}", codes[1]);
        assert_eq!(
            server.upload("/models/m/predict", "application/json", as_numeral).expect(200)["predictions"],
            json!(["b"])
        );
        assert_eq!(
            server.predict_csv(&format!("code,w\n{},0\n{},1\n", codes[1], codes[0])).expect(200)["predictions"],
            json!(["b", "a"])
        );
    }
    // The first word comes long after the first piece of the file.
    let late = table("code,y", 60_000, |row, _| {
        format!("{},{}", if row < 59_000 { ["3E2", "30E1"][row % 2] } else { "4K1" }, row % 2)
    });
    let described =
        server.upload("/tables/describe?target=y&categorical=code", CSV, late).expect(200);
    assert_eq!(described["columns"][0]["categories"], json!(["30E1", "3E2", "4K1"]));
}

#[test]
fn labels_that_look_like_fractions_can_be_classes() {
    let (server, versions) = (Server::start(), ["2.1", "2.10", "2.9"]);
    let (x, y): (Vec<[usize; 1]>, Vec<&str>) =
        (0..30).map(|row| ([row % 3], versions[row % 3])).unzip();
    assert_eq!(server.train(&json!({"x": x, "y": y}))["classes"], json!(versions));
    let text = table("w,y", 30, |row, _| format!("{},{}", row % 3, versions[row % 3]));
    for query in ["", "type=c_svc"] {
        assert_eq!(server.train_csv(query, &text)["classes"], json!(versions));
        assert_eq!(server.upload("/models/m/evaluate", CSV, &text).expect(200)["accuracy"], 1.0);
    }
    let amounts: Vec<String> = (0..30).map(|row| format!("{row}.50")).collect();
    assert_eq!(server.train(&json!({"x": x, "y": amounts}))["params"]["type"], "epsilon_svr");
}

#[test]
fn labels_may_be_digits_and_letters() {
    let (server, text) =
        (Server::start(), table("w,y", 96, |row, _| format!("{},{:X}", row % 12, row % 12)));
    for query in ["type=c_svc", ""] {
        assert_eq!(server.train_csv(query, &text)["classes"].as_array().unwrap().len(), 12);
    }
}

#[test]
fn a_code_that_lost_its_spelling_finds_the_one_category_it_can_mean() {
    let server = Server::start();
    let model = server.train_csv("", &by_category("zip", &["01234", "02110", "90210"]));
    for answer in [
        server.predict(&model, &json!({"zip": 2110, "w": 0})),
        server.predict_csv("zip,w\n2110.0,0\n").expect(200),
    ] {
        assert_eq!((&answer["predictions"], warning_codes(&answer)), (&json!(["b"]), vec![]));
    }
    assert_eq!(infer(&server, "zip", "INT64", json!([2110])), "b");

    let model = server.train_csv("", &by_category("member", &["False", "True"]));
    assert_eq!(server.predict(&model, &json!([[1, 0], [0, 0]]))["predictions"], json!(["b", "a"]));
    assert_eq!(infer(&server, "member", "BOOL", json!([true])), "b");

    let model = server.train_csv("categorical=code", &by_category("code", &["007", "07", "2.1"]));
    for code in [json!(7), json!("2.10")] {
        assert_eq!(warning_codes(&server.predict(&model, &json!([code, 0]))), ["unseen_category"]);
    }
}

#[test]
fn padded_amounts_get_a_warning_and_numeric_settles_them() {
    let server = Server::start();
    let text =
        table("amount,y", 200, |row, _| format!("{:05},{}", 200 + row % 56 * 9, row % 56 / 28));
    let model = server.train_csv("", &text);
    assert!(kinds(&model) == ["category"] && model["warnings"].to_string().contains("`numeric`"));
    let model = server.train_csv("numeric=amount", &text);
    assert_eq!((kinds(&model), warning_codes(&model)), (vec!["number"], vec![]));
    assert_eq!(
        server.predict_csv("amount\n00201\n700\n").expect(200)["predictions"],
        json!([0, 1])
    );
}

#[test]
fn a_category_in_another_case_is_the_same_one() {
    let server = Server::start();
    let text = by_category("plan", &["monthly", "yearly"])
        .replacen("monthly", "Monthly", 1)
        .replacen("yearly", "YEARLY ", 4);
    assert_eq!(
        server.train_csv("", &text)["columns"][0]["categories"],
        json!(["monthly", "yearly"])
    );
    let genotypes = by_category("gene", &["AA", "Aa", "aa"]);
    assert_eq!(
        server.train_csv("", &genotypes)["columns"][0]["categories"],
        json!(["AA", "Aa", "aa"])
    );
}

#[test]
fn a_saved_index_is_left_out() {
    let server = Server::start();
    let joined = |row: usize| if row < 50 { row } else { row - 50 };
    let shuffled = |row: usize| row * 37 % 80 + 1;
    for (name, index) in [
        ("", &joined as &dyn Fn(usize) -> usize),
        ("Unnamed: 0", &joined),
        ("index", &joined),
        ("X", &shuffled),
        ("X", &|row| 3 * shuffled(row)),
    ] {
        let text = table(&format!("{name},a,y"), 80, |row, random| {
            format!("{},{:.2},{}", index(row), normal(random), row / 50)
        });
        assert_eq!(kinds(&server.train_csv("", &text)), ["row_number", "number"], "{name}");
    }
    let points = table("X,Y,hour,y", 80, |row, _| {
        format!("{},{},{},{}", 2 * shuffled(row), row % 7, row % 24, row % 2)
    });
    assert_eq!(kinds(&server.train_csv("", &points)), ["number"; 3]);
}

#[test]
fn a_row_of_totals_is_skipped_with_a_warning() {
    let server = Server::start();
    for count in [40, 700] {
        let cells =
            |row: usize| [row % 23 + 1, 50 + row * 37 % 400, 3 * (row % 23) + row * 37 % 400];
        let line =
            |name: &str, [staff, area, sales]: [usize; 3]| format!("{name},{staff},{area},{sales}");
        let clean = table("kind,staff,area,y", count, |row, _| {
            line(["mall", "street"][row % 2], cells(row))
        });
        let sums = [0, 1, 2].map(|at| (0..count).map(|row| cells(row)[at]).sum());
        let expected = server.train_csv("type=epsilon_svr", &clean);
        assert!(!warning_codes(&expected).contains(&"totals_skipped"));
        for text in [
            format!("{clean}{}\n", line("", sums)),
            format!("{clean}{}\nMean,12,250,280\n", line("Total", sums)),
            clean.replacen('\n', &format!("\n{}\n", line("All", sums)), 1),
        ] {
            let model = server.train_csv("type=epsilon_svr", &text);
            assert_eq!(model["training"]["objective"], expected["training"]["objective"]);
            assert!(warning_codes(&model).contains(&"totals_skipped"));
            assert_eq!(server.upload("/models/m/evaluate", CSV, &text).expect(200)["rows"], count);
        }
    }
}

#[test]
fn na_beside_blanks_is_a_category_of_its_own() {
    let server = Server::start();
    let model = server.train_csv("", &by_category("region", &["NA", "EU", ""]));
    assert_eq!(model["columns"][0]["categories"], json!([null, "EU", "NA"]));
    assert_eq!(
        server.predict(&model, &json!([["NA", 0], [null, 0]]))["predictions"],
        json!(["a", "c"])
    );
    let model = server.train_csv("", &by_category("region", &["NA", "EU"]));
    assert_eq!(
        server.predict(&model, &json!([["NA", 0], [null, 0]]))["predictions"],
        json!(["a", "a"])
    );
}

#[test]
fn a_column_may_have_its_first_value_late() {
    let text = table("y,a,,", 200, |row, _| {
        format!("{},{row}.5,,{}", row % 2, if row == 149 { "7" } else { "" })
    });
    assert_eq!(kinds(&Server::start().train_csv("", &text)), ["number", "empty", "number"]);
}

#[test]
fn rows_may_have_names_without_a_header_cell() {
    let server = Server::start();
    let named = |name: &dyn Fn(usize) -> String| {
        table("\"a\",\"y\"", 20, |row, _| {
            format!("{},{}.5,\"{}\"", name(row), row % 2, ["no", "yes"][row % 2])
        })
    };
    for text in [
        named(&|row| format!("\"Car {row}\"")),
        named(&|row| (row * 7 % 20 + 100).to_string()),
        named(&|row| format!("\"{}\"", row + 61)),
    ] {
        let model = server.train_csv("", &text);
        assert_eq!(
            [&model["columns"][0]["used"], &model["columns"][1]["name"]],
            [&json!(false), &json!("a")]
        );
    }
    assert_eq!(
        server.predict_csv("\"a\"\n\"99\",1.5\n").expect(200)["predictions"],
        json!(["yes"])
    );
}

#[test]
fn a_table_may_be_separated_by_spaces_and_have_any_name() {
    let server = Server::start();
    let rows = |line: &dyn Fn(f64, usize) -> String| {
        (0..20).map(|row| line(row as f64 / 4.0, row / 10) + "\n").collect::<String>()
    };
    let objective = |name: &str, query: &str, text: &str| {
        let body = form(name, "application/octet-stream", text.as_bytes());
        server.upload(&format!("/models?{query}"), FORM, body).expect(201)["training"]["objective"]
            .clone()
    };
    let commas = rows(&|x, y| format!("{x},1.5,{y}"));
    let expected = objective("t.csv", "target=last", &commas);
    for name in ["t.txt", "t.dat", "t.test", "t.data", "t"] {
        assert_eq!(objective(name, "target=last", &commas), expected);
        assert_eq!(
            objective(name, "target=last", &rows(&|x, y| format!(" {x:6.2}   1.50 {y}"))),
            expected
        );
        assert_eq!(objective(name, "", &rows(&|x, y| format!("{y} 1:{x} 2:1.5"))), expected);
    }
}

#[test]
fn wekas_quotes_are_not_part_of_a_cell_and_arff_is_named() {
    let server = Server::start();
    let model =
        server.train_csv("", "'a b',kind,y\n0,'x, z','no'\n1,it's,'yes'\n0.5,'x, z','no'\n");
    assert_eq!(
        [&model["classes"], &model["columns"][1]["categories"]],
        [&json!(["no", "yes"]), &json!(["it's", "x, z"])]
    );
    let arff =
        "% made up\n@RELATION demo\n@attribute a numeric\n@attribute y {no,yes}\n@data\n1,no\n";
    server.upload("/models?target=y", CSV, arff).refused(415, "unsupported_media_type", "ARFF");
    server.upload("/models?target=y", FORM, form("t.arff", "", arff.as_bytes())).refused(
        415,
        "unsupported_media_type",
        "ARFF",
    );
}

#[test]
fn a_files_own_header_in_a_form_names_its_charset() {
    let server = Server::start();
    for (outer, part_type, file) in [
        ("ISO-8859-1", "text/csv", "a,y\n1,sí\n2,no\n".as_bytes()),
        ("UTF-8", "text/csv; charset=ISO-8859-1", b"a,y\n1,s\xed\n2,no\n"),
    ] {
        let reply = server.upload(
            "/models?target=y",
            &format!("{FORM}; charset={outer}"),
            form("t.csv", part_type, file),
        );
        assert_eq!(reply.expect(201)["classes"], json!(["no", "sí"]));
    }
}

#[test]
fn a_tensors_nesting_must_be_its_shape() {
    let server = Server::start();
    server.train_csv("", "a,b,y\n0,1,no\n1,0,yes\n");
    let infer = |datatype: &str, data: Value| {
        server.post("/v2/models/m/infer", &json!({"inputs": [{"name": "x", "shape": [3, 2], "datatype": datatype, "data": data}]}))
    };
    for datatype in ["FP64", "BYTES"] {
        infer(datatype, json!([[0, 1], [1, 0], [0, 1]])).expect(200);
        infer(datatype, json!([[0, 1, 1], [0, 0, 1]])).refused(422, "invalid_tensor", "rows of 3");
        for data in [
            json!([[0, 1], [1], [0, 0, 1]]),
            json!([[0], [1], [1], [0], [0], [1]]),
            json!([[[0], [1]], [[1], [0]], [[0], [1]]]),
        ] {
            infer(datatype, data).expect(422);
        }
    }
}
