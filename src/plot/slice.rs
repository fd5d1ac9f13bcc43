//! The plane through a model's columns that a picture shows, and the rows drawn on it.

use std::borrow::Cow;

use svm::{Control, Rows, SparseRows};

use super::dimension::Dimension;
use super::{Axis, HEIGHT, LEFT, TOP, WIDTH};
use crate::error::{Error, Result, listed, quoted};
use crate::input::{find_name, loose_name};
use crate::model::encoding::{Encoding, Entries};
use crate::model::{MachineType, Model, Sample};

/// The rows in a band are scattered over this share of it.
const SCATTER: f64 = 0.6;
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
    /// Regression, and a model of one column, have only the first.
    dimensions: Vec<Dimension<'a>>,
    /// The other features that are not 0, before scaling.
    fixed: Entries,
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
        let sample = model.sample();
        let unscaled = |feature: usize, value: f64| {
            scaler.map_or(value, |scaler| scaler.unscaled(feature, value))
        };
        let mut columns: Vec<Vec<(usize, f64)>> = vec![Vec::new(); schema.width()];
        for (row, values) in sample.rows.iter().enumerate() {
            values.for_each(|feature, value| {
                columns[feature].extend((value != 0.0).then_some((row, value)))
            });
        }
        let relevance: Vec<f64> = columns
            .iter()
            .map(|column| relevance(column, &sample, machine_type.regresses()))
            .collect();
        let dimensions = choose_dimensions(model, &relevance, chosen, control)?;
        let mut fixed = typical_row(model, &columns, sample.rows.len(), unscaled);
        fixed.retain(|&(at, value)| {
            value != 0.0 && dimensions.iter().all(|own| !own.features.contains(&(at as usize)))
        });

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
        let mut random = fastrand::Rng::with_seed(0);
        let point = |((row, &number), &target): ((svm::Row<'_>, &u32), &f64)| {
            let mut value = |dimension: &Dimension<'_>| {
                let scatter = if dimension.band_labels().is_some() {
                    SCATTER * (random.f64() - 0.5)
                } else {
                    0.0
                };
                Some(dimension.read(|feature| unscaled(feature, row.get(feature)))? + scatter)
            };
            Some(Point {
                x: value(&dimensions[0])?,
                y: dimensions.get(1).map_or(Some(target), value)?,
                class: if machine_type.regresses() { 0 } else { target as usize },
                is_support: support.contains(&number),
            })
        };
        let points: Vec<Point> =
            sample.rows.iter().zip(&sample.numbers).zip(&classes).filter_map(point).collect();

        let mut x = Axis::of(&dimensions[0], points.iter().map(|point| point.x), LEFT, WIDTH);
        let heights = points.iter().map(|point| point.y);
        let mut y = match dimensions.get(1) {
            Some(dimension) => Axis::of(dimension, heights, TOP + HEIGHT, -HEIGHT),
            None if machine_type.regresses() => {
                let target = schema.target.as_ref().filter(|_| schema.is_named());
                Axis::around(
                    target.map_or("target", |target| &target.name),
                    heights,
                    TOP + HEIGHT,
                    -HEIGHT,
                )
            }
            // Each class has a lane of its own, away from the edges.
            None => Axis::around(
                "",
                heights.chain([-1.0, model.labels().len() as f64]),
                TOP + HEIGHT,
                -HEIGHT,
            ),
        };
        // In the kernel's own plane, equal scales show the street at its true angle and width.
        let (coarser, finer) =
            (x.resolution().max(y.resolution()), x.resolution().min(y.resolution()));
        if dimensions.len() == 2
            && schema.has_only_numbers()
            && scaler.is_none()
            && coarser < 3.0 * finer
        {
            [&mut x, &mut y].into_iter().for_each(|axis| {
                axis.zoom_out_to(coarser * if points.len() < 10 { 1.4 } else { 1.0 })
            });
        }
        Ok(Self { model, control, x, y, points, dimensions, fixed })
    }

    /// The row at each `[x, y]`, as the kernel sees it.
    pub fn rows(&self, places: impl Iterator<Item = [f64; 2]>) -> Rows {
        let pipeline = &self.model.pipeline;
        let mut rows = SparseRows::new(pipeline.schema.width());
        for place in places {
            let mut entries = self.fixed.clone();
            self.dimensions
                .iter()
                .zip(place)
                .for_each(|(dimension, value)| dimension.write(value, &mut entries));
            entries.sort_by_key(|&(feature, _)| feature);
            entries.into_iter().for_each(|(feature, value)| rows.push(feature, value));
            rows.end_row();
        }
        match &pipeline.scaler {
            Some(scaler) => scaler.apply(Cow::Owned(Rows::Sparse(rows))),
            None => Rows::Sparse(rows),
        }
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
        let (total, things) = match schema.lone_vector() {
            None if schema.is_table() => (schema.row_len(), "columns"),
            _ => (schema.width(), "features"),
        };
        if self.dimensions.iter().map(|dimension| dimension.features.len()).sum::<usize>()
            == schema.width()
        {
            return vec![shown];
        }
        let slice = format!(
            "A slice through {} of {total} {things}, with the rest held at typical values.",
            self.dimensions.len()
        );
        vec![slice, format!("{shown} They are projected, so they need not match the slice.")]
    }
}

