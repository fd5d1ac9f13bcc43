//! Parquet, Excel and pandas' JSON. `tests/clients/test_files.py` has other writers' files.

use std::io::{Cursor, Read, Write};

use serde_json::{Value, json};

use crate::data::{CSV, FORM, form};
use crate::harness::Server;

const ORDERS: &str = include_str!("../fixtures/tables/orders.csv");
const PARQUET: &[u8] = include_bytes!("../fixtures/tables/snappy.parquet");
const WORKBOOK: &[u8] = include_bytes!("../fixtures/tables/orders.xlsx");
const ANY: &str = "application/octet-stream";

#[test]
fn parquet_and_a_workbook_give_the_csvs_model_and_answers() {
    let server = Server::start();
    let expected = server.train_csv("", ORDERS);
    let answers = server.predict_csv(ORDERS).expect(200)["decision_values"].clone();
    for (media_type, body) in [
        ("application/vnd.apache.parquet", PARQUET.to_vec()),
        (ANY, include_bytes!("../fixtures/tables/deltas.parquet").into()),
        (FORM, form("Orders.XLSX", "", WORKBOOK)),
    ] {
        let model = server.upload("/models?target=y", media_type, &body).expect(201);
        assert_eq!(
            [&model["columns"], &model["training"]["objective"]],
            [&expected["columns"], &expected["training"]["objective"]]
        );
        assert_eq!(
            server.upload("/models/m/predict", media_type, &body).expect(200)["decision_values"],
            answers
        );
    }
    let describe =
        |sheet: &str| server.upload(&format!("/tables/describe?sheet={sheet}"), ANY, WORKBOOK);
    assert_eq!(
        [&describe("january").expect(200)["rows"], &describe("1").expect(200)["rows"]],
        [12, 24]
    );
    describe("March").refused(422, "invalid_option", "\"Orders\", \"January\"");
    let error = server.upload("/models?target=y&numeric=note", ANY, WORKBOOK).refused(
        422,
        "not_a_number",
        "row 1 (line 4)",
    );
    assert_eq!(error["column"], "note");
}

#[test]
fn a_table_may_be_an_object_of_columns() {
    let server = Server::start();
    let expected =
        server.train_csv("", "x,c,y\n1,a,no\n2,b,yes\n4,a,yes\n")["training"]["objective"].clone();
    let lists = json!({"x": [1, 2, 4], "c": ["a", "b", "a"], "y": ["no", "yes", "yes"]});
    let indexed = |list: &Value| {
        [7, 3, 5]
            .map(|at| at.to_string())
            .into_iter()
            .zip(list.as_array().unwrap().clone())
            .collect::<Value>()
    };
    let by_index: Value = lists
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, list)| (name.clone(), indexed(list)))
        .collect();
    let split = json!({"columns": ["x", "c", "y"], "index": [0, 1, 2], "data": [[1, "a", "no"], [2, "b", "yes"], [4, "a", "yes"]]});
    let renamed = json!({"w": lists["x"], "c": lists["c"], "y": lists["y"]});
    for body in
        [json!({"x": lists}), json!({"x": by_index}), json!({"x": split}), by_index, split, renamed]
    {
        assert_eq!(
            server.post("/models?target=y", &body).expect(201)["training"]["objective"],
            expected,
            "{body}"
        );
    }
    let train = |body: Value| server.post("/models?target=y", &body);
    train(json!({"a": [1, 2, 3], "y": [0, 1]})).refused(422, "ragged_rows", "\"y\" has 2 values");
    train(json!({"a": {"0": 1, "1": 2}, "y": {"1": 0, "0": 1}})).refused(
        422,
        "invalid_rows",
        "another index",
    );
    train(json!({"columns": ["a", "y"], "data": [[1, 2, 3]]})).refused(
        422,
        "invalid_rows",
        "2 names",
    );
}

/// The workbook with its first sheet changed.
fn with_sheet(change: impl Fn(String) -> String) -> Vec<u8> {
    let (mut whole, mut copy) = (
        zip::ZipArchive::new(Cursor::new(WORKBOOK)).unwrap(),
        zip::ZipWriter::new(Cursor::new(Vec::new())),
    );
    for at in 0..whole.len() {
        let (mut file, mut text) = (whole.by_index(at).unwrap(), String::new());
        file.read_to_string(&mut text).unwrap();
        let name = file.name().unwrap().into_owned();
        let text = if name.ends_with("sheet1.xml") { change(text) } else { text };
        copy.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        copy.write_all(text.as_bytes()).unwrap();
    }
    copy.finish().unwrap().into_inner()
}

#[test]
fn an_empty_row_of_a_sheet_is_answered_in_its_place() {
    let server = Server::start();
    server.train_csv("", ORDERS);
    let gapped = with_sheet(|xml| {
        let (before, rest) = xml.split_once("<row r=\"5\"").unwrap();
        format!("{before}{}", rest.split_once("</row>").unwrap().1)
    });
    let [whole, gapped] = [WORKBOOK, &gapped].map(|file| {
        server.upload("/models/m/predict", ANY, file).expect(200)["decision_values"].clone()
    });
    assert!((0..24).all(|row| (whole[row] == gapped[row]) == (row != 1)));
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let server = Server::with(&[("max_body", "1MiB"), ("memory_limit", "64MiB")]);
    let mut scrambled = PARQUET.to_vec();
    scrambled[4..60].fill(0xff);
    let far_cell = "<row r=\"1048576\"><c r=\"XFD1048576\"><v>1</v></c></row></sheetData>";
    for (body, status, code, words) in [
        (PARQUET[..PARQUET.len() - 100].to_vec(), 400, "invalid_parquet", "cut short"),
        (
            [b"PARE", &PARQUET[4..PARQUET.len() - 1], b"E"].concat(),
            400,
            "invalid_parquet",
            "encrypted",
        ),
        (scrambled, 400, "invalid_parquet", "column \"weight\""),
        (WORKBOOK[..WORKBOOK.len() / 2].to_vec(), 400, "invalid_xlsx", "cut short"),
        (
            [&b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"[..], &[0; 600]].concat(),
            400,
            "invalid_xlsx",
            "encrypted",
        ),
        (with_sheet(|xml| xml[..xml.len() / 2].into()), 400, "invalid_xlsx", "sheet \"Orders\""),
        (with_sheet(|xml| xml + &" ".repeat(2 << 20)), 413, "too_large", "after decompression"),
    ] {
        server.upload("/models?target=y", ANY, body).refused(status, code, words);
    }
    server.upload("/models?id=m&target=y", CSV, ORDERS).expect(201);
    server
        .upload("/models/m/predict", ANY, with_sheet(|xml| xml.replace("</sheetData>", far_cell)))
        .refused(413, "too_large", "after decompression");
}

#[test]
fn a_schema_nested_without_end_is_refused() {
    let levels = 200_000u32;
    let count = [levels & 127 | 128, levels >> 7 & 127 | 128, levels >> 14].map(|byte| byte as u8);
    let group = b"\x35\x02\x18\x01g\x15\x02\x00".repeat(levels as usize);
    let footer = [&b"\x15\x02\x19\xfc"[..], &count, &group, b"\x16\x00\x19\x0c\x00"].concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    Server::start().upload("/models?format=parquet", ANY, file).refused(
        400,
        "invalid_parquet",
        "footer",
    );
}
