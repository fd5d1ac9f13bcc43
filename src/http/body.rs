//! Receiving a body, within the limits on size, time and memory.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::HeaderMap;
use axum::http::header::{AsHeaderName, CONTENT_ENCODING, CONTENT_TYPE};
use bytes::Bytes;
use futures_util::StreamExt;

use crate::error::{Error, Kind, Result};
use crate::input::{Bounds, Payload};

/// Once one part in so many of a declared body has come, the rest gets room that need not move.
const EARNEST_SHARE: usize = 32;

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

/// What is needed of the request's head is taken at once, which keeps the future small.
pub fn receive(request: Request, bounds: Bounds<'_>) -> impl Future<Output = Result<Payload>> {
    let (mut parts, body) = request.into_parts();
    let unread = parts.extensions.remove::<Unread>();
    let payload = Payload {
        bytes: Bytes::new(),
        query: parts.uri.query().unwrap_or_default().into(),
        content_type: header(&parts.headers, CONTENT_TYPE).into(),
        content_encoding: header(&parts.headers, CONTENT_ENCODING).into(),
    };
    let limit = bounds.settings.body_timeout;
    let too_slow = move |_| {
        Error::past_limit(
            Kind::TooSlow,
            "body_timeout",
            "the body took too long to send",
            "body_timeout",
            format!("{} seconds", limit.as_secs_f64()),
        )
    };
    async move {
        let bytes =
            tokio::time::timeout(limit, collect(body, bounds)).await.map_err(too_slow)??;
        if let Some(Unread(unread)) = unread {
            unread.store(false, Relaxed);
        }
        Ok(Payload { bytes, ..payload })
    }
}

/// Memory is taken as bytes arrive, whatever length was declared.
async fn collect(body: Body, bounds: Bounds<'_>) -> Result<Bytes> {
    let limit = bounds.settings.max_body;
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > limit {
        return Err(Payload::too_large(limit));
    }
    bounds.memory.check_possible(declared)?;
    let (mut bytes, mut held, mut chunks) =
        (Vec::new(), bounds.memory.nothing(), body.into_data_stream());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| {
            Error::unreadable("incomplete_body", format!("the body broke off: {error}"))
        })?;
        // A small body usually arrives whole, and needs no copy.
        if bytes.is_empty() && chunk.len() == declared {
            return Ok(chunk);
        }
        let len = bytes.len() + chunk.len();
        if len > limit {
            return Err(Payload::too_large(limit));
        }
        if len <= declared && len >= declared / EARNEST_SHARE {
            // Room that has not been written to takes no memory.
            held.resize(len)?;
            bytes.reserve_exact(declared - bytes.len());
        } else {
            Payload::make_room(&mut bytes, chunk.len(), &mut held)?;
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Payload::accounted(bytes, held))
}

/// The weight that `Accept` gives a media type by name, and how early it lists it. `None` if
/// it is not listed, or is refused.
pub fn preference(accepted: &str, media_type: &str) -> Option<(f64, Reverse<usize>)> {
    let weigh = |(at, range): (usize, &str)| {
        let mut parts = range.split(';').map(str::trim);
        parts.next().filter(|name| name.eq_ignore_ascii_case(media_type))?;
        let weight =
            parts.find_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse().ok());
        Some((weight.unwrap_or(1.0), Reverse(at)))
    };
    accepted.split(',').enumerate().find_map(weigh).filter(|&(weight, _)| weight > 0.0)
}
