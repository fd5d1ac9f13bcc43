//! Rows centred, renumbered and rounded for the operator.

use super::Kernel;
use super::layout::{Layout, UNSEEN};
use super::quantised::{Pair, quantise};
use super::simd::{Real, add_scaled, dot, vectorised};
use crate::parallel::for_each;
use crate::precision::Exposure;
use crate::{Precision, Row, Rows};

const ROWS_PER_PIECE: usize = 256;
/// Converting a stored value costs about this many cycles.
const CONVERSION_CYCLES: f64 = 2.0;

#[derive(Clone, Copy, Default)]
pub struct Entry<T> {
    pub index: u32,
    pub value: T,
}

pub enum Sample<'a, T> {
    Dense(&'a [T]),
    /// Its places on a grid, and the grid's step.
    Quantised(&'a [Pair], f32),
    /// By ascending slot.
    Sparse(&'a [Entry<T>]),
}

/// Where a sparse row's head, flags and tail lie among the entries.
#[derive(Clone, Copy)]
struct Sections {
    bounds: [usize; 4],
    /// Whether its values among the flags are all 1, as those of the layout's own rows are.
    has_plain_flags: bool,
}

enum Storage<T> {
    Dense(Vec<T>),
    Quantised { pairs: Vec<Pair>, steps: Vec<f32> },
    Sparse { sections: Vec<Sections>, entries: Vec<Entry<T>> },
}

/// `T` is `f64` for that precision, and `f32` for the others.
pub struct Samples<T> {
    precision: Precision,
    head: usize,
    storage: Storage<T>,
    /// ‖x‖²/2, with the features that the layout has no slot for.
    half_norms: Vec<T>,
    /// The rows that have such features, in order, with the sum of their squares.
    unseen: Vec<(u32, f64)>,
}

impl<T: Real> Samples<T> {
    /// Converts `count` rows, the i-th being `rows.row(index(i))`, to a precision that the layout allows.
    pub fn new(
        layout: &Layout,
        precision: Precision,
        rows: &Rows,
        count: usize,
        index: impl Fn(usize) -> usize + Sync,
    ) -> Self {
        let mut half_norms = vec![T::default(); count];
        let row = |at: usize| rows.row(index(at));
        let mut unseen = Vec::new();
        let storage = match &layout.slots {
            None => {
                let wider = (0..count)
                    .filter(|&at| rows.width() > layout.head && row(at).width() > layout.head);
                unseen.extend(wider.map(|at| (at as u32, squares_beyond(row(at), layout.head))));
                if precision == Precision::I16 {
                    quantised(layout, row, &mut half_norms)
                } else {
                    dense(layout, row, &mut half_norms)
                }
            }
            Some(slots) => {
                let cycles = (count * rows.stored() / rows.len().max(1)) as f64 * CONVERSION_CYCLES;
                sparse(layout, slots, row, cycles, &mut half_norms, &mut unseen)
            }
        };
        for &(row, squares) in &unseen {
            half_norms[row as usize] += T::of(squares / 2.0);
        }
        Self { precision, head: layout.head, storage, half_norms, unseen }
    }

    pub fn all(layout: &Layout, precision: Precision, rows: &Rows) -> Self {
        Self::new(layout, precision, rows, rows.len(), |at| at)
    }

    pub fn chosen(layout: &Layout, precision: Precision, rows: &Rows, chosen: &[u32]) -> Self {
        Self::new(layout, precision, rows, chosen.len(), |at| chosen[at] as usize)
    }

    /// A copy of some rows, all of whose features have slots.
    pub fn select(&self, rows: &[u32]) -> Self {
        let storage = match &self.storage {
            Storage::Dense(values) => Storage::Dense(select_lines(values, self.head, rows)),
            Storage::Quantised { pairs, steps } => Storage::Quantised {
                pairs: select_lines(pairs, self.head.div_ceil(2), rows),
                steps: select_lines(steps, 1, rows),
            },
            Storage::Sparse { sections: all_sections, entries: all_entries } => {
                let (mut sections, mut entries) = (Vec::new(), Vec::new());
                for own @ Sections { bounds: [start, .., end], .. } in
                    rows.iter().map(|&row| all_sections[row as usize])
                {
                    sections.push(own.starting_at(entries.len()));
                    entries.extend_from_slice(&all_entries[start..end]);
                }
                Storage::Sparse { sections, entries }
            }
        };
        let half_norms = select_lines(&self.half_norms, 1, rows);
        Self { precision: self.precision, head: self.head, storage, half_norms, unseen: Vec::new() }
    }

    /// From differences, to a row that has the same layout and a slot for every feature.
    pub fn squared_distance(&self, row: u32, others: &Self, other: u32) -> f64 {
        let unseen = self.unseen.binary_search_by_key(&row, |&(row, _)| row);
        unseen.map_or(0.0, |at| self.unseen[at].1)
            + match (self.get(row), others.get(other)) {
                (Sample::Dense(a), Sample::Dense(b)) => {
                    a.iter().zip(b).map(|(a, b)| (a.f64() - b.f64()).powi(2)).sum()
                }
                (Sample::Quantised(a, a_step), Sample::Quantised(b, b_step)) => {
                    let difference = |(&a, &b): (&i16, &i16)| {
                        f64::from(a) * a_step.f64() - f64::from(b) * b_step.f64()
                    };
                    a.as_flattened()
                        .iter()
                        .zip(b.as_flattened())
                        .map(|pair| difference(pair).powi(2))
                        .sum()
                }
                (Sample::Sparse(a), Sample::Sparse(b)) => squared_differences(a, b),
                _ => unreachable!("one layout and precision store all rows alike"),
            }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn len(&self) -> usize {
        self.half_norms.len()
    }

    pub fn indices(&self) -> Vec<u32> {
        (0..self.len() as u32).collect()
    }

    #[inline(always)]
    pub fn get(&self, row: u32) -> Sample<'_, T> {
        let row = row as usize;
        match &self.storage {
            Storage::Dense(values) => Sample::Dense(&values[row * self.head..][..self.head]),
            Storage::Quantised { .. } => {
                let (pairs, step) = self.quantised(row as u32);
                Sample::Quantised(pairs, step)
            }
            Storage::Sparse { sections, entries } => {
                let [start, .., end] = sections[row].bounds;
                Sample::Sparse(&entries[start..end])
            }
        }
    }

    /// A row's places on its grid and the grid's step, or nothing in another precision.
    #[inline(always)]
    pub fn quantised(&self, row: u32) -> (&[Pair], f32) {
        let Storage::Quantised { pairs, steps } = &self.storage else { return (&[], 0.0) };
        let len = self.head.div_ceil(2);
        (&pairs[row as usize * len..][..len], steps[row as usize])
    }

    #[inline(always)]
    fn section(&self, row: u32, section: usize) -> (&[Entry<T>], bool) {
        let Storage::Sparse { sections, entries } = &self.storage else { return (&[], true) };
        let Sections { bounds, has_plain_flags } = &sections[row as usize];
        (&entries[bounds[section]..bounds[section + 1]], *has_plain_flags)
    }

    /// A sparse row's entries in the layout's head.
    #[inline(always)]
    pub fn head(&self, row: u32) -> &[Entry<T>] {
        self.section(row, 0).0
    }

    /// Its entries among the flags, and whether they are all 1.
    #[inline(always)]
    pub fn flags(&self, row: u32) -> (&[Entry<T>], bool) {
        self.section(row, 1)
    }

    #[inline(always)]
    pub fn tail(&self, row: u32) -> &[Entry<T>] {
        self.section(row, 2).0
    }

    /// Dense `rows`, one after another: in place if they already are, and otherwise in `space`.
    pub fn gather<'a>(&'a self, rows: &[u32], space: &'a mut [T]) -> &'a [T] {
        let Storage::Dense(values) = &self.storage else { return &[] };
        let from = |row: u32| &values[row as usize * self.head..];
        if rows.windows(2).all(|pair| pair[1] == pair[0] + 1) {
            return &from(rows[0])[..rows.len() * self.head];
        }
        for (&row, line) in rows.iter().zip(space.chunks_exact_mut(self.head)) {
            line.copy_from_slice(&from(row)[..self.head]);
        }
        &space[..rows.len() * self.head]
    }

    #[inline(always)]
    pub fn half_norm(&self, row: u32) -> T {
        self.half_norms[row as usize]
    }

    pub fn squared_norm(&self, row: u32) -> f64 {
        2.0 * self.half_norm(row).f64()
    }

    pub fn exposures(&self, kernel: Kernel) -> Vec<Exposure> {
        // Unless rows are centred, equal values are rounded alike, and their errors add up.
        let accord = if kernel.is_radial() { 1.0 } else { (self.head as f64).sqrt() };
        let exposure = |row| {
            Exposure::new(kernel, self.squared_norm(row), accord * self.quantised(row).1.f64())
        };
        (0..self.len() as u32).map(exposure).collect()
    }

    pub fn largest_squared_norm(&self) -> f64 {
        self.half_norms.iter().fold(0.0, |largest, half| (2.0 * half.f64()).max(largest))
    }

    /// `weights += factor × row`, with one weight a slot.
    pub fn add_to(&self, weights: &mut [f64], factor: f64, row: u32) {
        match self.get(row) {
            Sample::Dense(values) => add_scaled(weights, factor, values),
            Sample::Sparse(entries) => {
                for entry in entries {
                    weights[entry.index as usize] += factor * entry.value.f64();
                }
            }
            Sample::Quantised(..) => unreachable!("the linear kernel is never quantised"),
        }
    }

    /// Each row's inner product with `weights`, taken in `f64`.
    pub fn project(&self, weights: &[f64], rows: &[u32], out: &mut [f64]) {
        vectorised(
            #[inline(always)]
            || {
                for (&row, out) in rows.iter().zip(&mut *out) {
                    *out = self.dot(weights, row);
                }
            },
        );
    }

    #[inline(always)]
    pub fn dot(&self, weights: &[f64], row: u32) -> f64 {
        let mut sum = 0.0;
        match self.get(row) {
            Sample::Dense(values) => {
                let mut sums = [0.0; 8];
                let ((eights, rest), (factors, last)) =
                    (values.as_chunks::<8>(), weights.as_chunks::<8>());
                for (values, factors) in eights.iter().zip(factors) {
                    for at in 0..8 {
                        sums[at] += values[at].f64() * factors[at];
                    }
                }
                for (value, factor) in rest.iter().zip(last) {
                    sum += value.f64() * factor;
                }
                sum += ((sums[0] + sums[4]) + (sums[2] + sums[6]))
                    + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
            }
            Sample::Sparse(entries) => {
                for entry in entries {
                    sum += entry.value.f64() * weights[entry.index as usize];
                }
            }
            Sample::Quantised(..) => unreachable!("the linear kernel is never quantised"),
        }
        sum
    }
}

impl Sections {
    fn starting_at(self, start: usize) -> Self {
        Self { bounds: self.bounds.map(|bound| bound - self.bounds[0] + start), ..self }
    }
}

fn select_lines<V: Copy>(values: &[V], len: usize, rows: &[u32]) -> Vec<V> {
    let mut chosen = Vec::with_capacity(rows.len() * len);
    rows.iter().for_each(|&row| chosen.extend_from_slice(&values[row as usize * len..][..len]));
    chosen
}

fn squares_beyond(row: Row<'_>, width: usize) -> f64 {
    let mut squares = 0.0;
    row.for_each(|feature, value| squares += if feature < width { 0.0 } else { value * value });
    squares
}

/// Σ (a − b)² over two lists of entries by ascending index.
fn squared_differences<T: Real>(a: &[Entry<T>], b: &[Entry<T>]) -> f64 {
    let (mut b, mut sum) = (b.iter().peekable(), 0.0);
    for own in a {
        while let Some(lone) = b.next_if(|other| other.index < own.index) {
            sum += lone.value.f64().powi(2);
        }
        let other =
            b.next_if(|other| other.index == own.index).map_or(0.0, |other| other.value.f64());
        sum += (own.value.f64() - other).powi(2);
    }
    sum + b.map(|lone| lone.value.f64().powi(2)).sum::<f64>()
}

/// Hands `round` each centred row its place in `outs` and a scratch. It rounds the row in place as it stores it.
fn convert_densely<'a, T: Real, Out: Send>(
    layout: &Layout,
    row: impl Fn(usize) -> Row<'a> + Sync,
    outs: impl Iterator<Item = Out>,
    half_norms: &mut [T],
    round: impl Fn(&mut [f64], &mut Out, &mut Vec<f64>) + Sync,
) {
    let cycles = (half_norms.len() * layout.head) as f64 * CONVERSION_CYCLES;
    let mut outs: Vec<_> = outs.zip(half_norms).collect();
    for_each(outs.chunks_mut(ROWS_PER_PIECE), cycles, |piece, outs| {
        let (mut values, mut scratch) = (vec![0.0; layout.head], Vec::new());
        for (at, (out, half_norm)) in (piece * ROWS_PER_PIECE..).zip(outs) {
            vectorised(
                #[inline(always)]
                || {
                    row(at).write_dense(&mut values);
                    values
                        .iter_mut()
                        .zip(&layout.centre)
                        .for_each(|(value, centre)| *value -= centre);
                    round(&mut values, out, &mut scratch);
                },
            );
            // Differences already cover the features that both sides have.
            **half_norm =
                T::of(if layout.by_differences { 0.0 } else { dot(&values, &values) / 2.0 });
        }
    });
}

fn dense<'a, T: Real>(
    layout: &Layout,
    row: impl Fn(usize) -> Row<'a> + Sync,
    half_norms: &mut [T],
) -> Storage<T> {
    let mut values = bytemuck::zeroed_vec::<T>(half_norms.len() * layout.head);
    convert_densely(
        layout,
        row,
        values.chunks_mut(layout.head),
        half_norms,
        #[inline(always)]
        |values, out, _| {
            for (out, value) in out.iter_mut().zip(values) {
                *out = T::of(*value);
                *value = out.f64();
            }
        },
    );
    Storage::Dense(values)
}

