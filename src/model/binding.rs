//! A table matched to a schema, ready to give feature rows.

use std::borrow::Cow;

use svm::{Rows, SparseRows};

use super::{Field, Role, Schema, Warning};
use crate::error::{Error, Result, listed, quoted};
use crate::input::{Cell, Coded, Column, Data, Table, loose_name, options::nearest, wrong_width};

const UNSEEN: u32 = u32::MAX;
/// Columns are turned into rows this many at a time, which keeps both sides in cache.
const TRANSPOSED_AT_ONCE: usize = 64;

pub struct Binding<'a> {
    table: &'a Table,
    width: usize,
    ignores_header: bool,
    /// Empty if the table is a matrix.
    columns: Vec<Bound<'a>>,
}

struct Bound<'a> {
    name: &'a str,
    first_feature: usize,
    cells: Cells<'a>,
}

enum Cells<'a> {
    Numbers {
        values: Cow<'a, [f64]>,
        median: f64,
    },
    /// `places` has each dictionary entry's category, or [`UNSEEN`].
    Categories {
        coded: Cow<'a, Coded>,
        places: Vec<u32>,
    },
}

impl Schema {
    /// Gives `table` the shape that this schema reads, and refuses one that cannot have it.
    pub fn conform(&self, table: &mut Table) -> Result<()> {
        if let Data::Matrix(rows) = &table.data {
            let fits = table.is_sparse()
                && (self.fields.is_empty() || rows.width() <= self.inputs())
                || rows.width() == self.inputs()
                || self.takes_wider_rows() && rows.width() > self.width;
            if !fits
                && (self.fields.is_empty()
                    || table.is_sparse()
                    || rows.width() != self.source_width())
            {
                return Err(wrong_width(table.place(0), rows.width(), self.inputs()));
            }
            let is_plain = || {
                fits && !self.has_categories()
                    && table.spelling.missing.is_empty()
                    && rows.find_not_finite().is_none()
            };
            if self.fields.is_empty() {
                table.check_finite("this model was trained on complete rows")?;
            } else if !is_plain() {
                table.split_into_columns(if fits { self.inputs() } else { self.source_width() })?;
            }
        }
        Ok(())
    }

