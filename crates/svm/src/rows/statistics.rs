use std::ops::Range;

use ndarray::Array2;

use super::{Row, Rows};
use crate::kernel::simd::vectorised;
use crate::parallel::WORTH_SPLITTING;

/// Per-feature summaries. Dense and sparse rows of the same values give the same bits.
#[derive(Debug, Clone)]
pub struct Statistics {
    pub rows: usize,
    pub nonzeros: Vec<u32>,
    pub ones: Vec<u32>,
    pub mean: Vec<f64>,
    pub min: Vec<f64>,
    pub max: Vec<f64>,
}

impl Statistics {
    /// What [`of`](Self::of) and [`variances`](Self::variances) allocate for each feature.
    pub const BYTES_PER_FEATURE: usize = 72;

    pub fn of(rows: &Rows) -> Self {
        let (width, middle) = (rows.width(), rows.len() / 2);
        let halves = [0..middle, middle..rows.len()].map(|span| move || Self::sums(rows, span));
        let [first, second] = halves;
        let (mut all, other) = if (rows.stored() as f64) < WORTH_SPLITTING {
            (first(), second())
        } else {
            rayon::join(first, second)
        };
        for feature in 0..width {
            all.nonzeros[feature] += other.nonzeros[feature];
            all.ones[feature] += other.ones[feature];
            all.mean[feature] += other.mean[feature];
            all.min[feature] = all.min[feature].min(other.min[feature]);
            all.max[feature] = all.max[feature].max(other.max[feature]);
            if (all.nonzeros[feature] as usize) < rows.len() || rows.is_empty() {
                all.min[feature] = all.min[feature].min(0.0);
                all.max[feature] = all.max[feature].max(0.0);
            }
            // Clamping keeps a constant column's mean exact.
            let mean = all.mean[feature] / rows.len().max(1) as f64;
            all.mean[feature] = mean.max(all.min[feature]).min(all.max[feature]);
        }
        all
    }

    /// Over the values stored in some rows. `mean` holds their sums.
    fn sums(rows: &Rows, span: Range<usize>) -> Self {
        let width = rows.width();
        let mut all = Self {
            rows: rows.len(),
            nonzeros: vec![0; width],
            ones: vec![0; width],
            mean: vec![0.0; width],
            min: vec![f64::INFINITY; width],
            max: vec![f64::NEG_INFINITY; width],
        };
        vectorised(
            #[inline(always)]
            || match rows {
                Rows::F32(values) => all.add_dense(values, span.clone()),
                Rows::F64(values) => all.add_dense(values, span.clone()),
                Rows::Sparse(_) => {
                    for row in span.clone() {
                        rows.row(row).for_each(|feature, value| all.add_runs(feature, [&[value]]));
                    }
                }
            },
        );
        all
    }

    #[inline(always)]
    fn add_dense<T: Copy + Into<f64>>(&mut self, values: &Array2<T>, span: Range<usize>) {
        let (width, values) = (values.ncols(), values.as_slice().expect("row-major order"));
        let row = |at: usize| &values[at * width..][..width];
        let whole = span.end - span.len() % 4;
        for at in (span.start..whole).step_by(4) {
            self.add_runs(0, [row(at), row(at + 1), row(at + 2), row(at + 3)]);
        }
        for at in whole..span.end {
            self.add_runs(0, [row(at)]);
        }
    }

    /// The same features of several rows, which saves passes over the summaries.
    #[inline(always)]
    fn add_runs<T: Copy + Into<f64>, const ROWS: usize>(
        &mut self,
        first: usize,
        mut runs: [&[T]; ROWS],
    ) {
        let len = runs[0].len();
        let (nonzeros, ones) = (&mut self.nonzeros[first..][..len], &mut self.ones[first..][..len]);
        let (sums, min, max) = (
            &mut self.mean[first..][..len],
            &mut self.min[first..][..len],
            &mut self.max[first..][..len],
        );
        for run in &mut runs {
            *run = &run[..len];
        }
        for at in 0..len {
            let mut own = (nonzeros[at], ones[at], sums[at], min[at], max[at]);
            for run in runs {
                let value: f64 = run[at].into();
                own.0 += u32::from(value != 0.0);
                own.1 += u32::from(value == 1.0);
                own.2 += value;
                own.3 = if value < own.3 { value } else { own.3 };
                own.4 = if value > own.4 { value } else { own.4 };
            }
            (nonzeros[at], ones[at], sums[at], min[at], max[at]) = own;
        }
    }

    /// Each feature's population variance over `rows`, which must be the rows summarised.
    pub fn variances(&self, rows: &Rows) -> Vec<f64> {
        let mut squares = vec![0.0; self.mean.len()];
        // Zeros are added at the end, as sparse rows need.
        fn add<T: Copy + Into<f64>>(squares: &mut [f64], means: &[f64], values: &[T]) {
            for ((square, mean), &value) in squares.iter_mut().zip(means).zip(values) {
                *square += if value.into() == 0.0 { 0.0 } else { (value.into() - mean).powi(2) };
            }
        }
        for row in rows.iter() {
            match row {
                Row::F32(values) => add(&mut squares, &self.mean, values),
                Row::F64(values) => add(&mut squares, &self.mean, values),
                Row::Sparse(..) => {
                    row.for_each(|at, value| add(&mut squares[at..], &self.mean[at..], &[value]))
                }
            }
        }
        for ((square, mean), &nonzeros) in squares.iter_mut().zip(&self.mean).zip(&self.nonzeros) {
            let zeros = (self.rows - nonzeros as usize) as f64;
            *square = (*square + zeros * mean * mean) / self.rows.max(1) as f64;
        }
        squares
    }

    /// The share of a feature's values that are not zero.
    pub fn density(&self, feature: usize) -> f64 {
        f64::from(self.nonzeros[feature]) / self.rows.max(1) as f64
    }
}
