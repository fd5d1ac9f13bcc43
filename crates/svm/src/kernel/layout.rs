//! How a set of rows is centred and stored for the operator, decided from its values alone.

use std::ops::Range;

use super::panels::PANEL;
use super::{Kernel, quantised};
use crate::rows::weighted_sum;
use crate::{Precision, Rows, Statistics};

/// Rows are stored sparsely when at most this share of their values is set, a flag counting less.
const SPARSE_DENSITY: f64 = 0.3;
/// A feature this common costs less as a dense strip than as a list of postings. A flag's strip is
/// a quarter of the size, so it need be only a quarter as common.
const HEAD_DENSITY: f64 = 0.03;
const FLAGS_PER_NUMBER: f64 = 4.0;
/// With strips for so few features, postings never repay their branches.
const ALL_IN_HEAD: f64 = 384.0;
/// Fewer flags than this in a row do not repay turning bytes into numbers.
const FEWEST_FLAGS: f64 = 3.0;
/// Past this γ‖x‖², expanding ‖x−z‖² into inner products loses too much even in `f64`.
const EXPANSION_LIMIT: f64 = 1e7;
/// Differences need dense rows, which wider data would not fit in memory as.
const WIDEST_FORCED_DENSE: usize = 4096;
/// From so many dense features on, GEMM beats a plain loop, and `i16` repays its checks.
const DEEP: usize = 48;
const FEWEST_QUANTISED: usize = 32;

/// What a kernel value costs in CPU cycles, as measured with AVX2: once, and for each product.
mod cycles {
    pub const VALUE: f64 = 0.7;
    pub const DENSE: f64 = 1.0 / 14.0;
    pub const QUANTISED: f64 = 1.0 / 25.0;
    pub const HEAD: f64 = 1.0 / 10.0;
    pub const FLAG: f64 = 1.0 / 40.0;
    /// For each of a row's features in the tail, and for each that both rows have.
    pub const CURSOR: f64 = 1.0 / 25.0;
    pub const POSTING: f64 = 2.0;
}

pub const UNSEEN: u32 = u32::MAX;

/// Features are renumbered into slots: the head, which panels hold densely; the flags, which are 0
/// or 1 and held as bytes; and the tail, held as postings.
pub struct Layout {
    pub kernel: Kernel,
    pub head: usize,
    pub flags: Range<usize>,
    pub tail: Range<usize>,
    /// What is subtracted from the first slots.
    pub centre: Vec<f64>,
    /// Each feature's slot, or [`UNSEEN`]. `None` for dense rows, where the feature is the slot.
    pub slots: Option<Vec<u32>>,
    /// Whether the operator sums squared differences instead of products.
    pub by_differences: bool,
    /// Values stored per row, on average.
    pub row_len: f64,
    /// What the products of one kernel value cost in `f32`.
    product_cycles: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    CentredHead,
    Head,
    Flags,
    Tail,
}

impl Layout {
    /// `balanced` says that coefficients sum to zero, which lets a linear kernel be centred too.
    pub fn new(rows: &Rows, kernel: Kernel, balanced: bool) -> Self {
        let (statistics, width) = (Statistics::of(rows), rows.width());
        let may_centre = kernel.is_radial() || kernel == Kernel::Linear && balanced;
        let by_differences = width <= WIDEST_FORCED_DENSE
            && matches!(kernel, Kernel::Rbf { gamma } if gamma * reach(&statistics) > EXPANSION_LIMIT);
        let is_binary = |feature: usize| statistics.ones[feature] == statistics.nonzeros[feature];
        let total = |of: &dyn Fn(usize) -> f64| {
            (0..width).map(|at| of(at) * statistics.density(at)).sum::<f64>()
        };
        // The linear kernel works on w, where a flag costs what any feature does.
        let has_flags =
            kernel != Kernel::Linear && total(&|at| is_binary(at).into()) >= FEWEST_FLAGS;
        let is_flag = |feature: usize| has_flags && is_binary(feature);
        let weight = |feature: usize| if is_flag(feature) { FLAGS_PER_NUMBER.recip() } else { 1.0 };
        if total(&weight) <= SPARSE_DENSITY * width as f64 && !by_differences {
            let present = (0..width).filter(|&feature| statistics.nonzeros[feature] > 0);
            let has_tail = present.clone().map(weight).sum::<f64>() > ALL_IN_HEAD;
            let section = |feature: usize| {
                let (density, spread) = (
                    statistics.density(feature),
                    statistics.max[feature] - statistics.min[feature],
                );
                if has_tail && density < HEAD_DENSITY * weight(feature) {
                    Section::Tail
                } else if is_flag(feature) {
                    Section::Flags
                // Only a mostly set column can lie far from zero compared with its spread.
                } else if may_centre && density > 0.5 && statistics.mean[feature].abs() > spread {
                    Section::CentredHead
                } else {
                    Section::Head
                }
            };
            return Self::sparse(
                &statistics,
                kernel,
                present.map(|at| (section(at), at)).collect(),
            );
        }
        Self {
            kernel,
            head: width,
            flags: width..width,
            tail: width..width,
            centre: if may_centre { statistics.mean } else { vec![0.0; width] },
            slots: None,
            by_differences,
            row_len: width as f64,
            product_cycles: width as f64 * cycles::DENSE,
        }
    }

