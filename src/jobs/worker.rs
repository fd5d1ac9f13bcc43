//! The loops that every process runs: claiming queued jobs, and housekeeping.

use std::sync::Arc;
use std::time::Duration;

use svm::Urgency;
use tracing::Instrument;

use super::Jobs;
use super::request::{Request, TRAINING_REQUEST};
use super::run::Active;
use crate::error::{Error, Result};
use crate::input::Payload;
use crate::pool::Lane;
use crate::progress::{Phase, Stage};
use crate::store::{Description, StoredInput};

const POLL: Duration = Duration::from_millis(300);
const REAP: Duration = Duration::from_secs(1);
/// A job that finds the memory taken waits from the first to the second of these, longer each time.
const MEMORY_WAIT: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(15));
const SWEEP: Duration = Duration::from_secs(60);

impl Jobs {
    pub(super) async fn work(self: Arc<Self>) {
        let mut last_fault = None;
        while let Some(slot) = self.stopping.run_until_cancelled(self.slots.take()).await {
            let claimed = self.registry.store.claim().await;
            let fault = claimed.as_ref().err().map(Error::to_string);
            if let Some(error) = fault.as_ref().filter(|_| fault != last_fault) {
                tracing::error!(error, "cannot claim a job");
            }
            last_fault = fault;
            if let Ok(Some((claim, input))) = claimed {
                let span = input.request.origin.job_span(&claim.job, &claim.model);
                let (this, active) = (
                    self.clone(),
                    self.activate(claim, false, self.registry.memory.account(0, Urgency::Usual)),
                );
                let job = async move {
                    this.supervise(&active, this.run_when_it_fits(&active, slot, &input))
                        .await
                        .map(drop)
                };
                self.tasks.spawn(job.instrument(span));
            } else {
                drop(slot);
                self.stopping
                    .run_until_cancelled(tokio::time::timeout(POLL, self.queued.notified()))
                    .await;
            }
        }
    }

    /// A job is not to blame for the memory that others hold, so it keeps its claim and waits.
    async fn run_when_it_fits(
        &self,
        active: &Arc<Active>,
        mut slot: Lane,
        input: &StoredInput,
    ) -> Result<Description> {
        let mut wait = MEMORY_WAIT.0;
        loop {
            match self.run_stored(active, slot, input).await {
                Err(error) if error.details.code == "memory_full" => {
                    tracing::info!(%error, "waiting for memory")
                }
                outcome => return outcome,
            }
            active.tracker.update(|stage| *stage = Stage::default());
            // Two jobs that stood in each other's way must not come back together.
            active.unless_stopped(tokio::time::sleep(wait.mul_f64(0.5 + fastrand::f64()))).await?;
            (slot, wait) =
                (active.unless_stopped(self.slots.take()).await?, MEMORY_WAIT.1.min(2 * wait));
        }
    }

    /// Reads the stored request again, exactly as it was read when it was accepted.
    async fn run_stored(
        &self,
        active: &Arc<Active>,
        slot: Lane,
        input: &StoredInput,
    ) -> Result<Description> {
        active.tracker.enter(Phase::Reading);
        let (registry, memory) = (self.registry.clone(), active.control.memory.clone());
        let (payload, precedent) = (input.request.payload.clone(), input.request.precedent.clone());
        let bytes = registry
            .store
            .read_blob(&input.blob, &memory)
            .await?
            .ok_or_else(|| Error::internal("the job's stored input is gone"))?;
        let reading = slot.run(move || {
            let document =
                Payload { bytes, ..payload }.open(TRAINING_REQUEST, registry.bounds(&memory))?;
            Request::read(document, precedent.as_ref(), registry.bounds(&memory))
        });
        let request = reading.await?;
        self.registry
            .check_replaceable(&active.claim.model, &request.plan.signature(), request.promotion)
            .await?;
        let promotion = request.promotion;
        self.publish(active, self.train(active, slot, request).await?, promotion).await
    }

    /// Failures are left for the next round; the registry reports a database that is down.
    pub(super) async fn keep_house(self: Arc<Self>) {
        let (store, retention) = (&self.registry.store, self.registry.settings.job_retention);
        let mut last_sweep = tokio::time::Instant::now();
        while self.stopping.run_until_cancelled(tokio::time::sleep(REAP)).await.is_some() {
            store.tidy().await;
            if store.reap().await.is_err_and(|error| error.details.code == "database_unavailable") {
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
