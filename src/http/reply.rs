//! Errors and JSON as responses.

use axum::Json;
use axum::http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use svm::Reservation;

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

/// `held` is an upper bound on the size, reserved beforehand.
pub fn large_json(value: &impl Serialize, held: Reservation) -> Result<Response> {
    let mut bytes = Vec::with_capacity(held.bytes().min(1 << 20));
    serde_json::to_writer(&mut bytes, value).map_err(|error| Error::internal(error.to_string()))?;
    Ok(accounted("application/json", bytes, held))
}

pub fn created(model: &Description) -> Response {
    let version = if model.live { String::new() } else { format!("?version={}", model.version) };
    (StatusCode::CREATED, [(LOCATION, format!("/models/{}{version}", model.id))], Json(model))
        .into_response()
}
