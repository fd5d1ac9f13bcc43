//! The HTTP interface. Each resource's file holds its handlers with their API descriptions, and
//! one list of routes yields both the router and `openapi.yaml`.

mod access;
mod answer;
mod body;
mod connection;
mod examples;
mod extract;
mod inference;
mod inspect;
mod jobs;
mod middleware;
mod models;
mod openapi;
mod operations;
mod pages;
mod predict;
mod reply;
mod server;
mod tables;
mod transfer;
mod versions;
mod work;

use std::sync::Arc;

use axum::Router;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use openapi::openapi_yaml;
pub use server::serve;

use crate::config::Role;
use crate::error::Result;
use crate::jobs::Jobs;
use crate::pool::{Lanes, Pool, Priority, USUAL_LANES};
use crate::registry::Registry;

const REST: std::time::Duration = std::time::Duration::from_secs(3);

/// It lives as long as the process, so handlers share it without counting references.
type App = &'static Service;

struct Service {
    registry: Arc<Registry>,
    jobs: Arc<Jobs>,
    /// For work on small bodies, which must not queue behind a large batch.
    quick: Pool,
    bulk: Lanes,
    draining: CancellationToken,
}

impl Service {
    fn start(registry: Arc<Registry>) -> Result<App> {
        let threads = registry.settings.threads();
        Ok(Box::leak(Box::new(Self {
            jobs: Jobs::start(registry.clone()),
            quick: Pool::new("quick", threads, Priority::Normal)?,
            bulk: Lanes::new("bulk", USUAL_LANES, threads, Priority::Bulk),
            draining: CancellationToken::new(),
            registry,
        })))
    }

    /// The allocator keeps freed memory for the next large piece of work. If none comes, it goes back.
    async fn return_memory(&self) {
        loop {
            tokio::time::sleep(REST).await;
            let resting =
                [&self.bulk, &self.jobs.readers, &self.jobs.slots, &self.registry.loaders]
                    .map(Lanes::rest);
            if !resting.contains(&false) {
                _ = self.quick.run(|| Ok(rayon::broadcast(|_| crate::resident::give_back()))).await;
            }
        }
    }
}

fn operation_routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(operations::health))
        .routes(routes!(operations::ready))
        .routes(routes!(operations::metrics))
}

fn api_routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(models::train, models::list))
        .routes(routes!(models::describe, models::delete))
        .routes(routes!(predict::predict))
        .routes(routes!(predict::evaluate))
        .routes(routes!(predict::explain))
        .routes(routes!(predict::drift))
        .routes(routes!(tables::describe))
        .routes(routes!(inspect::importance))
        .routes(routes!(inspect::solution))
        .routes(routes!(inspect::plot))
        .routes(routes!(transfer::export))
        .routes(routes!(transfer::import))
        .routes(routes!(versions::list))
        .routes(routes!(versions::delete))
        .routes(routes!(versions::promote))
        .routes(routes!(jobs::list))
        .routes(routes!(jobs::get))
        .routes(routes!(jobs::events))
        .routes(routes!(jobs::cancel))
        .merge(inference::routes())
        .merge(operation_routes())
}

fn router(app: App) -> Result<Router, String> {
    let settings = &app.registry.settings;
    let (routes, description) =
        if settings.role == Role::Worker { operation_routes() } else { api_routes() }
            .split_for_parts();
    let routes = if settings.role == Role::Worker { routes } else { routes.merge(pages::routes()) };
    let gate: &'static _ = Box::leak(Box::new(middleware::Gate::new(app, description.paths)));
    let routes = routes.layer(axum::middleware::from_fn_with_state(gate, middleware::pass));
    Ok(match access::cors(settings)? {
        Some(cors) => routes.layer(cors),
        None => routes,
    }
    .with_state(app))
}
