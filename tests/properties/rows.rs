//! A row has one answer, whatever came with it and whatever carried it.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};
use widelane::model::Model;

use crate::{bounds, config, infer, payload, predict, train};

pub const NAMES: [&str; 7] = ["price", "rate", "zip", "region", "note", "day", "place"];
const WORDS: [&str; 9] =
    ["late", "thanks", "a;b", "refund,", "\"why\"", "größe", "退款", "1,5", "it's"];

/// Each cell is text, a number, a list of numbers or null.
type Row = Vec<Value>;

/// A table with every kind of column, and the target `y`.
pub fn training_table() -> String {
    let line = |row: usize| {
        let note: Vec<&str> =
            (0..6).map(|at| WORDS[(row * (at + 2) + at * at + row / 9) % WORDS.len()]).collect();
        format!(
            "\"{},{:03}\",{},{},{},\"{}\",{:02}/{:02}/2026,\"[{}, {}]\",{}\n",
            1 + row % 8,
            row * 37 % 1000,
            if row.is_multiple_of(11) { String::new() } else { format!("{}.125", row % 9) },
            ["02110", "90210", "10001"][row % 3],
            ["EU", "NA", "", "Asia"][row % 4],
            note.join(" ").replace('"', "\"\""),
            1 + row % 28,
            1 + row % 12,
            row % 5,
            row % 7,
            (row * 7).is_multiple_of(3) || row % 8 > 5,
        )
    };
    format!("{},y\n{}", NAMES.join(","), (0..90).map(line).collect::<String>())
}

pub static MODEL: LazyLock<Model> = LazyLock::new(|| {
    let model = train(&payload("target=y", "text/csv", training_table())).unwrap();
    let kinds: Vec<String> =
        model.report.columns.iter().flatten().map(|column| column.kind.to_string()).collect();
    assert_eq!(kinds, ["number", "number", "category", "category", "text", "date", "vector"]);
    model
});

fn row() -> impl Strategy<Value = Row> {
    let or_null = |cell: BoxedStrategy<Value>| prop_oneof![5 => cell, 1 => Just(Value::Null)];
    let texts =
        |texts: &[&str]| select(texts.iter().map(|&text| json!(text)).collect::<Vec<_>>()).boxed();
    let cells = [
        prop_oneof![
            (500..9000).prop_map(|price| json!(price)),
            texts(&["1,250", "$2,400.50", "3 100", "1250,5", "NA"])
        ]
        .boxed(),
        prop_oneof![
            (0..9000).prop_map(|rate| json!(f64::from(rate) / 1000.0)),
            texts(&["2,5", "1,125", "12%"])
        ]
        .boxed(),
        prop_oneof![select(vec![json!(2110), json!(90210), json!(7)]), texts(&["02110", "10001"])]
            .boxed(),
        texts(&["EU", "eu", "NA", "Asia", "Mars", "region"]),
        subsequence(&WORDS[..], 1..6).prop_map(|words| json!(words.join(" "))).boxed(),
        texts(&["01/02/2026", "25/12/2027", "2026-03-04", "4 May 2026", "2026-06-01T10:00:00Z"]),
        (0..5, 0..70).prop_map(|(x, y)| json!([x, f64::from(y) / 10.0])).boxed(),
    ];
    let some = cells.map(or_null).into_iter().collect::<Vec<_>>();
    prop_oneof![12 => some, 1 => Just(vec![Value::Null; NAMES.len()])]
}

/// Cells that once changed how the other columns were read.
fn unused_cell() -> impl Strategy<Value = Value> {
    select(vec![
        "8,10",
        "1.5",
        "1.000,25",
        "a|b|c",
        "x;y",
        "13/01/2020",
        "01/13/2020",
        "price",
        "",
        "tab\there",
    ])
    .prop_map(Value::from)
}

