//! How a CSV is written: its separator and its decimal mark.

use csv::StringRecord;

use std::borrow::Cow;

use super::{Decimal, Options};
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
    // Commas often stand inside cells, as decimal marks; a separator in every row alike does not.
    let fits_every_row = |delimiter: &u8| {
        let widths: Vec<usize> = records(sample, *delimiter)
            .into_records()
            .take(SAMPLE_RECORDS)
            .flatten()
            .map(|record| record.len())
            .collect();
        widths.len() > 1 && widths.iter().all(|&width| width > 1 && width == widths[0])
    };
    if let Some(delimiter) = [b'\t', b';'].into_iter().find(fits_every_row) {
        return Ok(Some(delimiter));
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

/// The decimal mark that most of the cells that can tell show, or else the `remembered` one.
pub fn decimal(text: &str, delimiter: u8, remembered: Option<Decimal>) -> Option<Decimal> {
    let commas_in_cells = text.contains(if delimiter == b',' { '"' } else { ',' });
    if !commas_in_cells && (delimiter == b',' || remembered != Some(Decimal::Comma)) {
        return Some(Decimal::Point);
    }
    let (mut reader, mut record, mut lead) = (records(text, delimiter), StringRecord::new(), 0i32);
    while lead.abs() < 100 && reader.read_record(&mut record).unwrap_or(false) {
        for shown in record.iter().filter_map(|cell| Decimal::shown_by(cell.trim())) {
            lead += if shown == Decimal::Point { 1 } else { -1 };
        }
    }
    // Where commas separate, points are rarely grouping; where they do not, commas rarely are.
    match (lead.signum(), delimiter) {
        (1, _) => Some(Decimal::Point),
        (-1, b',') => Some(Decimal::Either),
        (-1, _) => Some(Decimal::Comma),
        (_, b',') => remembered.map(Decimal::with_points),
        _ => remembered.filter(|&remembered| remembered != Decimal::Point),
    }
}

/// Removes the spaces that only lay a file out: runs of them where they separate, and in a file
/// that separates with `, ` those before a quote, which still opens a quoted cell.
pub fn without_padding(text: &str, delimiter: u8) -> Cow<'_, str> {
    if delimiter == b' ' {
        return text
            .lines()
            .map(|line| line.split_ascii_whitespace().collect::<Vec<_>>().join(" ") + "\n")
            .collect();
    }
    let (delimiter, sample) =
        (char::from(delimiter), &text[..text.floor_char_boundary(SAMPLE_BYTES)]);
    let (spaced, tight) = (format!("{delimiter} \""), format!("{delimiter}\""));
    let separators =
        || sample.split('"').step_by(2).flat_map(|unquoted| unquoted.split(delimiter).skip(1));
    if 2 * separators().filter(|cell| cell.starts_with(' ')).count() > separators().count()
        && text.contains(&spaced)
    {
        return text.replace(&spaced, &tight).into();
    }
    text.into()
}
