//! `/tables`.

use axum::Json;
use axum::extract::{Request, State};

use super::App;
use super::work::Work;
use crate::error::Result;
use crate::learn::TableDescription;

/// Describe a table
///
/// It takes what a training takes, with the target optional, and says what each column would become.
#[utoipa::path(post, path = "/tables/describe", tag = "models", operation_id = "describe_table",
    responses((status = 200, description = "The rows, columns and warnings", body = TableDescription)))]
pub async fn describe(State(app): State<App>, request: Request) -> Result<Json<TableDescription>> {
    app.jobs.check_room()?;
    let work = Work::new(app);
    app.jobs.describe(work.receive(request).await?, work.memory).await.map(Json)
}
