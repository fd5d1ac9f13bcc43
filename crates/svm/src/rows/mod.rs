//! Samples exactly as the caller gave them. Nothing here rounds a value.

mod combination;
mod repeats;
mod sparse;
mod statistics;

use ndarray::{Array2, Axis};
use rayon::prelude::*;

use crate::kernel::simd::vectorised;
pub(crate) use combination::weighted_sum;
pub use sparse::SparseRows;
pub use statistics::Statistics;

/// A pass over this many values is worth a task of its own.
const VALUES_PER_PIECE: usize = 1 << 16;

/// A matrix with one sample a row. Results depend on its values, never on its variant.
///
/// Dense arrays must be in row-major order, which [`From`] sees to.
#[derive(Debug, Clone, PartialEq)]
pub enum Rows {
    F32(Array2<f32>),
    F64(Array2<f64>),
    Sparse(SparseRows),
}

/// One sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Row<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    /// Indices ascend.
    Sparse(&'a [u32], &'a [f64]),
}

fn row_major<T: Clone>(values: Array2<T>) -> Array2<T> {
    if values.is_standard_layout() { values } else { values.as_standard_layout().into_owned() }
}

impl From<Array2<f32>> for Rows {
    fn from(values: Array2<f32>) -> Self {
        Self::F32(row_major(values))
    }
}

impl From<Array2<f64>> for Rows {
    fn from(values: Array2<f64>) -> Self {
        Self::F64(row_major(values))
    }
}

impl Rows {
    /// Dense rows from their values, row after row.
    ///
    /// # Panics
    /// If there are not `len × width` values.
    pub fn dense<T>(len: usize, width: usize, values: Vec<T>) -> Self
    where
        Self: From<Array2<T>>,
    {
        Array2::from_shape_vec((len, width), values).expect("len × width values").into()
    }

