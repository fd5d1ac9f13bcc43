//! A model's history, and which version is live.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{Named, PAGING, Page, Query};
use super::work::Work;
use super::{App, reply};
use crate::error::{Error, Result};
use crate::registry::not_found;
use crate::store::Description;

/// A promotion is a few bytes, however it was compressed.
const MOST_UNPACKED: usize = 1 << 20;

#[derive(Serialize, ToSchema)]
pub struct VersionList {
    versions: Vec<Description>,
    /// The `cursor` of the next page, if there is one.
    next: Option<String>,
}

/// List a model's versions
///
/// Oldest first, each with its `score` and its `changes` from the one before.
#[utoipa::path(get, path = "/models/{id}/versions", tag = "versions", operation_id = "list_versions",
    responses((status = 200, description = "A page of versions", body = VersionList)))]
pub async fn list(
    State(app): State<App>,
    Named { id, .. }: Named,
    Query(options): Query,
) -> Result<Response> {
    options.allow_only(&[PAGING])?;
    let page = Page::new(&options)?;
    let after = if page.cursor.is_empty() {
        0
    } else {
        page.cursor
            .parse()
            .map_err(|_| Error::option("cursor", "must be the `next` of an earlier page"))?
    };
    let work = Work::new(app);
    let records = app.registry.store.versions(&id, after, page.limit, &work.memory).await?;
    if records.is_empty() && after == 0 {
        return Err(not_found(&id, None));
    }
    work.run_over(records.bytes, move |control| {
        reply::json(
            &VersionList { versions: records.read_history(), next: records.next.clone() },
            &control.memory,
        )
    })
    .await
}

/// Delete one version
///
/// The live version cannot be deleted alone. Its number is never used again.
#[utoipa::path(delete, path = "/models/{id}/versions/{version}", tag = "versions", operation_id = "delete_version", responses((status = 204, description = "Deleted")))]
pub async fn delete(State(app): State<App>, Named { id, version }: Named) -> Result<StatusCode> {
    app.registry.delete(id, version).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Promotion {
    #[schema(minimum = 1)]
    version: u32,
}

/// Promote or roll back
///
/// It is allowed even if it breaks callers, and `breaks` then says how.
#[utoipa::path(put, path = "/models/{id}/live", tag = "versions", operation_id = "promote", request_body = Promotion,
    responses((status = 200, description = "The version that is now live", body = Description)))]
pub async fn promote(
    State(app): State<App>,
    Named { id, .. }: Named,
    request: Request,
) -> Result<Json<Description>> {
    let work = Work::new(app);
    let payload = work.receive(request).await?;
    let bytes = app
        .quick
        .run(move || work.memory.within(MOST_UNPACKED, || payload.decompressed(work.bounds())))
        .await?;
    let Promotion { version } =
        serde_json::from_slice(&bytes[..bytes.len().min(4096)]).map_err(|error| {
            let message = format!("the body must be like {{\"version\": 2}}: {error}");
            if error.is_data() {
                Error::unusable("invalid_option", message).field("version")
            } else {
                Error::unreadable("invalid_json", message)
            }
        })?;
    app.registry.promote(id, version).await.map(Json)
}
