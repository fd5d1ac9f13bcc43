//! The routes that put rows through a model: predict, evaluate, explain and drift.

use std::cell::Cell;

use axum::extract::{Request, State};
use axum::http::header::ACCEPT;
use axum::response::Response;
use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};
use utoipa::ToSchema;

use super::answer::{Answer, OUTPUTS, Wanted};
use super::body::{header, preference};
use super::extract::{Chosen, VERSION, version_in};
use super::work::Work;
use super::{App, reply};
use crate::error::{Error, Result};
use crate::input::options::{READING, Shape, Spec, spec};
use crate::input::{Bounds, Options, Payload, Table};
use crate::model::{Drift, Explainer, Explanation, Metrics, Model, Warning};
use crate::registry::Loaded;

const STRICT: Spec = spec(
    "strict",
    Shape::Flag,
    "Whether a missing cell, a new category or a value far out of range is a 422 in place of a warning.",
);
const TARGET: Spec = spec(
    "target",
    Shape::Various,
    "The column of right answers, if it is not `y` or the one trained with.",
);
const TOP: Spec =
    spec("top", Shape::Whole, "How many reasons and support vectors to list: 5 by default.");

pub const PREDICTING: &[&[Spec]] = &[OUTPUTS, &[STRICT], READING, VERSION];
pub const EVALUATING: &[&[Spec]] = &[&[TARGET, STRICT], READING, VERSION];
pub const EXPLAINING: &[&[Spec]] = &[&[TOP, STRICT], READING, VERSION];
pub const COMPARING: &[&[Spec]] = &[READING, VERSION];

/// Reads the rows as the model expects them. `own` are the options of the route.
fn read_rows(
    loaded: &Loaded,
    payload: Payload,
    bounds: Bounds<'_>,
    own: &[&[Spec]],
    labelled: bool,
) -> Result<(Table, Options)> {
    let schema = &loaded.model.pipeline.schema;
    let document = payload.open(own, bounds)?;
    drop(payload);
    let options = &document.options;

    if version_in(options)?.is_some_and(|version| version != loaded.version) {
        return Err(Error::option("version", "belongs in the query, as `?version=2`"));
    }
    Ok((document.read(&schema.expected(document.format, labelled), bounds)?, document.options))
}

fn is_strict(options: &Options) -> Result<bool> {
    Ok(options.flag("strict")?.unwrap_or(false))
}

/// Predict
///
/// Evaluates Σ αᵢ yᵢ K(xᵢ, u) + b for each row. With `Accept: text/csv` the answer is a table with
/// one line for each row.
#[utoipa::path(post, path = "/models/{id}/predict", tag = "predictions",
    responses((status = 200, description = "An answer for each row, in order", content((Answer = "application/json"), (String = "text/csv")))))]
pub async fn predict(
    State(app): State<App>,
    Chosen(loaded): Chosen,
    request: Request,
) -> Result<Response> {
    let accepted = header(request.headers(), ACCEPT);
    let as_csv = preference(accepted, "text/csv")
        .is_some_and(|csv| Some(csv) > preference(accepted, "application/json"));
    let read = |loaded: &Loaded, payload, bounds: Bounds<'_>| {
        read_rows(loaded, payload, bounds, PREDICTING, false)
    };
    Work::score(
        app,
        loaded,
        request,
        read,
        Model::prediction_cycles,
        move |loaded, mut table, options, control| {
            let wanted = Wanted::new(&options, &loaded.model, &mut table)?;
            let predictions =
                loaded.model.predict(&mut table, is_strict(&options)?, wanted.detail(), control)?;
            app.registry.count(loaded, table.len(), &predictions);
            drop(table);
            let answer = Answer::new(loaded, &predictions, &wanted);
            if as_csv {
                answer.into_csv(&control.memory)
            } else {
                reply::json(&answer, &control.memory)
            }
        },
    )
    .await
}

#[derive(Serialize, ToSchema)]
pub struct Evaluation<'a> {
    model: &'a str,
    version: u32,
    #[serde(flatten)]
    metrics: Metrics,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<Warning>,
}

