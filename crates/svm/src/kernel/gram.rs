//! The kernel matrix of one problem, as the solver asks for it. Rows are the problem's own.

use super::Kernel;
use super::cache::RowCache;
use super::layout::Layout;
use super::operator::{Operator, ROWS_PER_PIECE};
use super::panels::{PANEL, Panels};
use super::samples::Samples;
use super::simd::{Aligned, Real, add_scaled, padded};
use super::weights::{Weights, cancelling_order};
use crate::parallel::for_each_piece;
use crate::{Control, Error};

/// A cheaper value is computed again faster than fresh memory for it is faulted in.
const WORTH_CACHING: f64 = 12.0;
/// Columns packed at once, which bounds the memory and the time between checks of the control.
const PACKED_AT_ONCE: usize = 2048;
const SUMS_PER_PIECE: usize = 1024;

/// A change in one row's coefficient.
#[derive(Clone, Copy)]
pub struct Change {
    pub row: u32,
    pub amount: f64,
}

pub struct Gram<'a, T> {
    /// Each of the problem's rows in the source.
    pub(super) index: &'a [u32],
    pub(super) source: Source<'a, T>,
    pub(super) cache: Option<RowCache<T>>,
    pub(super) control: &'a Control,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a, T> {
    Computed { layout: &'a Layout, samples: &'a Samples<T> },
    Stored { values: &'a [T], stride: usize },
}

impl<'a, T: Real> Gram<'a, T> {
    pub fn computed(
        layout: &'a Layout,
        samples: &'a Samples<T>,
        index: &'a [u32],
        control: &'a Control,
    ) -> Self {
        let cache = (layout.kernel != Kernel::Linear)
            .then(|| RowCache::new(index.len(), control.cache_bytes, control));
        Self { index, source: Source::Computed { layout, samples }, cache, control }
    }

    pub fn stored(values: &'a [T], stride: usize, index: &'a [u32], control: &'a Control) -> Self {
        Self { index, source: Source::Stored { values, stride }, cache: None, control }
    }

