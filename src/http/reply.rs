//! Errors and JSON as responses.

use std::convert::Infallible;
use std::fmt::Display;
use std::io::Write;
use std::mem::replace;

use axum::Json;
use axum::body::Body;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Serialize;
use svm::{Budget, OutOfMemory, Reservation};

use crate::error::{Error, Kind, Result};
use crate::input::Payload;
use crate::store::Description;

/// What a number takes in JSON, at most.
pub const NUMBER_BYTES: usize = 26;

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.kind {
            Kind::Unreadable => StatusCode::BAD_REQUEST,
            Kind::Unauthorized => StatusCode::UNAUTHORIZED,
            Kind::Forbidden => StatusCode::FORBIDDEN,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Kind::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Kind::Conflict => StatusCode::CONFLICT,
            Kind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Kind::UnsupportedMedia => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Kind::Unusable => StatusCode::UNPROCESSABLE_ENTITY,
            Kind::Busy => StatusCode::TOO_MANY_REQUESTS,
            Kind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Kind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let mut response = (status, Json(&self.details)).into_response();
        response.headers_mut().extend(match self.kind {
            Kind::Busy | Kind::Unavailable => Some((RETRY_AFTER, HeaderValue::from_static("2"))),
            Kind::Unauthorized => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            _ => None,
        });
        response.extensions_mut().insert(self);
        response
    }
}

/// A body that counts against the memory budget until it has been sent.
pub fn accounted(media_type: &'static str, bytes: Vec<u8>, mut held: Reservation) -> Response {
    held.shrink_to(bytes.capacity());
    let mut response = Response::new(Payload::accounted(bytes, held).into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

/// A body that is written in pieces, each of which counts against the budget until it has been sent.
pub struct Buffer<'a> {
    memory: &'a Budget,
    full: Vec<Bytes>,
    piece: Vec<u8>,
    held: Reservation,
    refusal: Option<OutOfMemory>,
}

impl<'a> Buffer<'a> {
    const FIRST_PIECE: usize = 512;
    pub const LARGEST_PIECE: usize = 256 << 10;

    pub fn new(memory: &'a Budget) -> Self {
        Self { memory, full: Vec::new(), piece: Vec::new(), held: memory.nothing(), refusal: None }
    }

    pub fn len(&self) -> usize {
        self.full.iter().map(Bytes::len).sum::<usize>() + self.piece.len()
    }

    #[cold]
    fn make_room(&mut self, needed: usize) -> std::io::Result<()> {
        let size =
            (4 * self.piece.capacity()).clamp(Self::FIRST_PIECE, Self::LARGEST_PIECE).max(needed);
        let held = self
            .memory
            .reserve(size)
            .map_err(|refusal| std::io::Error::other(*self.refusal.insert(refusal)))?;
        let (piece, held) =
            (replace(&mut self.piece, Vec::with_capacity(size)), replace(&mut self.held, held));
        self.full.extend((!piece.is_empty()).then(|| Payload::accounted(piece, held)));
        Ok(())
    }

    /// `written` is how writing to it ended.
    pub fn into_response(
        mut self,
        media_type: &'static str,
        written: Result<(), impl Display>,
    ) -> Result<Response> {
        if let Err(error) = written {
            return Err(self
                .refusal
                .map_or_else(|| Error::internal(error.to_string()), Into::into));
        }
        if self.full.is_empty() {
            return Ok(accounted(media_type, self.piece, self.held));
        }
        let length = self.len();
        self.full.push(Payload::accounted(self.piece, self.held));
        let pieces = futures_util::stream::iter(self.full.into_iter().map(Ok::<_, Infallible>));
        let headers =
            [(CONTENT_TYPE, HeaderValue::from_static(media_type)), (CONTENT_LENGTH, length.into())];
        Ok((headers, Body::from_stream(pieces)).into_response())
    }
}

impl Write for Buffer<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        if bytes.len() > self.piece.capacity() - self.piece.len() {
            self.make_room(bytes.len())?;
        }
        self.piece.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn json(value: &impl Serialize, memory: &Budget) -> Result<Response> {
    let mut buffer = Buffer::new(memory);
    let written = serde_json::to_writer(&mut buffer, value);
    buffer.into_response("application/json", written)
}

pub fn created(model: &Description) -> Response {
    let version = if model.live { String::new() } else { format!("?version={}", model.version) };
    (StatusCode::CREATED, [(LOCATION, format!("/models/{}{version}", model.id))], Json(model))
        .into_response()
}
