//! Where a CSV's table begins, and how it is written.

use csv::StringRecord;

use super::{Cell, Decimal, Expected, Options, Spelling, loose_name};
use crate::error::{Error, Result};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const SAMPLE_BYTES: usize = 1 << 16;
pub const SAMPLE_RECORDS: usize = 100;

pub fn records(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
}

pub fn delimiter(text: &str, options: &Options) -> Result<Option<u8>> {
    if let Some(name) = options.text("delimiter")? {
        return match name.as_bytes() {
            b"tab" | b"\\t" => Ok(Some(b'\t')),
            b"comma" => Ok(Some(b',')),
            b"semicolon" => Ok(Some(b';')),
            b"space" => Ok(Some(b' ')),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(Some(byte)),
            _ => Err(Error::option(
                "delimiter",
                "must be one character, or comma, semicolon, tab or space",
            )),
        };
    }
    let sample = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let unquoted = |delimiter: &u8| {
        sample.split('"').step_by(2).any(|part| part.contains(char::from(*delimiter)))
    };
    let present: Vec<u8> = DELIMITERS.into_iter().filter(unquoted).collect();
    if present.len() < 2 {
        return Ok(present.first().copied());
    }
    let sniffed = csv_nose::Sniffer::new()
        .sample_size(csv_nose::SampleSize::Records(SAMPLE_RECORDS))
        .sniff_bytes(sample.as_bytes());
    match sniffed.map(|metadata| metadata.dialect.delimiter) {
        Ok(delimiter) if present.contains(&delimiter) => Ok(Some(delimiter)),
        _ => Err(Error::unusable(
            "ambiguous_file",
            "the separator between columns cannot be told; give `delimiter`",
        )
        .field("delimiter")),
    }
}

/// The decimal mark that most of the cells that can tell show.
pub fn decimal(text: &str, delimiter: u8) -> Option<Decimal> {
    let commas_in_cells = text.contains(if delimiter == b',' { '"' } else { ',' });
    if !commas_in_cells {
        return Some(Decimal::Point);
    }
    let (mut reader, mut record, mut lead) = (records(text, delimiter), StringRecord::new(), 0i32);
    while lead.abs() < 100 && reader.read_record(&mut record).unwrap_or(false) {
        for shown in record.iter().filter_map(|cell| Decimal::shown_by(cell.trim())) {
            lead += if shown == Decimal::Point { 1 } else { -1 };
        }
    }
    (lead != 0).then_some(if lead > 0 { Decimal::Point } else { Decimal::Comma })
}

/// The first record of the table, and whether it is a header.
pub struct Start {
    pub record: usize,
    pub has_header: bool,
}

pub fn filled(record: &StringRecord) -> usize {
    record.iter().filter(|cell| !cell.trim().is_empty()).count()
}

/// `sample` holds the first records that are not empty.
pub fn find_start(
    sample: &[StringRecord],
    options: &Options,
    expected: &Expected,
) -> Result<Start> {
    let said = options.flag("header")?;
    let spelling = &expected.spelling;
    let after_titles = sample
        .iter()
        .take(sample.len() - 1)
        .take_while(|record| is_title(record, sample, spelling))
        .count();

    // Known names settle it: the model's, or in training the target's.
    let names: foldhash::HashSet<String> =
        expected.names.iter().map(|name| loose_name(name)).collect();
    let matches =
        |at: &usize| sample[*at].iter().filter(|cell| names.contains(&loose_name(cell))).count();
    let by_name = (0..=after_titles).rev().max_by_key(matches).filter(|at| matches(at) > 0);
    let by_name =
        by_name.map(|at| if matches(&after_titles) == matches(&at) { after_titles } else { at });
    match (said, by_name) {
        (None | Some(true), Some(record)) => Ok(Start { record, has_header: true }),
        (Some(has_header), _) => Ok(Start { record: after_titles, has_header }),
        (None, None) => Ok(Start {
            record: after_titles,
            has_header: is_header(&sample[after_titles..], expected)?,
        }),
    }
}

fn is_word(cell: &str, spelling: &Spelling) -> bool {
    spelling.number_of(&Cell::Text(cell.into())).is_none()
        && !spelling.depends_on_decimal(cell.trim())
}

/// A line of text above the table, with far fewer cells than the table's rows have.
fn is_title(record: &StringRecord, sample: &[StringRecord], spelling: &Spelling) -> bool {
    let mut shapes: Vec<(usize, usize)> =
        sample.iter().map(|record| (record.len(), filled(record))).collect();
    shapes.sort_unstable();
    let (usual_len, usually_filled) = shapes[shapes.len() * 3 / 4];
    let is_sparse = if record.len() < usual_len {
        filled(record) * 2 <= usually_filled
    } else {
        filled(record) == 1 && usually_filled > 1
    };
    is_word(&record[0], spelling)
        && (is_sparse || record[0].starts_with('#') && record.len() < usual_len)
}

fn is_header(sample: &[StringRecord], expected: &Expected) -> Result<bool> {
    let (first, body, spelling) = (&sample[0], &sample[1..], &expected.spelling);
    let below = |column: usize| {
        body.iter()
            .filter_map(move |record| record.get(column))
            .map(str::trim)
            .filter(|cell| !spelling.is_missing(cell))
    };
    let holds_numbers = |column: usize| {
        2 * below(column).filter(|cell| is_word(cell, spelling)).count() < below(column).count()
    };
    let cells = || first.iter().map(str::trim).enumerate().filter(|(_, cell)| !cell.is_empty());
    let (words, numbers): (Vec<_>, Vec<_>) =
        cells().filter(|&(at, _)| holds_numbers(at)).partition(|(_, cell)| is_word(cell, spelling));
    let recurs =
        cells().any(|(at, cell)| is_word(cell, spelling) && below(at).any(|other| other == cell));
    let ambiguous = |cause: &str| {
        let message = format!(
            "the first row {cause}, so it may be a header or data; give `header=true` or `header=false`"
        );
        Err(Error::unusable("ambiguous_file", message).field("header"))
    };
    match (words.len(), numbers.len()) {
        (0, 0) => Ok(!recurs && !body.is_empty() && expected.is_training),
        (_, 0) => Ok(true),
        (0, 3..)
            if expected.is_training
                && cells().zip(0..).all(|((_, cell), count)| cell == count.to_string()) =>
        {
            ambiguous("counts 0, 1, 2…")
        }
        (0, _) => Ok(false),
        _ if recurs => Ok(false),
        (words, numbers) if words >= numbers => Ok(true),
        _ => ambiguous("has both words and numbers above columns of numbers"),
    }
}
