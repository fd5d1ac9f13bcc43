//! Probes and metrics.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;

use super::App;
use crate::error::{Error, Kind, Result};

#[derive(Serialize, ToSchema)]
pub struct Status {
    status: &'static str,
}

/// Whether the process is alive
#[utoipa::path(get, path = "/health", tag = "operations", responses((status = 200, description = "Alive", body = Status)))]
pub async fn health() -> Json<Status> {
    Json(Status { status: "ok" })
}

/// Whether to send it traffic
///
/// A 503 once the server is draining. It stays up while the database is down, because loaded
/// models keep predicting.
#[utoipa::path(get, path = "/ready", tag = "operations", responses((status = 200, description = "Ready", body = Status)))]
pub async fn ready(State(app): State<App>) -> Result<Json<Status>> {
    if app.draining.is_cancelled() {
        return Err(Error::new(Kind::Unavailable, "draining", "the server is shutting down"));
    }
    Ok(Json(Status { status: "ready" }))
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "operations", responses((status = 200, description = "OpenMetrics text", content_type = "application/openmetrics-text")))]
pub async fn metrics(State(app): State<App>) -> impl IntoResponse {
    let registry = &app.registry;
    registry.metrics.models_loaded.set(registry.loaded_count() as i64);
    registry.metrics.memory_reserved.set(registry.memory.used() as i64);
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        registry.metrics.render(),
    )
}
