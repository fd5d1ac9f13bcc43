//! The tile operator: kernel values between streamed rows and packed columns.

use std::cell::Cell;
use std::ops::{DerefMut, Range};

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

/// A batch with too few rows to share out evenly is also cut into pieces of so many columns.
const SHORT_BATCH: usize = 8 * ROWS_PER_PIECE;
const COLUMNS_PER_PIECE: usize = 8 * PANEL;
const TAIL_PIECES: usize = 4;
/// Postings want long lines, in a tile that still fits the second-level cache.
const TAIL_TILE: (usize, usize) = (48, 16 * PANEL);
/// A tile of this size leaves the first-level cache room for a short panel.
const TILE_BYTES: usize = 12 << 10;
/// A panel of so many features does not stay there, so all the rows use it at once.
const LONG_PANEL: usize = 128;
/// Fewer rows than this gain nothing from sharing a panel.
const FEW_ROWS: usize = 4;
/// A larger scratch is given back, since every thread of every pool has one.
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

impl<T: Copy> Tile<'_, T> {
    /// Writes it to its place among `lines`, which are `stride` apart.
    pub fn copy_to(&self, lines: &mut [T], stride: usize) {
        for (row, values) in self.lines() {
            lines[row * stride + self.first_column..][..values.len()].copy_from_slice(values);
        }
    }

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
    /// The `stretch` for a consumer that takes tiles of any width.
    pub const NARROWEST: usize = 2 * PANEL;

    /// Hands `consume` every tile of a few `rows` against all columns, on this thread.
    /// Tiles start at multiples of `stretch`, which is 1, 2 or 4 panels.
    pub fn for_each_tile(&self, rows: &[u32], stretch: usize, consume: impl FnMut(&Tile<'_, T>)) {
        self.for_each_tile_within(rows, 0..padded(self.panels.len()), stretch, consume)
    }

    /// The span of columns starts where a tile may.
    pub fn for_each_tile_within(
        &self,
        rows: &[u32],
        span: Range<usize>,
        stretch: usize,
        mut consume: impl FnMut(&Tile<'_, T>),
    ) {
        let Self { layout, samples, panels } = *self;
        let is_deep = layout.is_deep() && rows.len() >= FEW_ROWS && panels.quantised.is_none();
        let mut tail =
            (!layout.tail.is_empty()).then(|| TailCursors::new(samples, rows, panels, span.start));
        // GEMM wants many rows, postings want long lines, and the rest wants the first-level cache.
        let (height, width) = match &tail {
            _ if is_deep => (rows.len(), 4 * PANEL),
            Some(_) => TAIL_TILE,
            None if rows.len() < FEW_ROWS => (rows.len().max(1), 16 * PANEL),
            None if layout.slot_count() >= LONG_PANEL => (rows.len(), stretch),
            None => (TILE_BYTES / size_of::<T>() / stretch, stretch),
        };
        let tile_len = height.min(rows.len()) * width.min(span.len());
        let mut scratch = SCRATCH.take();
        scratch.reuse(
            (tile_len + if is_deep { rows.len() * layout.head } else { 0 })
                .div_ceil(8 / size_of::<T>()),
        );
        let (buffer, contiguous) =
            bytemuck::cast_slice_mut::<f64, T>(&mut scratch).split_at_mut(tile_len);
        let contiguous = is_deep.then(|| samples.gather(rows, contiguous));
        for first_column in span.clone().step_by(width) {
            let columns = first_column..span.end.min(first_column + width);
            for (first_row, rows) in (0..).step_by(height).zip(rows.chunks(height)) {
                let values = &mut buffer[..rows.len() * columns.len()];
                match contiguous {
                    Some(contiguous) => product::deep(contiguous, panels, columns.clone(), values),
                    None => self.products(rows, columns.clone(), values),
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

    /// Fills a tile from the head and the flags.
    fn products(&self, rows: &[u32], columns: Range<usize>, tile: &mut [T]) {
        let Self { layout, samples, panels } = *self;
        let flags_of = |at: usize| samples.flags(rows[at]);
        match (&panels.quantised, &panels.flags) {
            (Some(quantised), _) => {
                quantised.products(|at| samples.quantised(rows[at]), columns, tile)
            }
            (_, Some(flags)) if layout.head == 0 => {
                flags.products::<T, false>(flags_of, columns, tile)
            }
            (_, flags) => {
                product::thin(samples, rows, panels, columns.clone(), layout.by_differences, tile);
                flags
                    .iter()
                    .for_each(|flags| flags.products::<T, true>(flags_of, columns.clone(), tile));
            }
        }
    }

    /// Adds Σ coefficient × K(row, column) to `sums`: a line of outputs for each row.
    pub fn add_sums(
        &self,
        rows: &[u32],
        weights: &Weights<T>,
        sums: &mut [f64],
        control: &Control,
    ) -> Result<(), Error> {
        control.count_kernel_values(rows.len() * self.panels.len());
        let pieces =
            rows.chunks(ROWS_PER_PIECE).zip(sums.chunks_mut(ROWS_PER_PIECE * weights.outputs()));
        for_each_piece(pieces, self.cycles(rows), |_, (rows, sums)| {
            control.check()?;
            self.for_each_tile(rows, weights.stretch(), |tile| weights.apply(tile, sums));
            Ok(())
        })
    }

    /// Writes each row's kernel values to its line, which is as long as the padded columns.
    pub fn write_lines(
        &self,
        rows: &[u32],
        lines: &mut [impl DerefMut<Target = [T]> + Send],
        control: &Control,
    ) -> Result<(), Error> {
        control.count_kernel_values(rows.len() * self.panels.len());
        // Postings are slow to enter in the middle, so their batches are cut by rows instead.
        let (height, width) = match rows.len() {
            SHORT_BATCH.. => (ROWS_PER_PIECE, usize::MAX),
            _ if self.layout.tail.is_empty() => (ROWS_PER_PIECE, COLUMNS_PER_PIECE),
            len => (len.div_ceil(TAIL_PIECES).clamp(1, ROWS_PER_PIECE), usize::MAX),
        };
        let mut pieces = Vec::new();
        for (rows, lines) in rows.chunks(height).zip(lines.chunks_mut(height)) {
            let parts = side_by_side(lines, width).enumerate();
            pieces.extend(parts.map(|(at, parts)| (rows, at * width, parts)));
        }
        for_each_piece(pieces.into_iter(), self.cycles(rows), |_, (rows, first, mut parts)| {
            control.check()?;
            self.for_each_tile_within(
                rows,
                first..first + parts[0].len(),
                Self::NARROWEST,
                |tile| {
                    for (row, values) in tile.lines() {
                        parts[row][tile.first_column - first..][..values.len()]
                            .copy_from_slice(values);
                    }
                },
            );
            Ok(())
        })
    }

    fn cycles(&self, rows: &[u32]) -> f64 {
        (rows.len() * self.panels.len()) as f64
            * self.layout.cycles_per_value(self.samples.precision())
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

/// The first `width` values of every line, then the next, and so on.
fn side_by_side<T: Real>(
    lines: &mut [impl DerefMut<Target = [T]>],
    width: usize,
) -> impl Iterator<Item = Vec<&mut [T]>> {
    let mut parts: Vec<_> = lines.iter_mut().map(|line| line.chunks_mut(width)).collect();
    std::iter::from_fn(move || {
        parts
            .iter_mut()
            .map(Iterator::next)
            .collect::<Option<Vec<_>>>()
            .filter(|parts| !parts.is_empty())
    })
}
