//! Inner products of streamed rows with packed columns: the first stage of a tile.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use pulp::Simd;

use super::panels::{PANEL, Panels};
use super::samples::{Entry, Sample, Samples};
use super::simd::{Lanes, Real, arch};

/// Fills `tile` from contiguous dense rows through GEMM, which wins when they are long.
pub fn deep<T: Real>(rows: &[T], panels: &Panels<T>, columns: Range<usize>, tile: &mut [T]) {
    let (stride, count) = (columns.len(), tile.len() / columns.len());
    let rows = MatRef::from_column_major_slice(rows, rows.len() / count, count);
    for first in columns.clone().step_by(PANEL) {
        let (panel, width) = (panels.panel(first), PANEL.min(columns.end - first));
        let panel = MatRef::from_column_major_slice_with_stride(
            panel.as_flattened(),
            width,
            panel.len(),
            PANEL,
        );
        let out = &mut tile[first - columns.start..];
        let out = MatMut::from_column_major_slice_with_stride_mut(out, width, count, stride);
        matmul(out, Accum::Replace, panel, rows, T::of(1.0), Par::Seq);
    }
}

/// Fills `tile` from the head features of short or sparse rows, or of very few rows.
/// With `by_differences`, it holds −‖x−z‖²/2 in place of x·z.
#[pulp::with_simd(thin = arch())]
#[inline(always)]
pub fn thin_with<'a, S: Simd, T: Real>(
    simd: S,
    samples: &'a Samples<T>,
    rows: &'a [u32],
    panels: &'a Panels<T>,
    columns: Range<usize>,
    by_differences: bool,
    tile: &'a mut [T],
) {
    let (stride, lanes) = (columns.len(), Lanes::<T, S>::COUNT);
    let mut first = columns.start;
    while first < columns.end {
        let vectors = (PANEL - first % PANEL).min(columns.end - first) / lanes;
        let strip =
            Strip { samples, rows, panel: panels.panel(first), offset: first % PANEL, stride };
        let out = &mut tile[first - columns.start..];
        first += lanes
            * match vectors {
                _ if by_differences => strip.fill::<S, 1, true>(simd, out),
                8.. => strip.fill::<S, 8, false>(simd, out),
                4.. => strip.fill::<S, 4, false>(simd, out),
                2.. => strip.fill::<S, 2, false>(simd, out),
                _ => strip.fill::<S, 1, false>(simd, out),
            };
    }
}

/// Some adjacent columns of one panel, against every row.
struct Strip<'a, T> {
    samples: &'a Samples<T>,
    rows: &'a [u32],
    panel: &'a [[T; PANEL]],
    offset: usize,
    stride: usize,
}

impl<T: Real> Strip<'_, T> {
    /// Fills `VECTORS` vectors of columns, whose sums stay in registers, and returns that number.
    #[inline(always)]
    fn fill<S: Simd, const VECTORS: usize, const DIFFERENCES: bool>(
        &self,
        simd: S,
        out: &mut [T],
    ) -> usize {
        let width = VECTORS * Lanes::<T, S>::COUNT;
        // The `min` changes nothing, but shows the compiler that the strip lies within the panel.
        let offset = self.offset.min(PANEL.saturating_sub(width));
        for (&row, out) in self.rows.iter().zip(out.chunks_mut(self.stride)) {
            let mut sums = [Lanes::<T, S>::constant(simd, 0.0); VECTORS];
            match self.samples.get(row) {
                Sample::Dense(values) => {
                    for (&value, columns) in values.iter().zip(self.panel) {
                        add_feature::<T, S, DIFFERENCES>(
                            simd,
                            &mut sums,
                            value,
                            &columns[offset..][..width],
                        );
                    }
                }
                _ => {
                    for entry in self.samples.head(row) {
                        let columns = &self.panel[entry.index as usize][offset..][..width];
                        add_feature::<T, S, DIFFERENCES>(simd, &mut sums, entry.value, columns);
                    }
                }
            }
            for (out, sum) in Lanes::<T, S>::view_mut(&mut out[..width]).iter_mut().zip(sums) {
                *out = sum.vector();
            }
        }
        VECTORS
    }
}

#[inline(always)]
fn add_feature<T: Real, S: Simd, const DIFFERENCES: bool>(
    simd: S,
    sums: &mut [Lanes<T, S>],
    value: T,
    columns: &[T],
) {
    let value = Lanes::splat(simd, value);
    for (sum, &column) in sums.iter_mut().zip(Lanes::<T, S>::view(columns)) {
        let column = Lanes::new(simd, column);
        *sum = if DIFFERENCES {
            let difference = column - value;
            (difference * Lanes::constant(simd, -0.5)).mul_add(difference, *sum)
        } else {
            column.mul_add(value, *sum)
        };
    }
}

/// The postings that each row's tail features have yet to add, as tiles move left to right.
pub struct TailCursors<'a, T> {
    row_starts: Vec<usize>,
    cursors: Vec<(T, &'a [Entry<T>])>,
}

impl<'a, T: Real> TailCursors<'a, T> {
    pub fn new(
        samples: &Samples<T>,
        rows: &[u32],
        panels: &'a Panels<T>,
        first_column: usize,
    ) -> Self {
        let postings = |slot: u32| match panels.postings(slot) {
            all if first_column == 0 => all,
            all => &all[all.partition_point(|posting| (posting.index as usize) < first_column)..],
        };
        let (mut row_starts, mut cursors) = (vec![0], Vec::new());
        for &row in rows {
            let all = samples.tail(row).iter().map(|entry| (entry.value, postings(entry.index)));
            cursors.extend(all.filter(|(_, postings)| !postings.is_empty()));
            row_starts.push(cursors.len());
        }
        Self { row_starts, cursors }
    }

    pub fn add(&mut self, first_row: usize, columns: Range<usize>, tile: &mut [T]) {
        for (span, out) in
            self.row_starts[first_row..].windows(2).zip(tile.chunks_mut(columns.len()))
        {
            for (value, postings) in &mut self.cursors[span[0]..span[1]] {
                let (value, mut rest) = (*value, *postings);
                while let [posting, later @ ..] = rest
                    && let Some(sum) = out.get_mut(posting.index as usize - columns.start)
                {
                    *sum += value * posting.value;
                    rest = later;
                }
                *postings = rest;
            }
        }
    }
}
