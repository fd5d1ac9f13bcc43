//! The one shape that every format is read into.

use std::borrow::Cow;

use svm::{Reservation, Rows};

use super::Spelling;
use super::columns::Coder;
use super::options::nearest;
use crate::error::{Error, Place, Result, listed, quoted};

pub struct Table {
    pub data: Data,
    /// Targets that came beside the rows: JSON's `y`, or LIBSVM's labels.
    pub labels: Option<Values>,
    /// How the text in its cells is to be understood.
    pub spelling: Spelling,
    /// Whether text cells were strings by the sender's choice, as in JSON.
    pub typed: bool,
    /// Whether LIBSVM indices counted from 0.
    pub from_zero: bool,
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
    pub values: Values,
}

#[derive(Clone)]
pub enum Values {
    /// NaN stands for a missing one.
    Numbers(Vec<f64>),
    Coded(Coded),
}

/// Each row's place in a dictionary of distinct cells.
#[derive(Clone)]
pub struct Coded {
    pub codes: Vec<u32>,
    pub dictionary: Vec<Cell>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Blank,
    Bool(bool),
    Number(f64),
    Text(Box<str>),
    /// A JSON list or object, which can only stand in a column that nothing uses.
    Nested,
}

impl std::fmt::Display for Cell {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Blank => Ok(()),
            Self::Nested => out.write_str("(a list or an object)"),
            Self::Bool(value) => value.fmt(out),
            Self::Number(value) => value.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

impl Table {
    pub(super) fn new(data: Data, spelling: Spelling, held: Reservation) -> Self {
        Self {
            data,
            labels: None,
            spelling,
            typed: true,
            from_zero: false,
            lines: Vec::new(),
            held,
        }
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

    pub fn column(&self, index: usize) -> Cow<'_, Column> {
        match &self.data {
            Data::Columns { columns, .. } => Cow::Borrowed(&columns[index]),
            Data::Matrix(rows) => Cow::Owned(Column::of_matrix(rows, index)),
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
            (Some(values), None) if values.len() != self.len() => Err(Error::unusable(
                "length_mismatch",
                format!("`x` has {} rows, but `y` has {} values", self.len(), values.len()),
            )
            .field("y")),
            (Some(values), None) => Ok(Some((Column { name: "y".into(), values }, None))),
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

    /// A column as numbers, with NaN for the missing. Any other cell is an error.
    pub fn numbers<'a>(&self, name: &str, values: &'a Values) -> Result<Cow<'a, [f64]>> {
        let refuse = |row: usize, cell: &Cell| {
            let (place, text) = (self.place(row), cell.to_string());
            let advice = if self.spelling.depends_on_decimal(&text) {
                "it reads two ways, so give `decimal=comma` or `decimal=point`"
            } else {
                "correct it, or name it in `missing`"
            };
            let message = format!(
                "{place}, column {}: {} is not a finite number; {advice}",
                quoted(name),
                quoted(&text)
            );
            Error::unusable("not_a_number", message).at(place).column(name)
        };
        match values {
            Values::Numbers(numbers) => {
                match numbers.iter().position(|number| number.is_infinite()) {
                    Some(row) => Err(refuse(row, &Cell::Number(numbers[row]))),
                    None if self.spelling.missing.is_empty() => Ok(numbers.into()),
                    None => Ok(numbers
                        .iter()
                        .map(|&number| self.spelling.unless_marker(number))
                        .collect()),
                }
            }
            Values::Coded(Coded { codes, dictionary }) => {
                let numbers: Vec<Option<f64>> =
                    dictionary.iter().map(|cell| self.spelling.number_of(cell)).collect();
                let number = |(row, &code): (usize, &u32)| {
                    numbers[code as usize].ok_or_else(|| refuse(row, &dictionary[code as usize]))
                };
                codes.iter().enumerate().map(number).collect()
            }
        }
    }
}

impl Column {
    fn of_matrix(rows: &Rows, index: usize) -> Self {
        Self {
            name: (index + 1).to_string(),
            values: Values::Numbers(rows.iter().map(|row| row.get(index)).collect()),
        }
    }
}

impl Values {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Coded(coded) => coded.codes.len(),
        }
    }

    pub fn coded(&self) -> Cow<'_, Coded> {
        match self {
            Self::Coded(coded) => Cow::Borrowed(coded),
            Self::Numbers(numbers) => Cow::Owned(Coder::of_numbers(numbers).finish()),
        }
    }
}

/// A name without its case and surrounding space.
pub fn loose_name(name: &str) -> String {
    super::spelling::normalised(name.trim()).to_lowercase()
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