    pub fn control(&self) -> &'a Control {
        self.control
    }

    /// A row's number in the source.
    pub fn source_row(&self, row: u32) -> u32 {
        self.index[row as usize]
    }

    /// For the linear kernel, its rows: changes then fold into one vector, and a sum costs one row.
    pub fn folded(&self) -> Option<(&'a Layout, &'a Samples<T>)> {
        match self.source {
            Source::Computed { layout, samples } if layout.kernel == Kernel::Linear => {
                Some((layout, samples))
            }
            _ => None,
        }
    }

    /// The length of every row in the kernel's space, if they have one and the same.
    pub fn row_length(&self) -> Option<f64> {
        matches!(self.source, Source::Computed { layout, .. } if layout.kernel.is_radial())
            .then_some(1.0)
    }

    fn is_costly(&self) -> bool {
        matches!(self.source, Source::Computed { layout, .. } if layout.cycles_per_value >= WORTH_CACHING)
    }

    /// Makes the cache span the `active` rows. Costly lines span every row for as long as there is
    /// room, because the rows set aside will need them when they catch up.
    pub fn follow(&mut self, active: &[u32]) -> Result<(), Error> {
        let Some(mut cache) = self.cache.take() else { return Ok(()) };
        let all = (self.is_costly() && !cache.has_overflowed())
            .then(|| Vec::from_iter(0..self.index.len() as u32));
        cache.follow(all.as_deref().unwrap_or(active), |rows, columns| {
            self.with(columns, rows, |operator, rows| operator.matrix(rows, self.control))
        })?;
        self.cache = Some(cache);
        Ok(())
    }

    /// Σ amount × K(changed row, target) for each of the `targets`.
    pub fn sums(&self, changes: &[Change], targets: &[u32]) -> Result<Vec<f64>, Error> {
        let mut sums = vec![0.0; targets.len()];
        if changes.is_empty() || targets.is_empty() {
            return Ok(sums);
        }
        if let Some((layout, samples)) = self.folded() {
            let mut weights = vec![0.0; layout.head + layout.tail];
            changes.iter().for_each(|change| {
                samples.add_to(&mut weights, change.amount, self.index[change.row as usize])
            });
            self.in_pieces(&mut sums, layout.row_length, |first, sums| {
                samples.project(
                    &weights,
                    &translate(self.index, &targets[first..][..sums.len()]),
                    sums,
                );
            })?;
        } else if let Source::Stored { values, stride } = self.source {
            let line = |change: &Change| {
                (change.amount, &values[self.index[change.row as usize] as usize * stride..])
            };
            self.add_gathered(
                &changes.iter().map(line).collect::<Vec<_>>(),
                &translate(self.index, targets),
                &mut sums,
            )?;
        } else {
            let mut changes = changes.to_vec();
            if let Some((cache, places)) =
                self.cache.as_ref().and_then(|cache| Some((cache, cache.places(targets)?)))
            {
                let mut lines = Vec::new();
                changes.retain(|change| {
                    cache.line(change.row).map(|line| lines.push((change.amount, line))).is_none()
                });
                self.add_gathered(&lines, &places, &mut sums)?;
            }
            for order in
                cancelling_order(changes.iter().map(|change| change.amount)).chunks(PACKED_AT_ONCE)
            {
                let changes = || order.iter().map(|&at| changes[at as usize]);
                let columns: Vec<u32> = changes().map(|change| change.row).collect();
                let weights =
                    Weights::new([(0..).zip(changes().map(|change| change.amount))].into_iter());
                self.with(&columns, targets, |operator, rows| {
                    operator.add_sums(rows, &weights, &mut sums, self.control)
                })?;
            }
        }
        Ok(sums)
    }

    pub fn is_cached(&self, row: u32) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.line(row).is_some())
    }

    /// Keeps the lines of a block over `rows`, if those are the cache's columns and there is room.
    pub fn keep(&mut self, rows: &[u32], lines: Vec<Aligned<T>>) {
        if let Some(cache) = self.cache.as_mut().filter(|cache| cache.columns() == rows) {
            rows.iter()
                .zip(lines)
                .filter(|(_, line)| !line.is_empty())
                .for_each(|(&row, line)| cache.keep(row, line));
        }
    }

    /// Completes some lines of a block over `rows` and keeps them, if they are costly and fit.
    pub fn complete(&mut self, rows: &[u32], mut lines: Vec<(u32, &[T])>) -> Result<(), Error> {
        let is_costly = self.is_costly();
        let Some(mut cache) = self.cache.take_if(|_| is_costly) else { return Ok(()) };
        lines.retain(|&(row, _)| cache.line(row).is_none() && cache.admit());
        let (inside, mut is_inside) =
            (cache.places(rows).unwrap_or_default(), vec![false; cache.columns().len()]);
        inside.iter().for_each(|&place| is_inside[place as usize] = true);
        let (outside, columns): (Vec<u32>, Vec<u32>) =
            (0..).zip(cache.columns()).filter(|&(place, _)| !is_inside[place as usize]).unzip();
        for lines in lines.chunks(4 * PANEL) {
            let rest =
                self.long_lines(&lines.iter().map(|&(row, _)| row).collect::<Vec<_>>(), &columns)?;
            for (&(row, known), rest) in lines.iter().zip(rest) {
                let mut line = Aligned::zeros(padded(is_inside.len()));
                for (places, values) in [(&inside, known), (&outside, &*rest)] {
                    places
                        .iter()
                        .zip(values)
                        .for_each(|(&place, &value)| line[place as usize] = value);
                }
                cache.insert(row, line);
            }
        }
        self.cache = Some(cache);
        Ok(())
    }

    /// Adds Σ factor × line at each of `places`.
    fn add_gathered(
        &self,
        lines: &[(f64, &[T])],
        places: &[u32],
        sums: &mut [f64],
    ) -> Result<(), Error> {
        self.in_pieces(sums, lines.len() as f64, |first, sums| {
            let places = &places[first..][..sums.len()];
            let is_run = places.windows(2).all(|pair| pair[1] == pair[0] + 1);
            for &(factor, line) in lines {
                if is_run {
                    add_scaled(sums, factor, &line[places[0] as usize..]);
                } else {
                    sums.iter_mut()
                        .zip(places)
                        .for_each(|(sum, &place)| *sum += factor * line[place as usize].f64());
                }
            }
        })
    }

    /// Σ factor × line, over the first `len` values.
    pub fn combine(&self, lines: &[(f64, &[T])], len: usize) -> Result<Vec<f64>, Error> {
        let mut sums = vec![0.0; len];
        self.add_gathered(lines, &Vec::from_iter(0..len as u32), &mut sums)?;
        Ok(sums)
    }

    fn in_pieces(
        &self,
        sums: &mut [f64],
        cycles_per_sum: f64,
        add: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Result<(), Error> {
        let cycles = sums.len() as f64 * cycles_per_sum;
        for_each_piece(sums.chunks_mut(SUMS_PER_PIECE), cycles, |piece, sums| {
            self.control.check()?;
            add(piece * SUMS_PER_PIECE, sums);
            Ok(())
        })
    }

    /// Packs `columns` and calls `work` with the operator and the source's numbers for `rows`.
    fn with<R: Default>(
        &self,
        columns: &[u32],
        rows: &[u32],
        work: impl FnOnce(Operator<'_, T>, &[u32]) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (Source::Computed { layout, samples }, false) =
            (self.source, columns.is_empty() || rows.is_empty())
        else {
            return Ok(R::default());
        };
        let _held = self.control.memory.reserve(layout.panel_bytes::<T>(columns.len()))?;
        let panels = Panels::pack(layout, samples, &translate(self.index, columns));
        work(Operator { layout, samples, panels: &panels }, &translate(self.index, rows))
    }

    /// The lines of a few `rows` over many `columns`. The few are packed, so tiles are transposed.
    fn long_lines(&self, rows: &[u32], columns: &[u32]) -> Result<Vec<Aligned<T>>, Error> {
        let mut lines: Vec<Aligned<T>> =
            rows.iter().map(|_| Aligned::zeros(columns.len())).collect();
        let mut parts: Vec<_> =
            lines.iter_mut().map(|line| line.chunks_mut(ROWS_PER_PIECE)).collect();
        let pieces =
            std::iter::from_fn(|| parts.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>());
        self.with(rows, columns, |operator, columns| {
            operator.for_each_piece(columns, pieces, PANEL, self.control, |tile, parts| {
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
}

pub(super) fn translate(index: &[u32], rows: &[u32]) -> Vec<u32> {
    rows.iter().map(|&row| index[row as usize]).collect()
}
