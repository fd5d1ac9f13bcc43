//! Rows centred, renumbered and rounded for the operator.

use std::convert::Infallible;

use super::layout::{Layout, UNSEEN};
use super::simd::{Real, add_scaled, arch, dot};
use crate::parallel::for_each_piece;
use crate::{Row, Rows};

const ROWS_PER_PIECE: usize = 256;

#[derive(Clone, Copy, Default)]
pub struct Entry<T> {
    pub index: u32,
    pub value: T,
}

pub enum Sample<'a, T> {
    Dense(&'a [T]),
    /// Tail entries count their slots from the start of the tail.
    Sparse {
        head: &'a [Entry<T>],
        tail: &'a [Entry<T>],
    },
}

enum Storage<T> {
    Dense(Vec<T>),
    /// `bounds` holds, for each row, where its head and then its tail begin in `entries`.
    Sparse {
        bounds: Vec<usize>,
        entries: Vec<Entry<T>>,
    },
}

pub struct Samples<T> {
    head: usize,
    storage: Storage<T>,
    /// ‖x‖²/2, with the features that the layout has no slot for.
    half_norms: Vec<T>,
    /// The rows that have such features, in order, with the sum of their squares.
    unseen: Vec<(u32, f64)>,
}

impl<T: Real> Samples<T> {
    /// Converts `count` rows, the i-th being `rows.row(index(i))`.
    pub fn new(
        layout: &Layout,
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
                dense(layout, row, &mut half_norms)
            }
            Some(slots) => sparse(layout, slots, row, &mut half_norms, &mut unseen),
        };
        for &(row, squares) in &unseen {
            half_norms[row as usize] += T::of(squares / 2.0);
        }
        Self { head: layout.head, storage, half_norms, unseen }
    }

    pub fn all(layout: &Layout, rows: &Rows) -> Self {
        Self::new(layout, rows, rows.len(), |at| at)
    }

    pub fn chosen(layout: &Layout, rows: &Rows, chosen: &[u32]) -> Self {
        Self::new(layout, rows, chosen.len(), |at| chosen[at] as usize)
    }

    /// A copy of some rows, all of whose features have slots.
    pub fn select(&self, rows: &[u32]) -> Self {
        let (mut values, mut bounds, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for &row in rows {
            match self.get(row) {
                Sample::Dense(own) => values.extend_from_slice(own),
                Sample::Sparse { head, tail } => {
                    bounds.extend([entries.len(), entries.len() + head.len()]);
                    entries.extend(head.iter().chain(tail));
                }
            }
        }
        let storage = if bounds.is_empty() {
            Storage::Dense(values)
        } else {
            bounds.push(entries.len());
            Storage::Sparse { bounds, entries }
        };
        let half_norms = rows.iter().map(|&row| self.half_norm(row)).collect();
        Self { head: self.head, storage, half_norms, unseen: Vec::new() }
    }

    /// From differences, to a row that has the same layout and a slot for every feature.
    pub fn squared_distance(&self, row: u32, others: &Self, other: u32) -> f64 {
        let unseen = self.unseen.binary_search_by_key(&row, |&(row, _)| row);
        unseen.map_or(0.0, |at| self.unseen[at].1)
            + match (self.get(row), others.get(other)) {
                (Sample::Dense(a), Sample::Dense(b)) => {
                    a.iter().zip(b).map(|(a, b)| (a.f64() - b.f64()).powi(2)).sum()
                }
                (
                    Sample::Sparse { head, tail },
                    Sample::Sparse { head: other_head, tail: other_tail },
                ) => squared_differences(head, other_head) + squared_differences(tail, other_tail),
                _ => unreachable!("one layout stores all rows alike"),
            }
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
            Storage::Sparse { bounds, entries } => Sample::Sparse {
                head: &entries[bounds[2 * row]..bounds[2 * row + 1]],
                tail: &entries[bounds[2 * row + 1]..bounds[2 * row + 2]],
            },
        }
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

    pub fn largest_squared_norm(&self) -> f64 {
        self.half_norms.iter().fold(0.0, |largest, half| (2.0 * half.f64()).max(largest))
    }

    /// `weights += factor × row`, with one weight a slot.
    pub fn add_to(&self, weights: &mut [f64], factor: f64, row: u32) {
        match self.get(row) {
            Sample::Dense(values) => add_scaled(weights, factor, values),
            Sample::Sparse { head, tail } => {
                for (entries, first) in [(head, 0), (tail, self.head)] {
                    for entry in entries {
                        weights[first + entry.index as usize] += factor * entry.value.f64();
                    }
                }
            }
        }
    }

    /// Each row's inner product with `weights`, taken in `f64`.
    pub fn project(&self, weights: &[f64], rows: &[u32], out: &mut [f64]) {
        arch().dispatch(
            #[inline(always)]
            || {
                for (&row, out) in rows.iter().zip(out) {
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
            Sample::Sparse { head, tail } => {
                for (entries, weights) in [(head, weights), (tail, &weights[self.head..])] {
                    for entry in entries {
                        sum += entry.value.f64() * weights[entry.index as usize];
                    }
                }
            }
        }
        sum
    }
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

fn dense<'a, T: Real>(
    layout: &Layout,
    row: impl Fn(usize) -> Row<'a> + Sync,
    half_norms: &mut [T],
) -> Storage<T> {
    let width = layout.head;
    let mut values = bytemuck::zeroed_vec::<T>(half_norms.len() * width);
    let cycles = values.len() as f64;
    let pieces =
        values.chunks_mut(ROWS_PER_PIECE * width).zip(half_norms.chunks_mut(ROWS_PER_PIECE));
    let Ok(()) = for_each_piece(pieces, cycles, |piece, (values, half_norms)| {
        let mut exact = vec![0.0; width];
        for (at, (out, half_norm)) in values.chunks_mut(width).zip(half_norms).enumerate() {
            let row = row(piece * ROWS_PER_PIECE + at);
            row.write_dense(&mut exact);
            for ((out, exact), centre) in out.iter_mut().zip(&mut exact).zip(&layout.centre) {
                *out = T::of(*exact - centre);
                *exact = out.f64();
            }
            // Differences already cover the features that both sides have.
            let norm = if layout.by_differences { 0.0 } else { dot(&exact, &exact) };
            *half_norm = T::of(norm / 2.0);
        }
        Ok::<(), Infallible>(())
    });
    Storage::Dense(values)
}

fn sparse<'a, T: Real>(
    layout: &Layout,
    slots: &[u32],
    row: impl Fn(usize) -> Row<'a>,
    half_norms: &mut [T],
    all_unseen: &mut Vec<(u32, f64)>,
) -> Storage<T> {
    let mut bounds = Vec::with_capacity(2 * half_norms.len() + 1);
    let mut entries =
        Vec::with_capacity((layout.row_length * half_norms.len() as f64) as usize + 1);
    let mut tail = Vec::new();
    for (at, half_norm) in half_norms.iter_mut().enumerate() {
        let first = entries.len();
        let absent = |(index, centre): (u32, &f64)| Entry { index, value: T::of(-centre) };
        entries.extend((0..).zip(&layout.centre).map(absent));
        let mut unseen = 0.0;
        row(at).for_each(|feature, value| {
            if value == 0.0 {
                return;
            }
            let index = slots.get(feature).copied().unwrap_or(UNSEEN);
            if let Some(centre) = layout.centre.get(index as usize) {
                entries[first + index as usize].value = T::of(value - centre);
            } else if (index as usize) < layout.head {
                entries.push(Entry { index, value: T::of(value) });
            } else if index != UNSEEN {
                tail.push(Entry { index: index - layout.head as u32, value: T::of(value) });
            } else {
                unseen += value * value;
            }
        });
        bounds.extend([first, entries.len()]);
        entries.append(&mut tail);
        let seen: f64 = entries[first..].iter().map(|entry| entry.value.f64().powi(2)).sum();
        *half_norm = T::of(seen / 2.0);
        all_unseen.extend((unseen != 0.0).then_some((at as u32, unseen)));
    }
    bounds.push(entries.len());
    Storage::Sparse { bounds, entries }
}
