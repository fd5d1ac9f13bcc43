//! The one shape that every format is read into.

use std::borrow::Cow;
use std::fmt::Display;

use svm::{Reservation, Rows};

use super::options::nearest;
use super::{Cells, Spelling, loose_name};
use crate::error::{Error, Place, Result, listed, quoted};

pub struct Table {
    pub data: Data,
    /// Targets that came beside the rows: JSON's `y`, or LIBSVM's labels.
    pub labels: Option<Cells>,
    pub spelling: Spelling,
    /// Whether text cells were strings by the sender's choice, as in JSON.
    pub typed: bool,
    /// Whether it is separated as spreadsheets do where `1.250` is a thousand and more.
    pub points_may_group: bool,
    /// Whether LIBSVM indices counted from 0.
    pub from_zero: bool,
    /// How many keys of JSON records were not read, for being in only one record each.
    pub lone_keys: usize,
    /// The line that each row starts on, if the format has lines.
    pub lines: Vec<u32>,
    pub held: Reservation,
}

pub enum Data {
    /// Numbers without names. NaN stands for a missing one.
    Matrix(Rows),
    /// Without a header, columns are named by their numbers from 1.
    Columns { columns: Vec<Column>, named: bool, len: usize },
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub cells: Cells,
}

/// A column with its table, which says how cells are spelt and where a row is.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub table: &'a Table,
    pub name: &'a str,
    pub cells: &'a Cells,
}

impl<'a> Source<'a> {
    pub fn spelling(self) -> &'a Spelling {
        &self.table.spelling
    }

    /// An error that names a cell; `fault` follows its text.
    pub fn refuse(self, row: usize, code: &'static str, fault: impl Display) -> Error {
        let (place, text) = (self.table.place(row), quoted(&self.cells.get(row).text()));
        let message = format!("{place}, column {}: {text} {fault}", quoted(self.name));
        Error::unusable(code, message).at(place).column(self.name)
    }

    pub fn reserve(self, bytes: usize) -> Result<Reservation> {
        Ok(self.table.held.budget().reserve(bytes)?)
    }
}

impl Table {
    pub(super) fn new(data: Data, held: Reservation) -> Self {
        Self {
            data,
            labels: None,
            spelling: Spelling::default(),
            typed: true,
            points_may_group: false,
            from_zero: false,
            lone_keys: 0,
            lines: Vec::new(),
            held,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn len(&self) -> usize {
        match &self.data {
            Data::Matrix(rows) => rows.len(),
            Data::Columns { len, .. } => *len,
        }
    }

    pub fn width(&self) -> usize {
        match &self.data {
            Data::Matrix(rows) => rows.width(),
            Data::Columns { columns, .. } => columns.len(),
        }
    }

    /// None for a matrix.
    pub fn columns(&self) -> &[Column] {
        match &self.data {
            Data::Matrix(_) => &[],
            Data::Columns { columns, .. } => columns,
        }
    }

    pub fn is_named(&self) -> bool {
        matches!(self.data, Data::Columns { named: true, .. })
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self.data, Data::Matrix(Rows::Sparse(_)))
    }

    pub fn place(&self, row: usize) -> Place {
        Place { row, line: self.lines.get(row).map(|&line| line as usize) }
    }

    /// The column that `option` refers to: by name, by number from 1, or as `first` or `last`.
    pub fn find(&self, option: &str, reference: &str) -> Result<usize> {
        let names = || self.columns().iter().map(|column| column.name.as_str());
        if let Some(found) = find_name(names(), reference, self.is_named(), self.width()) {
            return Ok(found);
        }
        let advice = match nearest(reference, names()) {
            Some(name) if self.width() == 1 => format!(
                "the only one is {}; if that is several, give their `delimiter`",
                quoted(name)
            ),
            Some(name) if self.is_named() => {
                format!("the nearest is {}, among {}", quoted(name), listed(names().map(quoted)))
            }
            _ => format!(
                "the columns have no names, so give a number from 1 to {}, `first` or `last`",
                self.width()
            ),
        };
        Err(Error::unusable(
            "unknown_column",
            format!("`{option}`: there is no column {}; {advice}", quoted(reference)),
        )
        .field(option)
        .column(reference))
    }

    pub fn source<'a>(&'a self, column: &'a Column) -> Source<'a> {
        Source { table: self, name: &column.name, cells: &column.cells }
    }

    pub fn column(&self, index: usize) -> Cow<'_, Column> {
        match &self.data {
            Data::Columns { columns, .. } => Cow::Borrowed(&columns[index]),
            Data::Matrix(rows) => Cow::Owned(Column::of_matrix(rows, index)),
        }
    }

    /// Makes the cells of `rows`, which ascend, blank in every column.
    pub fn blank(&mut self, rows: &[u32]) {
        if let Data::Columns { columns, .. } = &mut self.data {
            columns.iter_mut().for_each(|column| column.cells.blank(rows));
        }
    }