fn quantised<'a, T: Real>(
    layout: &Layout,
    row: impl Fn(usize) -> Row<'a> + Sync,
    half_norms: &mut [T],
) -> Storage<T> {
    let (count, len) = (half_norms.len(), layout.head.div_ceil(2));
    let (mut pairs, mut steps) = (bytemuck::zeroed_vec::<Pair>(count * len), vec![0.0; count]);
    let outs = pairs.chunks_mut(len).zip(&mut steps);
    convert_densely(
        layout,
        row,
        outs,
        half_norms,
        #[inline(always)]
        |values, (pairs, step), scratch| **step = quantise(values, pairs, scratch),
    );
    Storage::Quantised { pairs, steps }
}

/// Some sparse rows, converted.
#[derive(Default)]
struct Piece<T> {
    sections: Vec<Sections>,
    entries: Vec<Entry<T>>,
    unseen: Vec<(u32, f64)>,
}

fn sparse<'a, T: Real>(
    layout: &Layout,
    slots: &[u32],
    row: impl Fn(usize) -> Row<'a> + Sync,
    cycles: f64,
    half_norms: &mut [T],
    unseen: &mut Vec<(u32, f64)>,
) -> Storage<T> {
    let count = half_norms.len();
    let room = |rows: usize| Vec::with_capacity((layout.row_len * rows as f64) as usize + 1);
    let (mut sections, mut entries) = (Vec::with_capacity(count), room(count));
    // Only a few pieces at a time are held beside the whole.
    let at_once = 4 * rayon::current_num_threads() * ROWS_PER_PIECE;
    for (first, half_norms) in (0..).step_by(at_once).zip(half_norms.chunks_mut(at_once)) {
        let mut pieces: Vec<Piece<T>> = half_norms
            .chunks(ROWS_PER_PIECE)
            .map(|rows| Piece { entries: room(rows.len()), ..Piece::default() })
            .collect();
        let share = half_norms.len() as f64 / count as f64;
        for_each(
            pieces.iter_mut().zip(half_norms.chunks_mut(ROWS_PER_PIECE)),
            share * cycles,
            |at, (piece, half_norms)| {
                let mut later = Default::default();
                for (number, half_norm) in (first + at * ROWS_PER_PIECE..).zip(half_norms) {
                    *half_norm = vectorised(
                        #[inline(always)]
                        || piece.push(layout, slots, number, row(number), &mut later),
                    );
                }
            },
        );
        for piece in pieces {
            sections.extend(
                piece.sections.iter().map(|own| own.starting_at(entries.len() + own.bounds[0])),
            );
            entries.extend(piece.entries);
            unseen.extend(piece.unseen);
        }
    }
    Storage::Sparse { sections, entries }
}