    /// `table` must have been through [`conform`](Self::conform), or be the training data.
    pub fn bind<'a>(&self, table: &'a Table) -> Result<Binding<'a>> {
        let mut binding = Binding {
            table,
            width: self.width,
            ignores_header: table.is_named() && !table.typed && !self.named,
            columns: Vec::new(),
        };
        if table.columns().is_empty() && matches!(table.data, Data::Matrix(_)) {
            return Ok(binding);
        }
        let mut first_feature = 0;
        for (column, field) in self.match_columns(table)? {
            let cells = match field.map(|field| &field.role) {
                Some(Role::Category { categories }) => {
                    let coded = column.values.coded();
                    if let Some(row) = coded
                        .codes
                        .iter()
                        .position(|&code| coded.dictionary[code as usize] == Cell::Nested)
                    {
                        let message = format!(
                            "{}, column {} is a list or an object; for several rows, send a list of records",
                            table.place(row),
                            quoted(&column.name)
                        );
                        return Err(Error::unusable("invalid_rows", message)
                            .at(table.place(row))
                            .column(&column.name));
                    }
                    let places = coded
                        .dictionary
                        .iter()
                        .map(|cell| place_of(&table.spelling.category_of(cell), categories))
                        .collect();
                    Cells::Categories { coded, places }
                }
                Some(&Role::Number { median }) => {
                    Cells::Numbers { values: table.numbers(&column.name, &column.values)?, median }
                }
                _ => Cells::Numbers { values: complete_numbers(table, column)?, median: 0.0 },
            };
            binding.columns.push(Bound { name: &column.name, first_feature, cells });
            first_feature += field.map_or(1, Field::width);
        }
        Ok(binding)
    }

    /// The table's column for each used field, or for each feature of a matrix.
    fn match_columns<'a>(&self, table: &'a Table) -> Result<Vec<(&'a Column, Option<&Field>)>> {
        let columns = table.columns();
        if table.is_named() && (self.named || table.typed) {
            if self.fields.is_empty() {
                let message = format!(
                    "this model's features have no names; send each row as an array of {} numbers",
                    self.width
                );
                return Err(Error::unusable("unnamed_features", message).field("x"));
            }
            return self.match_by_name(columns);
        }
        if columns.len() == self.inputs() {
            let mut fields = self.used();
            Ok(columns.iter().map(|column| (column, fields.next())).collect())
        } else if columns.len() == self.fields.len() && !columns.is_empty() {
            Ok(columns
                .iter()
                .zip(&self.fields)
                .filter(|(_, field)| field.is_used())
                .map(|(column, field)| (column, Some(field)))
                .collect())
        } else {
            Err(wrong_width(table.place(0), columns.len(), self.inputs()))
        }
    }

    fn match_by_name<'a>(
        &self,
        columns: &'a [Column],
    ) -> Result<Vec<(&'a Column, Option<&Field>)>> {
        let mut by_name: foldhash::HashMap<String, Vec<&Column>> = foldhash::HashMap::default();
        columns
            .iter()
            .for_each(|column| by_name.entry(loose_name(&column.name)).or_default().push(column));
        let (mut matched, mut missing) = (Vec::new(), Vec::new());
        for field in self.used() {
            let alike = by_name.get(&loose_name(&field.name)).map_or(&[][..], Vec::as_slice);
            let mut exact = alike.iter().filter(|column| column.name == field.name);
            match (alike, exact.next(), exact.next()) {
                ([], ..) => missing.push(field.name.as_str()),
                ([column], ..) | (_, Some(column), None) => matched.push((*column, Some(field))),
                _ => {
                    return Err(Error::unusable(
                        "duplicate_column",
                        format!("two columns are called {}; rename one", quoted(&field.name)),
                    )
                    .column(&field.name));
                }
            }
        }
        let Some(first) = missing.first() else { return Ok(matched) };
        let spare = columns
            .iter()
            .take(500)
            .map(|column| column.name.as_str())
            .filter(|name| matched.iter().all(|(column, _)| column.name != *name));
        let advice = nearest(first, spare)
            .map_or(String::new(), |name| format!(" (the nearest one sent is {})", quoted(name)));
        let message = format!(
            "the data has no column {}{advice}; send null for a value that is unknown",
            listed(missing.iter().map(|name| quoted(name)))
        );
        Err(Error::unusable("missing_column", message).column(first))
    }
}

fn place_of(category: &Option<String>, categories: &[Option<String>]) -> u32 {
    let in_another_case = || {
        let text = category.as_deref()?;
        let mut alike = (0..categories.len()).filter(|&at| {
            categories[at].as_deref().is_some_and(|known| known.eq_ignore_ascii_case(text))
        });
        alike.next().filter(|_| alike.next().is_none())
    };
    let found = categories
        .binary_search(category)
        .ok()
        .or_else(|| (categories.len() <= 1000).then(in_another_case).flatten());
    found.map_or(UNSEEN, |at| at as u32)
}

fn complete_numbers<'a>(table: &Table, column: &'a Column) -> Result<Cow<'a, [f64]>> {
    let values = table.numbers(&column.name, &column.values)?;
    let Some(place) = values.iter().position(|value| value.is_nan()).map(|row| table.place(row))
    else {
        return Ok(values);
    };
    let message = format!(
        "{place}, column {} is missing; this model takes complete rows",
        quoted(&column.name)
    );
    Err(Error::unusable("not_finite", message).at(place).column(&column.name))
}

impl<'a> Binding<'a> {
    fn is_dense(&self) -> bool {
        self.width <= 3 * self.columns.len()
    }

    /// The memory that a feature row takes, on average.
    pub fn row_bytes(&self) -> usize {
        match &self.table.data {
            Data::Matrix(rows) => rows.bytes() / rows.len().max(1) + 1,
            _ if self.is_dense() => self.width * 8,
            _ => self.columns.len() * 12 + 8,
        }
    }

