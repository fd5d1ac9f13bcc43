//! One sheet of an Excel workbook.

use std::io::{Cursor, Read};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use csv::StringRecord;
use svm::Reservation;

use super::cells::Written;
use super::columns::{ColumnsBuilder, check_size};
use super::date_text::{clock_text, day_number, iso_text};
use super::dialect::SAMPLE_RECORDS;
use super::format::COMPOUND_FILE_MAGIC;
use super::header::{self, find_start};
use super::{Bounds, Cell, DAY, Document, Expected, Spelling, Table, find_name, guarded};
use crate::error::{Error, Result, listed, quoted};

/// Excel's own limits.
const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;
/// What the reader keeps of shared strings and styles, for each byte of their XML.
const KEPT_PER_BYTE: usize = 6;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// The cells of a sheet that are not empty, row by row.
struct Sheet {
    cells: Written,
    /// Each one's row and column, from 0.
    places: Vec<(u32, u32)>,
    held: Reservation,
}

pub fn read(
    document: &Document,
    expected: &Expected<'_>,
    spelling: &Spelling,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let read = || {
        let _held = check_unpacked_size(&document.bytes, bounds)?;
        let mut workbook = Xlsx::new(Cursor::new(&document.bytes[..])).map_err(damaged)?;
        first_sheet(&mut workbook, document.options.text("sheet")?, bounds)
    };
    guarded(read, || damaged("its contents do not fit each other"))?
        .into_table(document, expected, spelling, bounds)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::unreadable(
        "invalid_xlsx",
        format!("the workbook is damaged, cut short or not an .xlsx file: {cause}"),
    )
}

/// The archive's sizes are checked as it declares them, and then as they are.
fn check_unpacked_size(bytes: &[u8], bounds: Bounds<'_>) -> Result<Reservation> {
    if bytes.starts_with(COMPOUND_FILE_MAGIC) {
        let message = "the workbook is encrypted, or in the old .xls format; save it as .xlsx without a password";
        return Err(Error::unreadable("invalid_xlsx", message));
    }
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    let declared = archive.decompressed_size().unwrap_or(0);
    bounds.check_unpacked(usize::try_from(declared).unwrap_or(usize::MAX))?;
    let (mut held, mut total) = (bounds.memory.nothing(), 0usize);
    let mut longest_run = 0;
    for at in 0..archive.len() {
        let mut part = archive.by_index(at).map_err(damaged)?;
        let size = usize::try_from(part.size()).unwrap_or(usize::MAX);
        total = total.saturating_add(size);
        bounds.check_unpacked(total)?;
        let is_streamed = part.name().is_ok_and(|name| {
            !name.ends_with(".xml") && !name.ends_with(".rels") || name.contains("worksheets/")
        });
        held.grow(if is_streamed { 0 } else { size * KEPT_PER_BYTE })?;
        longest_run = longest_run.max(longest_text(&mut part, size, bounds)?);
    }
    held.grow(longest_run * KEPT_PER_BYTE)?;
    Ok(held)
}

/// Roughly the longest stretch of a part without a cell's end, which the XML reader may hold whole.
fn longest_text(part: &mut impl Read, size: usize, bounds: Bounds<'_>) -> Result<usize> {
    let (mut buffer, mut left, mut run, mut longest) = (vec![0; 1 << 16], size, 0, 0);
    loop {
        let count = part.read(&mut buffer).map_err(damaged)?;
        if count == 0 {
            return Ok(longest);
        }
        left = left.checked_sub(count).ok_or_else(|| damaged("a part is longer than it says"))?;
        run = if memchr::memmem::find(&buffer[..count], b"c>").is_some() { 0 } else { run + count };
        longest = longest.max(run);
        bounds.memory.reserve(longest)?;
    }
}

/// The sheet that was asked for, or else the only one that has cells, or else the first of them.
fn first_sheet(
    workbook: &mut Workbook<'_>,
    asked: Option<String>,
    bounds: Bounds<'_>,
) -> Result<Sheet> {
    let sheets: Vec<(String, bool)> = (workbook.sheets_metadata().iter())
        .filter(|sheet| sheet.typ == SheetType::WorkSheet)
        .map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible))
        .collect();
    let names = || sheets.iter().map(|(name, _)| name.as_str());
    if let Some(asked) = asked {
        let at = find_name(names(), &asked, true, sheets.len()).ok_or_else(|| {
            let known = listed(names().map(quoted));
            Error::option("sheet", format!("cannot be {}; the sheets are {known}", quoted(&asked)))
        })?;
        return Sheet::read(workbook, &sheets[at].0, bounds);
    }
    for (name, _) in sheets.iter().filter(|(_, is_visible)| *is_visible) {
        let sheet = Sheet::read(workbook, name, bounds)?;
        if !sheet.places.is_empty() {
            return Ok(sheet);
        }
    }
    Err(Error::unusable("no_rows", "the workbook has no visible sheet with cells in it"))
}

