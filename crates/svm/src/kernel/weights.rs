//! Sets of coefficients over packed columns: the usual last stage of a tile.

use pulp::Simd;

use super::operator::Tile;
use super::panels::PANEL;
use super::simd::{Lanes, PADDING, Real, arch, inner_product, padded};

/// Multiplying so many zeros is cheaper than starting another run.
const LONGEST_GAP: usize = 4 * PADDING;

/// An order for terms in which signs alternate, a vector at a time. Sums then stay near zero on
/// their way, and round several times less than they do class by class.
pub fn cancelling_order(coefficients: impl Iterator<Item = f64>) -> Vec<u32> {
    let mut sides: [Vec<u32>; 2] = Default::default();
    (0..)
        .zip(coefficients)
        .for_each(|(at, coefficient)| sides[usize::from(coefficient < 0.0)].push(at));
    let mut groups: Vec<(f64, &[u32])> = Vec::new();
    for side in &sides {
        let count = side.len().div_ceil(PADDING) as f64;
        groups.extend(
            side.chunks(PADDING).enumerate().map(|(at, group)| ((at as f64 + 0.5) / count, group)),
        );
    }
    groups.sort_by(|a, b| a.0.total_cmp(&b.0));
    groups.into_iter().flat_map(|(_, group)| group).copied().collect()
}

/// Adjacent columns that all count towards one output.
#[derive(Clone, Copy)]
struct Run {
    output: u32,
    first_column: u32,
    len: u32,
    first_coefficient: usize,
}

/// For each output, Σ coefficient × K(row, column) over some of the columns.
pub struct Weights<T> {
    outputs: usize,
    /// Runs stay within stretches of this many columns, whose totals are added up in `f64`.
    stretch: usize,
    /// Ordered by stretch.
    runs: Vec<Run>,
    /// The same, by output.
    runs_of: Vec<Box<[Run]>>,
    coefficients: Vec<T>,
}

impl<T: Real> Weights<T> {
    /// Each output lists its `(column, coefficient)` terms by ascending column.
    pub fn new<Terms: Iterator<Item = (u32, f64)>>(
        outputs: impl ExactSizeIterator<Item = Terms>,
    ) -> Self {
        // Many outputs want long runs; one is best served by one panel, which then stays in cache.
        let stretch = if outputs.len() == 1 { 2 * PANEL } else { 4 * PANEL };
        let mut all = Self {
            outputs: outputs.len(),
            stretch,
            runs: Vec::new(),
            runs_of: Vec::new(),
            coefficients: Vec::new(),
        };
        for (output, terms) in (0..).zip(outputs) {
            let first = all.runs.len();
            for (column, coefficient) in terms {
                all.push(output, column, coefficient);
            }
            all.runs_of.push(all.runs[first..].into());
        }
        all.runs.sort_by_key(|run| run.first_column as usize / stretch);
        all
    }

    fn push(&mut self, output: u32, column: u32, coefficient: f64) {
        let continues = |run: &Run| {
            run.output == output
                && run.first_column as usize / self.stretch == column as usize / self.stretch
                && column < run.first_column + run.len + LONGEST_GAP as u32
        };
        if !self.runs.last().is_some_and(continues) {
            let first_column = column - column % PADDING as u32;
            self.runs.push(Run {
                output,
                first_column,
                len: 0,
                first_coefficient: self.coefficients.len(),
            });
        }
        let run = self.runs.last_mut().expect("just ensured");
        let offset = (column - run.first_column) as usize;
        run.len = padded(offset + 1) as u32;
        self.coefficients.resize(run.first_coefficient + run.len as usize, T::default());
        self.coefficients[run.first_coefficient + offset] = T::of(coefficient);
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// The narrowest tile that it can be applied to.
    pub fn stretch(&self) -> usize {
        self.stretch
    }

    /// Coefficients held, padding included.
    pub fn stored(&self) -> usize {
        self.coefficients.len()
    }

    /// One output, from a padded line over all the columns.
    pub fn sum(&self, output: usize, line: &[T]) -> f64 {
        sum_runs(self, &self.runs_of[output], line)
    }

    /// Adds a tile's terms to `sums`, which has one line of outputs for each row.
    pub fn apply(&self, tile: &Tile<'_, T>, sums: &mut [f64]) {
        let runs_before =
            |column: usize| self.runs.partition_point(|run| (run.first_column as usize) < column);
        let runs = &self.runs
            [runs_before(tile.first_column)..runs_before(tile.first_column + tile.stride)];
        add_runs(self, runs, tile, &mut sums[tile.first_row * self.outputs..]);
    }
}

#[pulp::with_simd(add_runs = arch())]
#[inline(always)]
fn add_runs_with<'a, S: Simd, T: Real>(
    simd: S,
    weights: &'a Weights<T>,
    runs: &'a [Run],
    tile: &'a Tile<'a, T>,
    sums: &'a mut [f64],
) {
    let (stride, outputs) = (tile.stride, weights.outputs);
    let count = tile.values.len() / stride;
    for run in runs {
        let (len, output) = (run.len as usize, run.output as usize);
        let coefficients = &weights.coefficients[run.first_coefficient..][..len];
        let values = &tile.values[run.first_column as usize - tile.first_column..];
        // Four rows at a time share each load of a coefficient.
        for row in (0..count / 4).map(|four| four * 4) {
            let line = |at: usize| Lanes::<T, S>::view(&values[(row + at) * stride..][..len]);
            let lines = [line(0), line(1), line(2), line(3)];
            let mut totals = [Lanes::<T, S>::constant(simd, 0.0); 4];
            for (at, &coefficient) in Lanes::<T, S>::view(coefficients).iter().enumerate() {
                for (total, line) in totals.iter_mut().zip(lines) {
                    *total =
                        Lanes::new(simd, line[at]).mul_add(Lanes::new(simd, coefficient), *total);
                }
            }
            for (at, total) in totals.into_iter().enumerate() {
                sums[(row + at) * outputs + output] += total.sum().f64();
            }
        }
        for row in count / 4 * 4..count {
            sums[row * outputs + output] +=
                inner_product(simd, &values[row * stride..][..len], coefficients).f64();
        }
    }
}

#[pulp::with_simd(sum_runs = arch())]
#[inline(always)]
fn sum_runs_with<'a, S: Simd, T: Real>(
    simd: S,
    weights: &'a Weights<T>,
    runs: &'a [Run],
    line: &'a [T],
) -> f64 {
    let mut sum = 0.0;
    for run in runs {
        let coefficients = &weights.coefficients[run.first_coefficient..][..run.len as usize];
        sum += inner_product(
            simd,
            &line[run.first_column as usize..][..coefficients.len()],
            coefficients,
        )
        .f64();
    }
    sum
}
