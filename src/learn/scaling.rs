//! Choosing and fitting a scaler.

use svm::{Rows, Statistics};

use crate::error::{Error, Result};
use crate::model::{Scale, Scaler, Schema};

/// Data at least this wide and at most this dense is scaled without centring, to stay sparse.
const WIDE: usize = 256;
const MOSTLY_ZERO: f64 = 0.1;

/// The features of some rows, summarised.
pub struct Spread {
    statistics: Statistics,
    variances: Vec<f64>,
}

impl Spread {
    pub fn of(rows: &Rows) -> Self {
        let statistics = Statistics::of(rows);
        Self { variances: statistics.variances(rows), statistics }
    }

    /// 1 / (features × the variance of all entries), or 1 if nothing varies.
    pub fn gamma_scale(&self) -> f64 {
        let means = &self.statistics.mean;
        let overall = means.iter().sum::<f64>() / means.len() as f64;
        let total: f64 = means
            .iter()
            .zip(&self.variances)
            .map(|(mean, variance)| variance + (mean - overall).powi(2))
            .sum();
        Some(1.0 / total).filter(|gamma| gamma.is_normal()).unwrap_or(1.0)
    }

    /// Whether the number columns can be used as they are: textbook points, embeddings and scaled
    /// files can, and raw measurements cannot.
    pub fn is_fit(&self, schema: &Schema) -> bool {
        let (statistics, is_number) = (&self.statistics, schema.number_features());
        let numbers = || (0..self.variances.len()).filter(|&at| is_number[at]);
        if numbers().all(|at| statistics.min[at] >= -1.0 && statistics.max[at] <= 1.0) {
            return true;
        }
        let largest = numbers().map(|at| self.variances[at].sqrt()).fold(0.0, f64::max);
        let is_alike = |at: usize| {
            (self.variances[at] == 0.0 || self.variances[at].sqrt() >= largest / 5.0)
                && statistics.mean[at].abs() <= 5.0 * largest
        };
        !schema.has_categories() && largest <= 10.0 && numbers().all(is_alike)
    }

    /// One-hot features are left as they are.
    pub fn scaler(&self, scale: Scale, schema: &Schema) -> Result<Scaler> {
        let (Statistics { mean, min, max, nonzeros, rows }, is_number) =
            (&self.statistics, schema.number_features());
        let counts = || {
            nonzeros
                .iter()
                .zip(&is_number)
                .filter(|&(_, &is_number)| is_number)
                .map(|(&count, _)| f64::from(count))
        };
        let stays_sparse = counts().count() >= WIDE
            && counts().sum::<f64>() <= MOSTLY_ZERO * (counts().count() * rows) as f64;
        let fit = |at: usize| {
            let (offset, size) = match scale {
                _ if !is_number[at] => (0.0, 1.0),
                _ if min[at] == max[at] => return Ok((mean[at], 0.0)),
                Scale::Minmax if stays_sparse => (0.0, max[at].max(-min[at])),
                Scale::Minmax => (min[at].midpoint(max[at]), max[at].midpoint(-min[at])),
                _ => (if stays_sparse { 0.0 } else { mean[at] }, self.variances[at].sqrt()),
            };
            if !(size.is_finite() && size.recip().is_finite()) {
                let name = &schema.feature_names()[at];
                return Err(Error::unusable(
                    "not_finite",
                    format!("the values of {name} are too large or too small to scale"),
                )
                .column(name));
            }
            Ok((offset, size.recip()))
        };
        let (offsets, factors) = (0..mean.len()).map(fit).collect::<Result<_>>()?;
        Ok(Scaler::new(offsets, factors))
    }
}
