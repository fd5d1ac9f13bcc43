//! Warnings that catch a useless model, each naming what to try.

use svm::{Control, Predictor};

use super::Plan;
use super::columns::present_numbers;
use super::fold::{Fold, Labels};
use super::scaling::Spread;
use super::search::Choice;
use crate::error::{Result, listed, quoted};
use crate::input::Column;
use crate::model::{Detail, KernelName, MachineType, Role, Scale, Warning};

/// With fewer rows than this, it is normal for all to be support vectors.
const ENOUGH_ROWS: usize = 30;

pub fn before_training(plan: &Plan, target: Option<&Column>) -> Result<Vec<Warning>> {
    let mut warnings: Vec<Warning> = unused_options(plan).chain(unequal_classes(plan)).collect();
    if plan.machine_type == MachineType::OneClass && plan.recipe.nu.is_none() {
        let message = "the default `nu` of 0.5 calls about half the rows outliers; give the share that you expect, like `nu=0.02`";
        warnings.push(Warning::new("default_nu", message));
    }
    let numbers = plan
        .schema
        .fields
        .iter()
        .zip(plan.table.columns())
        .filter(|(field, _)| matches!(field.role, Role::Number { .. }));
    let mut markers: Vec<(f64, &str)> = Vec::new();
    let mut gaps = Vec::new();
    for column in
        numbers.map(|(_, column)| column).chain(target.filter(|_| plan.machine_type.regresses()))
    {
        let present =
            present_numbers(&plan.table.numbers(&column.name, &column.values)?, &plan.rows);
        markers.extend(likely_marker(&present).map(|marker| (marker, column.name.as_str())));
        if present.len() < plan.rows.len() {
            gaps.push(format!("{} in {}", plan.rows.len() - present.len(), quoted(&column.name)));
        }
    }
    if !gaps.is_empty() {
        warnings.push(Warning::new(
            "filled_in",
            format!("missing numbers were filled with their column's median: {}", listed(gaps)),
        ));
    }
    markers.sort_by(|a, b| a.0.total_cmp(&b.0));
    for alike in markers.chunk_by(|a, b| a.0 == b.0).take(3) {
        let (marker, columns) = (alike[0].0, listed(alike.iter().map(|(_, name)| quoted(name))));
        let message = format!(
            "{marker} recurs far from the other values in {columns}; if it marks a missing value, give `missing={marker}`"
        );
        warnings.push(Warning::new("possible_missing_marker", message));
    }
    Ok(warnings)
}

fn unused_options(plan: &Plan) -> impl Iterator<Item = Warning> {
    let (machine_type, recipe) = (plan.machine_type, &plan.recipe);
    let any_kernel = |has: fn(KernelName) -> bool| recipe.kernels.iter().copied().any(has);
    let (this_type, this_kernel) = ("to this type", "to this kernel");
    let applies = [
        ("c", machine_type.has_c(), this_type),
        ("nu", machine_type.has_nu(), this_type),
        ("epsilon", machine_type == MachineType::EpsilonSvr, this_type),
        ("scale_target", machine_type.regresses(), this_type),
        ("class_weight", machine_type.classifies(), this_type),
        ("probability", machine_type.classifies() || !recipe.probability, this_type),
        ("gamma", any_kernel(KernelName::has_gamma), this_kernel),
        ("sigma", any_kernel(KernelName::has_gamma), this_kernel),
        ("degree", any_kernel(|kernel| kernel == KernelName::Poly), this_kernel),
        (
            "coef0",
            any_kernel(|kernel| matches!(kernel, KernelName::Poly | KernelName::Sigmoid)),
            this_kernel,
        ),
        ("metric", plan.folds.is_some(), "without `cv` or a search"),
    ];
    let unused =
        applies.into_iter().filter(|(name, applies, _)| !applies && recipe.given.has(name));
    unused.map(|(name, _, why)| {
        Warning::new("unused_option", format!("`{name}` does not apply {why} and was not used"))
    })
}

