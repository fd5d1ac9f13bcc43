//! A vector, such as an embedding: a list of numbers of one length in each cell. It has one scale
//! for all its features, which keeps its distances.

use std::borrow::Cow;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use svm::Reservation;

use super::{Block, Encoder, Encoding, Entries, Fitting, IrregularCells, TrainingColumn};
use crate::error::Result;
use crate::input::{Cell, Source};
use crate::model::{ColumnKind, ColumnReport, Scale};

/// A vector that is the only column is used as it is if its rows lie about this far from their mean.
const FIT_SPREADS: std::ops::Range<f64> = 0.1..30.0;
/// Fewer values than this are read on one thread.
const PARALLEL_VALUES: usize = 1 << 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Vector {
    /// Stands in for a missing cell.
    pub mean: Vec<f64>,
    pub factor: f64,
}

/// Row after row. A missing cell's values are NaN.
pub struct VectorColumn {
    values: Vec<f64>,
    len: usize,
    _held: Reservation,
}

struct Vectors<'a, Values> {
    column: Values,
    vector: Cow<'a, Vector>,
}

/// The text of a cell's items, as JSON, NumPy or PostgreSQL print a list.
fn items(text: &str) -> Option<impl Iterator<Item = &str>> {
    let text = text.trim();
    let inner = [('[', ']'), ('{', '}')]
        .into_iter()
        .find_map(|(open, close)| text.strip_prefix(open)?.strip_suffix(close))?;
    Some(
        inner
            .split(|sign: char| sign == ',' || sign.is_ascii_whitespace())
            .filter(|item| !item.is_empty()),
    )
}

/// Hands a cell's values to `take`. `None` unless it is a list of finite numbers.
fn read_cell(cell: Cell<'_>, mut take: impl FnMut(f64)) -> Option<()> {
    let mut take = |value: f64| value.is_finite().then(|| take(value));
    match cell {
        Cell::Vector(values) => values.iter().try_for_each(|&value| take(value)),
        Cell::Text(text) | Cell::Nested(text) => {
            items(text)?.try_for_each(|item| take(fast_float2::parse(item).ok()?))
        }
        _ => None,
    }
}

fn len_of(cell: Cell<'_>) -> Option<usize> {
    let mut len = 0;
    read_cell(cell, |_| len += 1).map(|()| len)
}

pub fn is_vector(cell: Cell<'_>) -> bool {
    len_of(cell).is_some()
}

impl VectorColumn {
    /// The length that most of the first cells have, if most have one. Lists of any length are tags
    /// or histories, and not vectors.
    pub fn usual_len<'a>(first_cells: impl Iterator<Item = Cell<'a>>) -> Option<usize> {
        let mut lens: Vec<usize> = first_cells.map(|cell| len_of(cell).unwrap_or(0)).collect();
        lens.sort_unstable();
        let commonest = lens.chunk_by(|a, b| a == b).max_by_key(|alike| alike.len())?;
        (commonest[0] > 0 && 3 * commonest.len() >= 2 * lens.len()).then_some(commonest[0])
    }

    pub fn read(source: Source<'_>, len: usize) -> Result<Self> {
        let count = source.cells.len().saturating_mul(len);
        let held = source.reserve(count.saturating_mul(8))?;
        let mut values = vec![f64::NAN; count];
        let fault = |(row, line): (usize, &mut [f64])| {
            let (cell, mut found) = (source.cells.get(row), 0);
            let is_list = read_cell(cell, |value| {
                line.get_mut(found).into_iter().for_each(|slot| *slot = value);
                found += 1;
            });
            let fault = match is_list {
                Some(()) if found == len || found == 0 => return None,
                Some(()) => format!("has {found} values, where the column's vectors have {len}"),
                None if source.spelling().missing.is_missing(cell) => return None,
                None => format!("is not a list of {len} finite numbers"),
            };
            Some(source.refuse(row, "invalid_vector", fault))
        };
        let fault = if count < PARALLEL_VALUES {
            values.chunks_mut(len).enumerate().find_map(fault)
        } else {
            values.par_chunks_mut(len).enumerate().find_map_first(fault)
        };
        fault.map_or(Ok(Self { values, len, _held: held }), Err)
    }

    fn get(&self, row: usize) -> Option<&[f64]> {
        Some(&self.values[row * self.len..][..self.len]).filter(|values| !values[0].is_nan())
    }
}