    fn sparse(statistics: &Statistics, kernel: Kernel, mut present: Vec<(Section, usize)>) -> Self {
        present.sort_by_key(|&(section, _)| section);
        let mut slots = vec![UNSEEN; statistics.mean.len()];
        (0..).zip(&present).for_each(|(slot, &(_, feature))| slots[feature] = slot);
        let start = |section| present.partition_point(|&(other, _)| other < section);
        let product_cycles = |&(section, feature): &(Section, usize)| {
            let density = statistics.density(feature);
            density
                * match section {
                    Section::CentredHead | Section::Head => cycles::HEAD,
                    Section::Flags => cycles::FLAG,
                    Section::Tail => cycles::CURSOR + density * cycles::POSTING,
                }
        };
        let centred = &present[..start(Section::Head)];
        Self {
            kernel,
            head: start(Section::Flags),
            flags: start(Section::Flags)..start(Section::Tail),
            tail: start(Section::Tail)..present.len(),
            centre: centred.iter().map(|&(_, feature)| statistics.mean[feature]).collect(),
            slots: Some(slots),
            by_differences: false,
            row_len: present.iter().map(|&(_, feature)| statistics.density(feature)).sum(),
            product_cycles: present.iter().map(product_cycles).sum(),
        }
    }

    /// Whether its rows can be held in a precision at all.
    pub fn allows(&self, precision: Precision) -> bool {
        match precision {
            Precision::I16 => {
                self.slots.is_none() && self.kernel != Kernel::Linear && !self.by_differences
            }
            Precision::F32 => !self.by_differences,
            Precision::F64 => true,
        }
    }

    /// The precision in which its kernel values are quickest.
    pub fn quickest(&self) -> Precision {
        let quantises = self.head >= FEWEST_QUANTISED && quantised::is_accelerated();
        if quantises { Precision::I16 } else { Precision::F32 }
    }

    /// Roughly what one kernel value costs.
    pub fn cycles_per_value(&self, precision: Precision) -> f64 {
        match precision {
            Precision::I16 => cycles::VALUE + self.head as f64 * cycles::QUANTISED,
            Precision::F32 => cycles::VALUE + self.product_cycles,
            Precision::F64 => 2.0 * (cycles::VALUE + self.product_cycles),
        }
    }

    pub fn slot_count(&self) -> usize {
        self.tail.end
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

    /// The size of `rows` rows as [`Samples`](super::Samples).
    pub fn sample_bytes(&self, precision: Precision, rows: usize) -> usize {
        let per_value = value_bytes(precision) * if self.slots.is_some() { 2 } else { 1 };
        rows * (48 + (self.row_len * per_value as f64) as usize)
    }

    /// The size of `rows` rows as [`Panels`](super::Panels), at most.
    pub fn panel_bytes(&self, precision: Precision, rows: usize) -> usize {
        let samples = self.sample_bytes(precision, rows);
        let postings = if self.tail.is_empty() { 0 } else { samples + self.tail.len() * 8 };
        let kept = if self.keeps_columns() { samples } else { 0 };
        (rows + PANEL) * ((self.head + 4) * value_bytes(precision) + self.flags.len())
            + postings
            + kept
    }
}

fn value_bytes(precision: Precision) -> usize {
    match precision {
        Precision::I16 => 2,
        Precision::F32 => 4,
        Precision::F64 => 8,
    }
}

/// An upper bound on the squared distance of a row from the mean.
fn reach(statistics: &Statistics) -> f64 {
    statistics.max.iter().zip(&statistics.min).map(|(max, min)| (max - min).powi(2)).sum()
}
