//! One job in this process, from its claim to its recorded end.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use svm::{Budget, Control};
use tokio_util::sync::CancellationToken;

use super::Jobs;
use super::request::Request;
use crate::error::{Error, Kind, Result};
use crate::learn;
use crate::pool::Lane;
use crate::progress::{Phase, Progress, Tracker};
use crate::registry::{FinishedJob, Publication};
use crate::store::{Claim, Description, JobState, Promotion};

/// Short enough that a cancellation through another process is noticed within a second.
const HEARTBEAT: Duration = Duration::from_millis(300);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Cancelled,
    ClientLeft,
    ShuttingDown,
    /// The job could not be stored, which is then its error.
    Unrecorded,
}

pub struct Active {
    pub claim: Claim,
    pub waited: bool,
    pub tracker: Tracker,
    pub control: Control,
    /// Held while its record is being written, so that no heartbeat finds that missing.
    pub recording: tokio::sync::Mutex<()>,
    reason: OnceLock<Stop>,
    stopped: CancellationToken,
}

pub struct StopOnDrop(Arc<Active>, Stop);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop(self.1);
    }
}

impl Active {
    pub fn stop(&self, reason: Stop) {
        self.reason.get_or_init(|| reason);
        self.control.cancel();
        self.stopped.cancel();
    }

    pub fn stop_on_drop(self: &Arc<Self>, reason: Stop) -> StopOnDrop {
        StopOnDrop(self.clone(), reason)
    }

    pub async fn unless_stopped<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        self.stopped.run_until_cancelled(wait).await.ok_or_else(|| svm::Error::Cancelled.into())
    }

    pub fn progress(&self) -> Progress {
        self.tracker.progress(&self.control)
    }

    pub fn state(&self) -> JobState {
        if self.waited && self.progress().phase == Phase::Waiting {
            JobState::Queued
        } else {
            JobState::Running
        }
    }
}

impl Jobs {
    pub(super) fn activate(&self, claim: Claim, waited: bool, memory: Budget) -> Arc<Active> {
        let mut control = Control::new(memory);
        control.cache_bytes =
            self.registry.settings.cache_size.min(self.registry.memory.limit() / 4);
        control.first_precision = self.registry.settings.first_precision;
        let active = Arc::new(Active {
            claim,
            waited,
            tracker: Tracker::default(),
            control,
            recording: Default::default(),
            reason: OnceLock::new(),
            stopped: CancellationToken::new(),
        });
        self.active().insert(active.claim.job.clone(), active.clone());
        self.registry.metrics.trainings_active.inc();
        if !waited && self.stopping.is_cancelled() {
            active.stop(Stop::ShuttingDown);
        }
        active
    }

    pub(super) async fn train(
        &self,
        active: &Arc<Active>,
        slot: Lane,
        request: Request,
    ) -> Result<Publication> {
        let Request { plan, provenance, .. } = request;
        let most = self.registry.settings.time_limit;
        let time_limit = plan
            .recipe
            .time_limit
            .map_or(most, |seconds| Duration::from_secs_f64(seconds.min(most.as_secs_f64())));
        let (job, mut control) = (active.clone(), active.control.clone());
        control.deadline = Some(Instant::now() + time_limit);
        active.tracker.enter(plan.first_phase());
        let training = slot.run(move || {
            let mut model = learn::train(&plan, &control, &job.tracker)?;
            model.report.provenance = provenance;
            drop(plan);
            job.tracker.enter(Phase::Saving);
            Publication::new(model, &control.memory)
        });
        training.await
    }

    pub(super) async fn publish(
        &self,
        active: &Active,
        publication: Publication,
        promotion: Promotion,
    ) -> Result<Description> {
        active.control.check()?;
        let job = FinishedJob {
            claim: active.claim.clone(),
            progress: Progress { phase: Phase::Done, ..active.progress() },
            stopped: active.stopped.clone(),
        };
        self.registry.publish(active.claim.model.clone(), publication, promotion, Some(job)).await
    }

    /// Runs `work` while keeping the job's lease, and records how it ended.
    pub(super) async fn supervise(
        self: &Arc<Self>,
        active: &Arc<Active>,
        work: impl Future<Output = Result<Description>>,
    ) -> Result<Description> {
        let (started, done) = (Instant::now(), CancellationToken::new());
        tokio::spawn(self.clone().keep_lease(active.clone(), done.clone()));
        let outcome =
            AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(Error::panicked()));
        done.cancel();
        let (state, outcome) = match outcome {
            Ok(description) => {
                tracing::info!(
                    version = description.version,
                    seconds = started.elapsed().as_secs_f64(),
                    "training succeeded"
                );
                (JobState::Succeeded, Ok(description))
            }
            Err(error) => {
                let (state, error) = self.record_failure(active, error).await;
                tracing::info!(state = state.name(), %error, "training did not publish");
                (state, Err(error))
            }
        };
        self.active().retain(|_, other| !Arc::ptr_eq(other, active));
        self.registry.metrics.trainings_active.dec();
        self.registry.metrics.record_training(state.name(), started.elapsed());
        outcome
    }

    /// If the database cannot be told, the job's lease ends and the same follows from that.
    async fn record_failure(&self, active: &Active, error: Error) -> (JobState, Error) {
        let (store, claim) = (&self.registry.store, &active.claim);
        let was_stopped = error.details.code == "cancelled"
            || error.kind == Kind::Unavailable && active.stopped.is_cancelled();
        let (state, error) = match active.reason.get().filter(|_| was_stopped) {
            Some(Stop::ShuttingDown) if !active.waited => {
                _ = store.hand_back(claim).await;
                return (JobState::Queued, error);
            }
            Some(Stop::ShuttingDown) => (
                JobState::Failed,
                Error::new(
                    Kind::Unavailable,
                    "shutting_down",
                    "the server stopped before the training ended; retry, or use `wait=false` to survive that",
                ),
            ),
            Some(Stop::ClientLeft) => (
                JobState::Cancelled,
                Error::new(
                    Kind::Conflict,
                    "client_left",
                    "the client stopped waiting; `wait=false` trains without one",
                ),
            ),
            Some(Stop::Unrecorded) => return (JobState::Failed, error),
            _ if was_stopped => (JobState::Cancelled, error),
            _ if error.kind == Kind::Unavailable && !active.waited => {
                _ = store.postpone(claim, &error.details).await;
                return (JobState::Queued, error);
            }
            _ => (JobState::Failed, error),
        };
        _ = store.finish(claim, state, &error.details, &active.progress()).await;
        (state, error)
    }

    async fn keep_lease(self: Arc<Self>, active: Arc<Active>, done: CancellationToken) {
        while done.run_until_cancelled(tokio::time::sleep(HEARTBEAT)).await.is_some() {
            drop(active.recording.lock().await);
            if let Ok(false) = self
                .registry
                .store
                .heartbeat(&active.claim, active.state(), &active.progress())
                .await
            {
                return active.stop(Stop::Cancelled);
            }
        }
    }
}
