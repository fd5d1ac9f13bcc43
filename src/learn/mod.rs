//! Training, synchronously: from a table and options to a [`Model`].
//!
//! A [`Recipe`] is the options, checked. A [`Plan`] is a recipe checked against its table, so that
//! whatever can be refused is refused before any work. [`train`] carries a plan out.

mod advice;
mod columns;
mod dataset;
mod fold;
mod grid;
mod kinds;
mod names;
mod plan;
mod precomputed;
mod recipe;
mod scaling;
mod search;
mod tails;
mod targets;
mod validation;
mod weights;

use std::time::Instant;

use serde::Serialize;
use svm::Control;
use utoipa::ToSchema;

pub use plan::Plan;

pub use recipe::{Recipe, TRAINING};

use crate::error::Result;
use crate::model::{
    ColumnReport, Exhibits, KernelName, Label, Model, Params, Report, Sample, TargetTransform,
    Training, Warning,
};
use crate::progress::{Phase, Tracker};
use fold::{Fitted, Fold, Labels};

/// The most rows kept for plots, and the most features for which any are.
const SAMPLE_ROWS: usize = 500;
const WIDEST_SAMPLE: usize = 128;

/// What a training would make of a table.
#[derive(Serialize, ToSchema)]
pub struct TableDescription {
    /// Those that would be trained on.
    rows: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<Vec<Label>>,
    n_features: usize,
    /// Every column but the target. Rows of plain numbers have none.
    columns: Vec<ColumnReport>,
    warnings: Vec<Warning>,
}

pub fn describe(plan: &Plan, control: &Control) -> Result<TableDescription> {
    let whole = whole_fold(plan, control)?;
    Ok(TableDescription {
        rows: plan.data.rows.len(),
        classes: plan.data.targets.classes().map(<[_]>::to_vec),
        n_features: whole.pipeline.schema.width(),
        columns: whole.pipeline.schema.column_reports().unwrap_or_default(),
        warnings: [plan.data.warnings.clone(), advice::about_features(plan, &whole)].concat(),
    })
}

fn whole_fold<'a>(plan: &'a Plan, control: &Control) -> Result<Fold<'a>> {
    Fold::new(
        plan,
        &plan.data.rows,
        plan.recipe.scale,
        plan.kernels == [KernelName::Linear],
        control,
    )
}

pub fn train(plan: &Plan, control: &Control, tracker: &Tracker) -> Result<Model> {
    let started = Instant::now();
    tracker.update(|stage| {
        (stage.tol, stage.folds) = (Some(plan.recipe.tol), plan.folds.unwrap_or(1))
    });
    let mut whole = whole_fold(plan, control)?;
    let choice = search::choose(plan, &whole, control, tracker)?;
    if choice.point.kernel == KernelName::Linear && !whole.extrapolates {
        whole = Fold::new(plan, &plan.data.rows, Some(whole.scale), true, control)?;
    }

    tracker.enter(Phase::Training);
    let mut trainer = whole.trainer(&choice.point, 1, plan.probability, control)?;
    let Fitted { predictor, summary, tube } =
        whole.fit(&mut trainer, &choice.point, plan.probability, || {
            tracker.enter(Phase::Calibrating)
        })?;
    drop(trainer);

    let support_rows = &predictor.svm().support_rows;
    let mut warnings = [plan.data.warnings.clone(), advice::about_features(plan, &whole)].concat();
    warnings.extend(advice::after_training(plan, &whole, &choice, &predictor, control)?);
    let report = Report {
        params: Params {
            machine_type: plan.data.machine_type,
            candidate: choice.point.resolve(plan, &whole),
            scale: whole.scale,
            scale_target: plan.data.machine_type.regresses().then_some(plan.scale_target),
            target_transform: Some(plan.target_transform).filter(|&it| it != TargetTransform::None),
            contamination: plan.contamination,
            tol: Some(plan.recipe.tol),
            others: plan.echoed_options(),
        },
        classes: plan.data.targets.classes().map(<[_]>::to_vec),
        n_features: whole.pipeline.schema.width(),
        columns: whole.pipeline.schema.column_reports(),
        training: Training {
            rows: Some(plan.data.rows.len()),
            skipped_rows: Some(plan.data.skipped_rows).filter(|&skipped| skipped > 0),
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
            support_rows.iter().filter_map(|&row| plan.data.targets.as_number(row)).collect()
        }
        _ => Vec::new(),
    };
    let exhibits = Exhibits { support_targets, tube, sample: sample(plan, &whole) };
    Ok(Model { pipeline: whole.pipeline, predictor, report, exhibits })
}

fn sample(plan: &Plan, whole: &Fold<'_>) -> Option<Sample> {
    if whole.rows.width() > WIDEST_SAMPLE || plan.recipe.is_precomputed() {
        return None;
    }
    let places = whole.spread(SAMPLE_ROWS);
    let numbers: Vec<u32> = places.iter().map(|&at| plan.data.rows[at as usize]).collect();
    let targets = numbers.iter().filter_map(|&row| plan.data.targets.as_number(row)).collect();
    Some(Sample { rows: whole.rows.select(&places), numbers, targets })
}

/// Up to `count` places below `len`, evenly spread but out of step with any cycle in a file.
fn spread_out(len: usize, count: usize) -> Vec<u32> {
    let (count, mut random) = (count.min(len), fastrand::Rng::with_seed(0));
    (0..count).map(|at| random.usize(at * len / count..(at + 1) * len / count) as u32).collect()
}
