//! `/jobs`.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::Stream;
use serde::Serialize;
use utoipa::ToSchema;

use super::App;
use super::extract::{PAGING, Page, Query};
use crate::error::Result;
use crate::input::options::{Shape, Spec, spec};
use crate::registry::is_valid_id;
use crate::store::{JobRecord, JobState};

const EVENT_INTERVAL: Duration = Duration::from_millis(150);

pub const FILTERS: &[Spec] = &[
    spec("model", Shape::Text, "Only this model's jobs."),
    spec("state", Shape::Choice(JobState::NAMES), "Only jobs in this state."),
];

#[derive(Serialize, ToSchema)]
pub struct JobList {
    jobs: Vec<JobRecord>,
    /// The `cursor` of the next page, if there is one.
    next: Option<String>,
}

/// List the trainings
///
/// Newest first, whether waited for or not.
#[utoipa::path(get, path = "/jobs", tag = "jobs", operation_id = "list_jobs", responses((status = 200, description = "A page of jobs", body = JobList)))]
pub async fn list(State(app): State<App>, Query(options): Query) -> Result<Json<JobList>> {
    options.allow_only(&[FILTERS, PAGING])?;
    let model = options
        .one("model", "a model's id", |id| is_valid_id(id).then(|| id.to_owned()))?
        .unwrap_or_default();
    let (page, state) = (
        Page::new(&options)?,
        options.choice("state", JobState::NAMES)?.map_or("", JobState::name),
    );
    let (jobs, next) = app.registry.store.jobs(&model, state, &page.cursor, page.limit).await?;
    Ok(Json(JobList { jobs: jobs.into_iter().map(|job| app.jobs.freshen(job)).collect(), next }))
}

/// Describe a job
#[utoipa::path(get, path = "/jobs/{id}", tag = "jobs", operation_id = "describe_job", responses((status = 200, description = "The job", body = JobRecord)))]
pub async fn get(State(app): State<App>, Path(id): Path<String>) -> Result<Json<JobRecord>> {
    app.jobs.get(&id).await.map(Json)
}

/// Cancel a job
///
/// It stops within a second and publishes nothing. A job that has succeeded or failed is a 409.
#[utoipa::path(post, path = "/jobs/{id}/cancel", tag = "jobs", operation_id = "cancel_job", responses((status = 200, description = "The cancelled job", body = JobRecord)))]
pub async fn cancel(State(app): State<App>, Path(id): Path<String>) -> Result<Json<JobRecord>> {
    app.jobs.cancel(&id).await.map(Json)
}

/// Follow a job
///
/// Each server-sent event holds the job as JSON, whenever it has changed. The stream ends with the
/// job, or when this server drains or loses its database; a client then connects again.
#[utoipa::path(get, path = "/jobs/{id}/events", tag = "jobs", operation_id = "follow_job",
    responses((status = 200, description = "Server-sent events", content_type = "text/event-stream")))]
pub async fn events(
    State(app): State<App>,
    Path(id): Path<String>,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>> {
    app.jobs.get(&id).await?;
    // The state is the last event sent, until the final one.
    let events = futures_util::stream::unfold(Some(String::new()), move |last| {
        let id = id.clone();
        async move {
            let last = last?;
            loop {
                if !last.is_empty() {
                    app.draining.run_until_cancelled(tokio::time::sleep(EVENT_INTERVAL)).await?;
                }
                let job = app.jobs.get(&id).await.ok()?;
                let json = serde_json::to_string(&job).ok()?;
                if json != last {
                    return Some((
                        Ok(Event::default().data(&json)),
                        (!job.state.is_final()).then_some(json),
                    ));
                }
            }
        }
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}
