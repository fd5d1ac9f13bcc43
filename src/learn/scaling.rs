//! Choosing and fitting a scaler.

use std::borrow::Cow;

use svm::{Budget, Rows, Statistics};

use super::tails;
use crate::error::{Error, Result};

use crate::model::{Bend, Scale, Scaler, Schema};

/// Data at least this wide and at most this dense is scaled without centring, to stay sparse.
const WIDE: usize = 256;
const MOSTLY_ZERO: f64 = 0.1;
/// Number columns are fit as they are if no deviation is over this, or under the largest by more
/// than the second factor, and no mean is further from 0 than that factor times the largest.
const LARGEST_FIT_DEVIATION: f64 = 10.0;
const FIT_RATIO: f64 = 5.0;

/// The features of some rows, summarised.
pub struct Spread {
    statistics: Statistics,
    variances: Vec<f64>,
}

/// What scaling needs to know of the training.
pub struct Scaling<'a> {
    pub schema: &'a Schema,
    /// `None` is `auto`.
    pub asked: Option<Scale>,
    /// The targets of a linear regression, whose columns are not bent unless that helps.
    pub linear_targets: Option<&'a [f64]>,
    pub memory: &'a Budget,
}

impl Scaling<'_> {
    /// The scale that gives this result when asked for, and its scaler.
    pub fn fit(&self, rows: &Rows, spread: &Spread) -> Result<(Scale, Option<Scaler>)> {
        let (schema, numbers) = (self.schema, self.schema.number_features());
        let is_robust = matches!(self.asked, None | Some(Scale::Robust));
        let is_encoded_so = schema.used().any(|column| column.encoding.depends_on_scale());
        let may_skip = self.asked.is_none() && !is_encoded_so;
        if self.asked == Some(Scale::None) || may_skip && spread.is_within_one(&numbers) {
            return Ok((Scale::None, None));
        }
        let bends = if is_robust {
            tails::bends(rows, &spread.with_tails(&numbers), self.linear_targets)
        } else {
            Vec::new()
        };
        if may_skip && spread.is_fit(schema) && bends.iter().all(|bend| bend.clip.is_none()) {
            return Ok((Scale::None, None));
        }
        let _held = self.memory.reserve(if bends.is_empty() { 0 } else { 2 * rows.bytes() })?;
        let bent = (!bends.is_empty()).then(|| {
            Spread::of(&Scaler::bending(rows.width(), bends.clone()).apply(Cow::Borrowed(rows)))
        });
        let spread = bent.as_ref().unwrap_or(spread);

        let is_standard =
            may_skip && bends.is_empty() && !numbers.iter().any(|&at| spread.is_rare(at));
        let scale = self.asked.unwrap_or(if is_standard { Scale::Standard } else { Scale::Robust });
        Ok((scale, (!numbers.is_empty()).then(|| spread.scaler(scale, schema, bends)).transpose()?))
    }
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

    fn deviation(&self, feature: usize) -> f64 {
        self.variances[feature].sqrt()
    }

    fn density(&self, feature: usize) -> f64 {
        self.statistics.density(feature)
    }

    /// The root mean square of the values that are not 0.
    fn usual_size(&self, feature: usize) -> f64 {
        self.deviation(feature).hypot(self.statistics.mean[feature]) / self.density(feature).sqrt()
    }

    fn stays_sparse(&self, numbers: &[usize]) -> bool {
        numbers.len() >= WIDE
            && numbers.iter().map(|&at| self.density(at)).sum::<f64>()
                <= MOSTLY_ZERO * numbers.len() as f64
    }

    /// Dividing such a feature by its deviation would make the rarest the loudest. Its usual value
    /// becomes 1 instead, as that of a category is.
    fn is_rare(&self, feature: usize) -> bool {
        self.variances[feature] > 0.0 && self.density(feature) < 0.5
    }

    /// The features that reach far enough from their mean to have a heavy tail or wild cells.
    fn with_tails(&self, numbers: &[usize]) -> Vec<usize> {
        let (Statistics { mean, min, max, .. }, is_wide) =
            (&self.statistics, self.stays_sparse(numbers));
        let reaches_far = |&at: &usize| {
            (max[at] - mean[at]).max(mean[at] - min[at]) > tails::LEAST_REACH * self.deviation(at)
                && !(is_wide && self.is_rare(at))
        };
        numbers.iter().copied().filter(reaches_far).collect()
    }

    fn is_within_one(&self, numbers: &[usize]) -> bool {
        numbers.iter().all(|&at| self.statistics.min[at] >= -1.0 && self.statistics.max[at] <= 1.0)
    }

    /// Whether the number columns can be used as they are: textbook points, embeddings, word counts
    /// and scaled files can, and raw measurements cannot.
    pub fn is_fit(&self, schema: &Schema) -> bool {
        let numbers = schema.number_features();
        let largest = numbers.iter().map(|&at| self.deviation(at)).fold(0.0, f64::max);
        let is_wide = self.stays_sparse(&numbers);
        let is_alike = |&at: &usize| {
            let is_loud_enough = if is_wide || self.density(at) < MOSTLY_ZERO {
                self.usual_size(at) >= largest / LARGEST_FIT_DEVIATION
            } else {
                self.deviation(at) >= largest / FIT_RATIO
            };
            (self.variances[at] == 0.0 || is_loud_enough)
                && self.statistics.mean[at].abs() <= FIT_RATIO * largest
        };
        self.is_within_one(&numbers)
            || schema.has_only_numbers()
                && largest <= LARGEST_FIT_DEVIATION
                && numbers.iter().all(is_alike)
    }

    /// Only number features are scaled.
    fn scaler(&self, scale: Scale, schema: &Schema, bends: Vec<Bend>) -> Result<Scaler> {
        let (Statistics { mean, min, max, .. }, numbers) =
            (&self.statistics, schema.number_features());
        let stays_sparse = self.stays_sparse(&numbers);
        let (mut offsets, mut factors) = (vec![0.0; mean.len()], vec![1.0; mean.len()]);
        for &at in &numbers {
            let centre = if stays_sparse { 0.0 } else { mean[at] };
            let (offset, size) = match scale {
                _ if min[at] == max[at] => {
                    (offsets[at], factors[at]) = (mean[at], 0.0);
                    continue;
                }
                Scale::Minmax if stays_sparse => (0.0, max[at].max(-min[at])),
                Scale::Minmax => (min[at].midpoint(max[at]), max[at].midpoint(-min[at])),
                Scale::Robust if self.is_rare(at) => (centre, self.usual_size(at)),
                _ => (centre, self.deviation(at)),
            };
            if !(size.is_finite() && size.recip().is_finite()) {
                let name = schema.feature_namer()(at);
                let message = format!("the values of {name} are too large or too small to scale");
                return Err(Error::unusable("not_finite", message).column(name));
            }
            (offsets[at], factors[at]) = (offset, size.recip());
        }
        Ok(Scaler::new(offsets, factors, bends))
    }
}