impl Sheet {
    fn read(workbook: &mut Workbook<'_>, name: &str, bounds: Bounds<'_>) -> Result<Self> {
        let broken = |error: XlsxError| damaged(format_args!("sheet {}: {error}", quoted(name)));
        let mut reader = workbook.worksheet_cells_reader(name).map_err(broken)?;
        let mut sheet =
            Self { cells: Written::default(), places: Vec::new(), held: bounds.memory.nothing() };
        while let Some(cell) = reader.next_cell().map_err(broken)? {
            let place @ (row, column) = cell.get_position();
            if row >= MOST_ROWS || column >= MOST_COLUMNS || sheet.places.last() >= Some(&place) {
                return Err(broken(XlsxError::Unexpected("a cell is out of place")));
            }
            sheet.push(place, cell.get_value());
            // A shared string counts each time that it is used.
            bounds.check_unpacked(sheet.cells.text_bytes())?;
            let needed = sheet.cells.text_bytes() + sheet.places.len() * (8 + Written::CELL_BYTES);
            if needed > sheet.held.bytes() {
                sheet.held.resize(needed + needed / 2)?;
            }
        }
        check_size(&sheet.cells).map(|()| sheet)
    }

    fn push(&mut self, place: (u32, u32), value: &DataRef<'_>) {
        let written: String;
        let cell = match value {
            DataRef::Empty => return,
            DataRef::Int(number) => Cell::Number(*number as f64),
            DataRef::Float(number) => Cell::Number(*number),
            DataRef::Bool(value) => Cell::Bool(*value),
            DataRef::SharedString(text) => Cell::Text(text.trim()),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                Cell::Text(text.trim())
            }
            DataRef::DateTime(moment) if moment.is_duration() => Cell::Number(moment.as_f64()),
            DataRef::DateTime(moment) => {
                written = moment_text(moment);
                Cell::Text(&written)
            }
            DataRef::Error(error) => {
                written = error.to_string();
                Cell::Text(&written)
            }
        };
        if cell != Cell::Text("") {
            self.cells.push(cell);
            self.places.push(place);
        }
    }

    /// Each row that has cells: its number, and the columns and cells that it has.
    fn rows(&self) -> impl Iterator<Item = (u32, impl Iterator<Item = (usize, Cell<'_>)>)> {
        let left = self.places.iter().map(|&(_, column)| column).min().unwrap_or(0);
        self.places.chunk_by(|a, b| a.0 == b.0).scan(0, move |first, places| {
            let cells = (*first..)
                .zip(places)
                .map(move |(at, place)| ((place.1 - left) as usize, self.cells.get(at)));
            *first += places.len();
            Some((places[0].0, cells))
        })
    }

    fn into_table(
        self,
        document: &Document,
        expected: &Expected<'_>,
        spelling: &Spelling,
        bounds: Bounds<'_>,
    ) -> Result<Table> {
        let width_from = |first: usize| {
            self.rows()
                .skip(first)
                .filter_map(|(_, cells)| Some(cells.last()?.0 + 1))
                .max()
                .unwrap_or(0)
        };
        let widest = width_from(0);
        let _sample =
            bounds.memory.reserve(SAMPLE_RECORDS * widest * 16 + self.cells.text_bytes())?;
        let as_record = |(_, cells)| {
            let mut texts = vec![std::borrow::Cow::from(""); widest];
            Iterator::for_each(cells, |(column, cell): (usize, Cell<'_>)| {
                texts[column] = cell.to_string().into()
            });
            texts.iter().collect::<StringRecord>()
        };
        let sample: Vec<StringRecord> = self.rows().take(SAMPLE_RECORDS).map(as_record).collect();
        if sample.is_empty() {
            return Err(Error::unusable("no_rows", "the sheet has no cells").field("sheet"));
        }
        let start = find_start(&sample, &document.options, expected, &spelling.missing)?;
        let width = width_from(start.record);
        let names = header::names(start.has_header.then(|| &sample[start.record]), width);
        // Empty cells cost a sheet nothing. They count as the byte that each takes in a CSV.
        let height = match self.places.last() {
            Some(&(last, _)) if !expected.is_training => last as usize + 1,
            _ => self.rows().count(),
        };
        bounds.check_unpacked(height * width)?;
        let mut builder = ColumnsBuilder::with_columns(names, 0, bounds)?;
        let (mut rows, mut lines) = (self.rows().skip(start.record), Vec::new());
        let mut previous = if start.has_header { rows.next().map(|(row, _)| row) } else { None };
        for (row, cells) in rows {
            // An empty row among the data is due an answer, but has nothing to train on.
            let gap = previous
                .filter(|_| !expected.is_training)
                .map_or(row, |previous| previous + 1)..row;
            for empty in gap {
                lines.push(empty + 1);
                builder.end_row(0)?;
            }
            cells.for_each(|(column, cell)| builder.push(column, cell));
            lines.push(row + 1);
            builder.end_row(0)?;
            previous = Some(row);
        }
        Ok(Table { typed: false, lines, ..builder.finish(start.has_header)? })
    }
}

fn moment_text(moment: &ExcelDateTime) -> String {
    // Days are floating point, so that 10:00 may be stored as a moment before it.
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let clock = 3600 * i64::from(hour)
        + 60 * i64::from(minute)
        + i64::from(second)
        + i64::from(milli == 999);
    match day_number(year.into(), month.into(), day.into()) {
        _ if (0.0..1.0).contains(&moment.as_f64()) => clock_text(clock),
        Some(day) => iso_text(day * DAY + clock),
        None => moment.as_f64().to_string(),
    }
}
