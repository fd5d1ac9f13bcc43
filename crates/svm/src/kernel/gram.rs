//! The kernel matrix of one problem, as the solver asks for it. Rows are the problem's own.

use super::Kernel;
use super::cache::RowCache;
use super::layout::Layout;
use super::operator::{Operator, ROWS_PER_PIECE};
use super::panels::Panels;
use super::samples::Samples;
use super::simd::{Aligned, Real, add_scaled, padded};
use super::weights::Weights;
use crate::parallel::for_each_piece;
use crate::{Control, Error};

/// A cheaper value is computed again faster than it is stored and fetched.
const WORTH_CACHING: f64 = 3.5;
/// Columns packed at once, which bounds the memory and the time between checks of the control.
const PACKED_AT_ONCE: usize = 2048;
const SUMS_PER_PIECE: usize = 1024;

/// A change in one row's coefficient.
#[derive(Clone, Copy)]
pub struct Change {
    pub row: u32,
    pub amount: f64,
    /// Whether the row is likely to change again.
    pub recurs: bool,
}

/// Kernel values among the rows of a working set, in padded lines.
#[derive(Default)]
pub struct Block<T> {
    stride: usize,
    values: Aligned<T>,
}

impl<T> Block<T> {
    #[inline(always)]
    pub fn line(&self, row: usize) -> &[T] {
        &self.values[row * self.stride..][..self.stride]
    }
}

pub struct Gram<'a, T> {
    /// Each of the problem's rows in the source.
    index: &'a [u32],
    source: Source<'a, T>,
    control: &'a Control,
}

enum Source<'a, T> {
    Computed(Computed<'a, T>, Option<RowCache<T>>),
    Stored { values: &'a [T], stride: usize },
}

#[derive(Clone, Copy)]
struct Computed<'a, T> {
    layout: &'a Layout,
    samples: &'a Samples<T>,
    index: &'a [u32],
    control: &'a Control,
}

impl<'a, T: Real> Gram<'a, T> {
    pub fn computed(
        layout: &'a Layout,
        samples: &'a Samples<T>,
        index: &'a [u32],
        control: &'a Control,
    ) -> Self {
        let caches = layout.kernel != Kernel::Linear && layout.cycles_per_value >= WORTH_CACHING;
        let cache = caches.then(|| RowCache::new(index.len(), control.cache_bytes, control));
        Self {
            index,
            source: Source::Computed(Computed { layout, samples, index, control }, cache),
            control,
        }
    }

    pub fn stored(values: &'a [T], stride: usize, index: &'a [u32], control: &'a Control) -> Self {
        Self { index, source: Source::Stored { values, stride }, control }
    }

    /// Roughly the cycles that updating one active row costs in a round, if that does not depend
    /// on how many rows moved.
    pub fn folded_cycles(&self) -> Option<f64> {
        match &self.source {
            Source::Computed(Computed { layout, .. }, _) if layout.kernel == Kernel::Linear => {
                Some(layout.row_length)
            }
            _ => None,
        }
    }

    /// Fills `block` for `rows`, which are among the `active` ones.
    pub fn fill(
        &mut self,
        block: &mut Block<T>,
        rows: &[u32],
        active: &[u32],
    ) -> Result<(), Error> {
        block.stride = padded(rows.len());
        block.values.reuse(rows.len() * block.stride);
        let lines = rows.iter().zip(block.values.chunks_mut(block.stride));
        match &mut self.source {
            Source::Stored { values, stride } => {
                let places = translate(self.index, rows);
                for (&row, line) in lines {
                    gather(&values[self.index[row as usize] as usize * *stride..], &places, line);
                }
                Ok(())
            }
            Source::Computed(computed, cache) => {
                let mut places = Vec::new();
                if let Some(cache) = cache {
                    cache.follow(active, |rows, columns| {
                        computed.with(columns, rows, |operator, rows| {
                            operator.matrix(rows, self.control)
                        })
                    })?;
                    places.extend(rows.iter().map(|&row| cache.place(row) as u32));
                }
                let (mut missing, mut missing_lines) = (Vec::new(), Vec::new());
                for (&row, line) in lines {
                    match cache.as_ref().and_then(|cache| cache.line(row)) {
                        Some(cached) => gather(cached, &places, line),
                        None => {
                            missing.push(row);
                            missing_lines.push(line);
                        }
                    }
                }
                computed.with(rows, &missing, |operator, rows| {
                    operator.write_lines(rows, &mut missing_lines, self.control)
                })
            }
        }
    }

    /// Σ amount × K(changed row, target) for each of the `targets`.
    pub fn sums(&self, changes: &[Change], targets: &[u32]) -> Result<Vec<f64>, Error> {
        let mut sums = vec![0.0; targets.len()];
        match &self.source {
            _ if changes.is_empty() => {}
            Source::Computed(computed, _) if computed.layout.kernel == Kernel::Linear => {
                computed.project(changes, targets, &mut sums)?;
            }
            Source::Computed(computed, _) => {
                for changes in changes.chunks(PACKED_AT_ONCE) {
                    let columns: Vec<u32> = changes.iter().map(|change| change.row).collect();
                    let weights = Weights::new(
                        [(0..).zip(changes.iter().map(|change| change.amount))].into_iter(),
                    );
                    computed.with(&columns, targets, |operator, rows| {
                        operator.add_sums(rows, &weights, &mut sums, self.control)
                    })?;
                }
            }
            Source::Stored { values, stride } => {
                let places = translate(self.index, targets);
                self.in_pieces(&mut sums, changes.len(), |first, sums| {
                    for change in changes {
                        let line = &values[self.index[change.row as usize] as usize * stride..];
                        for (sum, &place) in sums.iter_mut().zip(&places[first..]) {
                            *sum += change.amount * line[place as usize].f64();
                        }
                    }
                })?;
            }
        }
        Ok(sums)
    }

