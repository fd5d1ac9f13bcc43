//! The Open Inference Protocol (KServe v2) over REST: metadata here, inference in [`infer`].

mod infer;
mod output;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::Response;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::Chosen;
use super::work::Work;
use super::{App, operations};
use crate::error::Result;
use crate::model::Placed;
use crate::model::encoding::Encoding;
use infer::{InferenceRequest, InferenceResponse};
use output::{OUTPUT_NAMES, datatype};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(server))
        .route("/v2/", axum::routing::get(server))
        .routes(routes!(live))
        .routes(routes!(ready))
        .routes(routes!(index))
        .routes(routes!(metadata))
        .routes(routes!(version_metadata))
        .routes(routes!(model_ready))
        .routes(routes!(version_ready))
        .routes(routes!(infer_live))
        .routes(routes!(infer_version))
}

#[derive(Serialize, ToSchema)]
pub struct ServerMetadata {
    name: &'static str,
    version: &'static str,
    extensions: Vec<&'static str>,
}

/// Describe the server
#[utoipa::path(get, path = "/v2", tag = "inference protocol", operation_id = "v2_server", responses((status = 200, description = "The server", body = ServerMetadata)))]
async fn server() -> Json<ServerMetadata> {
    Json(ServerMetadata {
        name: "widelane",
        version: env!("CARGO_PKG_VERSION"),
        extensions: vec!["binary_tensor_data"],
    })
}

/// Clients differ in which field they read, so both probes give both.
#[derive(Serialize, ToSchema)]
pub struct Health {
    live: bool,
    ready: bool,
}

/// Whether the server is alive
#[utoipa::path(get, path = "/v2/health/live", tag = "inference protocol", operation_id = "v2_live", responses((status = 200, description = "Alive", body = Health)))]
async fn live(State(app): State<App>) -> Json<Health> {
    Json(Health { live: true, ready: !app.draining.is_cancelled() })
}

/// Whether the server is ready
#[utoipa::path(get, path = "/v2/health/ready", tag = "inference protocol", operation_id = "v2_ready", responses((status = 200, description = "Ready", body = Health)))]
async fn ready(app: State<App>) -> Result<Json<Health>> {
    operations::ready(app).await.map(|_| Json(Health { live: true, ready: true }))
}

#[derive(Serialize, ToSchema)]
pub struct IndexEntry {
    name: String,
    version: String,
    state: &'static str,
}

/// List the live models
#[utoipa::path(post, path = "/v2/repository/index", tag = "inference protocol", operation_id = "v2_index",
    responses((status = 200, description = "Every model that has a live version", body = Vec<IndexEntry>)))]
async fn index(State(app): State<App>, request: Request) -> Result<Json<Vec<IndexEntry>>> {
    Work::new(app).receive(request).await?;
    let heads = app.registry.store.live_versions().await?.into_iter();
    Ok(Json(
        heads
            .filter_map(|head| {
                Some(IndexEntry { version: head.live?.to_string(), name: head.id, state: "READY" })
            })
            .collect(),
    ))
}

#[derive(Serialize, ToSchema)]
pub struct ModelMetadata {
    name: String,
    versions: Vec<String>,
    platform: &'static str,
    /// One matrix, or for a table with more than numbers one tensor a column. Either form is accepted.
    inputs: Vec<TensorMetadata>,
    outputs: Vec<TensorMetadata>,
}

#[derive(Serialize, ToSchema)]
pub struct TensorMetadata {
    name: String,
    datatype: &'static str,
    shape: Vec<i64>,
}

