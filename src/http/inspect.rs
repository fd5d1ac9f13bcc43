//! Looking inside a model: what its columns count for, its dual solution and its picture.

use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;

use super::extract::{Chosen, Query, VERSION};
use super::work::Work;
use super::{App, reply};
use crate::error::Result;
use crate::input::options::{Shape, Spec, spec};
use crate::model::{Importance, Solution};

pub const AXES: &[Spec] = &[
    spec(
        "x",
        Shape::Text,
        "The column on the horizontal axis, or a feature by its name or its number from 1; by default the one that says most about the target.",
    ),
    spec("y", Shape::Text, "The column on the vertical axis. Regression has its target there."),
];

/// What a listed column takes beside a long name.
const IMPORTANCE_BYTES: usize = 80;

#[derive(Serialize, ToSchema)]
pub struct Importances<'a> {
    model: &'a str,
    version: u32,
    /// Every used column, largest first. The shares add up to 1.
    importance: Vec<Importance>,
}

/// Rank the columns
///
/// How far each column moves the answers when its cells are swapped between training rows.
#[utoipa::path(get, path = "/models/{id}/importance", tag = "models", responses((status = 200, description = "Each column's share", body = Importances)))]
pub async fn importance(
    State(app): State<App>,
    Query(options): Query,
    Chosen(loaded): Chosen,
) -> Result<Response> {
    options.allow_only(&[VERSION])?;
    let work = Work::on(app, &loaded);
    let ranking = work.run(f64::INFINITY, move |control| {
        let _held =
            control.memory.reserve(loaded.model.pipeline.schema.row_len() * IMPORTANCE_BYTES)?;
        let importance = loaded.model.importance(control)?;
        reply::json(
            &Importances { model: &loaded.id, version: loaded.version, importance },
            &control.memory,
        )
    });
    ranking.await
}

/// Get the dual solution
///
/// α, y, b and the support vectors of each machine; for the linear kernel also w and the margin.
#[utoipa::path(get, path = "/models/{id}/solution", tag = "models", responses((status = 200, description = "The solution", body = Solution)))]
pub async fn solution(
    State(app): State<App>,
    Query(options): Query,
    Chosen(loaded): Chosen,
) -> Result<Response> {
    options.allow_only(&[VERSION])?;
    let work = Work::on(app, &loaded);
    let writing = work.run_over(loaded.bytes(), move |control| {
        let _held = control.memory.reserve(loaded.model.solution_size() * 8)?;
        reply::json(&loaded.model.solution(), &control.memory)
    });
    writing.await
}

/// Plot a model
///
/// The class regions, the boundary, the street and the support vectors; for regression, the fit and
/// its tube. With more columns than axes it is a slice, with the others at their medians.
#[utoipa::path(get, path = "/models/{id}/plot.svg", tag = "models", responses((status = 200, description = "The picture", content_type = "image/svg+xml")))]
pub async fn plot(
    State(app): State<App>,
    Query(options): Query,
    Chosen(loaded): Chosen,
) -> Result<Response> {
    options.allow_only(&[AXES, VERSION])?;
    let axes = [options.text("x")?, options.text("y")?];
    let work = Work::on(app, &loaded);
    let svg = work
        .run(f64::INFINITY, move |control| {
            crate::plot::draw(&loaded.model, &loaded.id, axes, control)
        })
        .await?;
    let held = work.memory.reserve(svg.len())?;
    let mut response = reply::accounted("image/svg+xml", svg.into_bytes(), held);
    response
        .headers_mut()
        .insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("default-src 'none'"));
    Ok(response)
}
