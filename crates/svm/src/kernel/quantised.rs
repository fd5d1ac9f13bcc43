//! Inner products of dense rows in `i16`, at over one and a half times the rate of `f32`.
//!
//! Each row is rounded to a grid of its own, and the products of the rounded rows are exact. So the
//! kernel matrix is still a true one, of rows that have moved by about 1e-4 of their values' size.

use std::ops::Range;

use pulp::{Arch, cast, i32x8};

use super::simd::{Aligned, PADDING, Real, arch, dot};

/// Two adjacent features of a row.
pub type Pair = [i16; 2];
/// One pair of features in [`PADDING`] columns.
pub type Strip = [i32x8; 2];

/// Sums pass from `i32` to floating point after so many pairs. Fewer allow a finer grid.
const PAIRS_PER_SUM: usize = 32;
/// No stretch of that many pairs is longer than this once rounded, so no sum passes 2³¹.
const LONGEST_STRETCH: f64 = 46_300.0;
const LARGEST_VALUE: f64 = 32_760.0;
/// It keeps the steps of rows that are all but zero away from subnormal numbers.
const FINEST_STEP: f32 = 1e-18;
/// So many rows against a strip fill the sixteen registers of AVX2.
const ROWS_AT_ONCE: usize = 6;

/// Whether this CPU has an instruction for [`PairProducts`].
pub fn is_accelerated() -> bool {
    #[cfg(target_arch = "x86_64")]
    return !matches!(arch(), Arch::Scalar);
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Rounds `row` to a grid, writes its places on that to `out`, and returns the grid's step.
/// `places` is room to work in.
#[inline(always)]
pub fn quantise(row: &mut [f64], out: &mut [Pair], places: &mut Vec<f64>) -> f32 {
    let mut reach: f64 = 0.0;
    for stretch in row.chunks(2 * PAIRS_PER_SUM) {
        let (mut squares, mut largest) = ([0.0; 8], [0.0; 8]);
        let mut see = |values: &[f64]| {
            for (at, value) in values.iter().enumerate() {
                squares[at] += value * value;
                largest[at] = if value.abs() > largest[at] { value.abs() } else { largest[at] };
            }
        };
        let (eights, rest) = stretch.as_chunks::<8>();
        eights.iter().for_each(|values| see(values));
        see(rest);
        reach = reach.max(squares.iter().sum::<f64>().sqrt() / LONGEST_STRETCH);
        reach = reach.max(largest.into_iter().fold(0.0, f64::max) / LARGEST_VALUE);
    }
    let step = (reach as f32).max(FINEST_STEP);
    if !step.is_finite() {
        return step;
    }
    // Adding this rounds to an integer and leaves that integer in the low bits.
    let (shifter, per_step) =
        (1.5 * (1u64 << (f64::MANTISSA_DIGITS - 1)) as f64, step.f64().recip());
    places.clear();
    places.extend(row.iter().map(|value| value * per_step + shifter));
    for (out, place) in out.as_flattened_mut().iter_mut().zip(places.iter_mut()) {
        (*out, *place) = (place.to_bits() as i16, *place - shifter);
    }
    // The step that fits best takes out the error that the row's commonest value would repeat.
    let step = ((dot(row, places) / dot(places, places)) as f32).max(FINEST_STEP);
    row.iter_mut().zip(places).for_each(|(value, place)| *value = *place * step.f64());
    step
}

/// Rows as columns: for each group of [`PADDING`], its strips one after another.
#[derive(Default)]
pub struct QuantisedPanels {
    pairs: usize,
    strips: Aligned<i32>,
    steps: Vec<f32>,
}

impl QuantisedPanels {
    pub fn pack<'a>(
        pairs: usize,
        count: usize,
        row: impl Fn(usize) -> (&'a [Pair], f32) + Sync,
    ) -> Self {
        let padded = count.next_multiple_of(PADDING);
        let (mut strips, mut steps) = (Aligned::zeros(padded * pairs), vec![0.0; padded]);
        let groups =
            strips.as_chunks_mut::<PADDING>().0.chunks_mut(pairs).zip(steps.chunks_mut(PADDING));
        crate::parallel::for_each(groups, (count * pairs) as f64, |group, (strips, steps)| {
            for (lane, column) in (group * PADDING..count).take(PADDING).enumerate() {
                let values;
                (values, steps[lane]) = row(column);
                strips.iter_mut().zip(values).for_each(|(strip, &pair)| strip[lane] = cast(pair));
            }
        });
        Self { pairs, strips, steps }
    }

    /// Fills `tile` with the inner products of `count` rows and some `columns`.
    pub fn products<'a, T: Real>(
        &self,
        row: impl Fn(usize) -> (&'a [Pair], f32),
        columns: Range<usize>,
        tile: &mut [T],
    ) {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new().filter(|_| is_accelerated()) {
            return simd.vectorize(
                #[inline(always)]
                || self.fill(simd, row, columns, tile),
            );
        }
        self.fill(Portable, row, columns, tile)
    }

    #[inline(always)]
    fn fill<'a, T: Real>(
        &self,
        simd: impl PairProducts,
        row: impl Fn(usize) -> (&'a [Pair], f32),
        columns: Range<usize>,
        tile: &mut [T],
    ) {
        let (stride, count) = (columns.len(), tile.len() / columns.len());
        for first in columns.clone().step_by(PADDING) {
            let strips =
                bytemuck::cast_slice(&self.strips[first * self.pairs..][..PADDING * self.pairs]);
            let group = Group { strips, steps: &self.steps[first..][..PADDING], stride };
            let mut done = 0;
            while done < count {
                let out = &mut tile[done * stride + first - columns.start..];
                let row = |at: usize| row(done + at);
                done += match count - done {
                    ROWS_AT_ONCE.. => group.fill::<T, ROWS_AT_ONCE>(simd, row, out),
                    2.. => group.fill::<T, 2>(simd, row, out),
                    _ => group.fill::<T, 1>(simd, row, out),
                };
            }
        }
    }
}

/// [`PADDING`] adjacent columns, and the length of a tile's lines.
struct Group<'a> {
    strips: &'a [Strip],
    steps: &'a [f32],
    stride: usize,
}