/// Describe a model
#[utoipa::path(get, path = "/v2/models/{id}", tag = "inference protocol", operation_id = "v2_model", responses((status = 200, description = "The model", body = ModelMetadata)))]
async fn metadata(State(app): State<App>, Chosen(loaded): Chosen) -> Json<ModelMetadata> {
    // A loaded model is still described while the database is down.
    let stored = if app.registry.metrics.database_up.get() == 1 {
        app.registry.store.version_numbers(&loaded.id).await.ok()
    } else {
        None
    };
    let versions = stored.unwrap_or_else(|| vec![loaded.version]);
    let (model, schema) = (&loaded.model, &loaded.model.pipeline.schema);
    let tensor = |name: &str, datatype, width: usize| TensorMetadata {
        name: name.into(),
        datatype,
        shape: vec![-1, width as i64],
    };
    let column = |column: Placed<'_>| match column.encoding {
        Encoding::Number(_) => tensor(column.name, "FP64", 1),
        Encoding::Vector(_) => tensor(column.name, "FP64", column.features.len()),
        Encoding::Category(_) | Encoding::Text(_) | Encoding::Date(_) => {
            tensor(column.name, "BYTES", 1)
        }
    };
    let inputs = if schema.has_only_numbers() {
        vec![tensor("x", "FP64", schema.row_len())]
    } else {
        schema.used().map(column).collect()
    };
    let shapes = [
        (datatype(model.labels()), 1),
        ("FP64", model.predictor.values_per_row()),
        ("FP64", model.labels().len()),
    ];
    let outputs = (0..3)
        .filter(|&at| model.outputs()[at])
        .map(|at| tensor(OUTPUT_NAMES[at], shapes[at].0, shapes[at].1))
        .collect();
    Json(ModelMetadata {
        name: loaded.id.clone(),
        versions: versions.iter().map(u32::to_string).collect(),
        platform: "widelane",
        inputs,
        outputs,
    })
}

/// Describe a version
#[utoipa::path(get, path = "/v2/models/{id}/versions/{version}", tag = "inference protocol", operation_id = "v2_version",
    responses((status = 200, description = "The model", body = ModelMetadata)))]
async fn version_metadata(app: State<App>, chosen: Chosen) -> Json<ModelMetadata> {
    metadata(app, chosen).await
}

#[derive(Serialize, ToSchema)]
pub struct ModelReady {
    name: String,
    ready: bool,
}

/// Whether a model is ready
#[utoipa::path(get, path = "/v2/models/{id}/ready", tag = "inference protocol", operation_id = "v2_model_ready", responses((status = 200, description = "Ready", body = ModelReady)))]
async fn model_ready(Chosen(loaded): Chosen) -> Json<ModelReady> {
    Json(ModelReady { name: loaded.id.clone(), ready: true })
}

/// Whether a version is ready
#[utoipa::path(get, path = "/v2/models/{id}/versions/{version}/ready", tag = "inference protocol", operation_id = "v2_version_ready",
    responses((status = 200, description = "Ready", body = ModelReady)))]
async fn version_ready(chosen: Chosen) -> Json<ModelReady> {
    model_ready(chosen).await
}

/// Predict
///
/// A lone input holds whole rows, whatever its name; several hold one named column each. With
/// `Inference-Header-Content-Length`, tensors follow the JSON in binary.
#[utoipa::path(post, path = "/v2/models/{id}/infer", tag = "inference protocol", operation_id = "v2_infer", request_body = InferenceRequest,
    responses((status = 200, description = "The outputs", content((InferenceResponse = "application/json"), ("application/octet-stream")))))]
async fn infer_live(
    State(app): State<App>,
    Chosen(loaded): Chosen,
    request: Request,
) -> Result<Response> {
    infer::infer(app, loaded, request).await
}

/// Predict with a version
#[utoipa::path(post, path = "/v2/models/{id}/versions/{version}/infer", tag = "inference protocol", operation_id = "v2_infer_version", request_body = InferenceRequest,
    responses((status = 200, description = "The outputs", content((InferenceResponse = "application/json"), ("application/octet-stream")))))]
async fn infer_version(app: State<App>, chosen: Chosen, request: Request) -> Result<Response> {
    infer_live(app, chosen, request).await
}
