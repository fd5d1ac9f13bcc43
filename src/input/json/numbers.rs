//! JSON rows that hold only numbers: arrays, and sparse objects.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, SeqAccess, Visitor};
use svm::{Rows, SparseRows};

use super::pieces::Joinable;
use super::{RowReader, Source, Width, nested_otherwise};
use crate::error::{Error, Place, Result};
use crate::input::{Bounds, Data, Expected, Table};

/// Appends a number, or the numbers of lists nested at most `depth` deep. `null` is NaN.
struct Append<'a> {
    values: &'a mut Vec<f64>,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, source: D) -> Result<(), D::Error> {
        source.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Append<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.depth == 0 { "a number" } else { "a list of numbers" })
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.values.push(value);
        Ok(())
    }

    fn visit_i64<E: serde::de::Error>(self, value: i64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_u64<E: serde::de::Error>(self, value: u64) -> Result<(), E> {
        self.visit_f64(value as f64)
    }

    fn visit_bool<E: serde::de::Error>(self, value: bool) -> Result<(), E> {
        self.visit_f64(value.into())
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        self.visit_f64(f64::NAN)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Some(depth) = self.depth.checked_sub(1) else {
            return Err(serde::de::Error::invalid_type(serde::de::Unexpected::Seq, &self));
        };
        while items.next_element_seed(Append { values: self.values, depth })?.is_some() {}
        Ok(())
    }
}

/// The numbers of a tensor, which is flat or a list of rows of `width`.
pub fn read_flat_numbers(text: &[u8], width: usize) -> Result<Vec<f64>> {
    let is_nested = text.get(1..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b"["));
    let (source, any) = (Source::List(text), Width { first: None, allowed: &[] });
    let room = source.count(b',') + 1;
    let (dense, _) = source
        .read_all(|| Ok(Dense { values: Vec::with_capacity(room), width: any, is_nested }))?;
    match dense.width.first {
        Some(nested) if is_nested && nested != width => Err(nested_otherwise(nested, width)),
        _ => Ok(dense.values),
    }
}

struct Dense<'a> {
    values: Vec<f64>,
    width: Width<'a>,
    /// Whether its rows are lists, and not single numbers.
    is_nested: bool,
}

impl Joinable for Dense<'_> {
    fn for_later(&self, _: Source<'_>) -> Option<Self> {
        Some(Self { values: Vec::new(), ..*self })
    }

    fn append(&mut self, later: Self) -> Option<()> {
        self.values.extend(later.values);
        Some(())
    }
}

impl RowReader for Dense<'_> {
    fn read<'de, D: Deserializer<'de>>(
        &mut self,
        row: usize,
        source: D,
    ) -> Result<Result<()>, D::Error> {
        let before = self.values.len();
        let append = Append { values: &mut self.values, depth: self.is_nested.into() };
        if self.is_nested {
            source.deserialize_seq(append)
        } else {
            source.deserialize_any(append)
        }?;
        Ok(self.width.check(row, self.values.len() - before))
    }
}

pub(super) fn read_dense(
    source: Source<'_>,
    expected: &Expected<'_>,
    bounds: Bounds<'_>,
) -> Result<Table> {
    let most =
        source.count(b',') + if let Source::Stream(_) = source { source.count(b']') } else { 1 };
    let held = bounds.memory.reserve(most * 8)?;
    let width = Width { first: None, allowed: &expected.widths };
    let (dense, len) = source
        .read_all(|| Ok(Dense { values: Vec::with_capacity(most), width, is_nested: true }))?;
    let rows = Rows::dense(len, dense.width.first.unwrap_or(0), dense.values);
    Ok(Table::new(Data::Matrix(rows), held))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a sparse row, with `indices` and `values`")]
pub(super) struct SparseRow {
    indices: Vec<serde_json::Number>,
    values: Vec<Option<f64>>,
}

impl Joinable for SparseRows {
    fn for_later(&self, _: Source<'_>) -> Option<Self> {
        Some(Self::new(0))
    }

    fn append(&mut self, later: Self) -> Option<()> {
        SparseRows::append(self, &later);
        Some(())
    }
}

impl RowReader for SparseRows {
    fn read<'de, D: Deserializer<'de>>(
        &mut self,
        row: usize,
        source: D,
    ) -> Result<Result<()>, D::Error> {
        let SparseRow { indices, values } = SparseRow::deserialize(source)?;
        let place = Place::row(row);
        let refuse = |cause: String| {
            Ok(Err(Error::unusable("invalid_rows", format!("{place} {cause}"))
                .at(place)
                .field("x")))
        };
        if indices.len() != values.len() {
            return refuse(format!("has {} indices and {} values", indices.len(), values.len()));
        }
        let mut entries = Vec::with_capacity(values.len());
        for (index, value) in indices.iter().zip(values) {
            match index
                .as_u64()
                .and_then(|index| u32::try_from(index).ok())
                .filter(|&index| index < u32::MAX)
            {
                Some(index) => entries.push((index, value.unwrap_or(f64::NAN))),
                None => {
                    return refuse(format!(
                        "has the index {index}; indices are whole numbers from 0 to {}",
                        u32::MAX - 1
                    ));
                }
            }
        }
        entries.sort_unstable_by_key(|&(index, _)| index);
        if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return refuse(format!("has the index {} twice", pair[0].0));
        }
        entries.into_iter().for_each(|(index, value)| self.push(index, value));
        self.end_row();
        Ok(Ok(()))
    }
}

pub(super) fn read_sparse(source: Source<'_>, bounds: Bounds<'_>) -> Result<Table> {
    let most = source.count(b',') / 2 + 1;
    let held = bounds.memory.reserve(most * 20)?;
    let (rows, _) = source.read_all(|| Ok(SparseRows::with_capacity(0, most)))?;
    Ok(Table::new(Data::Matrix(Rows::Sparse(rows)), held))
}