impl<T: Real> Piece<T> {
    /// Returns half the row's squared norm. `later` is room for its flags and its tail.
    #[inline(always)]
    fn push(
        &mut self,
        layout: &Layout,
        slots: &[u32],
        number: usize,
        row: Row<'_>,
        later: &mut [Vec<Entry<T>>; 2],
    ) -> T {
        let (entries, [flags, tail]) = (&mut self.entries, later);
        let (start, mut unseen) = (entries.len(), 0.0);
        let absent = |(index, centre): (u32, &f64)| Entry { index, value: T::of(-centre) };
        entries.extend((0..).zip(&layout.centre).map(absent));
        row.for_each_nonzero(|feature, value| {
            let index = slots.get(feature).copied().unwrap_or(UNSEEN);
            let (slot, entry) = (index as usize, Entry { index, value: T::of(value) });
            match layout.centre.get(slot) {
                Some(centre) => entries[start + slot].value = T::of(value - centre),
                None if slot < layout.head => entries.push(entry),
                None if slot < layout.flags.end => flags.push(entry),
                None if index != UNSEEN => tail.push(entry),
                None => unseen += value * value,
            }
        });
        let (head_end, has_plain_flags) =
            (entries.len(), flags.iter().all(|entry| entry.value.f64() == 1.0));
        entries.append(flags);
        let flags_end = entries.len();
        entries.append(tail);
        self.sections.push(Sections {
            bounds: [start, head_end, flags_end, entries.len()],
            has_plain_flags,
        });
        self.unseen.extend((unseen != 0.0).then_some((number as u32, unseen)));
        T::of(entries[start..].iter().map(|entry| entry.value.f64().powi(2)).sum::<f64>() / 2.0)
    }
}
