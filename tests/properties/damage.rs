//! No bytes make a reader panic, or allocate out of proportion.

use std::io::{Cursor, Read, Write};
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;
use svm::{Budget, Control};
use widelane::error::{Kind, Result};
use widelane::input::Bounds;
use widelane::model::Model;
use widelane::model_file::{libsvm_reader, libsvm_writer, native};

use crate::rows::{MODEL, training_table};
use crate::{SETTINGS, config, infer, payload, plan, predict, train};

/// A reader may take this much whatever its input, and must refuse what needs more.
const BUDGET: usize = 16 << 20;
/// Bytes that mean something to one reader or another.
const TELLING: [&[u8]; 24] = [
    b"\"",
    b",",
    b";",
    b"\n",
    b"\r",
    b" ",
    b"[",
    b"]",
    b"{",
    b"}",
    b":",
    b"-",
    b"0",
    b"9999999999",
    b"4294967295",
    b"1e308",
    b"null",
    b"\xc3\xa9",
    b"\xff",
    b"\0",
    b"\xff\xff\xff\x7f",
    b"\xff\xff\xff\xff\x07",
    b"--B\r\n",
    b"'",
];

#[derive(Debug, Clone)]
enum Damage {
    Overwrite(Index, Vec<u8>),
    Insert(Index, Vec<u8>),
    Remove(Index, usize),
    Truncate(Index),
}

fn damages() -> impl Strategy<Value = Vec<Damage>> {
    let bytes = || {
        prop_oneof![
            select(&TELLING[..]).prop_map(Vec::from),
            any::<u8>().prop_map(|byte| vec![byte])
        ]
    };
    let damage = prop_oneof![
        6 => (any::<Index>(), bytes()).prop_map(|(at, bytes)| Damage::Overwrite(at, bytes)),
        3 => (any::<Index>(), bytes()).prop_map(|(at, bytes)| Damage::Insert(at, bytes)),
        3 => (any::<Index>(), 1..12usize).prop_map(|(at, len)| Damage::Remove(at, len)),
        1 => any::<Index>().prop_map(Damage::Truncate),
    ];
    prop::collection::vec(damage, 1..4)
}

fn damaged(whole: &[u8], damages: &[Damage]) -> Vec<u8> {
    let mut bytes = whole.to_vec();
    for damage in damages {
        let len = bytes.len();
        let span = |at: &Index, count: usize| at.index(len + 1)..len.min(at.index(len + 1) + count);
        match damage {
            Damage::Overwrite(at, new) => drop(bytes.splice(span(at, new.len()), new.clone())),
            Damage::Insert(at, new) => drop(bytes.splice(span(at, 0), new.clone())),
            Damage::Remove(at, count) => drop(bytes.drain(span(at, *count))),
            Damage::Truncate(at) => bytes.truncate(at.index(len + 1)),
        }
    }
    bytes
}

