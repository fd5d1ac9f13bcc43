//! `/models` and `/models/{id}`.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use super::body::header;
use super::extract::{Named, PAGING, Page, Query, VERSION};
use super::middleware::origin;
use super::work::Work;
use super::{App, reply};
use crate::error::{Error, Result};
use crate::jobs::{Submission, Submitted};
use crate::registry::not_found;
use crate::store::{Description, JobRecord};

/// Train a model
///
/// Options may come in the query, as form fields or as JSON fields. The answer waits for the
/// training, which stops if the client leaves. A 201 means that the model is safely stored.
#[utoipa::path(post, path = "/models", tag = "models", operation_id = "train",
    params(
        ("Idempotency-Key" = Option<String>, Header, nullable = false, description = "Makes a retry return the first request's model or job."),
        ("Prefer" = Option<String>, Header, nullable = false, description = "`respond-async` is the same as `wait=false`."),
    ),
    responses((status = 201, description = "The model", body = Description), (status = 202, description = "The queued job", body = JobRecord)))]
pub async fn train(State(app): State<App>, request: Request) -> Result<Response> {
    let headers = request.headers();
    let idempotency_key = headers
        .contains_key("idempotency-key")
        .then(|| header(headers, "idempotency-key").to_owned());
    if idempotency_key.as_ref().is_some_and(|key| !(1..=255).contains(&key.len())) {
        return Err(Error::option("Idempotency-Key", "must have 1 to 255 ASCII characters"));
    }
    app.jobs.check_room()?;
    let work = Work::new(app);
    let submission = Submission {
        prefers_async: header(headers, "prefer").contains("respond-async"),
        origin: origin(headers),
        idempotency_key,
        payload: work.receive(request).await?,
        memory: work.memory,
    };
    Ok(match app.jobs.submit(submission).await? {
        Submitted::Trained(model) => reply::created(&model),
        Submitted::Queued(job) => {
            (StatusCode::ACCEPTED, [(LOCATION, format!("/jobs/{}", job.id))], Json(job))
                .into_response()
        }
    })
}

#[derive(Serialize, ToSchema)]
pub struct ModelList {
    models: Vec<Description>,
    /// The `cursor` of the next page, if there is one.
    next: Option<String>,
}

/// List the models
///
/// By id, each with its live version.
#[utoipa::path(get, path = "/models", tag = "models", operation_id = "list_models", responses((status = 200, description = "A page of models", body = ModelList)))]
pub async fn list(State(app): State<App>, Query(options): Query) -> Result<Response> {
    options.allow_only(&[PAGING])?;
    let page = Page::new(&options)?;
    let work = Work::new(app);
    let records = app.registry.store.models(&page.cursor, page.limit, &work.memory).await?;
    work.run_over(records.bytes, move |control| {
        reply::json(
            &ModelList { models: records.read(), next: records.next.clone() },
            &control.memory,
        )
    })
    .await
}

/// Describe a model
#[utoipa::path(get, path = "/models/{id}", tag = "models", operation_id = "describe", responses((status = 200, description = "The model", body = Description)))]
pub async fn describe(
    State(app): State<App>,
    Named { id, version }: Named,
    Query(options): Query,
) -> Result<Json<Description>> {
    options.allow_only(&[VERSION])?;
    app.registry
        .store
        .describe(&id, version)
        .await?
        .map(Json)
        .ok_or_else(|| not_found(&id, version))
}

/// Delete a model
///
/// All its versions go, and its trainings are cancelled.
#[utoipa::path(delete, path = "/models/{id}", tag = "models", operation_id = "delete_model", responses((status = 204, description = "Deleted")))]
pub async fn delete(
    State(app): State<App>,
    Named { id, version }: Named,
    Query(options): Query,
) -> Result<StatusCode> {
    if let Some(version) = version {
        return Err(Error::option(
            "version",
            format!(
                "does not apply here; to delete one version, use DELETE /models/{id}/versions/{version}"
            ),
        ));
    }
    options.allow_only(&[])?;
    app.jobs.delete_model(id).await.map(|()| StatusCode::NO_CONTENT)
}
