//! Scoring a slice on a grid, and tracing the result as paths.

use std::fmt::Write;

use contour::ContourBuilder;
use rayon::prelude::*;
use svm::{Rows, class_pairs};

use super::slice::Slice;
use super::{Axis, Drawing, HEIGHT, LEFT, Style, TOP, WIDTH};
use crate::error::{Error, Result};
use crate::model::{MachineType, Model};

/// The grid is as fine as about this many cycles allow.
const EFFORT: f64 = 3e9;
/// Cells beyond each edge, so that outlines close out of sight.
const OVERHANG: usize = 2;

/// The side of a cell of the grid, and how many there are across and down.
fn grid(model: &Model) -> (f64, [usize; 2]) {
    let cost = model.predictor.cycles_per_row()
        + (30 * model.pipeline.schema.row_len() + 2000 * model.labels().len()) as f64;
    let cell = (WIDTH * HEIGHT * cost / EFFORT).sqrt().clamp(4.0, 20.0);
    (cell, [WIDTH, HEIGHT].map(|length| (length / cell).ceil() as usize + 2 * OVERHANG))
}

pub fn cells(model: &Model) -> usize {
    grid(model).1.iter().product()
}

pub fn regions(slice: &Slice<'_>) -> Result<Drawing> {
    let (model, count) = (slice.model, slice.model.labels().len());
    let (cell, [across, down]) = grid(model);
    let [left, top] = [LEFT, TOP].map(|edge| edge - OVERHANG as f64 * cell);
    let line = |row: usize| {
        slice.control.check()?;
        let y = slice.y.value_at(top + (row as f64 + 0.5) * cell);
        strengths(
            slice,
            &slice.rows(
                (0..across)
                    .map(|column| [slice.x.value_at(left + (column as f64 + 0.5) * cell), y]),
            ),
        )
    };
    let (strengths, margins): (Vec<_>, Vec<_>) =
        (0..down).into_par_iter().map(line).collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let (strengths, margins) = (strengths.concat(), margins.concat());

    let tracer = ContourBuilder::new(across, down, true)
        .x_origin(left)
        .y_origin(top)
        .x_step(cell)
        .y_step(cell);
    let outline = |values: &[f64], level: f64| -> Result<String> {
        let lines =
            tracer.lines(values, &[level]).map_err(|error| Error::internal(error.to_string()))?;
        Ok(lines
            .iter()
            .flat_map(|line| line.geometry())
            .map(|ring| path(ring.coords().map(|point| [point.x, point.y])) + "z")
            .collect())
    };
    let mut drawing = Drawing::default();
    for class in 0..count {
        let lead = |line: &[f64]| {
            line[class]
                - (0..count)
                    .filter(|&other| other != class)
                    .map(|other| line[other])
                    .fold(f64::MIN, f64::max)
        };
        let region = outline(&strengths.chunks(count).map(lead).collect::<Vec<_>>(), 0.0)?;
        drawing.solid += if class > 0 { &region } else { "" };
        drawing.regions.push((region, Style::of(model, class)));
        if model.report.params.machine_type != MachineType::OneClass {
            drawing.dashed +=
                &outline(&margins.chunks(count).map(|line| line[class]).collect::<Vec<_>>(), 1.0)?;
        }
    }
    Ok(drawing)
}

/// For each row and class: how strongly the row is predicted to be of it, and its worst decision
/// value against any other class. The two differ only for a model with probabilities or a threshold.
fn strengths(slice: &Slice<'_>, rows: &Rows) -> Result<(Vec<f64>, Vec<f64>)> {
    let Model { predictor, .. } = slice.model;
    let count = slice.model.labels().len();
    let mut margins = vec![f64::MAX; rows.len() * count];
    let block = predictor.block_rows();
    for (first, lines) in (0..).step_by(block).zip(margins.chunks_mut(block * count)) {
        let decisions = predictor.decision_values(rows, first..first + lines.len() / count)?;
        for (decisions, line) in
            decisions.chunks(predictor.svm().machines.len()).zip(lines.chunks_mut(count))
        {
            for ((negative, positive), &decision) in class_pairs(count).zip(decisions) {
                (line[negative], line[positive]) =
                    (line[negative].min(-decision), line[positive].min(decision));
            }
        }
    }
    let strengths = if predictor.svm().has_probabilities() {
        let mut probabilities = predictor.predict(rows, slice.control)?.probabilities;
        let weights = predictor.svm().probability_weights();
        probabilities
            .iter_mut()
            .zip(weights.iter().cycle())
            .for_each(|(value, weight)| *value *= weight);
        probabilities
    } else {
        let boundary = predictor.svm().boundary();
        margins
            .iter()
            .zip([boundary, -boundary].iter().cycle())
            .map(|(margin, shift)| margin + shift)
            .collect()
    };
    Ok((strengths, margins))
}

/// The drawing, and a vertical axis that holds the fit as well as the points.
pub fn fit_and_tube(slice: &Slice<'_>) -> Result<(Drawing, Axis)> {
    let across: Vec<f64> = (0..=260).map(|step| LEFT + WIDTH * f64::from(step) / 260.0).collect();
    let fit = slice
        .model
        .predictor
        .predict(&slice.rows(across.iter().map(|&at| [slice.x.value_at(at), 0.0])), slice.control)?
        .values;
    let tube = slice.model.exhibits.tube.unwrap_or(0.0);
    let in_units =
        |value: f64| slice.model.pipeline.log_target.map_or(value, |log| log.undo(value));
    let values = slice
        .points
        .iter()
        .map(|point| point.y)
        .chain(fit.iter().flat_map(|value| [value - tube, value + tube].map(in_units)));
    let y = Axis::around(&slice.y.name, values, TOP + HEIGHT, -HEIGHT);
    let curve = |offset: f64| {
        across
            .iter()
            .zip(&fit)
            .map(|(&x, value)| [x, y.position(in_units(value + offset))])
            .collect::<Vec<_>>()
            .into_iter()
    };
    let drawing = Drawing {
        regions: vec![(
            path(curve(tube).chain(curve(-tube).rev())) + "z",
            Style::of(slice.model, 0),
        )],
        solid: path(curve(0.0)),
        dashed: if tube > 0.0 { path(curve(tube)) + &path(curve(-tube)) } else { String::new() },
    };
    Ok((drawing, y))
}

/// Leaves out the points that lie on a straight line with their neighbours.
fn path(points: impl Iterator<Item = [f64; 2]>) -> String {
    let mut kept: Vec<[f64; 2]> = Vec::new();
    for [x, y] in points {
        if let [.., [ax, ay], [bx, by]] = kept[..]
            && ((bx - ax) * (y - ay) - (by - ay) * (x - ax)).abs() < 0.02
        {
            kept.pop();
        }
        kept.push([x, y]);
    }
    kept.into_iter().enumerate().fold(String::new(), |mut text, (at, [x, y])| {
        _ = write!(text, "{}{x:.1} {y:.1}", if at == 0 { "M" } else { " " });
        text
    })
}
