//! The live version of a model, and whether a new one may replace it.

use sqlx::AnyExecutor;
use sqlx::any::AnyRow;

use super::{NewVersion, Store, from_json, in_time, number};
use crate::error::{Result, quoted};
use crate::model::{Score, Signature, Validation};

const SELECT_LIVE: &str = "SELECT v.version, v.signature, v.report FROM models m \
    JOIN versions v ON v.model_id = m.id AND v.version = m.live_version WHERE m.id = $1";

/// What was asked about whether a new version goes live.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Promotion {
    /// Without it, a version goes live unless it would break callers or is at chance.
    pub promote: Option<bool>,
    pub min_score: Option<f64>,
}

pub struct LiveVersion {
    pub version: u32,
    /// `None` if its record is damaged.
    signature: Option<Signature>,
}

impl Promotion {
    /// Why `new` stays beside the `live` version, if it does. It reads on from "since".
    pub(super) fn obstacle(
        self,
        new: &NewVersion<'_>,
        live: Option<&LiveVersion>,
    ) -> Option<String> {
        let validation = new.report.validation.as_ref();
        let shortfall =
            self.min_score.and_then(|least| match validation.and_then(Validation::score) {
                Some(Score { metric, value }) if metric.loss(value) <= metric.loss(least) => None,
                Some(Score { metric, value }) => Some(format!(
                    "its `{metric}` of {value:.4} falls short of the `min_score` of {least}"
                )),
                None => Some("it has no score to compare with `min_score`".into()),
            });
        let unsafe_swap = |live: &LiveVersion| {
            let objection = live.objection(new.id, new.signature);
            let objection = objection.map(|why| format!("another went live meanwhile, and {why}"));
            objection.or_else(|| {
                let why = format!(
                    "it is no better than chance out of fold, so version {} stays",
                    live.version
                );
                validation.is_some_and(Validation::is_at_chance).then_some(why)
            })
        };
        shortfall.or_else(|| match self.promote {
            Some(true) => None,
            Some(false) => Some("`promote=false` was given".into()),
            None => live.and_then(unsafe_swap),
        })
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
