//! JSON that holds a table by its columns: as lists, or as pandas writes it by default and with
//! `orient="split"`.

use std::fmt;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::cells::{Text, push, read_arrays};
use super::{Field, Source, fields, fields_bytes};
use crate::error::{Error, Result, quoted};
use crate::input::columns::ColumnsBuilder;
use crate::input::{Bounds, Column, Data, Expected, Table, loose_name};

pub fn is_container(value: &RawValue) -> bool {
    value.get().starts_with(['[', '{'])
}

/// Whether it is a list whose first item is not a row.
fn is_flat_list(value: &RawValue) -> bool {
    value.get().strip_prefix('[').is_some_and(|rest| !rest.trim_start().starts_with(['[', '{']))
}

fn is_list_of_numbers(value: &RawValue) -> bool {
    let starts_with_number = |rest: &str| {
        rest.trim_start().starts_with(|first: char| first.is_ascii_digit() || "-]".contains(first))
    };
    value.get().strip_prefix('[').is_some_and(starts_with_number)
}

fn find<'a>(fields: &[Field<'a>], name: &str) -> Option<&'a RawValue> {
    fields.iter().find(|(own, _)| own == name).map(|&(_, value)| value)
}

/// Whether a body's lists and objects are a table's columns, and not `x`, `y` and options.
pub fn is_whole_body(fields: &[Field<'_>], is_option: impl Fn(&str) -> bool) -> bool {
    let is_object = |value: &RawValue| value.get().starts_with('{');
    let is_column = |value: &RawValue| is_flat_list(value) || is_object(value);
    let Some(x) = find(fields, "x").or(find(fields, "X")) else {
        return fields
            .iter()
            .any(|(name, value)| is_column(value) && !matches!(&**name, "y" | "Y"));
    };
    let is_like_x = |(name, value): &Field<'_>| match name.as_str() {
        "x" | "X" => false,
        "y" | "Y" => is_object(value) && is_object(x),
        _ => !is_option(name) && is_container(value) && is_object(value) == is_object(x),
    };
    is_column(x) && fields.iter().any(is_like_x)
}

/// `None` if the text is a list of rows, or a single one.
pub fn read(text: &[u8], expected: &Expected<'_>, bounds: Bounds<'_>) -> Result<Option<Table>> {
    // A plain record has no bracket but its own.
    if !text.starts_with(b"{") || memchr::memchr2(b'[', b'{', &text[1..]).is_none() {
        return Ok(None);
    }
    let _held = bounds.memory.reserve(fields_bytes(text))?;
    let Ok(fields) = fields(text) else { return Ok(None) };
    let (columns, others): (Vec<_>, Vec<_>) =
        fields.into_iter().partition(|(_, value)| is_container(value));
    let is_among =
        |names: &[&str], name: &str| names.iter().any(|own| loose_name(own) == loose_name(name));
    let has_only = |names: &[&str]| columns.iter().all(|(name, _)| names.contains(&name.as_str()));
    let is_record = others.iter().any(|(name, _)| is_among(&expected.names, name))
        || columns
            .iter()
            .any(|(name, value)| is_among(&expected.vectors, name) && is_list_of_numbers(value));
    match (find(&columns, "columns"), find(&columns, "data")) {
        (Some(names), Some(rows)) if has_only(&["columns", "index", "data"]) && !is_record => {
            read_split(names, rows, bounds).map(Some)
        }
        _ if is_record || columns.is_empty() || has_only(&["indices", "values"]) => Ok(None),
        _ => read_columns(&columns, bounds).map(Some),
    }
}

fn invalid(message: String) -> Error {
    Error::unusable("invalid_rows", message).field("x")
}

fn read_split(names: &RawValue, rows: &RawValue, bounds: Bounds<'_>) -> Result<Table> {
    let mut names = super::read_flat_cells(names.get().as_bytes(), 1, bounds)
        .map_err(|error| error.within("`columns`"))?;
    let names = names.remove(0).cells;
    let mut table = read_arrays(Source::List(rows.get().as_bytes()), &[], bounds)?;
    if let Data::Columns { columns, named, len } = &mut table.data {
        if *len > 0 && columns.len() != names.len() {
            let (names, values) = (names.len(), columns.len());
            return Err(invalid(format!(
                "`columns` has {names} names, but a row of `data` has {values} values"
            )));
        }
        columns
            .iter_mut()
            .zip(names.iter())
            .for_each(|(column, name)| column.name = name.text().into());
        *named = true;
    }
    Ok(table)
}

fn read_columns(fields: &[Field<'_>], bounds: Bounds<'_>) -> Result<Table> {
    bounds.check_features(fields.len() - 1)?;
    let (mut columns, mut held) = (Vec::<Column>::new(), bounds.memory.nothing());
    let mut first_index = None;
    for (name, value) in fields {
        let builder = ColumnsBuilder::with_columns([name.trim().to_owned()], 0, bounds)?;
        let mut reader = ColumnReader { builder, index: crc32fast::Hasher::new() };
        let read = serde_json::Deserializer::from_str(value.get()).deserialize_any(&mut reader);
        read.map_err(|error| invalid(format!("column {}: {error}", quoted(name))))??;
        let (column, index) = (reader.builder.finish(true)?.remove(0), reader.index.finalize());
        if let Some(first) = columns.first() {
            let (names, lens) = (
                [&column, first].map(|at| quoted(&at.name)),
                [&column, first].map(|at| at.cells.len()),
            );
            if lens[0] != lens[1] {
                let message = format!(
                    "column {} has {} values, but column {} has {}",
                    names[0], lens[0], names[1], lens[1]
                );
                return Err(Error::unusable("ragged_rows", message).column(name));
            } else if Some(index) != first_index {
                return Err(invalid(format!(
                    "column {} has another index than column {}",
                    names[0], names[1]
                ))
                .column(name));
            }
        }
        held.grow(column.cells.bytes() + size_of::<Column>() + name.len())?;
        first_index = Some(index);
        columns.push(column);
    }
    let len = columns[0].cells.len();
    Ok(Table::new(Data::Columns { columns, named: true, len }, held))
}

struct ColumnReader<'a> {
    builder: ColumnsBuilder<'a>,
    /// Of the keys in order, which all columns must share for their values to line up.
    index: crc32fast::Hasher,
}

impl ColumnReader<'_> {
    fn add<E: serde::de::Error>(&mut self, value: &RawValue) -> Result<Result<()>, E> {
        push(&mut self.builder, 0, value).map_err(E::custom)?;
        Ok(self.builder.end_row(1))
    }
}

impl<'de> Visitor<'de> for &mut ColumnReader<'_> {
    type Value = Result<()>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some(value) = items.next_element::<&RawValue>()? {
            if outcome.is_ok() {
                outcome = self.add(value)?;
            }
        }
        Ok(outcome)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some((Text(key), value)) = map.next_entry::<Text<'_>, &RawValue>()? {
            self.index.update(key.as_bytes());
            self.index.update(b"\n");
            if outcome.is_ok() {
                outcome = self.add(value)?;
            }
        }
        Ok(outcome)
    }
}
