//! JSON rows that hold cells of any type: records, and arrays with text in them.

use std::borrow::Cow;
use std::fmt;

use foldhash::HashMap;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{RowReader, Source, Width};
use crate::error::{Error, Place, Result, quoted};
use crate::input::columns::ColumnsBuilder;
use crate::input::{Bounds, Cell, Expected, Spelling, Table, loose_name};

/// Borrows a string from the body unless it has escapes.
#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn push(
    builder: &mut ColumnsBuilder<'_>,
    column: usize,
    value: &RawValue,
) -> serde_json::Result<()> {
    let text = value.get();
    match text.as_bytes() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => {
            builder.push_text(column, &text[1..text.len() - 1])
        }
        [b'"', ..] => builder.push_text(column, &serde_json::from_str::<String>(text)?),
        b"null" => builder.push(column, Cell::Blank),
        b"true" | b"false" => builder.push(column, Cell::Bool(text == "true")),
        [b'[' | b'{', ..] => builder.push(column, Cell::Nested),
        // A whole number too long for `f64`, such as an identifier, stays text.
        _ => match Spelling::default().lossless_number(text) {
            Some(number) => builder.push(column, Cell::Number(number)),
            None => builder.push_text(column, text),
        },
    }
    Ok(())
}

struct Records<'a> {
    builder: ColumnsBuilder<'a>,
    columns: HashMap<String, usize>,
}

impl Records<'_> {
    /// `guess` is right when records have their keys in one order.
    fn column(&mut self, name: &str, guess: usize) -> Result<usize> {
        let column = match self.builder.names().get(guess) {
            Some(known) if known == name => guess,
            _ if let Some(&exact) =
                self.columns.get(name).filter(|&&at| self.builder.names()[at] == name) =>
            {
                exact
            }
            _ if let Some(&alike) = self
                .columns
                .get(&loose_name(name))
                .filter(|&&alike| !self.builder.is_filled(alike) && self.builder.rows() > 0) =>
            {
                alike
            }
            _ => {
                let column = self.builder.add_column(name.into(), false)?;
                self.columns.entry(loose_name(name)).or_insert(column);
                self.columns.insert(name.into(), column);
                column
            }
        };
        if self.builder.is_filled(column) {
            let place = Place::row(self.builder.rows());
            return Err(Error::unusable(
                "duplicate_column",
                format!("{place} has the key {} twice", quoted(name)),
            )
            .at(place)
            .column(name));
        }
        Ok(column)
    }
}

impl<'de> Visitor<'de> for &mut Records<'_> {
    type Value = Result<()>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object, like the first row")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut filled, mut fault) = (0, None);
        while let Some((Text(name), value)) = map.next_entry::<Text<'_>, &RawValue>()? {
            match self.column(name.trim(), filled) {
                Ok(column) => {
                    push(&mut self.builder, column, value).map_err(serde::de::Error::custom)?
                }
                Err(error) => fault = fault.or(Some(error)),
            }
            filled += 1;
        }
        Ok(fault.map_or_else(|| self.builder.end_row(filled), Err))
    }
}

impl RowReader for Records<'_> {
    fn read<'de, D: Deserializer<'de>>(
        &mut self,
        _: usize,
        source: D,
    ) -> Result<Result<()>, D::Error> {
        source.deserialize_map(self)
    }
}

pub(super) fn read_records(
    source: Source<'_>,
    expected: Expected,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let mut records = Records {
        builder: ColumnsBuilder::new(source.count(b'}'), bounds),
        columns: HashMap::default(),
    };
    source.drive(&mut records)?;
    Ok(records.builder.finish(true, expected.spelling))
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
            if value.get().starts_with(['[', '{']) {
                return Err(serde::de::Error::custom(format!(
                    "value {} is a list or an object, not a number or text; a file that is one JSON list is application/json",
                    count + 1
                )));
            }
            if row == 0 && outcome.is_ok() {
                outcome = self.builder.add_column((count + 1).to_string(), false).map(drop);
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

impl RowReader for Arrays<'_> {
    fn read<'de, D: Deserializer<'de>>(
        &mut self,
        _: usize,
        source: D,
    ) -> Result<Result<()>, D::Error> {
        source.deserialize_seq(self)
    }
}

pub(super) fn read_arrays(
    source: Source<'_>,
    expected: Expected,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let width = Width { first: None, allowed: &expected.widths };
    let mut arrays = Arrays { builder: ColumnsBuilder::new(source.count(b']'), bounds), width };
    source.drive(&mut arrays)?;
    Ok(arrays.builder.finish(false, expected.spelling.clone()))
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
    let mut flat =
        Flat { builder: ColumnsBuilder::new(source.count(b',') / width + 1, bounds), next: 0 };
    for column in 1..=width {
        flat.builder.add_column(column.to_string(), false)?;
    }
    source.drive(&mut flat)?;
    if flat.next != 0 {
        return Err(Error::unusable(
            "ragged_rows",
            format!("its values do not make rows of {width}"),
        ));
    }
    Ok(flat.builder.finish(false, Spelling::default()))
}
