//! The routes that put rows through a model: predict, evaluate and explain.

use axum::extract::{Request, State};
use axum::http::header::ACCEPT;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::answer::{Answer, OUTPUTS, Wanted};
use super::body::{header, receive};
use super::extract::{Chosen, VERSION, version_in};
use super::scoring::score;
use super::{App, reply};
use crate::error::{Error, Result};
use crate::input::options::{READING, Shape, Spec, spec};
use crate::input::{Options, Payload, Table};
use crate::model::{Explanation, Metrics, Warning};
use crate::registry::Loaded;

pub const STRICT: &[Spec] = &[spec(
    "strict",
    Shape::Flag,
    "Whether a missing cell or a new category is a 422 in place of a warning.",
)];
pub const EVALUATING: &[Spec] = &[spec(
    "target",
    Shape::Various,
    "The column of right answers, if it is not `y` or the one trained with.",
)];
pub const EXPLAINING: &[Spec] =
    &[spec("top", Shape::Whole, "How many reasons and support vectors to list: 5 by default.")];

/// Reads the rows as the model expects them. `own` are the options of this route alone.
fn read_rows(
    app: App,
    loaded: &Loaded,
    payload: Payload,
    own: &[Spec],
    labelled: bool,
) -> Result<(Table, Options)> {
    let (bounds, schema) = (app.registry.bounds(), &loaded.model.pipeline.schema);
    let document = payload.open(&[own, STRICT, READING, VERSION], bounds)?;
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
    let as_csv = accepted
        .find("text/csv")
        .is_some_and(|csv| accepted.find("application/json").is_none_or(|json| csv < json));
    let read = move |loaded: &Loaded, payload| read_rows(app, loaded, payload, OUTPUTS, false);
    score(
        app,
        loaded,
        receive(app, request).await?,
        read,
        move |loaded, mut table, options, control| {
            let wanted = Wanted::new(&options, &loaded.model, &mut table)?;
            let predictions =
                loaded.model.predict(&mut table, is_strict(&options)?, wanted.detail(), control)?;
            app.registry.metrics.predicted_rows.inc_by(table.len() as u64);
            drop(table);
            let answer = Answer::new(loaded, &predictions, &wanted);
            let held = control.memory.reserve(answer.size())?;
            if as_csv { answer.into_csv(held) } else { reply::large_json(&answer, held) }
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
    let read = move |loaded: &Loaded, payload| read_rows(app, loaded, payload, EVALUATING, true);
    score(app, loaded, receive(app, request).await?, read, |loaded, mut table, options, control| {
        let held = control.memory.reserve((loaded.model.labels().len() + 16).pow(2) * 16)?;
        let (metrics, warnings) = loaded.model.evaluate(
            &mut table,
            options.text("target")?.as_deref(),
            is_strict(&options)?,
            control,
        )?;
        reply::large_json(
            &Evaluation { model: &loaded.id, version: loaded.version, metrics, warnings },
            held,
        )
    })
    .await
}

#[derive(Serialize, ToSchema)]
pub struct Explanations<'a> {
    model: &'a str,
    version: u32,
    /// One for each row.
    explanations: Vec<Explanation>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    warnings: Vec<Warning>,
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
    let payload = receive(app, request).await?;
    let explaining = app.offload(&app.bulk, move |control| {
        let (mut table, options) = read_rows(app, &loaded, payload, EXPLAINING, false)?;
        let top = options.whole("top", 0, 1_000_000)?.unwrap_or(5) as usize;
        let (explanations, warnings, held) =
            loaded.model.explain(&mut table, top, is_strict(&options)?, control)?;
        reply::large_json(
            &Explanations { model: &loaded.id, version: loaded.version, explanations, warnings },
            held,
        )
    });
    explaining.await
}
