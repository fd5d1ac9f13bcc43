//! From a request's bytes to one [`Table`].
//!
//! A [`Payload`] is opened into a [`Document`]: decompressed, taken out of its form, with the
//! [`Options`] of the query, the form and the JSON body merged. The document is then read by the
//! reader of its [`Format`]. Nothing after the table knows what that was.
//!
//! A reader keeps each [`Cell`] as it was sent. The column that a cell is in gives it its meaning
//! later, by way of [`NumberSpelling`] or [`DateSpelling`].

mod cells;
mod columns;
mod csv;
mod date_text;
mod dates;
mod dialect;
mod format;
mod header;
mod json;
pub mod libsvm;
mod npy;
mod numbers;
pub mod numeral;
pub mod options;
mod parquet;
mod payload;
mod records;
mod spelling;
mod table;
mod tensors;
mod totals;
mod xlsx;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use svm::{Budget, Reservation};

pub use cells::{Cell, Cells, Distinct};
pub use date_text::{DAY, DateOrder, DateReadings};
pub use dates::{DateSpelling, DateUnit};
pub use format::Format;
pub use libsvm::Indexing;
pub use numbers::{NumberSpelling, NumberSurvey, common_decimal, truth};
pub use numeral::{Decimal, Numeral};
pub use options::Options;
pub use payload::{Document, Payload};
pub use spelling::{Markers, Spelling, loose_name, normalised, unquoted};
pub use table::{Column, Data, Source, Table, find_name};
pub use tensors::{Tensor, read_tensors};

use crate::config::Settings;
use crate::error::{Error, Kind, Place, Result};

/// The limits that reading and training work within.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub settings: &'a Settings,
    pub memory: &'a Budget,
}

/// What a model tells the readers about the rows that it expects. Training has the default.
#[derive(Default)]
pub struct Expected<'a> {
    pub is_training: bool,
    /// The model's columns, or in training the target. A header is recognised by them.
    pub names: Vec<&'a str>,
    /// The columns that hold a list of numbers in each cell.
    pub vectors: Vec<&'a str>,
    /// The numbers of values that a row without names may have. The first is the usual one.
    pub widths: Vec<usize>,
    /// Whether any column is more than a number, so that rows must not be read as a matrix.
    pub needs_cells: bool,
    pub missing: Markers,
    pub indexing: Indexing,
}

impl Expected<'_> {
    /// Whether a row is one value, so that a flat list of values is as many rows.
    fn takes_lone_values(&self) -> bool {
        self.widths.first() == Some(&1) && self.vectors.is_empty()
    }
}

impl Document {
    pub fn read(&self, expected: &Expected<'_>, bounds: Bounds<'_>) -> Result<Table> {
        let spelling = Spelling::new(&self.options, &expected.missing)?;
        let text = || decode_text(&self.bytes, self.labelling.encoding(&self.options)?, bounds);
        let table = match self.format {
            Format::Json => json::read(self, expected, bounds),
            Format::JsonLines => json::read_lines(&text()?.0, expected, bounds),
            Format::Csv | Format::Tsv => csv::read(&text()?.0, self, expected, &spelling, bounds),
            Format::Libsvm => libsvm::read(&text()?.0, expected, bounds),
            Format::Npy => npy::read(&self.bytes, expected, bounds),
            Format::Parquet => parquet::read(&self.bytes, bounds),
            Format::Xlsx => xlsx::read(self, expected, &spelling, bounds),
        }?;
        if table.is_empty() {
            return Err(Error::unusable("no_rows", "the data has no rows").field("x"));
        }
        bounds.check_rows(table.len())?;
        Ok(Table { spelling, ..table })
    }
}

impl Bounds<'_> {
    fn check_rows(self, rows: usize) -> Result<()> {
        let limit = self.settings.max_rows;
        if rows > limit as usize {
            return Err(Error::past_limit(
                Kind::TooLarge,
                "too_many_rows",
                "the data has too many rows",
                "max_rows",
                limit,
            ));
        }
        Ok(())
    }

    /// For what a compressed file holds.
    fn check_unpacked(self, bytes: usize) -> Result<()> {
        if bytes > self.settings.max_body {
            return Err(Payload::too_large(self.settings.max_body).within("after decompression"));
        }
        Ok(())
    }

    pub fn check_features(self, features: usize) -> Result<()> {
        let limit = self.settings.max_features;
        if features > limit as usize {
            let what = format!("the data has {features} features");
            return Err(Error::past_limit(
                Kind::Unusable,
                "too_many_features",
                what,
                "max_features",
                limit,
            ));
        }
        Ok(())
    }

    pub fn check_classes(self, classes: usize) -> Result<()> {
        let limit = self.settings.max_classes;
        if classes > limit {
            let what = format!("there are {classes} classes");
            return Err(Error::past_limit(
                Kind::Unusable,
                "too_many_classes",
                what,
                "max_classes",
                limit,
            ));
        }
        Ok(())
    }
}

/// A byte-order mark overrules the `encoding`.
pub fn decode_text<'a>(
    bytes: &'a [u8],
    encoding: &'static Encoding,
    bounds: Bounds<'_>,
) -> Result<(Cow<'a, str>, Reservation)> {
    let is_utf8 = Encoding::for_bom(bytes).map_or(encoding, |(marked, _)| marked) == UTF_8;
    let held = bounds.memory.reserve(if is_utf8 { 0 } else { 3 * bytes.len() })?;
    let (text, encoding, has_errors) = encoding.decode(bytes);
    let fault = if has_errors { text.find('\u{fffd}') } else { memchr::memchr(0, text.as_bytes()) };
    if let Some(offset) = fault {
        let line = text[..offset].matches('\n').count() + 1;
        let message = format!(
            "line {line} is not {} text; name the file's encoding, as in `charset=windows-1252`, or its `format`, or its `Content-Encoding` if it is compressed",
            encoding.name()
        );
        return Err(Error::unreadable("invalid_text", message).field("charset").line(line));
    }
    Ok((text, held))
}

/// Runs a reader whose crate may panic on a damaged file.
fn guarded<T>(read: impl FnOnce() -> Result<T>, damaged: impl FnOnce() -> Error) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged()))
}

fn lost_line_ends() -> Error {
    Error::unreadable(
        "no_line_ends",
        "the file arrived as one line; if it had more, `curl -d` stripped their ends, so use `--data-binary @file`",
    )
}

pub fn wrong_width(place: Place, count: usize, wanted: usize) -> Error {
    let values = if count == 1 { "value" } else { "values" };
    Error::unusable(
        "wrong_width",
        format!("{place} has {count} {values}, the model takes {wanted}"),
    )
    .at(place)
    .field("x")
}
