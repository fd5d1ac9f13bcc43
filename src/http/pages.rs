//! What the binary serves to browsers: the console, and the API reference.

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::routing::get;
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::{App, openapi_yaml};

const POLICY: &str = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'";

macro_rules! console_files {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/console/", $name), include_str!(concat!("console/", $name)))),*]
    };
}

pub fn routes() -> Router<App> {
    let reference =
        SwaggerUi::new("/docs").config(Config::from("/openapi.yaml").validator_url("none"));
    let description = get(async || ([(CONTENT_TYPE, "application/yaml")], openapi_yaml()));
    let files = console_files![
        "api.js",
        "catalogue.js",
        "columns.js",
        "console.css",
        "curl.js",
        "dom.js",
        "export.js",
        "format.js",
        "job.js",
        "key.js",
        "main.js",
        "model.js",
        "plot.js",
        "predict.js",
        "report.js",
        "routes.js",
        "train.js",
        "versions.js",
        "widgets.css",
    ];
    let mut router = Router::from(reference).route("/openapi.yaml", description);
    for (path, text) in files.into_iter().chain([("/", include_str!("console/index.html"))]) {
        let media_type = match path.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some((_, "css")) => "text/css; charset=utf-8",
            _ => "text/html; charset=utf-8",
        };
        router = router.route(
            path,
            get(async move || {
                (
                    [
                        (CONTENT_TYPE, media_type),
                        (CONTENT_SECURITY_POLICY, POLICY),
                        (CACHE_CONTROL, "no-cache"),
                    ],
                    text,
                )
            }),
        );
    }
    router
}