/// Those asked for, and then those that say most about the target, numbers first.
fn choose_dimensions<'a>(
    model: &'a Model,
    relevance: &[f64],
    chosen: [Option<String>; 2],
    control: &Control,
) -> Result<Vec<Dimension<'a>>> {
    let dimension = |feature: usize| Dimension::of(model, feature, relevance, &control.memory);
    let mut axes = [None, None];
    for ((option, reference), axis) in ["x", "y"].into_iter().zip(&chosen).zip(&mut axes) {
        *axis = reference
            .as_deref()
            .map(|reference| dimension(find_feature(model, option, reference)?))
            .transpose()?;
    }
    let mut is_number = vec![false; relevance.len()];
    model
        .pipeline
        .schema
        .number_features()
        .into_iter()
        .for_each(|feature| is_number[feature] = true);
    let count = if model.report.params.machine_type.regresses() { 1 } else { 2 };
    for at in 0..count {
        let is_free =
            |feature: &usize| axes.iter().flatten().all(|axis| !axis.features.contains(feature));
        let rank = |a: &usize, b: &usize| {
            is_number[*a].cmp(&is_number[*b]).then(relevance[*a].total_cmp(&relevance[*b]))
        };
        if axes[at].is_none() {
            axes[at] = (0..relevance.len())
                .rev()
                .filter(is_free)
                .max_by(rank)
                .map(dimension)
                .transpose()?;
        }
    }
    match &axes {
        [Some(x), Some(y)] if count == 2 && x.features == y.features => {
            return Err(Error::option("y", "must differ from `x`"));
        }
        [None, _] => return Err(Error::option("y", "does not apply: this plot has one column")),
        [_, Some(_)] if count == 1 => {
            return Err(Error::option("y", "does not apply: this plot has one column"));
        }
        _ => {}
    }
    let mut dimensions: Vec<Dimension<'_>> = axes.into_iter().flatten().collect();
    if chosen == [None, None] {
        dimensions.sort_by_key(|dimension| dimension.features.start);
    }
    Ok(dimensions)
}

/// A feature by its column's name, its own name, or its number from 1.
fn find_feature(model: &Model, option: &str, reference: &str) -> Result<usize> {
    let schema = &model.pipeline.schema;
    let (columns, name, loose) = (
        Vec::from_iter(schema.used().filter(|column| !column.features.is_empty())),
        schema.feature_namer(),
        loose_name(reference),
    );
    let names = || columns.iter().map(|column| column.name);
    let by_column = names()
        .any(|name| loose_name(name) == loose)
        .then(|| find_name(names(), reference, true, columns.len()));
    (by_column.flatten().map(|at| columns[at].features.start))
        .or_else(|| find_name(std::iter::empty(), reference, false, schema.width()))
        .or_else(|| (0..schema.width()).find(|&feature| loose_name(&name(feature)) == loose))
        .ok_or_else(|| {
            let known = if schema.is_table() {
                listed(names().map(quoted))
            } else {
                format!("x1 to x{}", schema.width())
            };
            Error::option(
                option,
                format!("cannot be {}; the features are {known}", quoted(reference)),
            )
        })
}

/// The share of a feature's variance that goes with the target.
fn relevance(column: &[(usize, f64)], sample: &Sample, regresses: bool) -> f64 {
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

/// Before scaling: the median of each number and date, the commonest category, the mean vector and
/// no text.
fn typical_row(
    model: &Model,
    columns: &[Vec<(usize, f64)>],
    len: usize,
    unscaled: impl Fn(usize, f64) -> f64,
) -> Entries {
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
    let schema = &model.pipeline.schema;
    if !schema.is_table() {
        return (0..)
            .zip(columns)
            .map(|(at, column)| (at, unscaled(at as usize, median(column))))
            .collect();
    }
    let mut row = Entries::new();
    for column in schema.used() {
        let first = row.len();
        match column.encoding {
            Encoding::Number(number) => row.push((0, number.median)),
            Encoding::Category(_) => {
                let counts = (0..).zip(&columns[column.features.clone()]);
                row.extend(counts.max_by_key(|(_, rows)| rows.len()).map(|(at, _)| (at, 1.0)));
            }
            Encoding::Date(date) => date.write(date.median, &mut row),
            Encoding::Vector(vector) => {
                row.extend((0..).zip(vector.mean.iter().map(|mean| mean * vector.factor)))
            }
            Encoding::Text(_) => {}
        }
        row[first..].iter_mut().for_each(|(feature, _)| *feature += column.features.start as u32);
    }
    row
}
