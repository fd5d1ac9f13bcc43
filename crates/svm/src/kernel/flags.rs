//! Inner products over features that are 0 or 1, which are counts that bytes can hold.

use std::ops::Range;

use super::samples::Entry;
use super::simd::{Aligned, Real, vectorised};

/// Columns in one panel of flags.
const WIDTH: usize = 128;

/// For each panel of columns and each flag, a byte for each column.
#[derive(Default)]
pub struct FlagPanels {
    slots: Range<usize>,
    bytes: Aligned<u8>,
}

impl FlagPanels {
    /// `flags` gives a column's entries within `slots`, whose values are all 1.
    pub fn pack<'a, T: Real>(
        slots: Range<usize>,
        count: usize,
        flags: impl Fn(usize) -> &'a [Entry<T>] + Sync,
    ) -> Self {
        let mut bytes = Aligned::zeros(count.next_multiple_of(WIDTH) * slots.len());
        let cycles = bytes.len() as f64 / 8.0;
        let panels = bytes.as_chunks_mut::<WIDTH>().0.chunks_mut(slots.len());
        crate::parallel::for_each(panels, cycles, |panel, strips| {
            for (lane, column) in (panel * WIDTH..count).take(WIDTH).enumerate() {
                flags(column)
                    .iter()
                    .for_each(|entry| strips[entry.index as usize - slots.start][lane] = 1);
            }
        });
        Self { slots, bytes }
    }

    /// Sets `tile` to the inner products of its rows with some `columns`, or with `ADDS` adds them.
    /// `row` gives a row's entries among the flags, and whether they are all 1, as in training.
    pub fn products<'a, T: Real, const ADDS: bool>(
        &self,
        row: impl Fn(usize) -> (&'a [Entry<T>], bool),
        columns: Range<usize>,
        tile: &mut [T],
    ) {
        vectorised(
            #[inline(always)]
            || {
                for first in columns.clone().step_by(WIDTH) {
                    let strips = &self.bytes.as_chunks().0[first / WIDTH * self.slots.len()..]
                        [..self.slots.len()];
                    let strip = |entry: &Entry<T>| {
                        &strips[(entry.index as usize).wrapping_sub(self.slots.start)]
                    };
                    for (at, line) in tile.chunks_exact_mut(columns.len()).enumerate() {
                        let (line, (entries, are_ones)) =
                            (&mut line[first - columns.start..], row(at));
                        if let Some(out) = line
                            .first_chunk_mut()
                            .filter(|_| are_ones && entries.len() <= u8::MAX.into())
                        {
                            add_counts::<T, ADDS>(entries.iter().map(strip), out);
                        } else {
                            let width = WIDTH.min(line.len());
                            add_slowly::<T, ADDS>(entries, are_ones, strip, &mut line[..width]);
                        }
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn add_counts<'a, T: Real, const ADDS: bool>(
    strips: impl Iterator<Item = &'a [u8; WIDTH]>,
    out: &mut [T; WIDTH],
) {
    let mut counts = [0u8; WIDTH];
    for strip in strips {
        for lane in 0..WIDTH {
            counts[lane] = counts[lane].wrapping_add(strip[lane]);
        }
    }
    for lane in 0..WIDTH {
        let count = T::of_single(counts[lane].into());
        out[lane] = if ADDS { out[lane] + count } else { count };
    }
}

/// For the last columns, for more flags than a byte can count, and for other values than 1.
#[inline(always)]
fn add_slowly<'a, T: Real, const ADDS: bool>(
    entries: &[Entry<T>],
    are_ones: bool,
    strip: impl Fn(&Entry<T>) -> &'a [u8; WIDTH],
    out: &mut [T],
) {
    let mut sums = [T::default(); WIDTH];
    if are_ones {
        for entries in entries.chunks(u8::MAX.into()) {
            add_counts::<T, true>(entries.iter().map(&strip), &mut sums);
        }
    } else {
        for entry in entries {
            sums.iter_mut()
                .zip(strip(entry))
                .for_each(|(sum, &flag)| *sum += entry.value * T::of_single(flag.into()));
        }
    }
    for (out, sum) in out.iter_mut().zip(sums) {
        *out = if ADDS { *out + sum } else { sum };
    }
}