/// Runs `read` on one thread, whose allocations are counted.
fn check(read: impl FnOnce(Bounds<'_>) -> Result<()> + Send) -> Result<(), TestCaseError> {
    thread_local! {
        static POOL: rayon::ThreadPool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    }
    let (memory, mut outcome) = (Budget::new(BUDGET), Ok(()));
    let measure = || {
        allocation_counter::measure(|| {
            outcome = read(Bounds { settings: &SETTINGS, memory: &memory })
        })
    };
    let peak = POOL.with(|pool| pool.install(measure)).bytes_max;
    prop_assert!(peak <= BUDGET as u64, "{} bytes were allocated", peak);
    prop_assert!(
        outcome.as_ref().err().is_none_or(|error| error.kind != Kind::Internal),
        "{:?}",
        outcome
    );
    Ok(())
}

fn describe(query: &str, media_type: &str, bytes: Vec<u8>, bounds: Bounds<'_>) -> Result<()> {
    let plan = plan(&payload(query, media_type, bytes), bounds)?;
    widelane::learn::describe(&plan, &Control::new(bounds.memory.clone())).map(drop)
}

/// The media type, the options for training, and the body.
static BODIES: LazyLock<Vec<(&str, &str, Vec<u8>)>> = LazyLock::new(|| {
    let table: String = training_table().split_inclusive('\n').take(20).collect();
    let record = json!({"price": "$1,250.50", "rate": 2.5, "zip": 2110, "region": null, "note": "a \"b\"", "day": "2026-01-02", "place": [1, 2], "y": true});
    let other = record.to_string().replace("true", "false");
    let header = format!("{:117}\n", "{'descr': '<f4', 'fortran_order': True, 'shape': (2, 7), }");
    let form = format!(
        "--B\r\nContent-Disposition: form-data; name=\"missing\"\r\n\r\n-1\r\n--B\r\nContent-Disposition: form-data; name=\"data\"; filename=\"t.txt\"\r\n\r\n{}\r\n--B--\r\n",
        "a,y\n-1,0\n2,1"
    );
    vec![
        ("text/csv", "target=y&decimal=point", table.clone().into()),
        ("text/csv", "target=last", "sep=;\r\nTitle\r\na;b;\r\n1,5;'x';\r\n;;\r\n2.400;y;\r\n".into()),
        ("text/plain", "target=last", " 1 2.5  0\n 3 4  1\n".into()),
        ("application/json", "target=y", format!("{{\"x\": [{record}, {other}]}}").into()),
        ("application/json", "", br#"{"x": [[1, 2, 3, 4, 5, 6, 7], [0, 0, 0, 0, 0, 0, 0]], "y": ["a", "b"]}"#.into()),
        ("application/json", "", br#"{"x": [{"indices": [0, 3], "values": [1, 2]}, {"indices": [], "values": []}], "y": [0, 1]}"#.into()),
        ("application/json", "target=y", br#"{"a": {"0": 1, "1": 2}, "y": {"0": "u", "1": "v"}}"#.into()),
        ("application/json", "target=y", br#"{"columns": ["a", "y"], "index": [0, 1], "data": [[[1, 2], 0], [[3, 4], 1]]}"#.into()),
        ("application/x-ndjson", "target=y", format!("{record}\n{other}\n").into()),
        ("text/x-libsvm", "", "1 qid:3 1:2 5:1e3 # note\n-1 2:1\n".into()),
        ("application/x-npy", "target=last", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &[0x3f; 56]].concat()),
        ("multipart/form-data; boundary=B", "target=y", form.into()),
        ("", "target=y&format=parquet", include_bytes!("../fixtures/tables/snappy.parquet").into()),
        ("", "target=y&format=parquet", include_bytes!("../fixtures/tables/deltas.parquet").into()),
        ("", "target=y&format=xlsx", WORKBOOK.into()),
    ]
});

const WORKBOOK: &[u8] = include_bytes!("../fixtures/tables/orders.xlsx");

/// The workbook with one of its parts damaged, in an archive that is whole.
fn damaged_inside(part: &Index, damages: &[Damage]) -> Vec<u8> {
    let (mut whole, mut copy) = (
        zip::ZipArchive::new(Cursor::new(WORKBOOK)).unwrap(),
        zip::ZipWriter::new(Cursor::new(Vec::new())),
    );
    let chosen = part.index(whole.len());
    for at in 0..whole.len() {
        let (mut file, mut bytes) = (whole.by_index(at).unwrap(), Vec::new());
        file.read_to_end(&mut bytes).unwrap();
        let name = file.name().unwrap().into_owned();
        let is_damaged = at == chosen || name.contains("sheet1");
        copy.start_file(
            name,
            zip::write::SimpleFileOptions::default()
                .compression_method(zip::CompressionMethod::Stored),
        )
        .unwrap();
        copy.write_all(&if is_damaged { damaged(&bytes, damages) } else { bytes }).unwrap();
    }
    copy.finish().unwrap().into_inner()
}

/// Native files of the current format and of the first, and a LIBSVM file.
static MODEL_FILES: LazyLock<[Vec<u8>; 3]> = LazyLock::new(|| {
    let small = training_table().split_inclusive('\n').take(9).collect::<String>();
    let table = train(&payload(
        "target=y&decimal=point&date_order=dmy&text=note&probability=true&class_weight=balanced",
        "text/csv",
        small,
    ))
    .unwrap();
    let matrix =
        train(&payload("probability=true", "text/x-libsvm", "1 1:1\n2 2:1\n3 1:1 7:0.5\n"))
            .unwrap();
    [
        native::write(&table).unwrap(),
        include_bytes!("../fixtures/format-1/orders.widelane").into(),
        libsvm_writer::write(&matrix).unwrap(),
    ]
});

/// A model that was let in must also answer.
fn use_model(model: &Model, bounds: Bounds<'_>) -> Result<()> {
    _ = (model.signature(), model.bytes());
    _ = predict(model, &payload("", "text/x-libsvm", "1:1 2:3\n"), bounds);
    predict(model, &payload("decimal=point", "text/csv", BODIES[0].2.clone()), bounds).map(drop)
}

#[test]
fn the_whole_files_are_read() {
    for (media_type, query, bytes) in BODIES.iter() {
        describe(query, media_type, bytes.clone(), crate::bounds()).expect(media_type);
    }
    for file in &MODEL_FILES[..2] {
        use_model(&native::read(file, crate::bounds()).unwrap(), crate::bounds()).unwrap();
    }
}

proptest! {
    #![proptest_config(config(2500))]

    #[test]
    fn a_damaged_body(body in any::<Index>(), damages in damages()) {
        let ((media_type, query, whole), model) = (body.get(&BODIES), &*MODEL);
        let bytes = damaged(whole, &damages);
        check(|bounds| describe(query, media_type, bytes.clone(), bounds))?;
        check(|bounds| predict(model, &payload("", media_type, bytes), bounds).map(drop))?;
    }

    #[test]
    fn a_damaged_tensor(in_header: bool, damages in damages()) {
        let tensor = |name: &str, datatype: &str, width: usize, size: usize| json!({"name": name, "datatype": datatype, "shape": [1, width], "parameters": {"binary_data_size": size}});
        let text = |name: &str, text: &str| json!({"name": name, "datatype": "BYTES", "shape": [1], "data": [text]});
        let inputs = json!([
            tensor("price", "FP32", 1, 4), tensor("zip", "INT64", 1, 8), tensor("note", "BYTES", 1, 8), tensor("place", "FP16", 2, 4),
            {"name": "rate", "datatype": "FP64", "shape": [1, 1], "data": [[2.5]]}, text("region", "EU"), text("day", "2026-01-02"),
        ]);
        let (mut inputs, mut binary, model) = (inputs.to_string().into_bytes(), b"\0\0\0\x45\x3e\x08\0\0\0\0\0\0\x04\0\0\0late\0\x3c\0\x40".to_vec(), &*MODEL);
        let part = if in_header { &mut inputs } else { &mut binary };
        *part = damaged(part, &damages);
        check(|bounds| infer(model, &inputs, &binary, bounds).transpose().map(drop))?;
    }

    #[test]
    fn a_damaged_model_file(file in 0..3usize, damages in damages()) {
        let mut bytes = damaged(&MODEL_FILES[file], &damages);
        // Anyone can write a right checksum.
        if let Some((covered, checksum)) = bytes.split_last_chunk_mut().filter(|_| file < 2) {
            *checksum = crc32fast::hash(covered).to_le_bytes();
        }
        LazyLock::force(&BODIES);
        check(|bounds| {
            let model = if file < 2 { native::read(&bytes, bounds) } else { libsvm_reader::read(&String::from_utf8_lossy(&bytes), bounds) };
            use_model(&model?, bounds)
        })?;
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn a_workbook_damaged_inside(part in any::<Index>(), damages in damages()) {
        let bytes = damaged_inside(&part, &damages);
        check(|bounds| describe("target=y", "", bytes, bounds))?;
    }
}
