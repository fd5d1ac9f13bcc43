//! The answer to a prediction, as JSON or CSV, written straight from the model's buffers.

use std::borrow::Cow;

use axum::http::{HeaderName, HeaderValue};
use axum::response::Response;
use serde::{Serialize, Serializer};
use svm::Budget;
use utoipa::ToSchema;

use super::reply::{Buffer, NUMBER_BYTES};
use crate::error::{Error, Result};
use crate::input::options::{Shape, Spec, finite, one_of, spec};
use crate::input::{Column, Options, Table};
use crate::model::{Detail, Label, Model, Predictions, Warning};
use crate::registry::Loaded;

const FIELDS: &[&str] = &["predictions", "decision_values", "probabilities"];

pub const WARNINGS: HeaderName = HeaderName::from_static("widelane-warnings");

pub const OUTPUTS: &[Spec] = &[
    spec(
        "outputs",
        Shape::Various,
        "Which of `predictions`, `decision_values` and `probabilities` to give; by default all that the model has.",
    ),
    spec("keep", Shape::Various, "Columns to copy into the answer, such as an id."),
];

/// What the caller asked to get back.
pub struct Wanted {
    /// For each of [`FIELDS`].
    fields: [bool; 3],
    kept: Vec<Column>,
}

impl Wanted {
    pub fn new(options: &Options, model: &Model, table: &mut Table) -> Result<Self> {
        let available = model.outputs();
        let mut wanted = Self { fields: available, kept: Vec::new() };
        if options.has("outputs") {
            let asked = options
                .many("outputs", one_of(FIELDS), |name| {
                    FIELDS.iter().position(|field| *field == name)
                })?
                .unwrap_or_default();
            if let Some(&missing) = asked.iter().find(|&&field| !available[field]) {
                let advice = if available[1] {
                    "train a classifier with `probability=true` for them"
                } else {
                    "regression has `predictions` only"
                };
                return Err(Error::option(
                    "outputs",
                    format!(
                        "asks for {}, which this model does not have; {advice}",
                        FIELDS[missing]
                    ),
                ));
            }
            wanted.fields = [0, 1, 2].map(|field| asked.contains(&field));
        }
        let mut seen = std::collections::BTreeSet::new();
        for reference in options.items("keep")?.into_iter().flatten() {
            let at = table.find("keep", &reference)?;
            if seen.insert(at) {
                let column = table.column(at).into_owned();
                table.held.grow(column.cells.bytes())?;
                wanted.kept.push(column);
            }
        }
        Ok(wanted)
    }

    pub fn detail(&self) -> Detail {
        if self.fields[1] || self.fields[2] { Detail::All } else { Detail::Predictions }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Predictions)]
pub struct Answer<'a> {
    model: &'a str,
    version: u32,
    /// The order of `probabilities`, and of `decision_values` with more than two classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<&'a [Label]>,
    /// A class, a value, or for one-class 1 (inlier) or −1 (outlier).
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Label>>)]
    predictions: Option<Field<'a>>,
    /// A number for each row, at least 0 for `classes[1]`; with more classes, a score for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<serde_json::Value>>)]
    decision_values: Option<Field<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<Vec<f64>>>)]
    probabilities: Option<Field<'a>>,
    /// The columns named in `keep`.
    #[serde(skip_serializing_if = "<[_]>::is_empty", serialize_with = "kept_columns")]
    #[schema(value_type = Option<std::collections::HashMap<String, Vec<serde_json::Value>>>)]
    keep: &'a [Column],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    #[schema(required = false)]
    warnings: &'a [Warning],
}

/// Something for each row.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    Labels { labels: &'a [Label], classes: &'a [u32] },
    Numbers { values: &'a [f64], per_row: usize },
}

impl<'a> Field<'a> {
    /// The model's answers, in the order of [`FIELDS`].
    pub fn all(model: &'a Model, Predictions { answers, .. }: &'a Predictions) -> [Self; 3] {
        let values =
            Self::Numbers { values: &answers.values, per_row: model.predictor.values_per_row() };
        let predictions = if model.labels().is_empty() {
            values
        } else {
            Self::Labels { labels: model.labels(), classes: &answers.classes }
        };
        [
            predictions,
            values,
            Self::Numbers { values: &answers.probabilities, per_row: model.labels().len().max(1) },
        ]
    }