/// Score labelled rows
#[utoipa::path(post, path = "/models/{id}/evaluate", tag = "predictions", responses((status = 200, description = "The metrics", body = Evaluation)))]
pub async fn evaluate(
    State(app): State<App>,
    Chosen(loaded): Chosen,
    request: Request,
) -> Result<Response> {
    let read = |loaded: &Loaded, payload, bounds: Bounds<'_>| {
        read_rows(loaded, payload, bounds, EVALUATING, true)
    };
    Work::score(
        app,
        loaded,
        request,
        read,
        Model::prediction_cycles,
        |loaded, mut table, options, control| {
            let _confusion =
                control.memory.reserve((loaded.model.labels().len() + 16).pow(2) * 8)?;
            let (metrics, warnings) = loaded.model.evaluate(
                &mut table,
                options.text("target")?.as_deref(),
                is_strict(&options)?,
                control,
            )?;
            reply::json(
                &Evaluation { model: &loaded.id, version: loaded.version, metrics, warnings },
                &control.memory,
            )
        },
    )
    .await
}

#[derive(Serialize, ToSchema)]
pub struct Explanations<'a> {
    model: &'a str,
    version: u32,
    /// One for each row.
    #[schema(value_type = Vec<Explanation>)]
    explanations: &'a AsWritten<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<Warning>,
}

/// Explanations that are only made as they are written, a block at a time.
struct AsWritten<'a> {
    explainer: Explainer<'a>,
    fault: Cell<Option<Error>>,
}

impl Serialize for AsWritten<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut list = out.serialize_seq(None)?;
        for block in self.explainer.blocks() {
            let explanations = block.map_err(|error| {
                self.fault.set(Some(error));
                S::Error::custom("a block failed")
            })?;
            explanations.iter().try_for_each(|explanation| list.serialize_element(explanation))?;
        }
        list.end()
    }
}

/// Explain predictions
///
/// For each row, the columns that move its answer most from a baseline, and the support vectors
/// that pull hardest.
#[utoipa::path(post, path = "/models/{id}/explain", tag = "predictions", responses((status = 200, description = "The terms", body = Explanations)))]
pub async fn explain(
    State(app): State<App>,
    Chosen(loaded): Chosen,
    request: Request,
) -> Result<Response> {
    let read = |loaded: &Loaded, payload, bounds: Bounds<'_>| {
        read_rows(loaded, payload, bounds, EXPLAINING, false)
    };
    Work::score(
        app,
        loaded,
        request,
        read,
        Model::explanation_cycles,
        |loaded, mut table, options, control| {
            let top = options.whole("top", 0, 1_000_000)?.unwrap_or(5) as usize;
            let (explainer, warnings) =
                loaded.model.explainer(&mut table, top, is_strict(&options)?, control)?;
            let explanations = &AsWritten { explainer, fault: Cell::new(None) };
            let all =
                Explanations { model: &loaded.id, version: loaded.version, explanations, warnings };
            reply::json(&all, &control.memory)
                .map_err(|error| explanations.fault.take().unwrap_or(error))
        },
    )
    .await
}

#[derive(Serialize, ToSchema)]
pub struct DriftReport<'a> {
    model: &'a str,
    version: u32,
    #[serde(flatten)]
    drift: Drift,
}

/// Check rows for drift
///
/// Compares the spread of each column, and of the model's predictions, with training's. No labels
/// are needed.
#[utoipa::path(post, path = "/models/{id}/drift", tag = "predictions", responses((status = 200, description = "Each column's shift", body = DriftReport)))]
pub async fn drift(
    State(app): State<App>,
    Chosen(loaded): Chosen,
    request: Request,
) -> Result<Response> {
    let read = |loaded: &Loaded, payload, bounds: Bounds<'_>| {
        read_rows(loaded, payload, bounds, COMPARING, false)
    };
    Work::score(
        app,
        loaded,
        request,
        read,
        |_, _| f64::INFINITY,
        |loaded, mut table, _, control| {
            let drift = loaded.model.drift(&mut table, control)?;
            reply::json(
                &DriftReport { model: &loaded.id, version: loaded.version, drift },
                &control.memory,
            )
        },
    )
    .await
}
