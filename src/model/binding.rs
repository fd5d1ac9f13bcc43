//! A table read by a schema, ready to give feature rows.

use std::borrow::Cow;

use rayon::prelude::*;
use svm::{Reservation, Rows, SparseRows};

use super::encoding::{Block, Entries};
use super::{Irregularities, Schema};
use crate::error::Result;
use crate::input::{Data, Table};

/// Columns are turned into rows this many at a time, which keeps both sides in cache.
const TRANSPOSED_AT_ONCE: usize = 64;
/// Fewer cells or entries than this are worked through on the calling thread.
const PARALLEL_ENTRIES: usize = 1 << 15;
const ROWS_PER_PIECE: usize = 512;
/// Rows are held densely if at least one in so many of their features is set.
const DENSE_SPACING: usize = 3;

pub struct Binding<'a> {
    pub table: &'a Table,
    width: usize,
    /// Each used column's first feature and cells. A matrix has none, and is its own features.
    blocks: Vec<(usize, Box<dyn Block + 'a>)>,
    _held: Option<Reservation>,
}

impl Schema {
    /// `table` must have been through [`conform`](Self::conform). With `strict`, a cell for which
    /// something would stand in is an error.
    pub(super) fn bind<'a>(
        &'a self,
        table: &'a Table,
        strict: bool,
    ) -> Result<(Binding<'a>, Irregularities)> {
        if let Data::Matrix(_) = table.data {
            return Ok((Binding::new(self, table, Vec::new()), Irregularities::default()));
        }
        let pairs: Vec<_> = self.used().zip(self.match_columns(table)?).collect();
        let cells = table.len() * pairs.len();
        let held = table.held.budget().reserve(8 * cells)?;
        let read = |at: usize| pairs[at].0.encoding.encoder().read(table.source(pairs[at].1));
        let blocks: Vec<Result<_>> = if cells < PARALLEL_ENTRIES {
            (0..pairs.len()).map(read).collect()
        } else {
            (0..pairs.len()).into_par_iter().map(read).collect()
        };
        let blocks = blocks.into_iter().collect::<Result<Vec<_>>>()?;
        let mut found = Irregularities::default();
        for (block, (_, column)) in blocks.iter().zip(&pairs) {
            if let Some(cells) = block.substitutions(table.source(column)) {
                found.note(cells, table, &column.name, strict)?;
            }
        }
        Ok((Binding { _held: Some(held), ..Binding::new(self, table, blocks) }, found))
    }
}

impl<'a> Binding<'a> {
    /// `blocks` has one for each used column of `schema`.
    pub fn new(schema: &Schema, table: &'a Table, blocks: Vec<Box<dyn Block + 'a>>) -> Self {
        let blocks = schema.used().map(|column| column.features.start).zip(blocks).collect();
        Self { table, width: schema.width(), blocks, _held: None }
    }

    /// The [reading](Block::reading) of a used column's cell.
    pub(super) fn reading(&self, column: usize, row: usize) -> f64 {
        match &self.table.data {
            Data::Matrix(rows) => rows.row(row).get(column),
            Data::Columns { .. } => self.blocks[column].1.reading(row),
        }
    }

    /// For columns. A matrix has [`Rows::outside`].
    pub(super) fn rows_outside(&self, column: usize, bounds: [f64; 2]) -> Vec<usize> {
        self.blocks[column].1.rows_outside(self.table.len(), bounds)
    }

    /// Appends the entries of a used column's cell, or of a matrix's whole row.
    pub(super) fn write_cell(&self, column: Option<usize>, row: usize, entries: &mut Entries) {
        match (&self.table.data, column.and_then(|column| self.blocks.get(column))) {
            (_, Some((_, block))) => block.write(row, entries),
            (Data::Matrix(rows), None) => rows
                .row(row)
                .for_each_nonzero(|feature, value| entries.push((feature as u32, value))),
            (Data::Columns { .. }, None) => {}
        }
    }

    /// The features that a row has set, on average.
    fn row_len(&self) -> usize {
        self.blocks.iter().map(|(_, block)| block.row_len()).sum()
    }

    fn is_dense(&self) -> bool {
        self.width <= DENSE_SPACING * self.row_len()
    }

    /// The memory that a feature row takes, on average.
    pub fn row_bytes(&self) -> usize {
        match &self.table.data {
            Data::Matrix(rows) => rows.bytes() / rows.len().max(1) + 1,
            _ if self.is_dense() => self.width * 8,
            _ => self.row_len() * 12 + 8,
        }
    }

    /// Whether [`rows`](Self::rows) for so many indices only borrows the table.
    pub fn borrows(&self, count: usize) -> bool {
        matches!(&self.table.data, Data::Matrix(rows) if rows.len() == count)
    }

    /// The features of the rows at `indices`, which ascend.
    pub fn rows(&self, indices: &[u32]) -> Cow<'a, Rows> {
        match &self.table.data {
            Data::Matrix(rows) if self.borrows(indices.len()) => Cow::Borrowed(rows),
            Data::Matrix(rows) => Cow::Owned(rows.select(indices)),
            Data::Columns { .. } if self.is_dense() => Cow::Owned(self.dense_rows(indices)),
            Data::Columns { .. } => Cow::Owned(Rows::Sparse(self.sparse_rows(indices))),
        }
    }

    fn is_small(&self, rows: usize) -> bool {
        rows <= ROWS_PER_PIECE || rows * self.row_len() < PARALLEL_ENTRIES
    }

    fn dense_rows(&self, indices: &[u32]) -> Rows {
        let mut values = vec![0.0; indices.len() * self.width];
        let write = |(indices, lines): (&[u32], &mut [f64])| {
            let mut scratch = Entries::new();
            for (indices, lines) in indices
                .chunks(TRANSPOSED_AT_ONCE)
                .zip(lines.chunks_mut(TRANSPOSED_AT_ONCE * self.width))
            {
                for (first, block) in &self.blocks {
                    block.write_dense(indices, &mut lines[*first..], self.width, &mut scratch);
                }
            }
        };
        if self.is_small(indices.len()) {
            write((indices, &mut values));
        } else {
            indices
                .par_chunks(ROWS_PER_PIECE)
                .zip(values.par_chunks_mut(ROWS_PER_PIECE * self.width))
                .for_each(write);
        }
        Rows::dense(indices.len(), self.width, values)
    }

    fn sparse_rows(&self, indices: &[u32]) -> SparseRows {
        let empty = |rows: usize| SparseRows::with_capacity(self.width, rows * self.row_len());
        let write = |indices: &[u32]| {
            let (mut rows, mut entries) = (empty(indices.len()), Entries::new());
            for &row in indices {
                for (first, block) in &self.blocks {
                    block.write(row as usize, &mut entries);
                    entries
                        .drain(..)
                        .for_each(|(feature, value)| rows.push(*first as u32 + feature, value));
                }
                rows.end_row();
            }
            rows
        };
        if self.is_small(indices.len()) {
            return write(indices);
        }
        // Only a few pieces at a time are held beside the whole.
        let mut rows = empty(indices.len());
        for indices in indices.chunks(2 * rayon::current_num_threads() * ROWS_PER_PIECE) {
            let pieces: Vec<SparseRows> = indices.par_chunks(ROWS_PER_PIECE).map(write).collect();
            pieces.iter().for_each(|piece| rows.append(piece));
        }
        rows
    }
}
