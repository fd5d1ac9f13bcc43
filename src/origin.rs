//! Who asked for a piece of work, as the log names it.

use serde::{Deserialize, Serialize};
use tracing::Span;

/// A queued job stores it, so that its worker's lines join the request's.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub request_id: String,
    trace_id: Option<String>,
    parent_id: Option<String>,
}

impl Origin {
    /// A `traceparent` that is not as W3C Trace Context spells it is ignored.
    pub fn new(request_id: &str, traceparent: &str) -> Self {
        let is_hex = |part: &str, len: usize| {
            part.len() == len && part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        let is_id =
            |part: &str, len: usize| is_hex(part, len) && part.bytes().any(|byte| byte != b'0');
        let ids = match traceparent.split('-').take(4).collect::<Vec<_>>()[..] {
            [version, trace, parent, flags]
                if is_hex(version, 2)
                    && version != "ff"
                    && is_id(trace, 32)
                    && is_id(parent, 16)
                    && is_hex(flags, 2) =>
            {
                Some((trace.into(), parent.into()))
            }
            _ => None,
        };
        let (trace_id, parent_id) = ids.unzip();
        Self { request_id: request_id.into(), trace_id, parent_id }
    }

    /// Spans have the highest level, so that they show beside whatever is logged.
    pub fn request_span(&self) -> Span {
        let Self { request_id, trace_id, parent_id } = self;
        tracing::error_span!("request", request_id, trace_id, parent_id)
    }

    pub fn job_span(&self, job: &str, model: &str) -> Span {
        let Self { request_id, trace_id, parent_id } = self;
        tracing::error_span!(parent: None, "job", job, model, request_id, trace_id, parent_id)
    }
}
