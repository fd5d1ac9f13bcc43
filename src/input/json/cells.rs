//! JSON cells of any type, and arrays with text in them.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::pieces::Joinable;
use super::{RowReader, Source, Width, nested_otherwise};
use crate::error::{Error, Result};
use crate::input::columns::{ColumnsBuilder, numbered};
use crate::input::{Bounds, Cell, Table};

/// Borrows a string from the body unless it has escapes.
#[derive(serde::Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

pub(super) fn push(
    builder: &mut ColumnsBuilder<'_>,
    column: usize,
    value: &RawValue,
) -> serde_json::Result<()> {
    let text = value.get();
    let unescaped: String;
    let cell = match text.as_bytes() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Cell::Text(&text[1..text.len() - 1]),
        [b'"', ..] => {
            unescaped = serde_json::from_str(text)?;
            Cell::Text(&unescaped)
        }
        b"null" => Cell::Blank,
        b"true" | b"false" => Cell::Bool(text == "true"),
        [b'[' | b'{', ..] => Cell::Nested(text),
        _ => Cell::Numeral(text),
    };
    builder.push(column, cell);
    Ok(())
}

struct Arrays<'a> {
    builder: ColumnsBuilder<'a>,
    width: Width<'a>,
}

impl<'de> Visitor<'de> for &mut Arrays<'_> {
    type Value = Result<()>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list, like the first row")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (row, mut count, mut outcome) = (self.builder.rows(), 0, Ok(()));
        while let Some(value) = items.next_element::<&RawValue>()? {
            if count == 0 && is_row(value) {
                return Err(serde::de::Error::custom(format!(
                    "value {} is a row, not a number or text; a file that is one JSON list is application/json",
                    count + 1
                )));
            }
            if self.width.first.is_none() && outcome.is_ok() {
                outcome = self.builder.add_column((count + 1).to_string()).map(drop);
            }
            if outcome.is_ok() && count < self.builder.names().len() {
                push(&mut self.builder, count, value).map_err(serde::de::Error::custom)?;
            }
            count += 1;
        }
        Ok(outcome
            .and_then(|()| self.width.check(row, count))
            .and_then(|()| self.builder.end_row(count)))
    }
}

impl Joinable for Arrays<'_> {
    fn for_later(&self, piece: Source<'_>) -> Option<Self> {
        Some(Self { builder: self.builder.empty_like(piece.count(b']')).ok()?, width: self.width })
    }

    fn append(&mut self, later: Self) -> Option<()> {
        self.builder.append(later.builder).ok()
    }
}

impl RowReader for Arrays<'_> {
    fn read<'de, D: Deserializer<'de>>(
        &mut self,
        _: usize,
        source: D,
    ) -> Result<Result<()>, D::Error> {
        source.deserialize_seq(self)
    }
}

/// Whether the value is an object or a list with text in it, which no cell of an array is.
fn is_row(value: &RawValue) -> bool {
    value.get().starts_with('{') || value.get().starts_with('[') && value.get().contains('"')
}

/// `allowed` are the widths that rows may have; any, if it is empty.
pub(super) fn read_arrays(
    source: Source<'_>,
    allowed: &[usize],
    bounds: Bounds<'_>,
) -> Result<Table> {
    let width = Width { first: None, allowed };
    let capacity = source.count(b']');
    let (arrays, _) =
        source.read_all(|| Ok(Arrays { builder: ColumnsBuilder::new(capacity, bounds), width }))?;
    arrays.builder.finish(false)
}

/// Deals the values of a list, or of a list of lists, out to columns in turn.
struct Flat<'a> {
    builder: ColumnsBuilder<'a>,
    next: usize,
}

impl RowReader for Flat<'_> {
    fn read<'de, D: Deserializer<'de>>(
        &mut self,
        _: usize,
        source: D,
    ) -> Result<Result<()>, D::Error> {
        let (value, width) = (<&RawValue>::deserialize(source)?, self.builder.names().len());
        let nested: Vec<&RawValue>;
        let mut values = std::slice::from_ref(&value);
        if value.get().starts_with('[') {
            nested = serde_json::from_str(value.get()).map_err(serde::de::Error::custom)?;
            values = &nested;
            if width > 1 && values.len() != width {
                return Ok(Err(nested_otherwise(values.len(), width)));
            }
        }
        if values.iter().any(|value| value.get().starts_with(['[', '{']))
            || values.len() != 1 && values.len() != width
        {
            return Err(serde::de::Error::custom("it must be a number, a string or a boolean"));
        }
        for value in values {
            push(&mut self.builder, self.next, value).map_err(serde::de::Error::custom)?;
            self.next = (self.next + 1) % width;
            if self.next == 0
                && let Err(fault) = self.builder.end_row(width)
            {
                return Ok(Err(fault));
            }
        }
        Ok(Ok(()))
    }
}

/// A list's values as rows of `width`, which must not be 0.
pub fn read_flat_cells(text: &[u8], width: usize, bounds: Bounds<'_>) -> Result<Table> {
    if !text.starts_with(b"[") {
        return Err(Error::unusable("invalid_rows", "it must be a list"));
    }
    let source = Source::List(text);
    let builder =
        ColumnsBuilder::with_columns(numbered(width), source.count(b',') / width + 1, bounds)?;
    let mut flat = Flat { builder, next: 0 };
    source.drive(&mut flat)?;
    if flat.next != 0 {
        return Err(Error::unusable(
            "ragged_rows",
            format!("its values do not make rows of {width}"),
        ));
    }
    flat.builder.finish(false)
}
