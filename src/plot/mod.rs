//! A model as a picture: its [`Slice`] is scored on a grid, and a template draws the result.

mod axis;
mod dimension;
mod field;
mod slice;

use askama::Template;
use svm::{Control, Kernel};

use crate::error::{Error, Result};
use crate::model::{MachineType, Model};
use axis::Axis;
use slice::Slice;

/// Okabe and Ito's colours, which stay apart under colour blindness. Shapes repeat the classes.
const COLOURS: [&str; 7] =
    ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#555555"];
const SHAPES: [&str; 5] = [
    "M-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0",
    "M0-4.6 4.2 3.2H-4.2z",
    "M-3.2-3.2h6.4v6.4h-6.4z",
    "M0-4.6 4.6 0 0 4.6-4.6 0z",
    "M0 4.6 4.2-3.2H-4.2z",
];
const LEGEND_CLASSES: usize = 14;

/// The plotting area, in the picture's units.
const LEFT: f64 = 70.0;
const TOP: f64 = 76.0;
const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 440.0;

#[derive(Template)]
#[template(path = "plot.svg", escape = "html")]
struct Picture {
    title: String,
    subtitle: Vec<String>,
    x: Axis,
    y: Axis,
    drawing: Drawing,
    marks: Vec<Mark>,
    classes: Vec<(String, Style)>,
    more_classes: usize,
    /// What the solid and the dashed line are.
    line_names: (&'static str, &'static str),
}

/// Paths, in the picture's units.
#[derive(Default)]
struct Drawing {
    regions: Vec<(String, Style)>,
    solid: String,
    dashed: String,
}

#[derive(Clone, Copy)]
struct Style {
    colour: &'static str,
    shape: &'static str,
}

impl Style {
    /// One-class has its inliers in the first, calm style.
    fn of(model: &Model, class: usize) -> Self {
        let class = if model.report.params.machine_type == MachineType::OneClass {
            class ^ 1
        } else {
            class
        };
        Self { colour: COLOURS[class % COLOURS.len()], shape: SHAPES[class % SHAPES.len()] }
    }
}

struct Mark {
    at: String,
    style: Style,
    is_support: bool,
}

/// `chosen` names the columns for the two axes.
pub fn draw(
    model: &Model,
    id: &str,
    chosen: [Option<String>; 2],
    control: &Control,
) -> Result<String> {
    let (svm, params) = (model.predictor.svm(), &model.report.params);
    if svm.kernel == Kernel::Precomputed {
        return Err(Error::unusable(
            "cannot_plot",
            "a model with a precomputed kernel has no features to plot",
        ));
    }
    // The sample is held by rows and by columns, and each thread scores a line of the grid.
    let (vectors, width) = (&svm.support_vectors, model.pipeline.schema.width());
    let row_length = vectors.stored() / vectors.len().max(1) + 1;
    let line = 300 * row_length * 24 + model.predictor.block_rows() * svm.machines.len() * 16;
    let _held = control.memory.reserve(
        (8 << 20)
            + width * 128
            + row_length * 500 * 40
            + line * rayon::current_num_threads()
            + field::cells(model) * model.labels().len() * 32,
    )?;
    let slice = Slice::new(model, chosen, control)?;
    let regresses = params.machine_type.regresses();
    let (drawing, y) = if regresses {
        field::fit_and_tube(&slice)?
    } else {
        (field::regions(&slice)?, slice.y.clone())
    };
    let mark = |point: &slice::Point| Mark {
        at: format!("{:.1} {:.1}", slice.x.position(point.x), y.position(point.y)),
        style: Style::of(model, point.class),
        is_support: point.is_support,
    };
    let names: Vec<String> = match params.machine_type {
        MachineType::OneClass => vec!["outlier".into(), "inlier".into()],
        _ if regresses => vec!["training row".into()],
        _ => model
            .labels()
            .iter()
            .map(|label| {
                fit_text(
                    &if label.whole().is_some() {
                        label.to_string().replace('-', "−")
                    } else {
                        label.to_string()
                    },
                    17,
                )
            })
            .collect(),
    };
    let kernel = crate::model::KernelName::NAMES[params.candidate.kernel as usize];
    let picture = Picture {
        title: format!("{}: {}, {kernel} kernel", fit_text(id, 40), params.machine_type.name()),
        subtitle: slice.caption(),
        marks: slice.points.iter().map(mark).collect(),
        more_classes: names.len().saturating_sub(LEGEND_CLASSES),
        classes: names
            .into_iter()
            .take(LEGEND_CLASSES)
            .enumerate()
            .map(|(class, name)| (name, Style::of(model, class)))
            .collect(),
        line_names: if regresses {
            ("fit", "edge of the tube")
        } else {
            ("boundary", "edge of the street")
        },
        x: slice.x.clone(),
        y,
        drawing,
    };
    picture.render().map_err(|error| Error::internal(error.to_string()))
}

/// Cuts a user's text to size, without the characters that XML cannot hold even escaped.
fn fit_text(text: &str, most: usize) -> String {
    let visible = text.chars().map(|sign| {
        if sign.is_control() || matches!(sign, '\u{fffe}' | '\u{ffff}') { ' ' } else { sign }
    });
    visible.take(most).chain((text.chars().count() > most).then_some('…')).collect()
}