    pub fn shape(&self) -> [usize; 2] {
        match *self {
            Self::Labels { classes, .. } => [classes.len(), 1],
            Self::Numbers { values, per_row } => [values.len() / per_row, per_row],
        }
    }

    /// Its bytes as text, at most.
    pub fn size(&self) -> usize {
        let text_bytes =
            |label: &Label| if let Label::Text(text) = label { 2 * text.len() } else { 0 };
        let longest = if let Self::Labels { labels, .. } = self {
            labels.iter().map(text_bytes).max().unwrap_or(0)
        } else {
            0
        };
        self.shape().iter().product::<usize>() * (NUMBER_BYTES + longest)
    }
}

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Labels { labels, classes } => {
                out.collect_seq(classes.iter().map(|&class| &labels[class as usize]))
            }
            Self::Numbers { values, per_row: 1 } => values.serialize(out),
            Self::Numbers { values, per_row } => out.collect_seq(values.chunks(per_row)),
        }
    }
}

fn kept_columns<S: Serializer>(kept: &&[Column], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(kept.iter().map(|column| (&column.name, Kept(column))))
}

struct Kept<'a>(&'a Column);

impl Serialize for Kept<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.cells.iter().map(Label::of_cell))
    }
}

impl<'a> Answer<'a> {
    pub fn new(loaded: &'a Loaded, predictions: &'a Predictions, wanted: &'a Wanted) -> Self {
        let fields = Field::all(&loaded.model, predictions);
        let field = |at: usize| wanted.fields[at].then_some(fields[at]);
        Self {
            model: &loaded.id,
            version: loaded.version,
            classes: loaded.model.report.classes.as_deref(),
            predictions: field(0),
            decision_values: field(1),
            probabilities: field(2),
            keep: &wanted.kept,
            warnings: &predictions.irregularities.warnings,
        }
    }

    fn fields(&self) -> impl Iterator<Item = (&'static str, Field<'a>)> {
        let named = ["prediction", "decision_value", "probability"].into_iter().zip([
            self.predictions,
            self.decision_values,
            self.probabilities,
        ]);
        named.filter_map(|(name, field)| Some((name, field?)))
    }

    /// A CSV has no place for warnings, so their codes go in a header.
    pub fn into_csv(self, memory: &Budget) -> Result<Response> {
        let mut buffer = Buffer::new(memory);
        let written = self.write_csv(&mut buffer);
        let mut response = buffer.into_response("text/csv; charset=utf-8", written)?;
        let codes: std::collections::BTreeSet<&str> =
            self.warnings.iter().map(|warning| warning.code.into()).collect();
        if let Some(codes) = HeaderValue::try_from(Vec::from_iter(codes).join(", "))
            .ok()
            .filter(|codes| !codes.is_empty())
        {
            response.headers_mut().insert(WARNINGS, codes);
        }
        Ok(response)
    }

    fn write_csv(&self, out: &mut Buffer<'_>) -> Result<(), Box<dyn std::error::Error>> {
        let mut csv = csv::Writer::from_writer(out);
        let mut names: Vec<String> = self.keep.iter().map(|column| column.name.clone()).collect();
        for (name, field) in self.fields() {
            match field.shape() {
                [_, 1] => names.push(name.into()),
                _ => names.extend(
                    self.classes.unwrap_or_default().iter().map(|class| format!("{name}_{class}")),
                ),
            }
        }
        csv.write_record(names.iter().map(|name| inert(name).into_owned()))?;
        let mut text = Vec::new();
        for row in 0..self.fields().next().map_or(0, |(_, field)| field.shape()[0]) {
            for column in self.keep {
                csv.write_field(&*inert(&column.cells.get(row).to_string()))?;
            }
            for (_, field) in self.fields() {
                match field {
                    Field::Labels { labels, classes } => {
                        csv.write_field(&*inert(&labels[classes[row] as usize].to_string()))?
                    }
                    Field::Numbers { values, per_row } => {
                        for value in &values[row * per_row..][..per_row] {
                            text.clear();
                            serde_json::to_writer(&mut text, value)?;
                            csv.write_field(&text)?;
                        }
                    }
                }
            }
            csv.write_record(None::<&[u8]>)?;
        }
        Ok(csv.flush()?)
    }
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@']) && finite(text).is_none();
    if is_formula { format!("'{text}").into() } else { text.into() }
}
