//! How a column becomes features, with one file for each kind of column.
//!
//! Training reads a column once, into a [`TrainingColumn`]. Each fold fits that on its own rows,
//! which gives an [`Encoding`] for the model to keep and a [`Block`] that writes the rows' features.
//! Later the encoding reads any other column into such a block, so both share one way of writing.

mod category;
mod date;
mod number;
mod terms;
mod text;
mod vector;

use serde::{Deserialize, Serialize};

pub use category::{Category, CategoryColumn};
pub use date::{Date, DateColumn};
pub use number::{Number, NumberColumn};
pub use text::{Text, TextColumn};
pub use vector::{Vector, VectorColumn, is_vector};

use super::irregular::IrregularCells;
use super::{ColumnKind, ColumnReport, Scale};
use crate::error::Result;
use crate::input::Source;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Number(Number),
    Category(Category),
    Text(Text),
    Date(Date),
    Vector(Vector),
}

/// What a model keeps of a column.
pub trait Encoder {
    fn kind(&self) -> ColumnKind;

    /// How many features it becomes.
    fn width(&self) -> usize;

    fn feature_name(&self, column: &str, feature: usize) -> String;

    /// Refuses a cell that is not of its kind.
    fn read<'a>(&'a self, source: Source<'a>) -> Result<Box<dyn Block + 'a>>;

    /// Adds what is particular to its kind.
    fn describe(&self, report: &mut ColumnReport);

    /// The memory that it holds.
    fn bytes(&self) -> usize {
        0
    }

    /// Whether its parts fit each other, which those of an imported file need not.
    fn is_sound(&self) -> bool {
        true
    }
}

/// A column of the training data, read and checked.
pub trait TrainingColumn: Send + Sync {
    fn kind(&self) -> ColumnKind;

    /// The features that it becomes when fitted on all rows, at most.
    fn most_features(&self) -> usize;

    /// The block covers every row of the table, though only `rows` shape it.
    fn fit(&self, rows: &[u32], fitting: Fitting) -> Result<(Encoding, Box<dyn Block + '_>)>;

    /// Its values, with NaN for the missing, if each is one number.
    fn numbers(&self) -> Option<&[f64]> {
        None
    }

    /// What a row's cell can be compared by, unless that is too much to tell.
    fn key(&self, row: usize) -> Option<Key> {
        self.numbers().map(|values| Key::Amount(values[row]))
    }

    /// How many values each of its cells has.
    fn cell_len(&self) -> usize {
        1
    }
}

#[derive(Clone, Copy)]
pub enum Key {
    /// NaN if it is missing.
    Amount(f64),
    /// The same for the same cell, and in no order.
    Code(u32),
}

/// What an encoding needs to know about the rest of the training.
#[derive(Clone, Copy)]
pub struct Fitting {
    pub scale: Scale,
    /// Whether the kernel is linear, so that a trend may run on beyond the training data.
    pub extrapolates: bool,
    /// Whether no other column is used.
    pub is_alone: bool,
}

/// Features from 0 within a block, in ascending order, with their values.
pub type Entries = Vec<(u32, f64)>;

/// One column's cells, ready to be written as features.
pub trait Block: Send + Sync {
    /// How many entries a row has, on average and at most.
    fn row_len(&self) -> usize;

    /// Appends a row's entries.
    fn write(&self, row: usize, entries: &mut Entries);

    /// Writes each of `rows` to the start of its line, which is all zeros.
    fn write_dense(&self, rows: &[u32], lines: &mut [f64], stride: usize, scratch: &mut Entries) {
        for (&row, line) in rows.iter().zip(lines.chunks_mut(stride)) {
            scratch.clear();
            self.write(row as usize, scratch);
            scratch.iter().for_each(|&(feature, value)| line[feature as usize] = value);
        }
    }

    /// The one number that sums up a cell, or NaN if it is missing or unseen.
    fn reading(&self, row: usize) -> f64;

    /// Those of the first `len` rows whose reading is under `least` or over `most`.
    fn rows_outside(&self, len: usize, [least, most]: [f64; 2]) -> Vec<usize> {
        let is_outside = |reading: f64| reading < least || reading > most;
        (0..len).filter(|&row| is_outside(self.reading(row))).collect()
    }

    /// The cells for which something else stands in.
    fn substitutions(&self, _: Source<'_>) -> Option<IrregularCells> {
        None
    }
}

impl Encoding {
    pub fn encoder(&self) -> &dyn Encoder {
        match self {
            Self::Number(number) => number,
            Self::Category(category) => category,
            Self::Text(text) => text,
            Self::Date(date) => date,
            Self::Vector(vector) => vector,
        }
    }

    /// Whether its one feature is the cell's number, so that a matrix can stand for the column.
    pub fn is_plain_number(&self) -> bool {
        matches!(self, Self::Number(Number { flags_gaps: false, .. }))
    }

    /// Whether it would be another under `scale=none`.
    pub fn depends_on_scale(&self) -> bool {
        match self {
            Self::Number(number) => number.flags_gaps,
            Self::Vector(vector) => vector.factor != 1.0,
            Self::Category(_) | Self::Text(_) | Self::Date(_) => false,
        }
    }
}

/// The values of `rows` that are not missing.
pub fn present(values: &[f64], rows: &[u32]) -> Vec<f64> {
    rows.iter().map(|&row| values[row as usize]).filter(|value| !value.is_nan()).collect()
}

/// 0 if there are no values.
pub fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return 0.0;
    }
    let (below, &mut middle, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    let other =
        if count % 2 == 1 { middle } else { below.iter().copied().fold(f64::MIN, f64::max) };
    middle.midpoint(other)
}

fn gaps(values: &[f64]) -> impl Iterator<Item = usize> {
    (0..values.len()).filter(|&row| values[row].is_nan())
}
