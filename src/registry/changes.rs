//! Publishing, promoting and deleting versions.

use std::sync::Arc;
use std::time::Instant;

use svm::{Budget, Reservation};
use tokio_util::sync::CancellationToken;

use super::{POLL, Registry, not_found, to_the_end};
use crate::error::{Error, Kind, Result};
use crate::model::{Model, Signature, Warning, WarningCode};
use crate::model_file::native;
use crate::progress::Progress;
use crate::store::{Claim, Description, Head, NewVersion, Promotion};

/// A model with its file and its share of the memory budget, ready to publish.
pub struct Publication {
    model: Model,
    file: Vec<u8>,
    held: Reservation,
}

impl Publication {
    pub fn new(model: Model, memory: &Budget) -> Result<Self> {
        // This is also the most that loading it takes, so whatever is published can be loaded.
        let held = memory.reserve(model.bytes() + 2 * model.file_bytes())?;
        Ok(Self { file: native::write(&model)?, model, held })
    }

    pub fn signature(&self) -> Signature {
        self.model.signature()
    }
}

/// The job that made a version.
pub struct FinishedJob {
    pub claim: Claim,
    pub progress: Progress,
    pub stopped: CancellationToken,
}

impl Registry {
    /// Refuses early a new version that would break the live one's callers. Publishing checks again.
    pub async fn check_replaceable(
        &self,
        id: &str,
        signature: &Signature,
        promotion: Promotion,
    ) -> Result<()> {
        let live = if promotion.promote.is_none() { self.store.live(id).await? } else { None };
        let Some(objection) = live.and_then(|live| live.objection(id, signature)) else {
            return Ok(());
        };
        let message = format!(
            "{objection}. Use another `id`, `promote=false` to keep the live version, or `promote=true` to replace it"
        );
        Err(Error::new(Kind::Conflict, "incompatible_version", message).field("promote"))
    }

    /// A job's result outlasts an outage of the database, until it is stopped or the time limit ends.
    pub async fn publish(
        self: &Arc<Self>,
        id: String,
        publication: Publication,
        promotion: Promotion,
        job: Option<FinishedJob>,
    ) -> Result<Description> {
        let this = self.clone();
        to_the_end(async move {
            let Publication { model, file, mut held } = publication;
            let claim = job.as_ref().map(|job| (&job.claim, &job.progress));
            let (signature, deadline) =
                (model.signature(), Instant::now() + this.settings.time_limit);
            let (head, description) = loop {
                let new = NewVersion {
                    id: &id,
                    file: &file,
                    report: &model.report,
                    signature: &signature,
                    promotion,
                    claim,
                };
                match this.store.publish(new).await {
                    // A training is worth another try, and its claim keeps it from publishing twice.
                    Err(error)
                        if error.details.code == "database_unavailable"
                            && job.as_ref().is_some_and(|job| !job.stopped.is_cancelled())
                            && Instant::now() < deadline =>
                    {
                        tracing::warn!(%error, "the result cannot be saved yet");
                        tokio::time::sleep(POLL).await
                    }
                    outcome => break outcome?,
                }
            };
            drop(file);
            if this.settings.role != crate::config::Role::Worker {
                held.shrink_to(model.bytes());
                this.map.insert(&head, description.version, model, held);
            }
            Ok(description)
        })
        .await
    }

    /// Makes a version live even if that breaks callers, as a rollback may have to, and says how.
    pub async fn promote(self: &Arc<Self>, id: String, version: u32) -> Result<Description> {
        // A version that cannot be loaded must not go live.
        let signature = self.get(&id, Some(version)).await?.model.signature();
        let this = self.clone();
        to_the_end(async move {
            let (head, replaced) = this.store.promote(&id, version).await?.unzip();
            this.record(head, &id, Some(version))?;
            let described = this.store.describe(&id, Some(version)).await?;
            let mut description = described.ok_or_else(|| not_found(&id, Some(version)))?;
            if let Some(replaced) = replaced.flatten().filter(|replaced| replaced.version != version) {
                description.breaks = replaced.broken_by(&signature);
                let warning = |breaks: &String| {
                    let message = format!("this may break the callers of version {}, which was the live one: it {breaks}", replaced.version);
                    Warning::new(WarningCode::BreaksCallers, message)
                };
                description.report.warnings.extend(description.breaks.iter().map(warning));
            }
            Ok(description)
        })
        .await
    }

    /// Deletes one version, or the whole model.
    pub async fn delete(self: &Arc<Self>, id: String, version: Option<u32>) -> Result<()> {
        let this = self.clone();
        to_the_end(async move {
            this.record(this.store.delete(&id, version).await?, &id, version)?;
            if version.is_none() {
                this.metrics.models.forget(&id);
            }
            this.store.tidy().await;
            Ok(())
        })
        .await
    }

    fn record(&self, head: Option<Head>, id: &str, version: Option<u32>) -> Result<()> {
        self.map.advance(&[head.ok_or_else(|| not_found(id, version))?]);
        Ok(())
    }
}
