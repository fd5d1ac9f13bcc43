//! How a set of rows is centred and stored for the operator, decided from its values alone.

use super::Kernel;
use crate::rows::weighted_sum;
use crate::{Rows, Statistics};

/// Rows are stored sparsely when at most this share of their values is set.
const SPARSE_DENSITY: f64 = 0.3;
/// A feature this common costs less as a dense strip than as a list of postings.
const HEAD_DENSITY: f64 = 0.03;
/// With so few features, postings never repay their branches.
const ALL_IN_HEAD: usize = 384;
/// Past this γ‖x‖², expanding ‖x−z‖² into inner products loses too much even in `f64`.
const EXPANSION_LIMIT: f64 = 1e7;
const DEEP: usize = 48;
const WIDEST_FORCED_DENSE: usize = 4096;

pub const UNSEEN: u32 = u32::MAX;

/// Features are renumbered into slots: first the head, which panels hold densely, then the tail.
pub struct Layout {
    pub kernel: Kernel,
    pub head: usize,
    pub tail: usize,
    /// What is subtracted from the first slots.
    pub centre: Vec<f64>,
    /// Each feature's slot, or [`UNSEEN`]. `None` for dense rows, where the feature is the slot.
    pub slots: Option<Vec<u32>>,
    /// Whether the operator sums squared differences instead of products.
    pub by_differences: bool,
    /// Roughly what one kernel value costs, in CPU cycles.
    pub cycles_per_value: f64,
    /// Values stored per row, on average.
    pub row_length: f64,
}

impl Layout {
    /// `balanced` says that coefficients sum to zero, which lets a linear kernel be centred too.
    pub fn new(rows: &Rows, kernel: Kernel, balanced: bool) -> Self {
        let statistics = Statistics::of(rows);
        let may_centre = kernel.is_radial() || kernel == Kernel::Linear && balanced;
        let by_differences = rows.width() <= WIDEST_FORCED_DENSE
            && matches!(kernel, Kernel::Rbf { gamma } if gamma * reach(&statistics) > EXPANSION_LIMIT);
        if statistics.density() <= SPARSE_DENSITY && !by_differences {
            return Self::sparse(&statistics, kernel, may_centre);
        }
        let width = rows.width();
        Self {
            kernel,
            head: width,
            tail: 0,
            centre: if may_centre { statistics.mean } else { vec![0.0; width] },
            slots: None,
            by_differences,
            cycles_per_value: 0.7 + width as f64 / 14.0,
            row_length: width as f64,
        }
    }

    fn sparse(statistics: &Statistics, kernel: Kernel, may_centre: bool) -> Self {
        let density =
            |feature: usize| f64::from(statistics.nonzeros[feature]) / statistics.rows as f64;
        // Only a mostly set column can lie far from zero compared with its spread.
        let is_centred = |feature: usize| {
            let (min, max) = (statistics.min[feature], statistics.max[feature]);
            may_centre && density(feature) > 0.5 && statistics.mean[feature].abs() > max - min
        };
        let mut present: Vec<usize> = (0..statistics.mean.len())
            .filter(|&feature| statistics.nonzeros[feature] > 0)
            .collect();
        let all_in_head = present.len() <= ALL_IN_HEAD;
        let in_head = |feature: usize| all_in_head || density(feature) >= HEAD_DENSITY;
        present.sort_by_key(|&feature| (!is_centred(feature), !in_head(feature)));

        let mut slots = vec![UNSEEN; statistics.mean.len()];
        for (slot, &feature) in present.iter().enumerate() {
            slots[feature] = slot as u32;
        }
        let centred = present.iter().take_while(|&&feature| is_centred(feature));
        let (head, tail) = present.split_at(present.partition_point(|&feature| in_head(feature)));
        let total = |features: &[usize], power: i32| -> f64 {
            features.iter().map(|&feature| density(feature).powi(power)).sum()
        };
        Self {
            kernel,
            head: head.len(),
            tail: tail.len(),
            centre: centred.map(|&feature| statistics.mean[feature]).collect(),
            slots: Some(slots),
            by_differences: false,
            cycles_per_value: 0.7
                + total(head, 1) / 10.0
                + total(tail, 1) / 25.0
                + total(tail, 2) * 2.0,
            row_length: total(&present, 1),
        }
    }

    /// Whether rows are dense and long enough for GEMM to win.
    pub fn is_deep(&self) -> bool {
        self.slots.is_none() && !self.by_differences && self.head >= DEEP
    }

    pub fn keeps_columns(&self) -> bool {
        matches!(self.kernel, Kernel::Laplace { .. })
    }

    /// w·centre: what centring takes out of Σ coefficient × K(row, u) under the linear kernel.
    pub fn centring_shift(&self, rows: &Rows, terms: &[(u32, f64)]) -> f64 {
        if self.kernel != Kernel::Linear || self.centre.is_empty() {
            return 0.0;
        }
        let weights = weighted_sum(rows, terms, true);
        weights.iter().enumerate().map(|(feature, weight)| weight * self.centre_of(feature)).sum()
    }

    pub fn centre_of(&self, feature: usize) -> f64 {
        let slot = match &self.slots {
            Some(slots) => slots.get(feature).copied().unwrap_or(UNSEEN) as usize,
            None => feature,
        };
        self.centre.get(slot).copied().unwrap_or(0.0)
    }

    /// The size of `rows` rows as [`Samples`](super::Samples) of `T`.
    pub fn sample_bytes<T>(&self, rows: usize) -> usize {
        let per_value = size_of::<T>() * if self.slots.is_some() { 2 } else { 1 };
        rows * (24 + (self.row_length * per_value as f64) as usize)
    }

    /// The size of `rows` rows as [`Panels`](super::Panels) of `T`, at most.
    pub fn panel_bytes<T>(&self, rows: usize) -> usize {
        let postings = if self.tail > 0 { self.sample_bytes::<T>(rows) + self.tail * 8 } else { 0 };
        let kept = if self.keeps_columns() { self.sample_bytes::<T>(rows) } else { 0 };
        (rows + 64) * (self.head + 1) * size_of::<T>() + postings + kept
    }
}

/// An upper bound on the squared distance of a row from the mean.
fn reach(statistics: &Statistics) -> f64 {
    statistics.max.iter().zip(&statistics.min).map(|(max, min)| (max - min).powi(2)).sum()
}