    /// Whether [`rows`](Self::rows) for so many indices only borrows the table.
    pub fn borrows(&self, count: usize) -> bool {
        matches!(&self.table.data, Data::Matrix(rows) if rows.len() == count)
    }

    /// The features of the rows at `indices`, which ascend.
    pub fn rows(&self, indices: &[u32]) -> Cow<'a, Rows> {
        if let Data::Matrix(rows) = &self.table.data {
            return if self.borrows(indices.len()) {
                Cow::Borrowed(rows)
            } else {
                Cow::Owned(rows.select(indices))
            };
        }
        if self.is_dense() {
            let mut values = vec![0.0; indices.len() * self.width];
            for (indices, lines) in indices
                .chunks(TRANSPOSED_AT_ONCE)
                .zip(values.chunks_mut(TRANSPOSED_AT_ONCE * self.width))
            {
                for column in &self.columns {
                    for (&row, line) in indices.iter().zip(lines.chunks_exact_mut(self.width)) {
                        if let Some((feature, value)) = column.entry(row as usize) {
                            line[feature] = value;
                        }
                    }
                }
            }
            return Cow::Owned(Rows::dense(indices.len(), self.width, values));
        }
        let mut rows = SparseRows::with_capacity(self.width, indices.len() * self.columns.len());
        for &row in indices {
            self.columns
                .iter()
                .filter_map(|column| column.entry(row as usize))
                .for_each(|(feature, value)| rows.push(feature as u32, value));
            rows.end_row();
        }
        Cow::Owned(Rows::Sparse(rows))
    }

    /// A warning for each column in which a cell is filled in or a category is new.
    /// With `strict`, the first of them is an error.
    pub fn liberties(&self, strict: bool) -> Result<Vec<Warning>> {
        let by_position = || {
            Warning::new(
                "header_ignored",
                "this model's columns have no names, so the header was ignored and they were read in order",
            )
        };
        let mut warnings = Vec::from_iter(self.ignores_header.then(by_position));
        for column in &self.columns {
            let mut odd = (0..self.table.len()).filter(|&row| match &column.cells {
                Cells::Numbers { values, .. } => values[row].is_nan(),
                Cells::Categories { .. } => column.entry(row).is_none(),
            });
            let Some(first) = odd.next() else { continue };
            let (code, fault, remedy) = match &column.cells {
                Cells::Numbers { median, .. } => (
                    "filled_in",
                    "is missing".into(),
                    format!("the training median, {median}, was used"),
                ),
                Cells::Categories { coded, .. } => {
                    let cell = coded.dictionary[coded.codes[first] as usize].to_string();
                    let fault = if cell.is_empty() {
                        "is missing, as it never was in training".into()
                    } else {
                        format!("has {}, which training never saw", quoted(&cell))
                    };
                    ("unseen_category", fault, "it counts as none of the known categories".into())
                }
            };
            let (place, name) = (self.table.place(first), quoted(column.name));
            if strict {
                return Err(Error::unusable(
                    code,
                    format!("{place}, column {name} {fault}; without `strict` it is answered"),
                )
                .at(place)
                .column(column.name));
            }
            let others = match odd.count() {
                0 => String::new(),
                count => format!(", there and in {count} more rows"),
            };
            warnings.push(Warning::new(
                code,
                format!("{place}, column {name} {fault}; {remedy}{others}"),
            ));
        }
        Ok(warnings)
    }
}

impl Bound<'_> {
    #[inline]
    fn entry(&self, row: usize) -> Option<(usize, f64)> {
        match &self.cells {
            Cells::Numbers { values, median } => {
                Some((self.first_feature, if values[row].is_nan() { *median } else { values[row] }))
            }
            Cells::Categories { coded, places } => Some(places[coded.codes[row] as usize])
                .filter(|&place| place != UNSEEN)
                .map(|place| (self.first_feature + place as usize, 1.0)),
        }
    }
}
