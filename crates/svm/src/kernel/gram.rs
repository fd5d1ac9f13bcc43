//! The kernel matrix of one problem, as the solver asks for it. It keeps no values of its own.

use super::Kernel;
use super::layout::Layout;
use super::operator::Operator;
use super::panels::Panels;
use super::samples::Samples;
use super::simd::{Aligned, Real, add_combination, add_scaled, padded};
use super::weights::{Weights, cancelling_order};
use crate::index::{Place, ProblemRow};
use crate::parallel::{for_each, for_each_piece};
use crate::{Control, Error, Reservation};

/// Fetching a scattered stored value costs about this many cycles.
pub const STORED_CYCLES: f64 = 2.0;
/// Columns packed at once, which bounds the memory and the time between checks of the control.
const PACKED_AT_ONCE: usize = 2048;
const SUMS_PER_PIECE: usize = 1024;
const LINES_PER_PIECE: usize = 16;

/// A change in one row's coefficient.
#[derive(Clone, Copy)]
pub struct Change {
    pub row: ProblemRow,
    pub amount: f64,
}

#[derive(Clone, Copy)]
pub struct Gram<'a, T> {
    /// Each of the problem's rows in the source.
    index: &'a [u32],
    source: Source<'a, T>,
    pub control: &'a Control,
}

#[derive(Clone, Copy)]
enum Source<'a, T> {
    Computed { layout: &'a Layout, samples: &'a Samples<T> },
    Stored { values: &'a [T], stride: usize },
}

/// Some rows, ready to be the columns of lines.
pub struct Columns<T> {
    in_source: Vec<u32>,
    /// Stored values need none.
    panels: Option<(Panels<T>, Reservation)>,
}

impl<'a, T: Real> Gram<'a, T> {
    pub fn computed(
        layout: &'a Layout,
        samples: &'a Samples<T>,
        index: &'a [u32],
        control: &'a Control,
    ) -> Self {
        Self { index, source: Source::Computed { layout, samples }, control }
    }

