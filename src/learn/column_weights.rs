//! How much each column counts: as the caller gave it, or as a fitted machine shows it.
//!
//! Learning follows Radhakrishnan et al.'s recursive feature machines, with one weight a column: a
//! column counts for more the steeper the machine is along it.

use serde_json::{Map, Value};
use svm::{Control, Predictor};

use super::Recipe;
use super::fold::Fold;
use crate::error::{Error, Result};
use crate::input::{Data, Table};
use crate::model::{Mixer, Probe, Schema, Sensitivity};

/// With more columns than this, learning their weights costs more than it gains.
pub const MOST_LEARNT: usize = 300;
/// No column falls under this share of the largest weight, so that a later round can bring it back.
const LEAST_SHARE: f64 = 0.01;

/// Used columns by their number from 0, each with its factor. The others have 1.
#[derive(Clone, Default)]
pub struct ColumnWeights(pub Vec<(usize, f64)>);

/// The place in the table, which still has its target, of each column that was given a weight.
pub fn find(table: &Table, recipe: &Recipe) -> Result<Vec<(usize, f64)>> {
    let target = recipe.target.as_deref().and_then(|target| table.find("target", target).ok());
    // A matrix's features are known by the names that answers give them.
    let by_feature = |reference: &str| {
        let feature = reference.strip_prefix('x')?.parse::<usize>().ok()?.checked_sub(1)?;
        let at =
            feature.saturating_add(usize::from(target.is_some_and(|target| target <= feature)));
        (matches!(table.data, Data::Matrix(_)) && at < table.width()).then_some(at)
    };
    let mut found = Vec::new();
    for (reference, weight) in recipe.column_weights.iter().flatten() {
        let at =
            by_feature(reference).map_or_else(|| table.find("column_weights", reference), Ok)?;
        if target == Some(at) {
            return Err(Error::option("column_weights", "cannot weigh the target"));
        }
        found.push((at - usize::from(target.is_some_and(|target| target < at)), *weight));
    }
    found.reverse();
    found.sort_by_key(|&(at, _)| at);
    found.dedup_by_key(|&mut (at, _)| at);
    Ok(found)
}

impl ColumnWeights {
    /// Weights to follow these, with which `predictor` was fitted on `fold`. Each is its column's
    /// slope to a `power`, and together they keep the total variance.
    pub fn next(
        &self,
        fold: &Fold<'_>,
        predictor: &Predictor,
        power: f64,
        control: &Control,
    ) -> Result<Self> {
        let mixer = Mixer::new(predictor.svm(), &fold.pipeline.schema, control)?;
        let sensitivities = mixer.sensitivities(&fold.sample(), Probe::Slope, control)?;
        let mut spreads: Vec<f64> = sensitivities.iter().map(|own| own.spread).collect();
        self.0.iter().for_each(|&(column, weight)| spreads[column] /= weight * weight);
        let steepness = |(own, spread): (&Sensitivity, &f64)| {
            Some((own.change / spread).powf(power / 2.0)).filter(|weight| weight.is_finite())
        };
        let weights: Vec<Option<f64>> = sensitivities.iter().zip(&spreads).map(steepness).collect();
        let least = LEAST_SHARE * weights.iter().flatten().copied().fold(0.0, f64::max);
        let weights: Vec<f64> =
            weights.into_iter().map(|weight| weight.unwrap_or(0.0).max(least)).collect();
        let weighted: f64 =
            weights.iter().zip(&spreads).map(|(weight, spread)| weight * weight * spread).sum();
        let factor = (spreads.iter().sum::<f64>() / weighted).sqrt();
        Ok(if factor.is_normal() {
            Self(weights.into_iter().map(|weight| weight * factor).enumerate().collect())
        } else {
            self.clone()
        })
    }

    /// The root mean square of several folds' learnt weights, in three digits.
    pub fn mean(folds: &[Self]) -> Self {
        let columns = folds.iter().map(|fold| fold.0.len()).max().unwrap_or(0);
        let mean = |column: usize| {
            let squares = folds
                .iter()
                .map(|fold| fold.0.get(column).map_or(1.0, |(_, weight)| weight * weight));
            let mean = (squares.sum::<f64>() / folds.len() as f64).sqrt();
            (column, format!("{mean:.2e}").parse().unwrap_or(mean))
        };
        Self((0..columns).map(mean).collect())
    }

    pub fn by_name(&self, schema: &Schema) -> Map<String, Value> {
        let columns = schema.column_map();
        self.0.iter().map(|&(column, weight)| (columns.name(column), weight.into())).collect()
    }
}