fn unequal_classes(plan: &Plan) -> Option<Warning> {
    let classes = plan.targets.classes().filter(|_| plan.recipe.class_weight.is_none())?;
    let totals = plan.class_totals(&plan.rows);
    let by_total = |a: &usize, b: &usize| totals[*a].total_cmp(&totals[*b]);
    let (rarest, commonest) =
        ((0..classes.len()).min_by(by_total)?, (0..classes.len()).max_by(by_total)?);
    let ratio = totals[commonest] / totals[rarest];
    let name = |class: usize| quoted(&classes[class].to_string());
    (ratio >= 9.0).then(|| {
        let message = format!(
            "class {} is {ratio:.0} times as common as {}, so accuracy can hide a model that misses the rare one; try `class_weight=balanced`",
            name(commonest),
            name(rarest)
        );
        Warning::new("unequal_classes", message)
    })
}

/// A round extreme, like −200 or 9999, that recurs with a wide gap between it and the rest.
fn likely_marker(values: &[f64]) -> Option<f64> {
    let range = |skipped: f64| {
        values
            .iter()
            .filter(|&&value| value != skipped)
            .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
    };
    let (least, most) = range(f64::NAN);
    [least, most]
        .into_iter()
        .filter(|extreme| extreme.fract() == 0.0 && extreme.abs() >= 99.0)
        .find(|&extreme| {
            let (count, (low, high)) =
                (values.iter().filter(|&&value| value == extreme).count(), range(extreme));
            let gap = (low - extreme).max(extreme - high);
            let rest_is_spread = values.iter().any(|&value| low < value && value < high);
            count >= 3
                && 100 * count >= values.len()
                && rest_is_spread
                && (gap > high - low || extreme < 0.0 && low >= 0.0)
        })
}

pub fn after_training(
    plan: &Plan,
    whole: &Fold<'_>,
    choice: &Choice,
    predictor: &Predictor,
    control: &Control,
) -> Result<Vec<Warning>> {
    let mut warnings = Vec::new();
    let is_badly_scaled = plan.recipe.scale == Some(Scale::None)
        && !plan.is_precomputed()
        && !Spread::of(&whole.rows.select(&whole.spread(256))).is_fit(&plan.schema);
    if is_badly_scaled {
        warnings.push(Warning::new("badly_scaled", "the features are large or differ much in scale, so a few of them decide everything; try `scale=standard`"));
    }
    if let Some(class) = only_prediction(plan, whole, predictor, control)? {
        let message = format!(
            "the model predicts {} for every training row tried; try a larger `c`, `class_weight=balanced` or `search=auto`",
            quoted(&class)
        );
        warnings.push(Warning::new("predicts_one_class", message));
    }
    let (rows, support_vectors) = (plan.rows.len(), predictor.svm().support_rows.len());
    if rows >= ENOUGH_ROWS
        && 10 * support_vectors > 9 * rows
        && !(plan.machine_type.has_nu() && choice.point.nu > 0.8)
    {
        let remedy = if plan.machine_type == MachineType::EpsilonSvr {
            "a larger `epsilon`"
        } else if choice.point.kernel.has_gamma() {
            "a smaller `gamma`"
        } else {
            "a larger `c`"
        };
        let message = format!(
            "{support_vectors} of {rows} rows are support vectors, so the model may have memorised them or found no pattern; try {remedy}, or `search=auto`"
        );
        warnings.push(Warning::new("mostly_support_vectors", message));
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
    let (Labels::Classes { labels, .. }, Some(classes)) = (&whole.labels, plan.targets.classes())
    else {
        return Ok(None);
    };
    let predict = |rows: &[u32]| {
        Ok::<_, crate::error::Error>(
            whole
                .pipeline
                .answer(predictor, &plan.table, &whole.binding, rows, Detail::Predictions, control)?
                .classes,
        )
    };
    let first = predict(&plan.rows[..1])?[0];
    let others: Vec<u32> = plan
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