    /// Takes all the columns out, which leaves what is known about the rows.
    pub fn take_columns(&mut self) -> Vec<Column> {
        match &mut self.data {
            Data::Matrix(_) => Vec::new(),
            Data::Columns { columns, .. } => std::mem::take(columns),
        }
    }

    /// Takes a column out of the table.
    pub fn remove(&mut self, index: usize) -> Column {
        match &mut self.data {
            Data::Columns { columns, .. } => columns.remove(index),
            Data::Matrix(rows) => {
                let column = Column::of_matrix(rows, index);
                rows.remove_column(index);
                column
            }
        }
    }

    /// Takes out the column `target`, with its position, or else the labels beside the rows.
    pub fn take_target(&mut self, target: Option<&str>) -> Result<Option<(Column, Option<usize>)>> {
        match (self.labels.take(), target) {
            (Some(_), Some(_)) => Err(Error::option(
                "target",
                "cannot be given: the data has its own labels, as `y` or at the start of each line",
            )),
            (Some(cells), None) if cells.len() != self.len() => Err(Error::unusable(
                "length_mismatch",
                format!("`x` has {} rows, but `y` has {} values", self.len(), cells.len()),
            )
            .field("y")),
            (Some(cells), None) => Ok(Some((Column { name: "y".into(), cells }, None))),
            (None, Some(reference)) => {
                let position = self.find("target", reference)?;
                Ok(Some((self.remove(position), Some(position))))
            }
            (None, None) => Ok(None),
        }
    }

    /// Gives a matrix `width` numbered columns.
    pub fn split_into_columns(&mut self, width: usize) -> Result<()> {
        if let Data::Matrix(rows) = &self.data {
            self.held.grow((rows.len() * 8 + 128).saturating_mul(width))?;
            self.data = Data::Columns {
                columns: (0..width).map(|at| Column::of_matrix(rows, at)).collect(),
                named: false,
                len: rows.len(),
            };
        }
        Ok(())
    }

    /// Makes a matrix one column, with a vector in each cell.
    pub fn gather_into_vectors(&mut self, width: usize) -> Result<()> {
        if let Data::Matrix(rows) = &self.data {
            self.held.grow(rows.len() * (width + 1) * 8)?;
            let mut values = vec![0.0; rows.len() * width];
            rows.iter().zip(values.chunks_mut(width)).for_each(|(row, line)| row.write_dense(line));
            let ends = (1..=rows.len()).map(|count| count * width).collect();
            let column = Column { name: "1".into(), cells: Cells::Vectors { values, ends } };
            self.data = Data::Columns { columns: vec![column], named: false, len: rows.len() };
        }
        Ok(())
    }

    /// Makes columns of numbers a matrix, reading each with `read`.
    pub fn join_into_matrix(
        &mut self,
        read: impl Fn(Source<'_>) -> Result<Vec<f64>>,
    ) -> Result<()> {
        if let Data::Columns { columns, len, .. } = &self.data {
            let (len, width) = (*len, columns.len());
            self.held.grow(len * (width + 1) * 8)?;
            let mut values = vec![0.0; len * width];
            for (at, column) in columns.iter().enumerate() {
                let slots = values[at..].iter_mut().step_by(width);
                slots.zip(read(self.source(column))?).for_each(|(slot, value)| *slot = value);
            }
            self.data = Data::Matrix(Rows::dense(len, width, values));
        }
        Ok(())
    }

    /// Refuses a matrix with a value that is missing or infinite.
    pub fn check_finite(&self, advice: &str) -> Result<()> {
        let Data::Matrix(rows) = &self.data else { return Ok(()) };
        let Some((row, feature)) = rows.find_not_finite() else { return Ok(()) };
        let (place, column) = (self.place(row), feature + 1);
        let what = if rows.row(row).get(feature).is_nan() {
            format!("NaN or missing; {advice}")
        } else {
            "infinite".into()
        };
        Err(Error::unusable("not_finite", format!("{place}, column {column} is {what}"))
            .at(place)
            .column(column))
    }
}

impl Column {
    fn of_matrix(rows: &Rows, index: usize) -> Self {
        Self {
            name: (index + 1).to_string(),
            cells: Cells::Numbers(rows.iter().map(|row| row.get(index)).collect()),
        }
    }
}

/// An exact name wins over a loose one, and any name over a position.
pub fn find_name<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    reference: &str,
    named: bool,
    width: usize,
) -> Option<usize> {
    let loose = loose_name(reference);
    let by_name = || {
        names
            .clone()
            .position(|name| name == reference)
            .or_else(|| names.clone().position(|name| loose_name(name) == loose))
    };
    let by_position = || match loose.as_str() {
        "first" => Some(0),
        "last" => width.checked_sub(1),
        number => number.parse::<usize>().ok()?.checked_sub(1),
    };
    named.then(by_name).flatten().or_else(by_position).filter(|&at| at < width)
}
