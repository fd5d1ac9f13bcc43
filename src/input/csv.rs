//! CSV and TSV.

use csv::StringRecord;
use rayon::prelude::*;

use super::columns::ColumnsBuilder;
use super::dialect::{self, SAMPLE_RECORDS};
use super::header::find_start;
use super::records::{Piece, Records, trim};
use super::{
    Bounds, Document, Expected, Format, Spelling, Table, find_name, lost_line_ends, wrong_width,
};
use crate::error::{Error, Place, Result};

const PIECE_BYTES: usize = 256 << 10;

pub fn read(
    text: &str,
    document: &Document,
    mut expected: Expected,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let options = &document.options;
    if text.trim_start().starts_with("{\"") {
        let message = "the body is JSON, but its type or `format` says CSV; to get a CSV answer, send `Accept: text/csv`";
        return Err(Error::unreadable("invalid_csv", message).field("format"));
    }
    let delimiter = match document.format {
        Format::Tsv if !options.has("delimiter") && text.contains('\t') => b'\t',
        // One column has no separator, and must not count as separated by commas.
        _ => dialect::delimiter(text, options)?.unwrap_or(b';'),
    };
    let text = dialect::without_padding(text, delimiter);
    if !options.has("decimal") {
        expected.spelling.decimal = dialect::decimal(&text, delimiter, expected.spelling.decimal);
    }
    let whole = Piece { text: &text, first_line: 1 };
    let mut records = Records::new(whole, delimiter);
    let (mut sample, mut record) = (Vec::new(), StringRecord::new());
    while sample.len() < SAMPLE_RECORDS && records.next(&mut record)?.is_some() {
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

    let offset = body
        .first()
        .and_then(StringRecord::position)
        .map_or(text.len(), |start| start.byte() as usize);
    let (_, rest) = whole.split_at(offset);
    let mut builder =
        ColumnsBuilder::new((rest.line_ends() + 1).min(text.len() / width.max(1) + 1), bounds);
    for (at, name) in names.into_iter().enumerate() {
        builder.add_column(name, verbatim.contains(&at))?;
    }
    let shape = Shape { header, width, delimiter, spelling: &expected.spelling };
    let lines = shape.read_all(&rest.split(PIECE_BYTES.max(500 * width)), &mut builder)?;
    Ok(Table { typed: false, lines, ..builder.finish(start.has_header, expected.spelling) })
}

/// The cells up to the last that is not empty.
fn used(record: &StringRecord) -> usize {
    (0..record.len()).rfind(|&at| !record[at].trim().is_empty()).map_or(0, |last| last + 1)
}

struct Shape<'a> {
    header: Option<&'a StringRecord>,
    width: usize,
    delimiter: u8,
    spelling: &'a Spelling,
}

impl Shape<'_> {
    /// Returns each row's line. Only a few pieces at a time are held beside the table.
    fn read_all(&self, pieces: &[Piece<'_>], builder: &mut ColumnsBuilder<'_>) -> Result<Vec<u32>> {
        if let [only] = pieces {
            return self.read(*only, builder);
        }
        let mut lines = Vec::new();
        for pieces in pieces.chunks(8 * rayon::current_num_threads()) {
            let read_apart = |piece: &Piece<'_>| {
                let mut part = builder.empty_like(piece.line_ends() + 1)?;
                Ok((self.read(*piece, &mut part)?, part))
            };
            for (part, piece) in pieces
                .par_iter()
                .map(read_apart)
                .collect::<Vec<Result<_>>>()
                .into_iter()
                .zip(pieces)
            {
                match part {
                    Ok((more, part)) => builder.append(part).map(|()| lines.extend(more))?,
                    // Read in its place, the piece names the right row.
                    Err(_) => lines.extend(self.read(*piece, builder)?),
                }
            }
        }
        Ok(lines)
    }

    fn read(&self, piece: Piece<'_>, builder: &mut ColumnsBuilder<'_>) -> Result<Vec<u32>> {
        let Self { header, width, delimiter, spelling } = *self;
        let (mut records, mut record, mut lines) =
            (Records::new(piece, delimiter), StringRecord::new(), Vec::new());
        while let Some(line) = records.next(&mut record)? {
            // Files joined end to end repeat their header.
            if header.is_some_and(|header| {
                record.as_slice().ends_with(header.as_slice())
                    && header
                        .iter()
                        .eq(record.iter().map(|cell| cell.trim_start_matches('\u{feff}')))
            }) {
                continue;
            }
            if record.len() < width || record.len() > width && used(&record) > width {
                return Err(ragged(
                    Place { row: builder.rows(), line: Some(line) },
                    record.len(),
                    width,
                    delimiter,
                ));
            }
            for (column, cell) in record.iter().take(width).enumerate() {
                builder.push_untyped(column, trim(cell), spelling);
            }
            lines.push(line as u32);
            builder.end_row(width)?;
        }
        Ok(lines)
    }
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

fn unnamed(at: usize, has_header: bool) -> String {
    if has_header { format!("unnamed {}", at + 1) } else { (at + 1).to_string() }
}
