//! The live version of a model, as far as its callers depend on it.

use sqlx::AnyExecutor;
use sqlx::any::AnyRow;

use super::{Store, from_json, in_time, number};
use crate::error::{Result, quoted};
use crate::model::Signature;

const SELECT_LIVE: &str = "SELECT v.version, v.signature, v.report FROM models m \
    JOIN versions v ON v.model_id = m.id AND v.version = m.live_version WHERE m.id = $1";

/// Whether a new version goes live.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Promotion {
    Always,
    Never,
    /// Unless that would break callers.
    IfCompatible,
}

pub struct LiveVersion {
    pub version: u32,
    /// `None` if its record is damaged.
    signature: Option<Signature>,
}

impl From<Option<bool>> for Promotion {
    fn from(promote: Option<bool>) -> Self {
        promote
            .map_or(Self::IfCompatible, |promote| if promote { Self::Always } else { Self::Never })
    }
}

impl LiveVersion {
    /// Each way in which `new` would break its callers, reading on from "it".
    pub fn broken_by(&self, new: &Signature) -> Vec<String> {
        match &self.signature {
            Some(live) => new.breaks(live),
            None => vec!["cannot be compared with the live one, whose record is damaged".into()],
        }
    }

    /// Why `new` must not replace it unasked.
    pub fn objection(&self, id: &str, new: &Signature) -> Option<String> {
        let breaks = self.broken_by(new);
        (!breaks.is_empty()).then(|| {
            format!(
                "a new version of {} would break its callers: it {}",
                quoted(id),
                breaks.join("; it ")
            )
        })
    }
}

pub(super) fn signature_of(row: &AnyRow) -> Result<Signature> {
    let mut signature: Signature = from_json(row, "signature")?;
    if signature.meaning.is_none() {
        signature.complete(&from_json(row, "report")?);
    }
    Ok(signature)
}

impl Store {
    pub async fn live(&self, id: &str) -> Result<Option<LiveVersion>> {
        in_time(self.live_version(id, &self.readers)).await
    }

    pub(super) async fn live_version(
        &self,
        id: &str,
        executor: impl AnyExecutor<'_>,
    ) -> Result<Option<LiveVersion>> {
        let Some(row) = self.sql(SELECT_LIVE).bind(id).fetch_optional(executor).await? else {
            return Ok(None);
        };
        Ok(Some(LiveVersion {
            version: number(&row, "version")?.unwrap_or(0),
            signature: signature_of(&row).ok(),
        }))
    }
}