    pub fn stored(values: &'a [T], stride: usize, index: &'a [u32], control: &'a Control) -> Self {
        Self { index, source: Source::Stored { values, stride }, control }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// A row's number in the source.
    #[inline]
    pub fn source_row(&self, row: ProblemRow) -> u32 {
        self.index[row.get()]
    }

    fn source_rows(&self, rows: &[ProblemRow]) -> Vec<u32> {
        rows.iter().map(|&row| self.source_row(row)).collect()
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

    /// Whether every row has length 1 in the kernel's space.
    pub fn has_unit_rows(&self) -> bool {
        matches!(self.source, Source::Computed { layout, .. } if layout.kernel.is_radial())
    }

    pub fn cycles_per_value(&self) -> f64 {
        match self.source {
            Source::Computed { layout, samples } => layout.cycles_per_value(samples.precision()),
            Source::Stored { .. } => STORED_CYCLES,
        }
    }

    /// K(x, x), to within rounding of what a line holds.
    pub fn on_diagonal(&self, row: ProblemRow) -> f64 {
        let row = self.source_row(row);
        match self.source {
            Source::Computed { layout, samples } => {
                layout.kernel.on_diagonal(samples.squared_norm(row))
            }
            Source::Stored { values, stride } => values[row as usize * (stride + 1)].f64(),
        }
    }

    /// What so many rows take as [`Columns`].
    pub fn column_bytes(&self, rows: usize) -> usize {
        match self.source {
            Source::Computed { layout, samples } => layout.panel_bytes(samples.precision(), rows),
            Source::Stored { .. } => 0,
        }
    }

    pub fn columns(&self, rows: &[ProblemRow]) -> Result<Columns<T>, Error> {
        let (in_source, mut panels) = (self.source_rows(rows), None);
        if let Source::Computed { layout, samples } = self.source {
            let held = self.control.memory.reserve(self.column_bytes(rows.len()))?;
            panels = Some((Panels::pack(layout, samples, &in_source), held));
        }
        Ok(Columns { in_source, panels })
    }

    /// A padded line over the `columns` for each row.
    pub fn lines(
        &self,
        rows: &[ProblemRow],
        columns: &Columns<T>,
    ) -> Result<Vec<Aligned<T>>, Error> {
        let (Source::Computed { layout, samples }, Some((panels, _))) =
            (self.source, &columns.panels)
        else {
            return Ok(gather(
                &Vec::from_iter(rows.iter().map(|&row| self.stored_line(row))),
                &columns.in_source,
            ));
        };
        let mut lines = new_lines(rows.len(), panels.len());
        Operator { layout, samples, panels }.write_lines(
            &self.source_rows(rows),
            &mut lines,
            self.control,
        )?;
        Ok(lines)
    }

    /// Over all the source's rows, if it is stored.
    fn stored_line(&self, row: ProblemRow) -> &'a [T] {
        let Source::Stored { values, stride } = self.source else { return &[] };
        &values[self.source_row(row) as usize * stride..][..stride]
    }

    /// Σ amount × K(changed row, target) for each of the `targets`.
    pub fn sums(&self, changes: &[Change], targets: &[ProblemRow]) -> Result<Vec<f64>, Error> {
        let mut sums = vec![0.0; targets.len()];
        if changes.is_empty() || targets.is_empty() {
            return Ok(sums);
        }
        let targets = self.source_rows(targets);
        match self.source {
            Source::Stored { .. } => {
                let line = |change: &Change| (change.amount, self.stored_line(change.row));
                return self.combine_at(&Vec::from_iter(changes.iter().map(line)), &targets);
            }
            Source::Computed { layout, samples } if layout.kernel == Kernel::Linear => {
                let mut weights = vec![0.0; layout.slot_count()];
                changes.iter().for_each(|change| {
                    samples.add_to(&mut weights, change.amount, self.source_row(change.row))
                });
                self.in_pieces(&mut sums, layout.row_len, |first, sums| {
                    samples.project(&weights, &targets[first..], sums)
                })?;
            }
            Source::Computed { layout, samples } => {
                for order in cancelling_order(changes.iter().map(|change| change.amount))
                    .chunks(PACKED_AT_ONCE)
                {
                    let changes = || order.iter().map(|&at| changes[at as usize]);
                    let columns: Vec<u32> =
                        changes().map(|change| self.source_row(change.row)).collect();
                    let weights = Weights::new(
                        [(0..).zip(changes().map(|change| change.amount))].into_iter(),
                    );
                    let _held = self.control.memory.reserve(self.column_bytes(columns.len()))?;
                    let panels = &Panels::pack(layout, samples, &columns);
                    Operator { layout, samples, panels }.add_sums(
                        &targets,
                        &weights,
                        &mut sums,
                        self.control,
                    )?;
                }
            }
        }
        Ok(sums)
    }

    /// Σ factor × line, over the first `len` values.
    pub fn combine(&self, lines: &[(f64, &[T])], len: usize) -> Result<Vec<f64>, Error> {
        let mut sums = vec![0.0; len];
        self.in_pieces(&mut sums, lines.len() as f64, |first, sums| {
            let (fours, rest) = lines.as_chunks::<4>();
            fours.iter().for_each(|four| {
                add_combination(sums, four.map(|(factor, line)| (factor, &line[first..])))
            });
            rest.iter().for_each(|&(factor, line)| add_scaled(sums, factor, &line[first..]))
        })?;
        Ok(sums)
    }

    /// The same, at some `places` of the lines alone.
    pub fn combine_at(&self, lines: &[(f64, &[T])], places: &[u32]) -> Result<Vec<f64>, Error> {
        let mut sums = vec![0.0; places.len()];
        self.in_pieces(&mut sums, lines.len() as f64, |first, sums| {
            for (factor, line) in lines {
                let values = places[first..].iter().map(|&at| line[at as usize].f64());
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
            }
        })?;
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
}

fn new_lines<T: Real>(count: usize, len: usize) -> Vec<Aligned<T>> {
    let mut lines: Vec<Aligned<T>> = (0..count).map(|_| Aligned::default()).collect();
    // Clearing fresh memory costs as much as a cheap value.
    for_each(lines.chunks_mut(LINES_PER_PIECE), (count * len) as f64 / 4.0, |_, lines| {
        lines.fill_with(|| Aligned::zeros(padded(len)))
    });
    lines
}

/// For each long line, a padded one of its values at some `places`.
pub fn gather<T: Real>(long: &[&[T]], places: &[u32]) -> Vec<Aligned<T>> {
    let mut lines = new_lines(long.len(), places.len());
    let pieces = lines.chunks_mut(LINES_PER_PIECE).zip(long.chunks(LINES_PER_PIECE));
    for_each(pieces, (long.len() * places.len()) as f64 * STORED_CYCLES, |_, (lines, long)| {
        for (line, long) in lines.iter_mut().zip(long) {
            line.iter_mut().zip(places).for_each(|(out, &at)| *out = long[at as usize]);
        }
    });
    lines
}
