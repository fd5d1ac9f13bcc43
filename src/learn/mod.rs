//! Training, synchronously: from a table and options to a [`Model`].
//!
//! A [`Recipe`] is the options, checked. A [`Plan`] is a recipe checked against its table, so that
//! whatever can be refused is refused before any work. [`train`] carries a plan out.

mod advice;
mod arrangement;
mod climb;
mod column_weights;
mod columns;
mod dataset;
mod fold;
mod grid;
mod kinds;
mod leaks;
mod names;
mod plan;
mod precomputed;
mod race;
mod recipe;
mod review;
mod scaling;
mod search;
mod tails;
mod targets;
mod threshold;
mod validation;
mod weights;

use std::time::Instant;

use serde::Serialize;
use svm::{Control, Threshold};
use utoipa::ToSchema;

pub use plan::Plan;

pub use recipe::{Recipe, TRAINING};

use crate::error::Result;
use crate::model::{
    ColumnReport, Exhibits, Label, Model, Params, Profile, Provenance, Report, Training, Warning,
    spread_out,
};
use crate::progress::{Phase, Tracker};
use fold::{Finish, Fitted, Fold, Labels};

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
        (&plan.points[0], &plan.data.column_weights),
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
    if choice.point != plan.points[0] {
        let scale = Some(whole.scale);
        drop(whole);
        whole = Fold::new(
            plan,
            &plan.data.rows,
            scale,
            (&choice.point, &choice.column_weights),
            control,
        )?;
    }
    let threshold = choice
        .validated
        .threshold
        .map(|chosen| Threshold { class: plan.positive, value: chosen.value });

    tracker.enter(Phase::Training);
    let mut trainer = whole.trainer(&choice.point, 1, plan.probability, control)?;
    let Fitted { predictor, summary, tube } = whole.fit(
        &mut trainer,
        &choice.point,
        Finish { tol: plan.recipe.tol, probability: plan.probability, threshold },
        || tracker.enter(Phase::Calibrating),
    )?;
    drop(trainer);

    let support_rows = &predictor.svm().support_rows;
    let mut warnings = [plan.data.warnings.clone(), advice::about_features(plan, &whole)].concat();
    warnings.extend(review::warnings(plan, &whole, &choice, &predictor, control)?);
    let mut others = plan.echoed_options();
    others.extend(choice.point.balanced.then(|| ("class_weight".into(), "balanced".into())));
    let report = Report {
        params: Params {
            machine_type: plan.data.machine_type,
            candidate: choice.point.resolve(plan, &whole),
            scale: whole.scale,
            scale_target: plan.data.machine_type.regresses().then_some(plan.scale_target),
            column_weights: choice.column_weights.by_name(&whole.pipeline.schema),
            positive: plan.recipe.positive.as_ref().map(|label| {
                match plan.data.targets.classes() {
                    Some(classes) => classes[plan.positive as usize].clone(),
                    None => Label::Text(label.clone()),
                }
            }),
            threshold: threshold.map(|threshold| threshold.value),
            contamination: plan.contamination,
            tol: Some(plan.recipe.tol),
            others,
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
        threshold: choice.validated.threshold,
        validation: choice.validated.validation,
        search: choice.trials,
        provenance: Provenance::default(),
        warnings,
    };
    let support_targets = match whole.labels {
        Labels::Values { .. } => {
            support_rows.iter().filter_map(|&row| plan.data.targets.as_number(row)).collect()
        }
        _ => Vec::new(),
    };
    let exhibits = Exhibits { support_targets, tube, sample: Some(whole.sample()) };
    let answers = choice.validated.answers;
    let profile = Some(if plan.recipe.is_precomputed() {
        Profile { answers, ..Profile::default() }
    } else {
        Profile::new(
            &whole.pipeline.schema,
            &whole.binding,
            &plan.data.rows,
            answers,
            &control.memory,
        )?
    });
    Ok(Model { pipeline: whole.pipeline, predictor, report, exhibits, profile })
}
