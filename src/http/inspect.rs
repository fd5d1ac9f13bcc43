//! Looking inside a model: its dual solution and its picture.

use axum::extract::State;
use axum::http::HeaderValue;
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::Response;

use super::extract::{Chosen, Query, VERSION};
use super::{App, reply};
use crate::error::Result;
use crate::input::options::{Shape, Spec, spec};
use crate::model::Solution;

pub const AXES: &[Spec] = &[
    spec(
        "x",
        Shape::Text,
        "The column on the horizontal axis, or a feature by its name or its number from 1; by default the one that says most about the target.",
    ),
    spec("y", Shape::Text, "The column on the vertical axis. Regression has its target there."),
];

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
    let writing = app.offload(&app.bulk, move |control| {
        let held =
            control.memory.reserve(loaded.model.solution_size() * (8 + reply::NUMBER_BYTES))?;
        reply::large_json(&loaded.model.solution(), held)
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
    let svg = app
        .offload(&app.bulk, move |control| {
            crate::plot::draw(&loaded.model, &loaded.id, axes, control)
        })
        .await?;
    let held = app.registry.memory.reserve(svg.len())?;
    let mut response = reply::accounted("image/svg+xml", svg.into_bytes(), held);
    response
        .headers_mut()
        .insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static("default-src 'none'"));
    Ok(response)
}
