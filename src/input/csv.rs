//! CSV and TSV.

use csv::StringRecord;
use rayon::prelude::*;

use super::cells::trim;
use super::columns::ColumnsBuilder;
use super::dialect::{Dialect, SAMPLE_RECORDS};
use super::header::{self, filled, find_start};
use super::records::{Piece, Records};
use super::{
    Bounds, Cell, Document, Expected, Spelling, Table, lost_line_ends, unquoted, wrong_width,
};
use crate::error::{Error, Kind, Place, Result};

const PIECE_BYTES: usize = 256 << 10;
/// Fewer rows than this do not show by their distinct first cells that those are names.
const ENOUGH_ROW_NAMES: usize = 10;

pub fn read(
    text: &str,
    document: &Document,
    expected: &Expected<'_>,
    spelling: &Spelling,
    bounds: Bounds<'_>,
) -> Result<Table> {
    refuse_other_formats(text)?;
    let is_one_line = !text.contains(['\n', '\r']);
    let (dialect, text) = Dialect::detect(text, document.format, &document.options, expected)?;
    let whole = Piece { text: dialect.without_empty_end(&text), first_line: 1 };
    let mut records = Records::new(whole, dialect);
    let (mut sample, mut record) = (Vec::new(), StringRecord::new());
    while sample.len() < SAMPLE_RECORDS && records.next(&mut record)?.is_some() {
        sample.extend((filled(&record) > 0).then(|| record.clone()));
    }
    let Some(first) = sample.first() else {
        return Err(Error::unusable("no_rows", "the file has only empty rows"));
    };
    if is_one_line && !expected.widths.contains(&first.len()) {
        return Err(match expected.widths.first() {
            Some(&width) => lost_line_ends().within(wrong_width(Place::row(0), first.len(), width)),
            None => lost_line_ends(),
        });
    }
    let start = find_start(&sample, &document.options, expected, &spelling.missing)?;
    if start.has_header && is_one_line {
        return Err(lost_line_ends());
    }
    // Without titles or a header, empty rows at the top are among the data.
    let offset =
        if start.has_header || start.record > 0 { offset_of(&sample[start.record]) } else { 0 };
    let (_, rest) = whole.split_at(offset);
    if start.has_header {
        name_row_names(&mut sample[start.record..], whole.text);
    }
    let header = start.has_header.then(|| &sample[start.record]);
    let body = &sample[start.record + usize::from(start.has_header)..];
    let rest = if start.has_header { Records::new(rest, dialect).after_first()? } else { rest };

    // Separators at the ends of lines make no columns, unless a cell turns up beyond them.
    let widest = body.iter().map(used).max().unwrap_or(0);
    let (fewest, most) = match header {
        Some(header) => (used(header), header.len()),
        None if expected.widths.contains(&body[0].len()) && !expected.widths.contains(&widest) => {
            (body[0].len(), body[0].len())
        }
        None => (widest.min(body[0].len()), body[0].len()),
    };
    let capacity = (rest.line_ends() + 1).min(text.len() / most.max(1) + 1);
    let mut builder = ColumnsBuilder::with_columns(header::names(header, most), capacity, bounds)?;
    let grid = Grid { header, fewest, most, dialect, keeps_empty_rows: !expected.is_training };
    let lines =
        grid.read_all(&rest.split(PIECE_BYTES.max(500 * most), dialect.quote), &mut builder)?;
    let mut table = builder.finish(start.has_header)?;
    while table.width() > fewest
        && table.columns()[table.width() - 1].cells.iter().all(|cell| cell.text().is_empty())
    {
        table.remove(table.width() - 1);
    }
    Ok(Table { typed: false, points_may_group: dialect.delimiter != b',', lines, ..table })
}

fn refuse_other_formats(text: &str) -> Result<()> {
    if text.trim_start().starts_with("{\"") {
        let message = "the body is JSON, but its type or `format` says CSV; to get a CSV answer, send `Accept: text/csv`";
        return Err(Error::unreadable("invalid_csv", message).field("format"));
    }
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('%'));
    if first
        .and_then(|line| line.get(..9))
        .is_some_and(|word| word.eq_ignore_ascii_case("@relation"))
    {
        let message = "the file is Weka's ARFF, which is not supported; save it as CSV";
        return Err(
            Error::new(Kind::UnsupportedMedia, "unsupported_media_type", message).field("format")
        );
    }
    Ok(())
}

fn offset_of(record: &StringRecord) -> usize {
    record.position().map_or(0, |start| start.byte() as usize)
}

/// The cells up to the last that is not empty.
fn used(record: &StringRecord) -> usize {
    (0..record.len()).rfind(|&at| !record[at].trim().is_empty()).map_or(0, |last| last + 1)
}

struct Grid<'a> {
    header: Option<&'a StringRecord>,
    /// The cells that a row must have, and that it may have.
    fewest: usize,
    most: usize,
    dialect: Dialect,
    /// A row of empty cells is due an answer, but has nothing to train on.
    keeps_empty_rows: bool,
}

impl Grid<'_> {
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
        let Self { header, fewest, most, dialect, keeps_empty_rows } = *self;
        let (mut records, mut record, mut lines) =
            (Records::new(piece, dialect), StringRecord::new(), Vec::new());
        while let Some(line) = records.next(&mut record)? {
            // Files joined end to end repeat their header.
            if header.is_some_and(|header| repeats(&record, header)) {
                continue;
            }
            let is_empty = trim(&record[0]).is_empty() && filled(&record) == 0;
            if is_empty && !keeps_empty_rows {
                continue;
            }
            if record.len() < fewest && !is_empty || record.len() > most && used(&record) > most {
                let place = Place { row: builder.rows(), line: Some(line) };
                return Err(ragged(place, record.len(), fewest, dialect.delimiter));
            }
            for (column, cell) in record.iter().take(most).enumerate() {
                builder.push(column, Cell::Text(unquoted(trim(cell))));
            }
            lines.push(line as u32);
            builder.end_row(record.len())?;
        }
        Ok(lines)
    }
}

/// A header of one name is not looked for again, since a cell of text may be that word.
fn repeats(record: &StringRecord, header: &StringRecord) -> bool {
    header.len() > 1
        && record.as_slice().ends_with(header.as_slice())
        && header.iter().eq(record.iter().map(|cell| cell.trim_start_matches('\u{feff}')))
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

/// R writes the rows' names, in quotes unless told not to, with no header cell above them.
fn name_row_names(table: &mut [StringRecord], text: &str) {
    let [header, body @ ..] = table else { return };
    let is_longer = |record: &StringRecord| record.len() == header.len() + 1;
    if !(body.iter().all(is_longer) && body.iter().any(|record| used(record) > header.len())) {
        return;
    }
    let names: foldhash::HashSet<&str> = body.iter().map(|record| &record[0]).collect();
    let are_quoted =
        body.iter().all(|record| text[offset_of(record)..].trim_start().starts_with('"'));
    let count_up =
        body.len() > 2 && (1..).zip(&*body).all(|(at, row): (u32, _)| row[0] == at.to_string());
    if names.len() == body.len() && (are_quoted || count_up || body.len() >= ENOUGH_ROW_NAMES) {
        *header = [""].into_iter().chain(header.iter()).collect();
    }
}
