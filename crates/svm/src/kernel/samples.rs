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
        let storage = match &layout.slots {
            None => dense(layout, row, &mut half_norms),
            Some(slots) => sparse(layout, slots, row, &mut half_norms),
        };
        Self { head: layout.head, storage, half_norms }
    }

    pub fn all(layout: &Layout, rows: &Rows) -> Self {
        Self::new(layout, rows, rows.len(), |at| at)
    }

    pub fn chosen(layout: &Layout, rows: &Rows, chosen: &[u32]) -> Self {
        Self::new(layout, rows, chosen.len(), |at| chosen[at] as usize)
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
            let mut norm = if layout.by_differences { 0.0 } else { dot(&exact, &exact) };
            if row.width() > width {
                row.for_each(|feature, value| {
                    norm += if feature < width { 0.0 } else { value * value }
                });
            }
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
        *half_norm = T::of((seen + unseen) / 2.0);
    }
    bounds.push(entries.len());
    Storage::Sparse { bounds, entries }
}
