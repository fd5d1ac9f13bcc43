//! The training rows that a model keeps, to plot and to compare other rows with.

use std::borrow::Cow;

use svm::{Kernel, Rows, SparseRows};

use super::Model;

/// Some training rows, as the kernel sees them.
#[derive(Debug, Clone, PartialEq)]
pub struct Sample {
    pub rows: Rows,
    /// Each one's number in the training data.
    pub numbers: Vec<u32>,
    /// Each one's class or target; empty for one-class.
    pub targets: Vec<f64>,
}

impl Sample {
    const MOST_ROWS: usize = 500;
    const FEWEST_ROWS: usize = 64;
    const BYTES: usize = 512 << 10;

    /// How many of `rows` to keep.
    pub fn size_for(rows: &Rows) -> usize {
        (Self::BYTES * rows.len() / rows.bytes().max(1)).clamp(Self::FEWEST_ROWS, Self::MOST_ROWS)
    }

    /// The places of `count` rows whose mean is close to that of all. Each is the one that best
    /// makes up for those before it (Welling's herding).
    pub fn typical(&self, count: usize) -> Vec<usize> {
        let (len, mut mean) = (self.rows.len(), vec![0.0; self.rows.width()]);
        self.rows.iter().for_each(|row| row.for_each(|at, value| mean[at] += value / len as f64));
        let squares = |at: usize| {
            let mut sum = 0.0;
            self.rows.row(at).for_each(|_, value| sum += value * value);
            (at, sum)
        };
        let (mut left, mut wanted): (Vec<_>, _) =
            ((0..len).map(squares).collect(), vec![0.0; mean.len()]);
        let next = |_| {
            wanted.iter_mut().zip(&mean).for_each(|(wanted, mean)| *wanted += mean);
            let distance = |&(at, mut sum): &(usize, f64)| {
                self.rows.row(at).for_each(|feature, value| sum -= 2.0 * value * wanted[feature]);
                sum
            };
            let (nearest, _) =
                left.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
            let (at, _) = left.swap_remove(nearest);
            self.rows.row(at).for_each(|feature, value| wanted[feature] -= value);
            Some(at)
        };
        (0..count).map_while(next).collect()
    }
}

impl Model {
    /// A model that kept none, such as an import, has support vectors stand in, or else a row of zeros.
    pub fn sample(&self) -> Cow<'_, Sample> {
        let svm = self.predictor.svm();
        if let Some(sample) = self.exhibits.sample.as_ref().filter(|sample| !sample.rows.is_empty())
        {
            return Cow::Borrowed(sample);
        }
        if svm.kernel == Kernel::Precomputed || svm.support_rows.is_empty() {
            let mut zeros = SparseRows::new(self.pipeline.schema.width());
            zeros.end_row();
            return Cow::Owned(Sample {
                rows: Rows::Sparse(zeros),
                numbers: vec![u32::MAX],
                targets: Vec::new(),
            });
        }
        let (classes, count) = (svm.support_classes(), svm.support_rows.len());
        let places: Vec<u32> = (0..count as u32).step_by(count / Sample::MOST_ROWS + 1).collect();
        let target = |&at: &u32| {
            let class = classes.get(at as usize).map(|&class| class as f64);
            class.or(self.exhibits.support_targets.get(at as usize).copied())
        };
        Cow::Owned(Sample {
            rows: svm.support_vectors.select(&places),
            numbers: places.iter().map(|&at| svm.support_rows[at as usize]).collect(),
            targets: places.iter().filter_map(target).collect(),
        })
    }
}

/// Up to `count` places below `len`, evenly spread but out of step with any cycle in a file.
pub fn spread_out(len: usize, count: usize) -> Vec<u32> {
    let (count, mut random) = (count.min(len), fastrand::Rng::with_seed(0));
    (0..count).map(|at| random.usize(at * len / count..(at + 1) * len / count) as u32).collect()
}
