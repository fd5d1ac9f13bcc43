//! Kernel functions, and the operator that evaluates them a tile at a time.
//!
//! A [`Layout`] decides, from the values alone, how rows are centred and stored, and turns them
//! into [`Samples`] in some [precision](crate::Precision). One side of a product is packed into [`Panels`]; the other
//! streams past it, and the [`Operator`] hands out tiles of kernel values while they are still in
//! cache. A [`Gram`] is the solver's view of all that, and a [`Block`] keeps the lines that it works on.

mod activation;
mod block;
mod cache;
mod dataset;
mod distance;
mod extended;
mod flags;
mod gram;
mod layout;
mod matrix;
mod operator;
mod panels;
mod product;
mod quantised;
mod samples;
pub(crate) mod simd;
#[cfg(test)]
mod tests;
mod weights;

use serde::{Deserialize, Serialize};

pub(crate) use activation::activate;
pub(crate) use block::Block;
pub(crate) use dataset::{Dataset, GramWork};
pub(crate) use gram::{Change, Gram};
pub(crate) use layout::Layout;
pub(crate) use operator::Operator;
pub(crate) use panels::Panels;
pub(crate) use samples::Samples;
pub(crate) use weights::{Weights, cancelling_order};

/// `f32` keeps no digit of an exponential whose argument is rounded against more than this.
const LARGEST_F32_EXPONENT_SCALE: f64 = 2e4;
/// Kernel values, and squared norms within the square of this, leave `f32` room for sums of them.
const F32_RANGE: f64 = 1e12;

/// A kernel function, with LIBSVM's parameters.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Kernel {
    /// x·z
    Linear,
    /// (γ x·z + coef0)^degree
    Poly { gamma: f64, coef0: f64, degree: u32 },
    /// exp(−γ‖x−z‖²)
    Rbf { gamma: f64 },
    /// exp(−γ‖x−z‖), which LIBSVM lacks.
    Laplace { gamma: f64 },
    /// tanh(γ x·z + coef0)
    Sigmoid { gamma: f64, coef0: f64 },
    /// A row holds its kernel values against every training row.
    Precomputed,
}

impl Kernel {
    /// Whether it depends on the distance between rows alone.
    pub(crate) fn is_radial(self) -> bool {
        matches!(self, Self::Rbf { .. } | Self::Laplace { .. })
    }

    /// K(x, x) for a row of this squared norm.
    fn on_diagonal(self, squared_norm: f64) -> f64 {
        match self {
            Self::Linear | Self::Precomputed => squared_norm,
            Self::Poly { gamma, coef0, degree } => {
                (gamma * squared_norm + coef0).powi(degree as i32)
            }
            Self::Rbf { .. } | Self::Laplace { .. } => 1.0,
            Self::Sigmoid { gamma, coef0 } => (gamma * squared_norm + coef0).tanh(),
        }
    }

    /// The most that a value changes as a row of this squared norm moves by 1.
    pub(crate) fn steepness(self, squared_norm: f64) -> f64 {
        let length = squared_norm.sqrt();
        match self {
            Self::Linear | Self::Precomputed => length,
            Self::Poly { gamma, coef0, degree } => {
                let base = gamma * squared_norm + coef0.abs();
                f64::from(degree) * base.powi(degree as i32 - 1) * gamma * length
            }
            Self::Rbf { gamma } => (2.0 * gamma / std::f64::consts::E).sqrt(),
            Self::Laplace { gamma } => gamma,
            Self::Sigmoid { gamma, .. } => gamma * length,
        }
    }

    /// The size of the terms that one value is rounded against, for rows of this squared norm.
    pub(crate) fn rounding_scale(self, squared_norm: f64) -> f64 {
        match self {
            Self::Linear | Self::Precomputed => squared_norm,
            Self::Poly { gamma, coef0, degree } => {
                f64::from(degree) * (gamma * squared_norm + coef0.abs()).powf(degree.into())
            }
            Self::Rbf { gamma } => 1.0 + 2.0 * gamma * squared_norm,
            Self::Laplace { gamma } => 1.0 + distance::ERROR_GROWTH * gamma * squared_norm.sqrt(),
            Self::Sigmoid { gamma, coef0 } => 2.0 + gamma * squared_norm + coef0.abs(),
        }
    }

    /// Whether `f32` has the range, and for RBF the digits, for rows up to this squared norm.
    pub(crate) fn suits_f32(self, largest_squared_norm: f64) -> bool {
        let ceiling = match self {
            Self::Rbf { .. } | Self::Laplace { .. } | Self::Sigmoid { .. } => {
                LARGEST_F32_EXPONENT_SCALE
            }
            _ => F32_RANGE,
        };
        (F32_RANGE.recip()..F32_RANGE.powi(2)).contains(&largest_squared_norm)
            && (F32_RANGE.recip()..ceiling).contains(&self.rounding_scale(largest_squared_norm))
    }
}
