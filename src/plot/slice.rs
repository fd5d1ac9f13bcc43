//! The plane through a model's features that a picture shows, and the rows drawn on it.

use std::borrow::Cow;

use svm::{Control, Rows, SparseRows};

use super::{Axis, HEIGHT, LEFT, TOP, WIDTH};
use crate::error::{Error, Result, listed, quoted};
use crate::input::find_name;
use crate::model::{MachineType, Model, Role, Sample};

/// Where a model kept no sample, so many of its support vectors are drawn.
const MOST_SUPPORT_VECTORS: usize = 500;

/// A row, in the caller's units.
pub struct Point {
    pub x: f64,
    pub y: f64,
    pub class: usize,
    pub is_support: bool,
}

pub struct Slice<'a> {
    pub model: &'a Model,
    pub control: &'a Control,
    pub x: Axis,
    /// For regression, this only covers the points.
    pub y: Axis,
    pub points: Vec<Point>,
    /// The features on the axes. Regression, and a model of one feature, have only the first.
    features: Vec<usize>,
    /// The other features that are not 0, as the kernel sees them.
    fixed: Vec<(u32, f64)>,
}

impl<'a> Slice<'a> {
    pub fn new(
        model: &'a Model,
        chosen: [Option<String>; 2],
        control: &'a Control,
    ) -> Result<Self> {
        let (schema, scaler, machine_type) = (
            &model.pipeline.schema,
            model.pipeline.scaler.as_ref(),
            model.report.params.machine_type,
        );
        let (sample, names) = (sample_of(model), schema.feature_names());
        let mut columns: Vec<Vec<(usize, f64)>> = vec![Vec::new(); schema.width];
        for (row, values) in sample.rows.iter().enumerate() {
            values.for_each(|feature, value| {
                columns[feature].extend((value != 0.0).then_some((row, value)))
            });
        }
        let features = choose_features(model, &sample, &columns, &names, chosen)?;
        let typical = typical_row(model, &columns, sample.rows.len());
        let fixed = (0..)
            .zip(typical)
            .filter(|&(feature, value)| value != 0.0 && !features.contains(&(feature as usize)))
            .collect();

        let classes = match machine_type {
            MachineType::OneClass => model
                .predictor
                .predict(&sample.rows, control)?
                .classes
                .into_iter()
                .map(f64::from)
                .collect(),
            // An imported regression has no targets, so its points lie on its own predictions.
            _ if machine_type.regresses() && sample.targets.is_empty() => {
                model.predictor.predict(&sample.rows, control)?.values
            }
            _ => sample.targets.clone(),
        };
        let support: foldhash::HashSet<u32> =
            model.predictor.svm().support_rows.iter().copied().collect();
        let point = |((row, &number), &target): ((svm::Row<'_>, &u32), &f64)| {
            let value = |&feature: &usize| {
                scaler.map_or(row.get(feature), |scaler| scaler.unscaled(feature, row.get(feature)))
            };
            let class = if machine_type.regresses() { 0 } else { target as usize };
            Point {
                x: value(&features[0]),
                y: features.get(1).map_or(target, value),
                class,
                is_support: support.contains(&number),
            }
        };
        let points: Vec<Point> =
            sample.rows.iter().zip(&sample.numbers).zip(&classes).map(point).collect();

        let target_name =
            schema.target.as_ref().filter(|_| schema.named).map_or("target", |target| &target.name);
        let y_name = features
            .get(1)
            .map_or(if machine_type.regresses() { target_name } else { "" }, |&feature| {
                &names[feature]
            });
        let mut x =
            Axis::around(&names[features[0]], points.iter().map(|point| point.x), LEFT, WIDTH);
        // With one feature, each class has a lane of its own, away from the edges.
        let lanes = [-1.0, model.labels().len() as f64].into_iter().filter(|_| y_name.is_empty());
        let mut y = Axis::around(
            y_name,
            points.iter().map(|point| point.y).chain(lanes),
            TOP + HEIGHT,
            -HEIGHT,
        );
        // In the kernel's own plane, equal scales show the street at its true angle and width.
        let (coarser, finer) =
            (x.resolution().max(y.resolution()), x.resolution().min(y.resolution()));
        if features.len() == 2 && scaler.is_none() && coarser < 3.0 * finer {
            [&mut x, &mut y].into_iter().for_each(|axis| {
                axis.zoom_out_to(coarser * if points.len() < 10 { 1.4 } else { 1.0 })
            });
        }
        Ok(Self { model, control, x, y, points, features, fixed })
    }

    /// The row at each `[x, y]`, as the kernel sees it.
    pub fn rows(&self, places: impl Iterator<Item = [f64; 2]>) -> Rows {
        let mut rows = SparseRows::new(self.model.pipeline.schema.width);
        for place in places {
            let scaled = |(&feature, value): (&usize, f64)| {
                (
                    feature as u32,
                    self.model
                        .pipeline
                        .scaler
                        .as_ref()
                        .map_or(value, |scaler| scaler.scaled(feature, value)),
                )
            };
            let mut entries: Vec<(u32, f64)> = self
                .fixed
                .iter()
                .copied()
                .chain(self.features.iter().zip(place).map(scaled))
                .collect();
            entries.sort_by_key(|&(feature, _)| feature);
            entries.into_iter().for_each(|(feature, value)| rows.push(feature, value));
            rows.end_row();
        }
        Rows::Sparse(rows)
    }

    pub fn caption(&self) -> Vec<String> {
        let (schema, report) = (&self.model.pipeline.schema, &self.model.report);
        let shown = match (self.model.exhibits.sample.is_some(), report.training.rows.unwrap_or(0))
        {
            (true, all) if all == self.points.len() => {
                format!("{all} training rows, {} ringed.", report.training.support_vectors)
            }
            (true, all) => format!("{} of {all} training rows.", self.points.len()),
            (false, _) => format!(
                "{} of {} support vectors.",
                self.points.len(),
                report.training.support_vectors
            ),
        };
        if schema.width == self.features.len() {
            return vec![shown];
        }
        let slice = format!(
            "A slice through {} of {} features, with the others held at typical values.",
            self.features.len(),
            schema.width
        );
        vec![slice, format!("{shown} They are projected, so they need not match the slice.")]
    }
}

fn sample_of(model: &Model) -> Cow<'_, Sample> {
    model.exhibits.sample.as_ref().map(Cow::Borrowed).unwrap_or_else(|| {
        let (svm, classes) = (model.predictor.svm(), model.predictor.svm().support_classes());
        let places: Vec<u32> = (0..svm.support_rows.len() as u32)
            .step_by(svm.support_rows.len() / MOST_SUPPORT_VECTORS + 1)
            .collect();
        let target = |&at: &u32| {
            classes.get(at as usize).map(|&class| class as f64).or(model
                .exhibits
                .support_targets
                .get(at as usize)
                .copied())
        };
        let numbers = places.iter().map(|&at| svm.support_rows[at as usize]).collect();
        Cow::Owned(Sample {
            rows: svm.support_vectors.select(&places),
            numbers,
            targets: places.iter().filter_map(target).collect(),
        })
    })
}

