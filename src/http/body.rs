//! Receiving a body, within the limits on size, time and memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::http::header::{AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE};
use bytes::Bytes;
use futures_util::StreamExt;

use super::App;
use crate::error::{Error, Kind, Result};
use crate::input::Payload;

/// Shared with a request, to learn afterwards whether its body was left unread.
#[derive(Clone)]
pub struct Unread(Arc<AtomicBool>);

impl Unread {
    pub fn watch(request: &mut Request) -> Self {
        let unread = Self(AtomicBool::new(!request.body().is_end_stream()).into());
        request.extensions_mut().insert(unread.clone());
        unread
    }

    pub fn remains(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// A header's text, or nothing.
pub fn header(headers: &HeaderMap, name: impl AsHeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub async fn receive(app: App, request: Request) -> Result<Payload> {
    let (parts, body) = request.into_parts();
    let limit = app.registry.settings.body_timeout;
    let too_slow = |_| {
        Error::past_limit(
            Kind::TooSlow,
            "body_timeout",
            "the body took too long to send",
            "body_timeout",
            format!("{} seconds", limit.as_secs_f64()),
        )
    };
    let bytes = tokio::time::timeout(limit, collect(app, body)).await.map_err(too_slow)??;
    if let Some(Unread(unread)) = parts.extensions.get() {
        unread.store(false, Relaxed);
    }
    Ok(Payload {
        bytes,
        query: parts.uri.query().unwrap_or_default().into(),
        content_type: header(&parts.headers, CONTENT_TYPE).into(),
        content_encoding: header(&parts.headers, CONTENT_ENCODING).into(),
    })
}

async fn collect(app: App, body: Body) -> Result<Bytes> {
    let limit = app.registry.settings.max_body;
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limit {
        return Err(Payload::too_large(limit));
    }
    let (mut bytes, mut held, mut chunks) =
        (Vec::new(), app.registry.memory.reserve(declared)?, body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| {
            Error::unreadable("incomplete_body", format!("the body broke off: {error}"))
        })?;
        if bytes.is_empty() {
            // A small body usually arrives whole, and needs no copy.
            if chunk.len() == declared {
                return Ok(chunk);
            }
            bytes.reserve_exact(declared);
        }
        if bytes.len() + chunk.len() > limit {
            return Err(Payload::too_large(limit));
        }
        Payload::make_room(&mut bytes, chunk.len(), &mut held)?;
        bytes.extend_from_slice(&chunk);
    }
    Ok(Payload::accounted(bytes, held))
}
