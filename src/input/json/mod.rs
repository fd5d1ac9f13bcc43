//! JSON and JSON Lines. Rows go straight from the parser into their buffers.

mod cells;
mod frame;
mod numbers;
mod pieces;
mod records;

use std::fmt;

use bytes::Bytes;
use serde::de::{Deserializer as _, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::options::Spec;
use super::{Bounds, Document, Expected, Options, Payload, Table};
use crate::error::{Error, Place, Result, quoted};

pub use cells::read_flat_cells;
pub use numbers::read_flat_numbers;

const MOST_FIELDS: usize = 100_000;
const MOST_OPTIONS: usize = 1000;

/// Takes the options out of a body, and returns the text of its `x` and `y`.
/// A body that is a list is the rows themselves, and so is one whose fields are columns.
pub fn split(
    body: &Bytes,
    options: &mut Options,
    known: &[&[Spec]],
    bounds: Bounds<'_>,
) -> Result<(Bytes, Option<Bytes>)> {
    if body.trim_ascii_start().starts_with(b"[") {
        return Ok((body.clone(), None));
    }
    let rows = rows_apart(body, bounds)?;
    let body = rows.as_ref().map_or(body, |(_, rest)| rest);
    let _held = bounds.memory.reserve(fields_bytes(body))?;
    let fields = fields(body).map_err(|error| syntax_error(&error, body))?;
    let is_option =
        |name: &str| name == "C" || known.iter().copied().flatten().any(|spec| spec.name == name);
    let is_table = frame::is_whole_body(&fields, is_option);
    let (mut x, mut y) = (is_table.then(|| body.clone()), None);
    for (name, value) in fields {
        let text = body.slice_ref(value.get().as_bytes());
        let repeated = match name.as_str() {
            _ if is_table && frame::is_container(value) => false,
            "x" | "X" => x.replace(text).is_some(),
            "y" | "Y" => &text[..] != b"null" && y.replace(text).is_some(),
            _ if options.len() > MOST_OPTIONS => {
                return Err(Error::unusable(
                    "missing_field",
                    "the body has too many fields; rows belong in `x`",
                )
                .field("x"));
            }
            _ => {
                // A parsed value is many times the size of its text.
                let _held = bounds.memory.reserve(text.len() * 40)?;
                options.insert(
                    &name,
                    serde_json::from_slice(&text).map_err(|error| {
                        Error::option(&name, format!("cannot be read: {error}"))
                    })?,
                )?;
                false
            }
        };
        if repeated {
            return Err(Error::option(&name, "is given twice"));
        }
    }
    let missing = || {
        Error::unusable(
            "missing_field",
            "the body has no `x`; put the rows there, as in {\"x\": [[1, 2]]}",
        )
        .field("x")
    };
    let x = rows.as_ref().map(|(x, _)| x.clone()).or(x);
    Ok((x.ok_or_else(missing)?, y))
}

/// A long `x`, and the body with a stand-in for it, so that the rows are only parsed once.
fn rows_apart(body: &Bytes, bounds: Bounds<'_>) -> Result<Option<(Bytes, Bytes)>> {
    let Some(span) = pieces::find_long_list(body) else { return Ok(None) };
    let held = bounds.memory.reserve(body.len() - span.len())?;
    let rest = Payload::accounted([&body[..span.start], b"[[]]", &body[span.end..]].concat(), held);
    let _held = bounds.memory.reserve(fields_bytes(&rest))?;
    let is_it = |(name, value): &Field<'_>| {
        matches!(name.as_str(), "x" | "X") && std::ptr::eq(value.get().as_ptr(), &rest[span.start])
    };
    let is_x = fields(&rest).is_ok_and(|fields| fields.iter().any(is_it));
    Ok(is_x.then(|| (body.slice(span), rest)))
}

/// The fields of an object, in order and with any repeats.
fn fields(text: &[u8]) -> serde_json::Result<Vec<Field<'_>>> {
    let mut parser = serde_json::Deserializer::from_slice(text);
    parser.deserialize_map(Fields).and_then(|fields| parser.end().map(|()| fields))
}

