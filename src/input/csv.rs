//! CSV and TSV.

use std::borrow::Cow;

use csv::StringRecord;

use super::columns::ColumnsBuilder;
use super::dialect::{self, SAMPLE_RECORDS, filled};
use super::{Bounds, Document, Expected, Format, Table, find_name, lost_line_ends};
use crate::error::{Error, Place, Result};

pub fn read(
    text: &str,
    document: &Document,
    mut expected: Expected,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let options = &document.options;
    let delimiter = match document.format {
        Format::Tsv if !options.has("delimiter") && text.contains('\t') => b'\t',
        _ => dialect::delimiter(text, options)?.unwrap_or(b','),
    };
    let text = without_spaces_before_quotes(text, delimiter);
    if !options.has("decimal") {
        expected.spelling.decimal =
            dialect::decimal(&text, delimiter).or(expected.spelling.decimal);
    }
    let mut reader = Reader { records: dialect::records(&text, delimiter), text: &text };
    let (mut sample, mut record) = (Vec::new(), StringRecord::new());
    while sample.len() < SAMPLE_RECORDS && reader.next(&mut record)? {
        sample.push(record.clone());
    }
    let Some(first) = sample.first() else {
        return Err(Error::unusable("no_rows", "the file has only empty rows"));
    };
    if !text.contains(['\n', '\r']) && !expected.widths.contains(&first.len()) {
        return Err(lost_line_ends());
    }
    let start = dialect::find_start(&sample, options, &expected)?;
    let header = start.has_header.then(|| &sample[start.record]);
    let body = &sample[start.record + usize::from(start.has_header)..];

    // Separators at the ends of lines make no columns.
    let used = |record: &StringRecord| {
        (0..record.len()).rfind(|&at| !record[at].trim().is_empty()).map_or(0, |last| last + 1)
    };
    let widest = body.iter().map(used).max().unwrap_or(0);
    let width = match header {
        Some(header) => used(header).max(widest.min(header.len())),
        None if expected.widths.contains(&body[0].len()) && !expected.widths.contains(&widest) => {
            body[0].len()
        }
        None => widest.min(body[0].len()),
    };
    let name = |at: usize| {
        header
            .map(|header| header[at].trim())
            .filter(|name| !name.is_empty())
            .map_or_else(|| unnamed(at, start.has_header), Into::into)
    };
    let names: Vec<String> = (0..width).map(name).collect();
    let find = |reference: &String| {
        find_name(names.iter().map(String::as_str), reference, start.has_header, width)
    };
    let verbatim: Vec<usize> = expected.verbatim.iter().filter_map(find).collect();

    let line_count = memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
    let mut builder = ColumnsBuilder::new(line_count.min(text.len() / width.max(1) + 1), bounds);
    for (at, name) in names.into_iter().enumerate() {
        builder.add_column(name, verbatim.contains(&at))?;
    }
    let mut lines = Vec::new();
    let mut add = |record: &StringRecord, line: usize| {
        // Files joined end to end repeat their header.
        if header.is_some_and(|header| header.as_slice() == record.as_slice()) {
            return Ok(());
        }
        if record.len() < width || used(record) > width {
            let (place, count) = (
                Place { row: builder.rows(), line: Some(line) },
                if record.len() < width { record.len() } else { used(record) },
            );
            let message = format!(
                "{place} has {count} values where the table has {width} columns; text that contains {:?} needs quotes, and `delimiter` names another separator",
                char::from(delimiter)
            );
            return Err(Error::unusable("ragged_rows", message).at(place));
        }
        for (column, cell) in record.iter().take(width).enumerate() {
            builder.push_untyped(column, trim(cell), &expected.spelling);
        }
        lines.push(line as u32);
        builder.end_row(width)
    };
    for record in body {
        add(record, line_of(record, &text))?;
    }
    while reader.next(&mut record)? {
        add(&record, line_of(&record, &text))?;
    }
    Ok(Table { typed: false, lines, ..builder.finish(start.has_header, expected.spelling) })
}

struct Reader<'a> {
    records: csv::Reader<&'a [u8]>,
    text: &'a str,
}

impl Reader<'_> {
    /// Reads the next record that is not empty.
    fn next(&mut self, record: &mut StringRecord) -> Result<bool> {
        while self
            .records
            .read_record(record)
            .map_err(|error| Error::unreadable("invalid_csv", error.to_string()))?
        {
            let span = record.position().map_or(0, |start| start.byte() as usize)
                ..self.records.position().byte() as usize;
            // A quote that never closes swallows the rest of the file as one cell.
            if span.end == self.text.len()
                && record.as_slice().contains(['\n', '\r'])
                && self.text[span].matches('"').count() % 2 == 1
            {
                let line = line_of(record, self.text);
                return Err(Error::unreadable(
                    "invalid_csv",
                    format!("line {line} opens a quote that is never closed"),
                )
                .line(line));
            }
            if record.get(0).is_some_and(|cell| !trim(cell).is_empty()) || filled(record) > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The reader's position is before any line ends that it skipped.
fn line_of(record: &StringRecord, text: &str) -> usize {
    record.position().map_or(0, |start| {
        let skipped = text.as_bytes()[start.byte() as usize..]
            .iter()
            .take_while(|byte| b"\r\n".contains(byte));
        start.line() as usize + skipped.filter(|&&byte| byte == b'\n').count()
    })
}

#[inline]
fn trim(cell: &str) -> &str {
    match cell.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] => cell,
        _ => cell.trim(),
    }
}

fn unnamed(at: usize, has_header: bool) -> String {
    if has_header { format!("unnamed {}", at + 1) } else { (at + 1).to_string() }
}

/// In a file that separates with `, `, a quote after the space still opens a quoted cell.
fn without_spaces_before_quotes(text: &str, delimiter: u8) -> Cow<'_, str> {
    let (delimiter, sample) = (char::from(delimiter), &text[..text.floor_char_boundary(1 << 16)]);
    let (spaced, tight) = (format!("{delimiter} \""), format!("{delimiter}\""));
    let separators =
        || sample.split('"').step_by(2).flat_map(|unquoted| unquoted.split(delimiter).skip(1));
    if text.contains(&spaced)
        && 2 * separators().filter(|cell| cell.starts_with(' ')).count() > separators().count()
    {
        return text.replace(&spaced, &tight).into();
    }
    text.into()
}