fn text_of(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

#[derive(Debug, Clone, Copy)]
enum Carrier {
    Csv { delimiter: &'static str, line_end: &'static str, quotes_all: bool, title: &'static str },
    Records,
    Lines,
    ColumnLists,
    PandasColumns,
    PandasSplit,
    Tensors { is_binary: bool },
}

fn carrier() -> impl Strategy<Value = Carrier> {
    let csv = (
        select(vec![",", ";", "\t", "|", ", "]),
        select(vec!["\n", "\r\n", "\r"]),
        any::<bool>(),
        select(vec!["", "\u{feff}", "Orders for March\n"]),
    );
    let others = [
        Carrier::Records,
        Carrier::Lines,
        Carrier::ColumnLists,
        Carrier::PandasColumns,
        Carrier::PandasSplit,
        Carrier::Tensors { is_binary: false },
        Carrier::Tensors { is_binary: true },
    ];
    prop_oneof![
        csv.prop_map(|(delimiter, line_end, quotes_all, title)| Carrier::Csv {
            delimiter,
            line_end,
            quotes_all,
            title
        }),
        select(others.to_vec())
    ]
}

impl Carrier {
    fn decisions(self, names: &[&str], rows: &[Row]) -> Vec<f64> {
        let record = |row: &Row| names.iter().copied().zip(row.iter().cloned()).collect::<Value>();
        let column = |at: usize| rows.iter().map(move |row| row[at].clone());
        let columns = |of: &dyn Fn(usize) -> Value| {
            names.iter().enumerate().map(|(at, name)| (*name, of(at))).collect::<Value>()
        };
        let (media_type, body) = match self {
            Self::Csv { delimiter, line_end, quotes_all, title } => {
                let quote = |text: String| {
                    let needs_quotes =
                        quotes_all || text.contains([delimiter.chars().next().unwrap(), '"']);
                    if needs_quotes { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
                };
                let line = |cells: Vec<String>| {
                    cells.into_iter().map(quote).collect::<Vec<_>>().join(delimiter) + line_end
                };
                let body: String =
                    rows.iter().map(|row| line(row.iter().map(text_of).collect())).collect();
                (
                    "text/csv",
                    format!(
                        "{title}{}{body}",
                        line(names.iter().map(|&name| name.into()).collect())
                    ),
                )
            }
            Self::Records => {
                ("application/json", rows.iter().map(record).collect::<Value>().to_string())
            }
            Self::Lines => (
                "application/x-ndjson",
                rows.iter().map(|row| format!("{}\n", record(row))).collect(),
            ),
            Self::ColumnLists => {
                ("application/json", json!({"x": columns(&|at| column(at).collect())}).to_string())
            }
            Self::PandasColumns => (
                "application/json",
                columns(&|at| {
                    column(at).enumerate().map(|(row, cell)| (row.to_string(), cell)).collect()
                })
                .to_string(),
            ),
            Self::PandasSplit => (
                "application/json",
                json!({"columns": names, "index": Vec::from_iter(0..rows.len()), "data": rows})
                    .to_string(),
            ),
            Self::Tensors { is_binary } => {
                let mut binary = Vec::new();
                let tensor = |(at, name): (usize, &&str)| {
                    let (texts, before) = (column(at).map(|cell| text_of(&cell)), binary.len());
                    if !is_binary {
                        return json!({"name": name, "datatype": "BYTES", "shape": [rows.len(), 1], "data": texts.collect::<Vec<_>>()});
                    }
                    texts.for_each(|text| {
                        binary.extend(
                            (text.len() as u32).to_le_bytes().into_iter().chain(text.bytes()),
                        )
                    });
                    json!({"name": name, "datatype": "BYTES", "shape": [rows.len(), 1], "parameters": {"binary_data_size": binary.len() - before}})
                };
                let inputs = names.iter().enumerate().map(tensor).collect::<Value>().to_string();
                return infer(&MODEL, inputs.as_bytes(), &binary, bounds())
                    .unwrap()
                    .unwrap()
                    .values;
            }
        };
        predict(&MODEL, &payload("", media_type, body.clone()), bounds())
            .unwrap_or_else(|error| panic!("{error}\n{body}"))
            .values
    }
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn each_row_gets_the_answer_that_it_gets_alone(
        rows in prop::collection::vec((row(), unused_cell(), unused_cell()), 1..8),
        order in Just(Vec::from_iter(0..NAMES.len() + 2)).prop_shuffle(),
        unused in 0..3usize,
        carrier in carrier(),
    ) {
        let order: Vec<usize> = order.into_iter().filter(|&at| at < NAMES.len() + unused).collect();
        let names: Vec<&str> = order.iter().map(|&at| [&NAMES[..], &["extra", "more"]].concat()[at]).collect();
        let arrange = |(row, extra, more): &(Row, Value, Value)| {
            let all = [&row[..], &[extra.clone(), more.clone()]].concat();
            order.iter().map(|&at| all[at].clone()).collect::<Row>()
        };
        let sent: Vec<Row> = rows.iter().map(arrange).collect();
        // A CSV's empty rows at the end are not rows.
        prop_assume!(sent.last().unwrap().iter().any(|cell| !text_of(cell).is_empty()));
        let together = carrier.decisions(&names, &sent);
        prop_assert_eq!(together.len(), rows.len());
        for ((row, ..), together) in rows.iter().zip(together) {
            let alone = Carrier::Records.decisions(&NAMES, std::slice::from_ref(row))[0];
            prop_assert!((alone - together).abs() < 1e-6, "{:?}: {} alone, {} together", row, alone, together);
        }
    }
}
