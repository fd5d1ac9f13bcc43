//! The loops that every process runs: claiming queued jobs, and housekeeping.

use std::sync::Arc;
use std::time::Duration;

use super::Jobs;
use super::intake::{Request, TRAINING_REQUEST};
use super::run::Active;
use super::slots::Slot;
use crate::error::{Error, Result};
use crate::input::Payload;
use crate::progress::Phase;
use crate::store::{Blob, Description};

const POLL: Duration = Duration::from_millis(300);
const REAP: Duration = Duration::from_secs(1);
const SWEEP: Duration = Duration::from_secs(60);

impl Jobs {
    pub(super) async fn work(self: Arc<Self>) {
        while let Some(slot) = self.stopping.run_until_cancelled(self.slots.take()).await {
            if let Ok(Some((claim, payload, blob))) = self.registry.store.claim().await {
                let (this, active) = (self.clone(), self.activate(claim, false));
                self.tasks.spawn(async move {
                    this.supervise(&active, this.run_stored(&active, slot, payload, blob))
                        .await
                        .map(drop)
                });
            } else {
                drop(slot);
                self.stopping
                    .run_until_cancelled(tokio::time::timeout(POLL, self.queued.notified()))
                    .await;
            }
        }
    }

    /// Reads the stored request again, exactly as it was read when it was accepted.
    async fn run_stored(
        &self,
        active: &Arc<Active>,
        slot: Slot,
        payload: Payload,
        blob: Blob,
    ) -> Result<Description> {
        active.tracker.enter(Phase::Reading);
        let registry = self.registry.clone();
        let bytes = registry
            .store
            .read_blob(&blob, &registry.memory)
            .await?
            .ok_or_else(|| Error::internal("the job's stored input is gone"))?;
        let reading = slot.run(move || {
            let document =
                Payload { bytes, ..payload }.open(TRAINING_REQUEST, registry.bounds())?;
            Request::read(document, registry.bounds())
        });
        let request = reading.await?;
        self.registry
            .check_replaceable(&active.claim.model, &request.plan.signature(), request.promotion)
            .await?;
        self.train(active, slot, request).await
    }

    /// Failures are left for the next round; the registry reports a database that is down.
    pub(super) async fn keep_house(self: Arc<Self>) {
        let (store, retention) = (&self.registry.store, self.registry.settings.job_retention);
        let mut last_sweep = tokio::time::Instant::now();
        while self.stopping.run_until_cancelled(tokio::time::sleep(REAP)).await.is_some() {
            if store.reap().await.is_err() {
                // No lease could be renewed while the database was away, so give them time.
                while store.revision().await.is_err() {
                    tokio::time::sleep(REAP).await;
                }
                tokio::time::sleep(self.registry.settings.job_lease).await;
            }
            if last_sweep.elapsed() >= SWEEP.min(retention) {
                _ = store.sweep(retention).await;
                last_sweep = tokio::time::Instant::now();
            }
        }
    }
}
