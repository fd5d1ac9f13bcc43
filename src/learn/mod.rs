//! Training, synchronously: from a table and options to a [`Model`].
//!
//! A [`Recipe`] is the options, checked. A [`Plan`] is a recipe checked against its table, so that
//! whatever can be refused is refused before any work. [`train`] carries a plan out.

mod advice;
mod census;
mod columns;
mod fold;
mod grid;
mod plan;
mod recipe;
mod scaling;
mod search;
mod targets;
mod validation;

use std::time::Instant;

use svm::Control;

pub use plan::Plan;

pub use recipe::{Recipe, TRAINING};

use crate::error::Result;
use crate::model::{Exhibits, Model, Params, Report, Sample, Training};
use crate::progress::{Phase, Tracker};
use fold::{Fitted, Fold, Labels};

/// The most rows kept for plots, and the most features for which any are.
const SAMPLE_ROWS: usize = 500;
const WIDEST_SAMPLE: usize = 128;

pub fn train(plan: &Plan, control: &Control, tracker: &Tracker) -> Result<Model> {
    let started = Instant::now();
    tracker.update(|stage| {
        (stage.tol, stage.folds) = (Some(plan.recipe.tol), plan.folds.unwrap_or(1))
    });
    let whole = Fold::whole(plan, control)?;
    let choice = search::choose(plan, &whole, control, tracker)?;

    tracker.enter(Phase::Training);
    let mut trainer = whole.trainer(&choice.point, 1, plan.probability, control)?;
    let Fitted { predictor, summary, tube } =
        whole.fit(&mut trainer, &choice.point, plan.probability, || {
            tracker.enter(Phase::Calibrating)
        })?;
    drop(trainer);

    let support_rows = &predictor.svm().support_rows;
    let mut warnings = plan.warnings.clone();
    warnings.extend(advice::after_training(plan, &whole, &choice, &predictor, control)?);
    let report = Report {
        params: Params {
            machine_type: plan.machine_type,
            candidate: choice.point.resolve(plan, &whole),
            scale: whole.scale,
            scale_target: plan.machine_type.regresses().then_some(plan.scale_target),
            tol: Some(plan.recipe.tol),
            others: plan.echoed_options(),
        },
        classes: plan.targets.classes().map(<[_]>::to_vec),
        n_features: plan.schema.width,
        columns: plan.schema.column_reports(),
        training: Training {
            rows: Some(plan.rows.len()),
            skipped_rows: Some(plan.skipped_rows).filter(|&skipped| skipped > 0),
            support_vectors: support_rows.len(),
            iterations: Some(summary.iterations),
            objective: Some(summary.objective),
            gap: Some(summary.gap),
            seconds: Some(started.elapsed().as_secs_f64()),
        },
        validation: choice.validation,
        search: choice.trials,
        warnings,
    };
    let support_targets = match whole.labels {
        Labels::Values { .. } => {
            support_rows.iter().filter_map(|&row| plan.targets.as_number(row)).collect()
        }
        _ => Vec::new(),
    };
    let exhibits = Exhibits { support_targets, tube, sample: sample(plan, &whole) };
    Ok(Model { pipeline: whole.pipeline, predictor, report, exhibits })
}

fn sample(plan: &Plan, whole: &Fold<'_>) -> Option<Sample> {
    if plan.schema.width > WIDEST_SAMPLE || plan.is_precomputed() {
        return None;
    }
    let places = whole.spread(SAMPLE_ROWS);
    let numbers: Vec<u32> = places.iter().map(|&at| plan.rows[at as usize]).collect();
    let targets = numbers.iter().filter_map(|&row| plan.targets.as_number(row)).collect();
    Some(Sample { rows: whole.rows.select(&places), numbers, targets })
}
