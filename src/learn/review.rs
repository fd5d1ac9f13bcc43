//! Warnings that catch a useless model, each naming what to try.

use svm::{Control, Predictor};

use super::fold::{Fold, Labels};
use super::search::Choice;
use super::{Plan, spread_out};
use crate::error::{Result, listed, quoted};
use crate::model::{Detail, MachineType, Metrics, Validation, Warning, WarningCode};

/// With fewer rows than this, it is normal for all to be support vectors.
const ENOUGH_ROWS: usize = 30;
/// A class is a minority if the commonest has this many times its rows, and is judged if it has so many.
const MINORITY_RATIO: f64 = 1.5;
const FEWEST_JUDGED: usize = 5;
/// Without folds, recall is that of so many training rows of each of the rarest few classes.
const ROWS_TRIED: usize = 100;
const CLASSES_TRIED: usize = 3;

pub fn warnings(
    plan: &Plan,
    whole: &Fold<'_>,
    choice: &Choice,
    predictor: &Predictor,
    control: &Control,
) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    if let Some(class) = only_prediction(plan, whole, predictor, control)? {
        let message = format!(
            "the model predicts {} for every training row tried; try a larger `c`, `class_weight=balanced` or `search=auto`",
            quoted(&class)
        );
        warnings.push(Warning::new(WarningCode::PredictsOneClass, message));
    }
    warnings.extend(
        choice
            .validated
            .validation
            .as_ref()
            .and_then(|validation| against_baseline(plan, validation)),
    );
    warnings.extend(low_recall(plan, whole, choice, predictor, control)?);
    let (rows, support_vectors) = (plan.data.rows.len(), predictor.svm().support_rows.len());
    // With more features than rows, as text has, nearly every row is needed.
    if !plan.recipe.auto_search
        && rows >= ENOUGH_ROWS.max(whole.rows.width())
        && 10 * support_vectors > 9 * rows
        && !(plan.data.machine_type.has_nu() && choice.point.nu > 0.8)
    {
        let remedy = if plan.data.machine_type == MachineType::EpsilonSvr {
            "a larger `epsilon`"
        } else if choice.point.kernel.has_gamma() {
            "a smaller `gamma`"
        } else {
            "a larger `c`"
        };
        let message = format!(
            "{support_vectors} of {rows} rows are support vectors, so the model may have memorised them or found no pattern; try {remedy}, or `search=auto`"
        );
        warnings.push(Warning::new(WarningCode::MostlySupportVectors, message));
    }
    Ok(warnings)
}

/// The class that a classifier gives to everything, if it does. Most show a second within a few rows.
fn only_prediction(
    plan: &Plan,
    whole: &Fold<'_>,
    predictor: &Predictor,
    control: &Control,
) -> Result<Option<String>> {
    let (Labels::Classes { labels, .. }, Some(classes)) =
        (&whole.labels, plan.data.targets.classes())
    else {
        return Ok(None);
    };
    let predict = |rows: &[u32]| {
        Ok::<_, crate::error::Error>(
            whole
                .pipeline
                .answer(predictor, &whole.binding, rows, Detail::Predictions, control)?
                .classes,
        )
    };
    let first = predict(&plan.data.rows[..1])?[0];
    let others: Vec<u32> = plan
        .data
        .rows
        .iter()
        .zip(labels)
        .filter(|&(_, &label)| label != first)
        .map(|(&row, _)| row)
        .collect();
    for count in [8, 2000] {
        let rows: Vec<u32> = others.iter().copied().step_by(others.len().div_ceil(count)).collect();
        if predict(&rows)?.iter().any(|&class| class != first) {
            return Ok(None);
        }
    }
    Ok(Some(classes[first as usize].to_string()))
}

fn against_baseline(plan: &Plan, validation: &Validation) -> Option<Warning> {
    let (metric, data) = (plan.metric, &plan.data);
    let (score, baseline) = (validation.metrics.get(metric)?, validation.baseline?);
    // Class weights and thresholds give accuracy away on purpose.
    let is_behind = metric.loss(score) >= metric.loss(baseline)
        && plan.threshold.is_none()
        && data.class_weights.is_empty();
    let advice = if validation.is_at_chance() {
        if plan.recipe.auto_search {
            "the columns seem to say nothing about the target"
        } else {
            "try `search=auto`, and check that the targets belong to their rows"
        }
    } else if !is_behind {
        return None;
    } else if validation.metrics.of_positive().is_some() {
        "it does put the rows in order, so try `min_recall` or `metric=f1`"
    } else {
        "try `class_weight=balanced` or `search=auto`"
    };
    let always = if metric.is_for_regression() { "the mean" } else { "the commonest class" };
    let message = format!(
        "out of fold the model's `{metric}` is {score:.3}, which is no better than the {baseline:.3} of always answering {always}, beyond luck; {advice}"
    );
    Some(Warning::new(WarningCode::NoBetterThanBaseline, message))
}

/// Without folds it goes by training rows, which the model finds more easily than new ones.
fn low_recall(
    plan: &Plan,
    whole: &Fold<'_>,
    choice: &Choice,
    predictor: &Predictor,
    control: &Control,
) -> Result<Option<Warning>> {
    let (data, Some(classes)) = (&plan.data, plan.data.targets.classes()) else { return Ok(None) };
    let mut members = vec![Vec::new(); classes.len()];
    data.rows.iter().for_each(|&row| members[data.targets.class(row) as usize].push(row));
    let most = members.iter().map(Vec::len).max().unwrap_or(0) as f64;
    let is_minority = |&class: &usize| {
        members[class].len() >= FEWEST_JUDGED
            && MINORITY_RATIO * members[class].len() as f64 <= most
    };
    let mut minorities: Vec<usize> = (0..classes.len()).filter(is_minority).collect();
    minorities.sort_by_key(|&class| members[class].len());
    let mut missed = Vec::new();
    for (turn, class) in minorities.into_iter().enumerate() {
        let recall =
            match choice.validated.validation.as_ref().map(|validation| &validation.metrics) {
                Some(Metrics::Classification(scores)) => scores.per_class[class].recall,
                _ if turn >= CLASSES_TRIED => break,
                _ => {
                    let rows: Vec<u32> = spread_out(members[class].len(), ROWS_TRIED)
                        .into_iter()
                        .map(|at| members[class][at as usize])
                        .collect();
                    let answers = whole.pipeline.answer(
                        predictor,
                        &whole.binding,
                        &rows,
                        Detail::Predictions,
                        control,
                    )?;
                    Some(
                        answers.classes.iter().filter(|&&answer| answer as usize == class).count()
                            as f64
                            / rows.len() as f64,
                    )
                }
            };
        let named = |recall: f64| {
            format!("{:.0}% of class {}", 100.0 * recall, quoted(&classes[class].to_string()))
        };
        missed.extend(recall.filter(|&recall| recall < 0.5).map(named));
    }
    let rows = if choice.validated.validation.is_some() {
        "out of fold"
    } else {
        "even among its training rows"
    };
    let advice = match classes.len() {
        2 if plan.threshold.is_some() => "`min_recall` finds more, at a lower precision",
        2 => "name the class in `positive` and give `min_recall`, or try `class_weight=balanced`",
        _ => "try `class_weight=balanced`",
    };
    let message = format!("{rows} the model finds {}; {advice}", listed(&missed));
    Ok((!missed.is_empty()).then(|| Warning::new(WarningCode::LowRecall, message)))
}