/// What [`fields`] takes, at most.
fn fields_bytes(text: &[u8]) -> usize {
    memchr::memchr_iter(b':', text).count().min(MOST_FIELDS) * 128
}

type Field<'a> = (String, &'a RawValue);

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Vec<Field<'de>>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object with the rows in `x`")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some(field) = map.next_entry()? {
            fields.push(field);
            if fields.len() > MOST_FIELDS {
                return Err(serde::de::Error::custom(format!(
                    "an object has over {MOST_FIELDS} fields"
                )));
            }
        }
        Ok(fields)
    }
}

fn syntax_error(error: &serde_json::Error, text: &[u8]) -> Error {
    let line =
        text.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let hint = match line.get(error.column().saturating_sub(1)..).unwrap_or_default() {
        [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => {
            "; JSON has no NaN or Infinity, and a missing value is null"
        }
        [b'{', ..] if error.to_string().starts_with("trailing") => {
            "; for one record a line, send application/x-ndjson"
        }
        _ => "",
    };
    Error::unreadable("invalid_json", format!("the body is not valid JSON: {error}{hint}"))
        .line(error.line())
}

pub fn read(document: &Document, expected: &Expected<'_>, bounds: Bounds<'_>) -> Result<Table> {
    let text = document.bytes.trim_ascii();
    let source =
        match (text.first(), text.get(1..).and_then(|rest| rest.trim_ascii_start().first())) {
            (Some(b'['), Some(b'[' | b'{' | b']')) => Source::List(text),
            (Some(b'[' | b'{'), _) => Source::Stream(text),
            _ => {
                return Err(Error::unusable(
                    "invalid_rows",
                    "`x` must be a list of rows, each a list or an object",
                )
                .field("x"));
            }
        };
    let mut table = match frame::read(text, expected, bounds)? {
        Some(table) => table,
        None => {
            read_rows(source, expected, bounds).map_err(|error| in_whole_body(error, document))?
        }
    };
    if let Some(text) = &document.labels {
        let mut labels =
            read_flat_cells(text, 1, bounds).map_err(|error| error.within("`y`").field("y"))?;
        table.held.grow(labels.held.bytes())?;
        table.labels = Some(labels.remove(0).cells);
    }
    Ok(table)
}

/// A syntax error in `x` is told by its line in the body that was sent.
fn in_whole_body(error: Error, Document { sent, bytes, .. }: &Document) -> Error {
    let is_part = sent.starts_with(b"{") && sent[1..].as_ptr_range().contains(&bytes.as_ptr());
    let reread = || serde_json::from_slice::<serde::de::IgnoredAny>(sent).err();
    let fault = (is_part && error.details.code == "invalid_json").then(reread).flatten();
    fault.map_or(error, |fault| syntax_error(&fault, sent))
}

pub fn read_lines(text: &str, expected: &Expected<'_>, bounds: Bounds<'_>) -> Result<Table> {
    read_rows(Source::Stream(text.as_bytes()), expected, bounds)
}

/// The first row decides how all are read.
fn read_rows(source: Source<'_>, expected: &Expected<'_>, bounds: Bounds<'_>) -> Result<Table> {
    let rows = match source {
        Source::List(text) => text[1..].trim_ascii_start(),
        Source::Stream(text) => text.trim_ascii_start(),
    };
    if rows.starts_with(b"{") {
        let is_sparse = serde_json::Deserializer::from_slice(rows)
            .into_iter::<numbers::SparseRow>()
            .next()
            .is_some_and(|row| row.is_ok());
        return if is_sparse {
            numbers::read_sparse(source, bounds)
        } else {
            records::read_records(source, expected, bounds)
        };
    }
    // Without strings or booleans, there can only be numbers and nulls.
    if !expected.needs_cells && memchr::memchr3(b'"', b't', b'f', rows).is_none() {
        return numbers::read_dense(source, expected, bounds);
    }
    cells::read_arrays(source, &expected.widths, bounds)
}

/// Rows in a JSON list, or one after another.
#[derive(Clone, Copy)]
enum Source<'a> {
    List(&'a [u8]),
    Stream(&'a [u8]),
}

/// Takes in one row at a time.
trait RowReader {
    /// An `Err` inside is a fault in the row's content, and outside one in its shape or syntax.
    fn read<'de, D: serde::Deserializer<'de>>(
        &mut self,
        row: usize,
        source: D,
    ) -> Result<Result<()>, D::Error>;
}

struct Driver<'r, R> {
    reader: &'r mut R,
    row: usize,
    fault: Option<Error>,
}

impl<'de, R: RowReader> serde::de::DeserializeSeed<'de> for &mut Driver<'_, R> {
    type Value = ();

    fn deserialize<D: serde::Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        if let Err(fault) = self.reader.read(self.row, source)? {
            self.fault = Some(fault);
            return Err(serde::de::Error::custom("stopped"));
        }
        self.row += 1;
        Ok(())
    }
}