/// Those asked for, and then the number features that say most about the target.
fn choose_features(
    model: &Model,
    sample: &Sample,
    columns: &[Vec<(usize, f64)>],
    names: &[String],
    chosen: [Option<String>; 2],
) -> Result<Vec<usize>> {
    let regresses = model.report.params.machine_type.regresses();
    let count = if regresses { 1 } else { names.len().min(2) };
    let mut asked = [None; 2];
    for ((option, reference), slot) in ["x", "y"].into_iter().zip(&chosen).zip(&mut asked) {
        let Some(reference) = reference else { continue };
        let unknown = || {
            Error::option(
                option,
                format!(
                    "cannot be {}; the features are {}",
                    quoted(reference),
                    listed(names.iter().map(|name| quoted(name)))
                ),
            )
        };
        *slot = Some(
            find_name(names.iter().map(String::as_str), reference, true, names.len())
                .ok_or_else(unknown)?,
        );
    }
    if asked[1].is_some() && (count == 1 || asked[0] == asked[1]) {
        return Err(Error::option(
            "y",
            if count == 1 {
                "does not apply: this plot has one feature"
            } else {
                "must differ from `x`"
            },
        ));
    }
    let is_number = model.pipeline.schema.number_features();
    let mut ranked: Vec<(usize, f64)> = (0..names.len())
        .filter(|&at| !asked.contains(&Some(at)))
        .map(|at| (at, telling(&columns[at], sample, regresses)))
        .collect();
    ranked.sort_by(|a, b| is_number[b.0].cmp(&is_number[a.0]).then(b.1.total_cmp(&a.1)));
    ranked.truncate(count - asked.iter().flatten().count());
    ranked.sort_by_key(|&(at, _)| at);
    let mut best = ranked.into_iter().map(|(at, _)| at);
    Ok(asked.into_iter().take(count).filter_map(|asked| asked.or_else(|| best.next())).collect())
}

/// The share of a feature's variance that goes with the target.
fn telling(column: &[(usize, f64)], sample: &Sample, regresses: bool) -> f64 {
    let (targets, len) = (&sample.targets, sample.rows.len() as f64);
    let mean = column.iter().map(|(_, value)| value).sum::<f64>() / len;
    let variance = column.iter().map(|(_, value)| value * value).sum::<f64>() / len - mean * mean;
    if column.is_empty() || variance <= 0.0 || targets.len() != sample.rows.len() {
        return if variance > 0.0 { f64::MIN_POSITIVE } else { 0.0 };
    }
    if regresses {
        let centre = targets.iter().sum::<f64>() / len;
        return column
            .iter()
            .map(|&(row, value)| value * (targets[row] - centre))
            .sum::<f64>()
            .powi(2)
            / variance;
    }
    let mut classes = std::collections::BTreeMap::<u64, (f64, f64)>::new();
    targets.iter().for_each(|&class| classes.entry(class as u64).or_default().1 += 1.0);
    column
        .iter()
        .for_each(|&(row, value)| classes.entry(targets[row] as u64).or_default().0 += value);
    classes.values().map(|(sum, count)| count * (sum / count - mean).powi(2)).sum::<f64>()
        / variance
}

/// The median of each number, and the commonest of each set of categories.
fn typical_row(model: &Model, columns: &[Vec<(usize, f64)>], len: usize) -> Vec<f64> {
    let median = |column: &Vec<(usize, f64)>| {
        if 2 * column.len() < len || column.is_empty() {
            return 0.0;
        }
        let mut values: Vec<f64> = column
            .iter()
            .map(|&(_, value)| value)
            .chain(std::iter::repeat(0.0))
            .take(len)
            .collect();
        *values.select_nth_unstable_by(len / 2, f64::total_cmp).1
    };
    let (mut row, mut first): (Vec<f64>, _) = (columns.iter().map(median).collect(), 0);
    for field in model.pipeline.schema.used() {
        let span = first..first + field.width();
        first = span.end;
        if let Role::Category { .. } = field.role {
            let commonest = span.clone().max_by_key(|&feature| columns[feature].len());
            span.for_each(|feature| row[feature] = f64::from(Some(feature) == commonest));
        }
    }
    row
}
