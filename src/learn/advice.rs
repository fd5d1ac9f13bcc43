//! Warnings about a request and its data, each naming what to try.

use super::fold::Fold;
use super::scaling::Spread;
use super::targets::Targets;
use super::{Plan, leaks};
use crate::error::{listed, quoted};
use crate::input::Data;
use crate::model::encoding::present;
use crate::model::{Bend, KernelName, MachineType, Scale, Warning, WarningCode};

pub fn before_training(plan: &Plan) -> Vec<Warning> {
    let mut warnings: Vec<Warning> = unused_options(plan).chain(unequal_classes(plan)).collect();
    if plan.space.kernels.contains(&KernelName::Sigmoid) {
        let message = "the sigmoid kernel's problem is not convex, so another solver may reach another model; `kernel=rbf` is usually as good";
        warnings.push(Warning::new(WarningCode::NotConvex, message));
    }
    let data = &plan.data;
    let target = match &data.targets {
        Targets::Values(values) => {
            Some((data.target.as_ref().map_or("y", |target| &target.name), &values[..]))
        }
        _ => None,
    };
    let (mut markers, mut gaps) = (Vec::<(f64, &str)>::new(), Vec::new());
    for (name, values) in
        data.used().filter_map(|(name, column)| Some((name, column.numbers()?))).chain(target)
    {
        let present = present(values, &data.rows);
        markers.extend(likely_marker(&present).map(|marker| (marker, name)));
        if present.len() < data.rows.len() {
            gaps.push(format!("{} in {}", data.rows.len() - present.len(), quoted(name)));
        }
    }
    if !gaps.is_empty() {
        warnings.push(Warning::new(
            WarningCode::FilledIn,
            format!("missing numbers were filled with their column's median: {}", listed(gaps)),
        ));
    }
    markers.sort_by(|a, b| a.0.total_cmp(&b.0));
    for alike in markers.chunk_by(|a, b| a.0 == b.0).take(3) {
        let (marker, columns) = (alike[0].0, listed(alike.iter().map(|(_, name)| quoted(name))));
        let message = format!(
            "{marker} recurs far from the other values in {columns}; if it marks a missing value, give `missing={marker}`"
        );
        warnings.push(Warning::new(WarningCode::PossibleMissingMarker, message));
    }
    warnings
}

fn unused_options(plan: &Plan) -> impl Iterator<Item = Warning> {
    let (machine_type, recipe) = (plan.data.machine_type, &plan.recipe);
    let any_kernel = |has: fn(KernelName) -> bool| plan.space.kernels.iter().copied().any(has);
    let (this_type, this_kernel) = ("to this type", "to this kernel");
    let applies = [
        ("c", machine_type.has_c(), this_type),
        ("nu", machine_type.has_nu(), this_type),
        ("epsilon", machine_type == MachineType::EpsilonSvr, this_type),
        ("scale_target", machine_type.regresses(), this_type),
        ("target_transform", machine_type.regresses(), this_type),
        ("contamination", machine_type == MachineType::OneClass, this_type),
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
    let unused = applies.into_iter().filter(|(name, applies, _)| {
        !applies && recipe.given.get(name).is_some_and(|value| value != "none")
    });
    unused.map(|(name, _, why)| {
        Warning::new(
            WarningCode::UnusedOption,
            format!("`{name}` does not apply {why} and was not used"),
        )
    })
}

fn unequal_classes(plan: &Plan) -> Option<Warning> {
    let classes = plan.data.targets.classes().filter(|_| {
        plan.recipe.class_weight.is_none()
            && plan.threshold.is_none()
            && !plan.metric.judges_order()
    })?;
    let totals = plan.data.class_totals(&plan.data.rows);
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
        Warning::new(WarningCode::UnequalClasses, message)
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

/// What the features of all the training rows show.
pub fn about_features(plan: &Plan, whole: &Fold<'_>) -> Vec<Warning> {
    let schema = &whole.pipeline.schema;
    let is_badly_scaled =
        plan.recipe.scale == Some(Scale::None) && !plan.recipe.is_precomputed() && {
            // Column weights may mend the scales, or differ on purpose.
            let places = whole.spread(256);
            let as_sent = whole
                .binding
                .rows(&Vec::from_iter(places.iter().map(|&at| plan.data.rows[at as usize])));
            [&whole.rows.select(&places), &*as_sent]
                .iter()
                .all(|rows| !Spread::of(rows).is_fit(schema))
        };
    let badly_scaled = is_badly_scaled.then(|| {
        let message = "the features are large or differ much in scale, so a few of them decide everything; try `scale=standard`";
        Warning::new(WarningCode::BadlyScaled, message)
    });
    badly_scaled.into_iter().chain(wild_values(plan, whole)).chain(leaks::warning(plan)).collect()
}

fn wild_values(plan: &Plan, whole: &Fold<'_>) -> Option<Warning> {
    let (schema, scaler) = (&whole.pipeline.schema, whole.pipeline.scaler.as_ref()?);
    let (name, numbers) = (schema.feature_namer(), schema.number_features());
    let columns: Vec<&[f64]> =
        plan.data.used().filter_map(|(_, column)| column.numbers()).collect();
    let describe = |bend: &Bend| {
        let value = |row: u32| match &plan.data.table.data {
            Data::Matrix(rows) => rows.row(row as usize).get(bend.feature),
            _ => columns[numbers.partition_point(|&feature| feature < bend.feature)][row as usize],
        };
        let excess = |row: u32| {
            (Bend { clip: None, ..*bend }.apply(value(row)) - bend.apply(value(row))).abs()
        };
        let clipped = || plan.data.rows.iter().copied().filter(|&row| excess(row) > 0.0);
        let wildest = clipped().max_by(|&a, &b| excess(a).total_cmp(&excess(b)))?;
        let place = plan.data.table.place(wildest as usize);
        Some(format!(
            "{} in {} (the furthest is {}, in {place})",
            clipped().count(),
            quoted(&name(bend.feature)),
            value(wildest)
        ))
    };
    let found: Vec<String> =
        scaler.bends.iter().filter(|bend| bend.clip.is_some()).filter_map(describe).collect();
    let message = format!(
        "values far from all the others were brought in to them: {}; correct any that are mistakes, or give `scale=standard` to use them as they are",
        listed(&found)
    );
    (!found.is_empty()).then(|| Warning::new(WarningCode::WildValues, message))
}
