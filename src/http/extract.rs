//! What handlers take from a request's path and query.

use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;

use super::App;
use crate::error::{Error, Kind, Result, quoted};
use crate::input::Options;
use crate::input::options::{Shape, Spec, spec, whole};
use crate::registry::{Loaded, is_valid_id, not_found};

pub const VERSION: &[Spec] =
    &[spec("version", Shape::Whole, "The version to use, in place of the live one.")];

pub const PAGING: &[Spec] = &[
    spec("limit", Shape::Whole, "The most items to list: 100 by default, 1000 at most."),
    spec("cursor", Shape::Text, "The `next` of the page before."),
];

pub struct Query(pub Options);

impl FromRequestParts<App> for Query {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self> {
        Options::from_query(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

/// The `{id}` of the path, with the `{version}` of the path or the query.
pub struct Named {
    pub id: String,
    pub version: Option<u32>,
}

impl FromRequestParts<App> for Named {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let params = RawPathParams::from_request_parts(parts, app)
            .await
            .map_err(|_| Error::unreadable("bad_request", "the path is not UTF-8"))?;
        let param =
            |name: &str| params.iter().find(|&(key, _)| key == name).map(|(_, value)| value);
        let id = param("id").unwrap_or_default();
        if !is_valid_id(id) {
            return Err(not_found(id, None));
        }
        let version = match param("version") {
            Some(text) => {
                let unknown = || {
                    Error::new(
                        Kind::NotFound,
                        "not_found",
                        format!("{} is not a version; they count from 1", quoted(text)),
                    )
                };
                Some(
                    whole(text)
                        .and_then(|version| u32::try_from(version).ok())
                        .filter(|&version| version > 0)
                        .ok_or_else(unknown)?,
                )
            }
            None => version_in(&Query::from_request_parts(parts, app).await?.0)?,
        };
        Ok(Self { id: id.into(), version })
    }
}

pub fn version_in(options: &Options) -> Result<Option<u32>> {
    Ok(options.whole("version", 1, u32::MAX.into())?.map(|version| version as u32))
}

/// The model that the request names, loaded.
pub struct Chosen(pub Arc<Loaded>);

impl FromRequestParts<App> for Chosen {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let Named { id, version } = Named::from_request_parts(parts, app).await?;
        app.registry.get(&id, version).await.map(Self)
    }
}

pub struct Page {
    pub cursor: String,
    pub limit: u32,
}

impl Page {
    pub fn new(options: &Options) -> Result<Self> {
        let cursor = options.one("cursor", "the `next` of an earlier page", |text| {
            (text.is_empty() || is_valid_id(text)).then(|| text.to_owned())
        })?;
        Ok(Self {
            cursor: cursor.unwrap_or_default(),
            limit: options.whole("limit", 1, 1000)?.unwrap_or(100) as u32,
        })
    }
}
