//! The tile operator: kernel values between streamed rows and packed columns.

use std::cell::Cell;
use std::ops::DerefMut;

use super::activation::activate;
use super::layout::Layout;
use super::panels::{PANEL, Panels};
use super::product::{self, TailCursors};
use super::samples::Samples;
use super::simd::{Aligned, Real, padded};
use super::weights::Weights;
use super::{Kernel, distance};
use crate::parallel::for_each_piece;
use crate::{Control, Error};

/// Rows in one parallel piece of work. It is fixed, so that sums do not depend on the threads.
pub const ROWS_PER_PIECE: usize = 96;

const TILE_BYTES: usize = 12 << 10;
const KEPT_SCRATCH_BYTES: usize = 2 << 20;

thread_local! {
    /// A tile and the rows gathered for it. Clearing a new one would cost as much as a narrow tile.
    static SCRATCH: Cell<Aligned<f64>> = Cell::default();
}

/// Kernel values for some rows, one line of `stride` each, from `first_column` on.
/// Columns past the last one are padding.
pub struct Tile<'a, T> {
    pub first_row: usize,
    pub first_column: usize,
    pub stride: usize,
    pub values: &'a [T],
}

impl<T> Tile<'_, T> {
    /// Each row's number and line.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &[T])> {
        (self.first_row..).zip(self.values.chunks_exact(self.stride))
    }
}

pub struct Operator<'a, T> {
    pub layout: &'a Layout,
    /// Where the streamed rows come from.
    pub samples: &'a Samples<T>,
    pub panels: &'a Panels<T>,
}

impl<T: Real> Operator<'_, T> {
    /// Hands `consume` every tile of a few `rows` against all columns, on this thread.
    /// Tiles start at multiples of `stretch`, which is 1, 2 or 4 panels.
    pub fn for_each_tile(
        &self,
        rows: &[u32],
        stretch: usize,
        mut consume: impl FnMut(&Tile<'_, T>),
    ) {
        let Self { layout, samples, panels } = *self;
        let is_deep = layout.is_deep() && rows.len() >= 4;
        let mut tail = (layout.tail > 0).then(|| TailCursors::new(samples, rows, panels));
        // GEMM wants many rows, postings want long lines, and the rest wants the first-level cache.
        let (height, width) = match &tail {
            _ if is_deep => (rows.len(), 4 * PANEL),
            Some(_) => (16, 32 * PANEL),
            None if rows.len() < 4 => (rows.len().max(1), 16 * PANEL),
            None => (TILE_BYTES / size_of::<T>() / stretch, stretch),
        };
        let all_columns = padded(panels.len());
        let tile_len = height.min(rows.len()) * width.min(all_columns);
        let mut scratch = SCRATCH.take();
        scratch.reuse(
            (tile_len + if is_deep { rows.len() * layout.head } else { 0 })
                .div_ceil(8 / size_of::<T>()),
        );
        let (buffer, contiguous) =
            bytemuck::cast_slice_mut::<f64, T>(&mut scratch).split_at_mut(tile_len);
        let contiguous = is_deep.then(|| samples.gather(rows, contiguous));
        for first_column in (0..all_columns).step_by(width) {
            let columns = first_column..all_columns.min(first_column + width);
            for (first_row, rows) in (0..).step_by(height).zip(rows.chunks(height)) {
                let values = &mut buffer[..rows.len() * columns.len()];
                match contiguous {
                    Some(contiguous) => product::deep(contiguous, panels, columns.clone(), values),
                    None => product::thin(
                        samples,
                        rows,
                        panels,
                        columns.clone(),
                        layout.by_differences,
                        values,
                    ),
                }
                if let Some(tail) = &mut tail {
                    tail.add(first_row, columns.clone(), values);
                }
                if let Kernel::Laplace { .. } = layout.kernel {
                    distance::from_products(samples, rows, panels, first_column, values);
                }
                activate(
                    layout.kernel,
                    rows.iter().map(|&row| samples.half_norm(row)),
                    &panels.half_norms()[columns.clone()],
                    values,
                );
                consume(&Tile { first_row, first_column, stride: columns.len(), values });
            }
        }
        if size_of_val(&*scratch) <= KEPT_SCRATCH_BYTES {
            SCRATCH.set(scratch);
        }
    }

    /// Hands `consume` every tile, in parallel, with the piece of output for its rows.
    /// `pieces` has one item for each [`ROWS_PER_PIECE`] rows, and tiles count rows within it.
    pub fn for_each_piece<P: Send>(
        &self,
        rows: &[u32],
        pieces: impl Iterator<Item = P>,
        stretch: usize,
        control: &Control,
        consume: impl Fn(&Tile<'_, T>, &mut P) + Sync,
    ) -> Result<(), Error> {
        let cycles = self.cycles(rows);
        for_each_piece(rows.chunks(ROWS_PER_PIECE).zip(pieces), cycles, |_, (rows, mut piece)| {
            control.check()?;
            self.for_each_tile(rows, stretch, |tile| consume(tile, &mut piece));
            Ok(())
        })
    }

    /// Adds Σ coefficient × K(row, column) to `sums`: a line of outputs for each row.
    pub fn add_sums(
        &self,
        rows: &[u32],
        weights: &Weights<T>,
        sums: &mut [f64],
        control: &Control,
    ) -> Result<(), Error> {
        let pieces = sums.chunks_mut(ROWS_PER_PIECE * weights.outputs());
        self.for_each_piece(rows, pieces, weights.stretch(), control, |tile, sums| {
            weights.apply(tile, sums)
        })
    }

    /// Writes each row's kernel values to its line, which is as long as the padded columns.
    fn write_lines(
        &self,
        rows: &[u32],
        lines: &mut [impl DerefMut<Target = [T]> + Send],
        control: &Control,
    ) -> Result<(), Error> {
        // A short batch is cut finer, so that it too is shared out.
        let size = if rows.len() < 2 * ROWS_PER_PIECE { 12 } else { ROWS_PER_PIECE };
        for_each_piece(
            rows.chunks(size).zip(lines.chunks_mut(size)),
            self.cycles(rows),
            |_, (rows, lines)| {
                control.check()?;
                self.for_each_tile(rows, 4 * PANEL, |tile| {
                    for (row, values) in tile.lines() {
                        lines[row][tile.first_column..][..values.len()].copy_from_slice(values);
                    }
                });
                Ok(())
            },
        )
    }

    fn cycles(&self, rows: &[u32]) -> f64 {
        (rows.len() * self.panels.len()) as f64 * self.layout.cycles_per_value
    }

    /// A padded line of kernel values for each row.
    pub fn lines(&self, rows: &[u32], control: &Control) -> Result<Vec<Aligned<T>>, Error> {
        let mut lines: Vec<_> =
            rows.iter().map(|_| Aligned::zeros(padded(self.panels.len()))).collect();
        self.write_lines(rows, &mut lines, control)?;
        Ok(lines)
    }

    /// All kernel values, in lines as long as the padded columns.
    pub fn matrix(&self, rows: &[u32], control: &Control) -> Result<Vec<T>, Error> {
        let stride = padded(self.panels.len());
        let mut values = bytemuck::zeroed_vec(rows.len() * stride);
        let mut lines: Vec<_> = values.chunks_mut(stride.max(1)).collect();
        self.write_lines(rows, &mut lines, control)?;
        Ok(values)
    }
}