    /// [`sums`](Self::sums) over the rows that were active at the last [`fill`](Self::fill),
    /// through the cache.
    pub fn active_sums(&mut self, changes: &[Change], active: &[u32]) -> Result<Vec<f64>, Error> {
        let Source::Computed(computed, Some(cache)) = &mut self.source else {
            return self.sums(changes, active);
        };
        let wanted =
            changes.iter().filter(|change| change.recurs && cache.line(change.row).is_none());
        let mut admitted: Vec<u32> = wanted.map(|change| change.row).collect();
        admitted.retain(|_| cache.admit());
        for (line, &row) in computed.long_lines(&admitted, active)?.into_iter().zip(&admitted) {
            cache.insert(row, line);
        }
        let Source::Computed(_, Some(cache)) = &self.source else { unreachable!("matched above") };
        let (cached, uncached): (Vec<Change>, Vec<Change>) =
            changes.iter().partition(|change| cache.line(change.row).is_some());
        let mut sums = self.sums(&uncached, active)?;
        self.in_pieces(&mut sums, cached.len(), |first, sums| {
            for change in &cached {
                add_scaled(
                    sums,
                    change.amount,
                    &cache.line(change.row).unwrap_or_default()[first..],
                );
            }
        })?;
        Ok(sums)
    }

    fn in_pieces(
        &self,
        sums: &mut [f64],
        terms: usize,
        add: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Result<(), Error> {
        let cycles = (sums.len() * terms) as f64;
        for_each_piece(sums.chunks_mut(SUMS_PER_PIECE), cycles, |piece, sums| {
            self.control.check()?;
            add(piece * SUMS_PER_PIECE, sums);
            Ok(())
        })
    }
}

impl<T: Real> Computed<'_, T> {
    /// Packs `columns` and calls `work` with the operator and the source's numbers for `rows`.
    fn with<R: Default>(
        &self,
        columns: &[u32],
        rows: &[u32],
        work: impl FnOnce(Operator<'_, T>, &[u32]) -> Result<R, Error>,
    ) -> Result<R, Error> {
        if columns.is_empty() || rows.is_empty() {
            return Ok(R::default());
        }
        let Self { layout, samples, index, control } = *self;
        let _held = control.memory.reserve(layout.panel_bytes::<T>(columns.len()))?;
        let panels = Panels::pack(layout, samples, &translate(index, columns));
        work(Operator { layout, samples, panels: &panels }, &translate(index, rows))
    }

    /// The lines of a few `rows` over many `columns`. The few are packed, so tiles are transposed.
    fn long_lines(&self, rows: &[u32], columns: &[u32]) -> Result<Vec<Box<[T]>>, Error> {
        let mut lines: Vec<Box<[T]>> =
            rows.iter().map(|_| bytemuck::zeroed_slice_box(columns.len())).collect();
        let mut parts: Vec<_> =
            lines.iter_mut().map(|line| line.chunks_mut(ROWS_PER_PIECE)).collect();
        let pieces =
            std::iter::from_fn(|| parts.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>());
        self.with(rows, columns, |operator, columns| {
            operator.for_each_piece(columns, pieces, self.control, |tile, parts| {
                for (at, part) in
                    parts[tile.first_column..].iter_mut().take(tile.stride).enumerate()
                {
                    for (out, line) in
                        part[tile.first_row..].iter_mut().zip(tile.values.chunks_exact(tile.stride))
                    {
                        *out = line[at];
                    }
                }
            })
        })?;
        Ok(lines)
    }

    /// For the linear kernel the changes fold into one vector, so a sum costs one row.
    fn project(&self, changes: &[Change], targets: &[u32], sums: &mut [f64]) -> Result<(), Error> {
        let mut weights = vec![0.0; self.layout.head + self.layout.tail];
        for change in changes {
            self.samples.add_to(&mut weights, change.amount, self.index[change.row as usize]);
        }
        let cycles = targets.len() as f64 * self.layout.row_length;
        let pieces = targets.chunks(SUMS_PER_PIECE).zip(sums.chunks_mut(SUMS_PER_PIECE));
        for_each_piece(pieces, cycles, |_, (targets, sums)| {
            self.samples.project(&weights, &translate(self.index, targets), sums);
            Ok(())
        })
    }
}

fn translate(index: &[u32], rows: &[u32]) -> Vec<u32> {
    rows.iter().map(|&row| index[row as usize]).collect()
}

fn gather<T: Real>(source: &[T], places: &[u32], line: &mut [T]) {
    let (values, padding) = line.split_at_mut(places.len());
    values.iter_mut().zip(places).for_each(|(out, &place)| *out = source[place as usize]);
    padding.fill(T::default());
}
