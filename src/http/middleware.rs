//! What every request passes through: its id, access, uniform errors, metrics and the log.

use std::cell::LazyCell;
use std::panic::AssertUnwindSafe;
use std::sync::OnceLock;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{CONNECTION, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use foldhash::HashMap;
use futures_util::FutureExt;
use tracing::{Instrument, Level, Span};
use utoipa::openapi::{PathItem, Paths};

use super::App;
use super::access::{self, Clearance};
use super::body::{Unread, header};
use crate::error::{Error, Kind, quoted};
use crate::origin::Origin;
use crate::telemetry::RequestSeries;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

pub struct Gate {
    app: App,
    /// The documented routes, whose names label the metrics.
    routes: HashMap<&'static str, Route>,
}

struct Route {
    needed: Clearance,
    methods: String,
    /// Of a successful POST, as a prediction is, which saves looking it up each time.
    usual: OnceLock<RequestSeries>,
}

impl Gate {
    pub fn new(app: App, paths: Paths) -> Self {
        let route = |(path, item): (String, PathItem)| {
            let all = [
                ("GET", item.get),
                ("POST", item.post),
                ("PUT", item.put),
                ("DELETE", item.delete),
            ];
            let methods: Vec<&str> = all
                .iter()
                .filter(|(_, operation)| operation.is_some())
                .map(|&(name, _)| name)
                .collect();
            let route = Route {
                needed: Clearance::of_route(&path),
                methods: methods.join(", "),
                usual: OnceLock::new(),
            };
            (&*path.leak(), route)
        };
        Self { app, routes: paths.paths.into_iter().map(route).collect() }
    }
}

/// Who sent a request that has [passed](pass) the gate.
pub fn origin(headers: &HeaderMap) -> Origin {
    Origin::new(header(headers, REQUEST_ID), header(headers, TRACEPARENT))
}

pub async fn pass(State(gate): State<&'static Gate>, mut request: Request, next: Next) -> Response {
    let (started, registry) = (Instant::now(), &gate.app.registry);
    let (id, unread) = (request_id(&mut request), Unread::watch(&mut request));
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let matched = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let known = gate.routes.get_key_value(matched);
    let (route, needed, methods) = known.map_or_else(
        || ("other", Clearance::of_route(matched), "GET"),
        |(&name, route)| (name, route.needed, route.methods.as_str()),
    );
    let traceparent = request.headers().get(TRACEPARENT).cloned();
    let span = LazyCell::new(|| {
        let traceparent = traceparent.as_ref().and_then(|value| value.to_str().ok());
        Origin::new(id.to_str().unwrap_or_default(), traceparent.unwrap_or_default()).request_span()
    });
    // A prediction logs nothing until it ends, and then only makes its span if that line is wanted.
    let during = if needed == Clearance::Predict { Span::none() } else { span.clone() };

    let mut response = match access::check(&registry.settings, needed, &method, request.headers()) {
        Ok(()) => {
            let answering = AssertUnwindSafe(next.run(request)).catch_unwind().instrument(during);
            answering.await.unwrap_or_else(|_| Error::panicked().into_response())
        }
        Err(refusal) => refusal.into_response(),
    };
    if response.status().as_u16() >= 400 && response.extensions().get::<Error>().is_none() {
        response = in_json(response.status(), (&method, methods), uri.path());
    }

    let (status, elapsed) = (response.status().as_u16(), started.elapsed());
    let series = || registry.metrics.series(route, method_label(&method), status);
    match known.filter(|_| method == Method::POST && status == 200) {
        Some((_, route)) => route.usual.get_or_init(series).record(elapsed),
        None => series().record(elapsed),
    }
    macro_rules! log {
        ($level:ident $(, $($more:tt)*)?) => {
            if registry.settings.log_level >= Level::$level {
                span.in_scope(|| tracing::event!(Level::$level, request_id = id.to_str().ok(), %method, path = uri.path(), status, seconds = elapsed.as_secs_f64(), $($($more)*,)? "request"))
            }
        };
    }
    // Messages can quote users' data, so only the server's own faults are logged in full.
    match response.extensions().get::<Error>() {
        Some(error) if status >= 500 && needed != Clearance::Open => {
            log!(ERROR, code = &*error.details.code, %error)
        }
        Some(error) => log!(INFO, code = &*error.details.code),
        None if method.is_safe() || needed == Clearance::Predict => log!(DEBUG),
        None => log!(INFO),
    }
    let headers = response.headers_mut();
    headers.insert(REQUEST_ID, id.clone());
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // The connection is about to close, after an unread body or in a drain. A keep-alive client
    // must be told, or its next request would be cut off.
    if unread.remains() || gate.app.draining.is_cancelled() {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// The caller's id if it is plain, or else a new one, which handlers then find in its place.
fn request_id(request: &mut Request) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        (1..=128).contains(&id.len()) && id.as_bytes().iter().all(u8::is_ascii_graphic)
    };
    request.headers().get(REQUEST_ID).filter(is_plain).cloned().unwrap_or_else(|| {
        let id = HeaderValue::from(fastrand::u64(10u64.pow(18)..10u64.pow(19)));
        request.headers_mut().insert(REQUEST_ID, id.clone());
        id
    })
}

fn method_label(method: &Method) -> &'static str {
    ["POST", "GET", "PUT", "DELETE", "HEAD", "OPTIONS"]
        .into_iter()
        .find(|name| method == *name)
        .unwrap_or("other")
}

/// The router's own refusals, in the shape of every other error.
fn in_json(status: StatusCode, (method, allowed): (&Method, &str), path: &str) -> Response {
    let path = quoted(path);
    let error = match status {
        StatusCode::NOT_FOUND => Error::new(
            Kind::NotFound,
            "no_route",
            format!("there is nothing at {path}; /docs lists the routes"),
        ),
        StatusCode::METHOD_NOT_ALLOWED => Error::new(
            Kind::MethodNotAllowed,
            "method_not_allowed",
            format!("{path} does not take {method}; it takes {allowed}"),
        ),
        status if status.is_client_error() => {
            Error::unreadable("bad_request", format!("the request for {path} cannot be read"))
        }
        _ => Error::panicked(),
    };
    error.into_response()
}