impl<'de, R: RowReader> Visitor<'de> for &mut Driver<'_, R> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<(), A::Error> {
        while rows.next_element_seed(&mut *self)?.is_some() {}
        Ok(())
    }
}

impl<'a> Source<'a> {
    fn text(self) -> &'a [u8] {
        let (Self::List(text) | Self::Stream(text)) = self;
        text
    }

    fn count(self, byte: u8) -> usize {
        memchr::memchr_iter(byte, self.text()).count()
    }

    /// Feeds every row to `reader`, and returns how many there were.
    fn drive(self, reader: &mut impl RowReader) -> Result<usize> {
        use serde::de::DeserializeSeed as _;
        // Checking the whole at once spares the parser a check of each string.
        let text = str::from_utf8(self.text()).map_err(|error| {
            Error::unreadable("invalid_json", format!("the body is not valid JSON: {error}"))
        })?;
        let mut parser = serde_json::Deserializer::from_str(text);
        let mut driver = Driver { reader, row: 0, fault: None };
        let mut outcome = Ok(());
        match self {
            Self::List(_) => {
                outcome = parser.deserialize_seq(&mut driver).and_then(|()| parser.end())
            }
            Self::Stream(_) => {
                while outcome.is_ok() && parser.end().is_err() {
                    outcome = driver.deserialize(&mut parser);
                }
            }
        }
        let place = Place::row(driver.row);
        match (driver.fault, outcome) {
            (Some(fault), _) => Err(fault),
            (None, Ok(())) => Ok(driver.row),
            (None, Err(error)) => {
                let message = error.to_string();
                let cause =
                    message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
                if !(error.is_data() || cause == "number out of range") {
                    return Err(syntax_error(&error, self.text()).within(place));
                }
                let cause = if cause.len() > 200 { quoted(cause) } else { cause.into() };
                Err(Error::unusable("invalid_rows", format!("{place}: {cause}"))
                    .at(place)
                    .field("x"))
            }
        }
    }
}

/// Holds every row to the width of the first, or to one that the model takes.
#[derive(Clone, Copy)]
struct Width<'a> {
    first: Option<usize>,
    allowed: &'a [usize],
}

impl Width<'_> {
    fn check(&mut self, row: usize, count: usize) -> Result<()> {
        let (place, first) = (Place::row(row), *self.first.get_or_insert(count));
        let wanted = match self.allowed {
            [] if count == first => return Ok(()),
            [] => {
                return Err(Error::unusable(
                    "ragged_rows",
                    format!("{place} has {count} values, but row 1 has {first}"),
                )
                .at(place)
                .field("x"));
            }
            allowed if !allowed.contains(&first) => allowed[0],
            _ if count == first => return Ok(()),
            _ => first,
        };
        Err(super::wrong_width(place, count, wanted))
    }
}

fn nested_otherwise(nested: usize, width: usize) -> Error {
    let message =
        format!("its data is nested in rows of {nested}, but its shape has rows of {width}");
    Error::unusable("invalid_tensor", message)
}
