//! The one policy on precision, for training and for prediction.
//!
//! Work starts in the cheapest [`Precision`] that suits the rows. The error that this leaves in a
//! sum Σ coefficient × K is [estimated](estimate) and, unless that is negligible, measured against
//! `f64` on a few [probes]. Where it is too large, the sums near a decision are taken again in a
//! finer precision, and if that is not enough, so is the whole.

use crate::Kernel;

/// An estimated error up to this share of what is allowed is not worth measuring.
pub(crate) const NEGLIGIBLE: f64 = 0.05;
/// Errors add as in a random walk, and the largest of thousands of sums is this many deviations out.
const PEAK_OVER_TYPICAL: f64 = 3.0;
/// The largest error among a few thousand sums can be this many times the largest among the probes,
/// or the second number times their root mean square.
const PEAK_OVER_PROBES: (f64, f64) = (1.5, 4.0);
/// No sum is taken to be off by more than this many times the [assessed](assess) error.
pub(crate) const SAFETY: f64 = 5.0;
/// So many probes are spread evenly, and a third as many are the most exposed in each of two ways.
pub(crate) const PROBES: usize = 24;
/// The deviation of the difference of two roundings to a grid, in its steps: √(2/12).
const ROUNDING_DEVIATION: f64 = 0.41;

/// What the products of two rows are taken in, from the cheapest. Sums are always `f64`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Precision {
    /// For dense rows. Each is rounded to a grid of its own, and the rest is as in `f32`.
    I16,
    F32,
    F64,
}

/// How much a row's kernel values stand to lose.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Exposure {
    /// The size of the terms that a value is rounded against.
    rounding: f64,
    /// The error from the row's own grid.
    grid: f64,
}

impl Precision {
    pub const ALL: [Self; 3] = [Self::I16, Self::F32, Self::F64];

    pub(crate) fn finer(self) -> Option<Self> {
        Self::ALL.into_iter().find(|&other| other > self)
    }

    /// The typical error of a row's kernel values.
    pub(crate) fn error(self, Exposure { rounding, grid }: Exposure) -> f64 {
        let roundoff = if self == Self::F64 { f64::EPSILON } else { f32::EPSILON.into() } / 2.0;
        roundoff * rounding + if self == Self::I16 { grid } else { 0.0 }
    }
}

impl Exposure {
    /// `step` is that of the row's grid, or 0.
    pub fn new(kernel: Kernel, squared_norm: f64, step: f64) -> Self {
        Self {
            rounding: kernel.rounding_scale(squared_norm),
            grid: ROUNDING_DEVIATION * step * kernel.steepness(squared_norm),
        }
    }

    pub fn is_finite(self) -> bool {
        self.rounding.is_finite()
    }
}

/// The largest error of a sum, from each term's coefficient and error, and the largest error of the
/// rows that it is taken for. Under a polynomial a long row's can be far worse than the terms' own.
pub(crate) fn estimate(terms: impl Iterator<Item = (f64, f64)>, largest: f64) -> f64 {
    let squares: f64 = terms.map(|(coefficient, error)| (coefficient * error.sqrt()).powi(2)).sum();
    PEAK_OVER_TYPICAL * squares.sqrt() * largest.sqrt()
}

/// The error to allow for: the `estimate`, or if that matters beside `allowed`, what follows from
/// the errors that `measure` finds on the probes.
pub(crate) fn assess<Errors: Iterator<Item = f64>, E>(
    estimate: f64,
    allowed: f64,
    measure: impl FnOnce() -> Result<Errors, E>,
) -> Result<f64, E> {
    if estimate <= NEGLIGIBLE * allowed {
        return Ok(estimate);
    }
    let size = |error: f64| if error.is_nan() { f64::INFINITY } else { error.abs() };
    let sizes: Vec<f64> = measure()?.map(size).collect();
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    let typical = (sizes.iter().map(|size| size * size).sum::<f64>() / sizes.len() as f64).sqrt();
    Ok((PEAK_OVER_PROBES.0 * largest).max(PEAK_OVER_PROBES.1 * typical))
}

/// The places, among `terms` of coefficient and error, of about `count` rows to measure on.
pub(crate) fn probes(terms: &[(f64, f64)], count: usize) -> Vec<usize> {
    let mut places: Vec<usize> = (0..terms.len()).collect();
    let mut probes: Vec<usize> = (0..terms.len()).step_by(terms.len() / count + 1).collect();
    let exposed = count.div_ceil(3);
    // A long row is rounded most against the others, and one with a large coefficient against itself.
    for power in [0, 1] {
        let exposure = |&at: &usize| terms[at].1 * terms[at].0.abs().powi(power);
        if places.len() > exposed {
            places.select_nth_unstable_by(exposed, |a, b| exposure(b).total_cmp(&exposure(a)));
        }
        probes.extend(places.iter().take(exposed));
    }
    probes.sort_unstable();
    probes.dedup();
    probes
}