    pub fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.nrows(),
            Self::F64(values) => values.nrows(),
            Self::Sparse(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn width(&self) -> usize {
        match self {
            Self::F32(values) => values.ncols(),
            Self::F64(values) => values.ncols(),
            Self::Sparse(rows) => rows.width(),
        }
    }

    /// The number of values held, zeros of dense rows included.
    pub fn stored(&self) -> usize {
        match self {
            Self::Sparse(rows) => rows.values().len(),
            _ => self.len() * self.width(),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::F32(_) => self.stored() * 4,
            Self::F64(_) => self.stored() * 8,
            Self::Sparse(_) => self.stored() * 12 + self.len() * 8,
        }
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row<'_> {
        fn slice<T>(values: &Array2<T>, index: usize) -> &[T] {
            let width = values.ncols();
            &values.as_slice().expect("row-major order")[index * width..][..width]
        }
        match self {
            Self::F32(values) => Row::F32(slice(values, index)),
            Self::F64(values) => Row::F64(slice(values, index)),
            Self::Sparse(rows) => rows.row(index),
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> {
        (0..self.len()).map(|index| self.row(index))
    }

    /// A copy of the given rows, in that order.
    pub fn select(&self, indices: &[u32]) -> Self {
        fn gather<T: Copy>(values: &Array2<T>, indices: &[u32]) -> Vec<T> {
            let (all, width) = (values.as_slice().expect("row-major order"), values.ncols());
            let mut chosen = Vec::with_capacity(indices.len() * width);
            for &index in indices {
                chosen.extend_from_slice(&all[index as usize * width..][..width]);
            }
            chosen
        }
        match self {
            Self::F32(values) => Self::dense(indices.len(), self.width(), gather(values, indices)),
            Self::F64(values) => Self::dense(indices.len(), self.width(), gather(values, indices)),
            Self::Sparse(rows) => Self::Sparse(rows.select(indices)),
        }
    }

    /// [`select`](Self::select), without the zeros.
    pub(crate) fn select_sparsely(&self, indices: &[u32]) -> SparseRows {
        if let Self::Sparse(rows) = self {
            return rows.select(indices);
        }
        let mut chosen = SparseRows::new(self.width());
        for &index in indices {
            self.row(index as usize)
                .for_each_nonzero(|feature, value| chosen.push(feature as u32, value));
            chosen.end_row();
        }
        chosen
    }

    /// Takes one column out, in place.
    pub fn remove_column(&mut self, column: usize) {
        fn remove<T: Copy>(values: &mut Array2<T>, column: usize) -> Vec<T> {
            let (len, width) = values.dim();
            let mut all = std::mem::replace(
                values,
                Array2::from_shape_vec((0, 0), Vec::new()).expect("empty"),
            )
            .into_raw_vec_and_offset()
            .0;
            for row in 0..len {
                let after = row * width + column + 1;
                all.copy_within(after..(after + width - 1).min(len * width), after - row - 1);
            }
            all.truncate(len * (width - 1));
            all
        }
        let (len, width) = (self.len(), self.width() - 1);
        *self = match self {
            Self::F32(values) => Self::dense(len, width, remove(values, column)),
            Self::F64(values) => Self::dense(len, width, remove(values, column)),
            Self::Sparse(rows) => Self::Sparse(rows.without_column(column)),
        };
    }

    /// The row and feature of the first value that is NaN or infinite.
    pub fn find_not_finite(&self) -> Option<(usize, usize)> {
        let all_finite = |row: &Row<'_>| match row {
            Row::F32(values) => values.iter().fold(true, |all, value| all & value.is_finite()),
            Row::F64(values) | Row::Sparse(_, values) => {
                values.iter().fold(true, |all, value| all & value.is_finite())
            }
        };
        let (at, row) = self.iter().enumerate().find(|(_, row)| !all_finite(row))?;
        let mut first = None;
        row.for_each(|feature, value| first = first.or((!value.is_finite()).then_some(feature)));
        Some((at, first?))
    }

    /// The rows with a value that is not finite or, for the features that those lists reach, not
    /// between its `least` and its `most`.
    pub fn outside(&self, least: &[f64], most: &[f64]) -> Vec<usize> {
        #[inline(always)]
        fn are_within<T: Copy + Into<f64>>(values: &[T], least: &[f64], most: &[f64]) -> bool {
            let (bounded, rest) = values.split_at(least.len().min(values.len()));
            let are_finite = rest.iter().fold(true, |all, &value| all & value.into().is_finite());
            bounded.iter().zip(least).zip(most).fold(
                are_finite,
                |all, ((&value, &least), &most)| {
                    all & (least <= value.into()) & (value.into() <= most)
                },
            )
        }
        let is_within = |at: usize, value: f64| match least.get(at) {
            Some(&least) => (least <= value) & (value <= most[at]),
            None => value.is_finite(),
        };
        let never_zero: Vec<usize> = match self {
            Self::Sparse(_) => (0..least.len()).filter(|&at| !is_within(at, 0.0)).collect(),
            _ => Vec::new(),
        };
        let search = |span: std::ops::Range<usize>| {
            let mut found = Vec::new();
            vectorised(
                #[inline(always)]
                || {
                    for at in span.clone() {
                        let is_usual = match self.row(at) {
                            Row::F32(values) => are_within(values, least, most),
                            Row::F64(values) => are_within(values, least, most),
                            row @ Row::Sparse(indices, values) => {
                                indices
                                    .iter()
                                    .zip(values)
                                    .all(|(&at, &value)| is_within(at as usize, value))
                                    && never_zero.iter().all(|&at| row.get(at) != 0.0)
                            }
                        };
                        found.extend((!is_usual).then_some(at));
                    }
                },
            );
            found
        };
        let pieces = (self.stored() / VALUES_PER_PIECE).min(self.len());
        if pieces < 2 {
            return search(0..self.len());
        }
        let start = |piece: usize| piece * self.len() / pieces;
        (0..pieces)
            .into_par_iter()
            .flat_map_iter(|piece| search(start(piece)..start(piece + 1)))
            .collect()
    }

    /// Dense rows of the given columns, in that order.
    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let shape = (self.len(), columns.len());
        match self {
            Self::F32(values) => values.select(Axis(1), columns).into(),
            _ => Array2::from_shape_fn(shape, |(row, at)| self.row(row).get(columns[at])).into(),
        }
    }
}

impl Row<'_> {
    /// Calls `visit(feature, value)` for each stored value, in order of feature.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::F32(values) => {
                values.iter().enumerate().for_each(|(at, &value)| visit(at, value.into()));
            }
            Self::F64(values) => {
                values.iter().enumerate().for_each(|(at, &value)| visit(at, value))
            }
            Self::Sparse(indices, values) => {
                indices.iter().zip(values).for_each(|(&at, &value)| visit(at as usize, value));
            }
        }
    }

    /// [`for_each`](Self::for_each) without the zeros, which in a dense row it skips without a branch each.
    #[inline(always)]
    pub fn for_each_nonzero(self, mut visit: impl FnMut(usize, f64)) {
        #[inline(always)]
        fn scan<T: Copy + Into<f64> + PartialEq + Default>(
            values: &[T],
            mut visit: impl FnMut(usize, f64),
        ) {
            for (first, values) in
                (0..).step_by(u32::BITS as usize).zip(values.chunks(u32::BITS as usize))
            {
                let bit = |(at, &value): (usize, &T)| u32::from(value != T::default()) << at;
                let mut set = match values.as_array::<{ u32::BITS as usize }>() {
                    Some(whole) => whole.iter().enumerate().map(bit).sum::<u32>(),
                    None => values.iter().enumerate().map(bit).sum(),
                };
                while set != 0 {
                    let at = set.trailing_zeros() as usize;
                    visit(first + at, values[at].into());
                    set &= set - 1;
                }
            }
        }
        match self {
            Self::F32(values) => scan(values, visit),
            Self::F64(values) => scan(values, visit),
            Self::Sparse(..) => self.for_each(|feature, value| {
                if value != 0.0 {
                    visit(feature, value)
                }
            }),
        }
    }

    /// One more than the last feature stored.
    pub fn width(self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Sparse(indices, _) => indices.last().map_or(0, |&last| last as usize + 1),
        }
    }

    /// The value of a feature; 0 beyond the row's width.
    #[inline]
    pub fn get(self, feature: usize) -> f64 {
        match self {
            Self::F32(values) => values.get(feature).map_or(0.0, |&value| value.into()),
            Self::F64(values) => values.get(feature).copied().unwrap_or(0.0),
            Self::Sparse(indices, values) => indices
                .binary_search_by(|&index| (index as usize).cmp(&feature))
                .map_or(0.0, |at| values[at]),
        }
    }

    /// Writes the row into `out`, leaving out features beyond it.
    #[inline(always)]
    pub fn write_dense(self, out: &mut [f64]) {
        match self {
            Self::F32(values) if values.len() == out.len() => {
                out.iter_mut().zip(values).for_each(|(out, &value)| *out = value.into());
            }
            Self::F64(values) if values.len() == out.len() => out.copy_from_slice(values),
            _ => {
                out.fill(0.0);
                self.for_each(|feature, value| {
                    if let Some(slot) = out.get_mut(feature) {
                        *slot = value;
                    }
                });
            }
        }
    }

    pub fn to_dense(self, width: usize) -> Vec<f64> {
        let mut values = vec![0.0; width];
        self.write_dense(&mut values);
        values
    }
}