impl TrainingColumn for VectorColumn {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Vector
    }

    fn most_features(&self) -> usize {
        self.len
    }

    fn fit(&self, rows: &[u32], fitting: Fitting) -> Result<(Encoding, Box<dyn Block + '_>)> {
        let present = || rows.iter().filter_map(|&row| self.get(row as usize));
        let (mut mean, count) = (vec![0.0; self.len], present().count().max(1) as f64);
        for values in present() {
            mean.iter_mut().zip(values).for_each(|(mean, value)| *mean += value / count);
        }
        let squares = present().flat_map(|values| {
            values.iter().zip(&mean).map(|(value, mean)| (value - mean).powi(2))
        });
        let spread = (squares.sum::<f64>() / count).sqrt();
        let is_kept = fitting.scale == Scale::None
            || !spread.is_normal()
            || fitting.is_alone && FIT_SPREADS.contains(&spread);
        // A longer vector says more, though far from as much as that many columns would.
        let wanted = (self.len as f64).powf(0.25);
        let vector = Vector { mean, factor: if is_kept { 1.0 } else { wanted / spread } };
        Ok((
            Encoding::Vector(vector.clone()),
            Box::new(Vectors { column: self, vector: Cow::Owned(vector) }),
        ))
    }

    fn cell_len(&self) -> usize {
        self.len
    }
}

impl Encoder for Vector {
    fn kind(&self) -> ColumnKind {
        ColumnKind::Vector
    }

    fn width(&self) -> usize {
        self.mean.len()
    }

    fn feature_name(&self, column: &str, feature: usize) -> String {
        format!("{column}[{feature}]")
    }

    fn read<'a>(&'a self, source: Source<'a>) -> Result<Box<dyn Block + 'a>> {
        Ok(Box::new(Vectors {
            column: VectorColumn::read(source, self.width())?,
            vector: Cow::Borrowed(self),
        }))
    }

    fn describe(&self, report: &mut ColumnReport) {
        report.length = Some(self.width());
    }

    fn bytes(&self) -> usize {
        8 * self.width()
    }

    fn is_sound(&self) -> bool {
        !self.mean.is_empty()
    }
}

impl<Values: std::borrow::Borrow<VectorColumn> + Send + Sync> Block for Vectors<'_, Values> {
    fn row_len(&self) -> usize {
        self.vector.width()
    }

    fn write(&self, row: usize, entries: &mut Entries) {
        let values = self.column.borrow().get(row).unwrap_or(&self.vector.mean);
        entries.extend((0..).zip(values.iter().map(|value| value * self.vector.factor)));
    }

    /// Its distance from the mean.
    fn reading(&self, row: usize) -> f64 {
        self.column.borrow().get(row).map_or(f64::NAN, |values| {
            let mut sums = [0.0; 8];
            for (values, means) in
                values.chunks(sums.len()).zip(self.vector.mean.chunks(sums.len()))
            {
                for ((sum, value), mean) in sums.iter_mut().zip(values).zip(means) {
                    *sum += (value - mean).powi(2);
                }
            }
            sums.iter().sum::<f64>().sqrt()
        })
    }

    fn substitutions(&self, source: Source<'_>) -> Option<IrregularCells> {
        let gaps = (0..source.cells.len()).filter(|&row| self.column.borrow().get(row).is_none());
        IrregularCells::gaps(gaps, || "the training mean".into())
    }
}
