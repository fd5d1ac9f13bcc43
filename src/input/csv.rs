//! CSV and TSV.

use csv::StringRecord;

use super::columns::ColumnsBuilder;
use super::dialect::{self, SAMPLE_RECORDS};
use super::header::{filled, find_start};
use super::{Bounds, Document, Expected, Format, Table, find_name, lost_line_ends, wrong_width};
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
    let text = dialect::without_padding(text, delimiter);
    if !options.has("decimal") {
        expected.spelling.decimal = dialect::decimal(&text, delimiter, expected.spelling.decimal);
    }
    let mut reader = Reader { records: dialect::records(&text, delimiter), text: &text, delimiter };
    let (mut sample, mut record) = (Vec::new(), StringRecord::new());
    while sample.len() < SAMPLE_RECORDS && reader.next(&mut record)? {
        sample.push(record.clone());
    }
    let Some(first) = sample.first() else {
        return Err(Error::unusable("no_rows", "the file has only empty rows"));
    };
    let is_one_line = !text.contains(['\n', '\r']);
    if is_one_line && !expected.widths.contains(&first.len()) {
        return Err(match expected.widths.first() {
            Some(&width) => lost_line_ends().within(wrong_width(Place::row(0), first.len(), width)),
            None => lost_line_ends(),
        });
    }
    let start = find_start(&sample, options, &expected)?;
    if start.has_header {
        if is_one_line {
            return Err(lost_line_ends());
        }
        name_row_numbers(&mut sample[start.record..]);
    }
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
        if header.is_some_and(|header| {
            record.as_slice().ends_with(header.as_slice())
                && header.iter().eq(record.iter().map(|cell| cell.trim_start_matches('\u{feff}')))
        }) {
            return Ok(());
        }
        if record.len() < width || record.len() > width && used(record) > width {
            return Err(ragged(
                Place { row: builder.rows(), line: Some(line) },
                record.len(),
                width,
                delimiter,
            ));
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

fn ragged(place: Place, count: usize, width: usize, delimiter: u8) -> Error {
    let advice = match count < width {
        true => "complete it, or remove it if it is a note".into(),
        false => format!(
            "text that contains {:?} needs quotes, and `delimiter` names another separator",
            char::from(delimiter)
        ),
    };
    Error::unusable(
        "ragged_rows",
        format!("{place} has {count} values where the table has {width} columns; {advice}"),
    )
    .at(place)
}

/// R writes row numbers with no header cell above them.
fn name_row_numbers(table: &mut [StringRecord]) {
    let [header, body @ ..] = table else { return };
    let is_numbered = |(number, record): (usize, &StringRecord)| {
        record.len() == header.len() + 1 && record[0] == number.to_string()
    };
    if body.len() > 2 && (1..).zip(body.iter()).all(is_numbered) {
        *header = [""].into_iter().chain(header.iter()).collect();
    }
}

struct Reader<'a> {
    records: csv::Reader<&'a [u8]>,
    text: &'a str,
    delimiter: u8,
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
            let written = &self.text.as_bytes()[span];
            if memchr::memchr2(b'\n', b'\r', record.as_slice().as_bytes()).is_some()
                && !self.closes_its_quotes(written)
            {
                let line = line_of(record, self.text);
                return Err(Error::unreadable(
                    "invalid_csv",
                    format!("line {line} opens a quote that its cell never closes"),
                )
                .line(line));
            }
            // In a table of one column, `""` is how a missing value differs from an empty line.
            if record.get(0).is_some_and(|cell| !trim(cell).is_empty())
                || filled(record) > 0
                || written.trim_ascii() == b"\"\""
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A stray quote swallows the rows up to the next one, which then stands inside a cell.
    fn closes_its_quotes(&self, written: &[u8]) -> bool {
        let parts = || written.split(|&byte| byte == b'"');
        let ends_a_cell = |after: &[u8]| {
            after.first().is_none_or(|&next| next == self.delimiter || next.is_ascii_whitespace())
        };
        parts().count() % 2 == 1 && parts().step_by(2).skip(1).all(ends_a_cell)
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
