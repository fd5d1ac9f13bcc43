//! Who may call what.

use axum::http::header::{
    AUTHORIZATION, CONTENT_DISPOSITION, HOST, LINK, LOCATION, ORIGIN, RETRY_AFTER,
};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, CorsLayer};

use super::answer::WARNINGS;
use super::body::header;
use super::middleware::REQUEST_ID;
use crate::config::Settings;
use crate::error::{Error, Kind, Result, quoted};

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clearance {
    /// Probes, and the pages that ask for a key.
    Open,
    Predict,
    Full,
}

impl Clearance {
    pub fn of_route(route: &str) -> Self {
        match route {
            "/health" | "/ready" | "/v2/health/live" | "/v2/health/ready" | "/"
            | "/openapi.yaml" => Self::Open,
            _ if route.starts_with("/docs") || route.starts_with("/console/") => Self::Open,
            _ if route == "/models/{id}/predict" || route.starts_with("/v2") => Self::Predict,
            _ => Self::Full,
        }
    }
}

pub fn check(
    settings: &Settings,
    needed: Clearance,
    method: &Method,
    headers: &HeaderMap,
) -> Result<()> {
    if settings.api_key.is_empty() {
        return check_browser(settings, method, headers);
    }
    let token = header(headers, AUTHORIZATION)
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token.trim());
    let matches = |key: &str| !key.is_empty() && bool::from(key.as_bytes().ct_eq(token.as_bytes()));
    match (needed, matches(&settings.api_key), matches(&settings.predict_key)) {
        (Clearance::Open, ..) | (_, true, _) | (Clearance::Predict, _, true) => Ok(()),
        (_, _, true) => Err(Error::new(
            Kind::Forbidden,
            "forbidden",
            "the predict key reaches only /models/{id}/predict and /v2; this needs the API key",
        )),
        _ => Err(Error::new(
            Kind::Unauthorized,
            "unauthorized",
            "the key is missing or wrong; send it as `Authorization: Bearer KEY`",
        )),
    }
}

/// Without a key, any page open in the user's browser could send requests here.
fn check_browser(settings: &Settings, method: &Method, headers: &HeaderMap) -> Result<()> {
    let (host, origin) = (header(headers, HOST), header(headers, ORIGIN));
    // A page can point its own name at loopback, and would then count as this origin.
    if settings.listen.ip().is_loopback() && headers.contains_key(HOST) && !is_loopback(host) {
        let message = format!(
            "without a key, a server on loopback answers only to localhost, not to {}; set --api-key to use another name",
            quoted(host)
        );
        return Err(Error::new(Kind::Forbidden, "foreign_host", message));
    }
    let is_cross_site = match header(headers, FETCH_SITE) {
        "same-origin" | "none" => false,
        "" => {
            headers.contains_key(ORIGIN)
                && origin
                    .split_once("://")
                    .is_none_or(|(_, authority)| !authority.eq_ignore_ascii_case(host))
        }
        _ => true,
    };
    if is_cross_site
        && !method.is_safe()
        && !settings.cors_origins.iter().any(|allowed| allowed == origin)
    {
        return Err(Error::new(
            Kind::Forbidden,
            "cross_site",
            format!(
                "a page from {} may not call this server; list its origin in `cors_origins`",
                quoted(origin)
            ),
        ));
    }
    Ok(())
}

fn is_loopback(host: &str) -> bool {
    let Ok(authority) = Authority::try_from(host) else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.parse().map_or_else(
        |_| name.rsplit('.').next().is_some_and(|top| top.eq_ignore_ascii_case("localhost")),
        |ip: std::net::IpAddr| ip.is_loopback(),
    )
}

pub fn cors(settings: &Settings) -> Result<Option<CorsLayer>, String> {
    let origin = |origin: &String| {
        let is_bare = origin.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '*']));
        HeaderValue::from_str(origin).ok().filter(|_| is_bare).ok_or_else(|| format!("bad settings: {origin:?} in cors_origins is not an origin like https://app.example.com"))
    };
    let origins = settings.cors_origins.iter().map(origin).collect::<Result<Vec<_>, _>>()?;
    Ok((!origins.is_empty()).then(|| {
        CorsLayer::new()
            .allow_origin(origins)
            .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers([
                LOCATION,
                RETRY_AFTER,
                CONTENT_DISPOSITION,
                LINK,
                REQUEST_ID,
                WARNINGS,
            ])
    }))
}