impl Group<'_> {
    /// Fills the start of `ROWS` lines, whose sums stay in registers, and returns that number.
    #[inline(always)]
    fn fill<'a, T: Real, const ROWS: usize>(
        &self,
        simd: impl PairProducts,
        row: impl Fn(usize) -> (&'a [Pair], f32),
        out: &mut [T],
    ) -> usize {
        let (mut rows, mut steps) = ([&[][..]; ROWS], [0.0; ROWS]);
        for at in 0..ROWS {
            (rows[at], steps[at]) = row(at);
        }
        let mut totals = [[0.0f32; PADDING]; ROWS];
        for strips in self.strips.chunks(PAIRS_PER_SUM) {
            let (mut sums, mut stretches) = ([[cast([0; 8]); 2]; ROWS], rows);
            for at in 0..ROWS {
                (stretches[at], rows[at]) = rows[at].split_at(strips.len());
            }
            // A whole stretch has a known length, which takes the checks out of its loop.
            match strips.as_array::<PAIRS_PER_SUM>() {
                Some(whole) => add_stretch(simd, &mut sums, whole, stretches),
                None => add_stretch(simd, &mut sums, strips, stretches),
            }
            for at in 0..ROWS {
                let sums: [i32; PADDING] = cast(sums[at]);
                for lane in 0..PADDING {
                    totals[at][lane] += sums[lane] as f32;
                }
            }
        }
        let column_steps: [f32; PADDING] = std::array::from_fn(|lane| self.steps[lane]);
        for at in 0..ROWS {
            let out = &mut out[at * self.stride..][..PADDING];
            for lane in 0..PADDING {
                out[lane] = T::of_single(totals[at][lane] * (column_steps[lane] * steps[at]));
            }
        }
        ROWS
    }
}

#[inline(always)]
fn add_stretch<const ROWS: usize>(
    simd: impl PairProducts,
    sums: &mut [Strip; ROWS],
    strips: &[Strip],
    mut rows: [&[Pair]; ROWS],
) {
    for row in &mut rows {
        *row = &row[..strips.len()];
    }
    for pair in 0..strips.len() {
        for at in 0..ROWS {
            for half in 0..2 {
                sums[at][half] = simd.add(sums[at][half], strips[pair][half], rows[at][pair]);
            }
        }
    }
}

/// The one step that differs by CPU.
trait PairProducts: Copy {
    /// Adds to each sum the inner product of its column's pair with the row's.
    fn add(self, sums: i32x8, columns: i32x8, row: Pair) -> i32x8;
}

#[derive(Clone, Copy)]
struct Portable;

impl PairProducts for Portable {
    #[inline(always)]
    fn add(self, sums: i32x8, columns: i32x8, row: Pair) -> i32x8 {
        let (mut sums, columns): ([i32; 8], [Pair; 8]) = (cast(sums), cast(columns));
        for (sum, column) in sums.iter_mut().zip(columns) {
            *sum +=
                i32::from(column[0]) * i32::from(row[0]) + i32::from(column[1]) * i32::from(row[1]);
        }
        cast(sums)
    }
}

#[cfg(target_arch = "x86_64")]
impl PairProducts for pulp::x86::V3 {
    #[inline(always)]
    fn add(self, sums: i32x8, columns: i32x8, row: Pair) -> i32x8 {
        let row = self.splat_i32x8(cast(row));
        let products = self.multiply_wrapping_add_adjacent_i16x16(cast(columns), cast(row));
        cast(pulp::Simd::add_u32s(self, cast(sums), cast(products)))
    }
}
