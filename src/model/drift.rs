//! Whether some rows, and the answers for them, are still spread as in training.

use rayon::prelude::*;
use serde::Serialize;
use svm::Control;
use utoipa::ToSchema;

use super::histogram::{Comparison, predictions};
use super::profile::{Cells, is_summarised_whole};
use super::{Detail, Histogram, Model, Warning, spread_out};
use crate::error::{Error, Result};
use crate::input::Table;

/// More rows than this would not change a shift by a hundredth, so a sample stands for them.
const MOST_ROWS: usize = 20_000;
/// With enough rows any difference is beyond chance, but one under this is not worth acting on.
const LEAST_SHIFT: f64 = 0.1;
/// The most that chance may have of calling unchanged rows drifted, over all their columns.
const FALSE_ALARMS: f64 = 0.05;

#[derive(Serialize, ToSchema)]
pub struct Drift {
    rows: usize,
    /// Whether any column or the predictions have.
    drifted: bool,
    /// Largest shift first.
    columns: Vec<ColumnShift>,
    predictions: Shift,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<Warning>,
}

#[derive(Serialize, ToSchema)]
pub struct ColumnShift {
    column: String,
    #[serde(flatten)]
    shift: Shift,
}

#[derive(Serialize, ToSchema)]
pub struct Shift {
    /// The share of the rows that would have to change for them to be spread as in training,
    /// beyond what chance gives for so many rows.
    shift: f64,
    /// A larger shift counts as drift. It is 0.1, or more for few rows.
    limit: f64,
    drifted: bool,
}

impl Shift {
    /// By McDiarmid's inequality, chance gives an excess over t less often than exp(−2t²/smallness).
    fn new(Comparison { excess, smallness }: Comparison, comparisons: usize) -> Self {
        let by_chance = (smallness * (comparisons as f64 / FALSE_ALARMS).ln() / 2.0).sqrt();
        let limit = by_chance.clamp(LEAST_SHIFT, 1.0);
        Self { shift: excess, limit, drifted: excess > limit }
    }
}

impl Model {
    pub fn drift(&self, table: &mut Table, control: &Control) -> Result<Drift> {
        let Some(profile) = &self.profile else {
            let message = "this version keeps no summary of its training data to compare rows with, \
                since it came from a LIBSVM file or from widelane 0.1.0; train it again to give it one";
            return Err(Error::unusable("no_summary", message));
        };
        let (binding, findings) = self.read(table, false)?;
        let (schema, rows) = (&self.pipeline.schema, spread_out(binding.table.len(), MOST_ROWS));
        let _held = control.memory.reserve(rows.len() * 64 + profile.columns.len() * 128)?;
        let judge = |comparison| Shift::new(comparison, profile.columns.len() + 1);

        let (names, cells) = (schema.column_map(), Cells::all(schema, &binding));
        let of_column =
            |(at, (own, cells)): (usize, (&super::profile::ColumnProfile, Cells<'_>))| {
                let column = if is_summarised_whole(schema) { "x".into() } else { names.name(at) };
                ColumnShift { column, shift: judge(own.compare(cells, &rows)) }
            };
        let mut columns: Vec<_> =
            profile.columns.par_iter().zip(cells).enumerate().map(of_column).collect();
        columns.sort_by(|a, b| b.shift.shift.total_cmp(&a.shift.shift));

        let in_training = match &profile.answers {
            Some(out_of_fold) => out_of_fold.clone(),
            None => {
                let sample = &self.sample().rows;
                Histogram::of_answers(
                    &self.pipeline.in_own_units(self.predictor.predict(sample, control)?),
                )
            }
        };
        let answers =
            self.pipeline.answer(&self.predictor, &binding, &rows, Detail::Predictions, control)?;
        let predictions = judge(in_training.compare(predictions(&answers)));
        Ok(Drift {
            rows: binding.table.len(),
            drifted: predictions.drifted || columns.iter().any(|column| column.shift.drifted),
            columns,
            predictions,
            warnings: findings.warnings,
        })
    }
}
